# The emulated driver, the stand-ins and the workloads, built against an installed ROCm.
cmake_minimum_required(VERSION 3.18)
project(virtual_gpu LANGUAGES CXX)

set(default_rocm_path /opt/rocm)
if(NOT "$ENV{ROCM_PATH}" STREQUAL "")
  set(default_rocm_path "$ENV{ROCM_PATH}")
endif()
set(ROCM_PATH "${default_rocm_path}" CACHE PATH "The ROCm prefix to build against")
set(VGPU_TARGETS "gfx90a;gfx908;gfx906" CACHE STRING "GPU targets, separated by ; or ,")
option(VGPU_EMULATE "Build the emulated driver and link the workloads to it" ON)

string(REPLACE "," ";" targets "${VGPU_TARGETS}")
list(REMOVE_DUPLICATES targets)
if(NOT targets)
  message(FATAL_ERROR "VGPU_TARGETS is empty. Name at least one GPU, such as gfx90a.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

# The ROCm prefix

function(require_in_prefix path package)
  if(NOT EXISTS "${ROCM_PATH}/${path}")
    message(FATAL_ERROR "${ROCM_PATH}/${path} is missing. Install ${package} there, or set "
                        "-DROCM_PATH to a prefix that has it.")
  endif()
endfunction()

require_in_prefix(include/hsa/hsa.h "ROCr's headers")
require_in_prefix(lib/libhsa-runtime64.so "ROCr")
require_in_prefix(lib/libamdhip64.so "the HIP runtime")
if(VGPU_EMULATE)
  require_in_prefix(include/hsa/hsa_ven_amd_aqlprofile.h "ROCr's headers")
  require_in_prefix(include/hsakmt/hsakmt.h "the thunk's headers")
  find_path(VGPU_DRM_INCLUDE libdrm/amdgpu.h HINTS "${ROCM_PATH}/include")
  if(NOT VGPU_DRM_INCLUDE)
    message(FATAL_ERROR "libdrm/amdgpu.h is missing from ${ROCM_PATH}/include and the system. "
                        "Install libdrm's headers.")
  endif()
endif()

# Device compilers

if(VGPU_EMULATE)
  find_program(VGPU_HIPCC hipcc PATHS "${ROCM_PATH}/bin")
  find_program(VGPU_CLANG NAMES clang-15 clang PATHS "${ROCM_PATH}/llvm/bin")
else()
  # Only the prefix's own compilers are sure to know a recent GPU.
  find_program(VGPU_HIPCC hipcc HINTS "${ROCM_PATH}/bin")
  find_program(VGPU_CLANG NAMES amdclang clang clang-15 NAMES_PER_DIR
               HINTS "${ROCM_PATH}/llvm/bin" "${ROCM_PATH}/lib/llvm/bin" "${ROCM_PATH}/bin")
endif()
if(NOT EXISTS "${VGPU_HIPCC}")
  message(FATAL_ERROR "hipcc was not found. Install it, or set -DVGPU_HIPCC to its full path.")
endif()
if(NOT EXISTS "${VGPU_CLANG}")
  message(FATAL_ERROR "clang was not found. Install one that can target amdgcn, or set "
                      "-DVGPU_CLANG to its full path.")
endif()

# A hipcc from elsewhere only compiles, with its own headers: it may be older than the runtime.
string(FIND "${VGPU_HIPCC}" "${ROCM_PATH}/" position)
if(position EQUAL 0)
  set(hipcc_environment "ROCM_PATH=${ROCM_PATH}")
else()
  set(hipcc_environment --unset=ROCM_PATH)
endif()

# Settings for every target

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
link_libraries(Threads::Threads)
add_compile_options(-Wall -Wextra)
include_directories(SYSTEM "${ROCM_PATH}/include")
set(common "${CMAKE_CURRENT_SOURCE_DIR}/../hosts/common")
include_directories("${common}")

# ROCr's imports are resolved at run time, and hip_workload's references to roctx are weak.
add_library(rocm INTERFACE)
target_link_directories(rocm INTERFACE "${ROCM_PATH}/lib")
target_link_options(rocm INTERFACE LINKER:--allow-shlib-undefined,--no-as-needed)
# A RUNPATH yields to the prefix that `run` chooses, and supplies libroctx64 if that prefix has none.
target_link_options(rocm INTERFACE LINKER:--enable-new-dtags)

# The emulator

if(VGPU_EMULATE)
  add_library(hsakmt SHARED
    driver/aql_ring.cpp
    driver/command_processor.cpp
    driver/drm.cpp
    driver/events.cpp
    driver/machine.cpp
    driver/memory.cpp
    driver/sdma_ring.cpp
    driver/stats.cpp
    driver/stubs.cpp
    driver/topology.cpp)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map")
  # A suffix rather than SOVERSION, which would add a libhsakmt.so link.
  set_target_properties(hsakmt PROPERTIES SUFFIX .so.1 LINK_DEPENDS "${exports}")
  target_include_directories(hsakmt SYSTEM PRIVATE "${VGPU_DRM_INCLUDE}")
  target_link_options(hsakmt PRIVATE "LINKER:--version-script=${exports}")

  # ROCr 7 has the thunk linked in, but can be told to load libdtif.so in its place.
  file(STRINGS "${ROCM_PATH}/lib/libhsa-runtime64.so" loads_dtif REGEX HSA_ENABLE_DTIF LIMIT_COUNT 1)
  if(loads_dtif)
    target_sources(hsakmt PRIVATE driver/dtif.cpp)
    file(CREATE_LINK libhsakmt.so.1 "${CMAKE_CURRENT_BINARY_DIR}/libdtif.so" SYMBOLIC)
    add_executable(write_topology driver/write_topology.cpp)
    target_link_libraries(write_topology PRIVATE hsakmt)
    # `run` keeps the folders that it writes, and a new driver may describe other nodes.
    add_custom_command(TARGET write_topology POST_BUILD COMMAND "${CMAKE_COMMAND}" -E rm -rf topology)
  endif()

  add_library(hsa-amd-aqlprofile64 SHARED aqlprofile/aqlprofile.cpp)
  if(EXISTS "${ROCM_PATH}/include/aqlprofile-sdk/aql_profile_v2.h")
    target_sources(hsa-amd-aqlprofile64 PRIVATE aqlprofile/v2.cpp)
    set_target_properties(hsa-amd-aqlprofile64 PROPERTIES SOVERSION 1)
  endif()

  # The workloads name the thunk themselves, because older rocprof scripts discard LD_PRELOAD.
  set(thunk hsakmt)
endif()

# The workloads

foreach(target IN LISTS targets)
  add_custom_command(
    OUTPUT ${target}.hsaco
    COMMAND "${VGPU_CLANG}" -O2 -target amdgcn-amd-amdhsa -mcpu=${target} -nogpulib
            "${CMAKE_CURRENT_SOURCE_DIR}/apps/hsa_kernels.cl" -o ${target}.hsaco
    DEPENDS apps/hsa_kernels.cl
    VERBATIM)
  list(APPEND code_objects ${target}.hsaco)
  list(APPEND offload_flags --offload-arch=${target})
endforeach()
add_custom_target(code_objects ALL DEPENDS ${code_objects})

add_executable(hsa_workload apps/hsa_workload.cpp)
target_link_libraries(hsa_workload PRIVATE ${thunk} rocm -lhsa-runtime64)

function(compile_hip name)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND "${CMAKE_COMMAND}" -E env ${hipcc_environment}
            "${VGPU_HIPCC}" -O2 -std=c++17 -Wall -Wextra -fPIC ${offload_flags} "-I${common}"
            -c "${CMAKE_CURRENT_SOURCE_DIR}/apps/${name}.hip" -o ${name}.o
    DEPENDS apps/${name}.hip apps/check.h apps/ending.h apps/options.h apps/rccl_kernel.h
            apps/roctx.h "${common}/process.h"
    VERBATIM)
endfunction()

foreach(program hip_problems hip_script hip_workload)
  compile_hip(${program})
  add_executable(${program} ${program}.o)
  set_target_properties(${program} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${program} PRIVATE ${thunk} rocm -lamdhip64 ${CMAKE_DL_LIBS})
endforeach()
if(EXISTS "${ROCM_PATH}/lib/libroctx64.so")
  set(roctx -lroctx64)
elseif(EXISTS "${ROCM_PATH}/lib/librocprofiler-sdk-roctx.so")
  set(roctx -lrocprofiler-sdk-roctx)
else()
  message(STATUS "No roctx library in ${ROCM_PATH}/lib: the workloads will open no ranges")
endif()
target_link_libraries(hip_problems PRIVATE ${roctx})
target_link_libraries(hip_workload PRIVATE ${roctx})

# The null tool

if(EXISTS "${ROCM_PATH}/include/rocprofiler/rocprofiler.h")
  require_in_prefix(lib/librocprofiler64.so "rocprofiler")
  add_library(null_tool MODULE probes/null_tool.cpp)
  # Optimised in every build type, because it is the floor that benchmarks compare against.
  target_compile_options(null_tool PRIVATE -O2)
  # ROCm 5.2's header includes HSA's without their folder.
  target_include_directories(null_tool SYSTEM PRIVATE "${ROCM_PATH}/include/hsa")
  target_link_libraries(null_tool PRIVATE rocm -lrocprofiler64 -lhsa-runtime64)
else()
  message(STATUS "No rocprofiler/rocprofiler.h in ${ROCM_PATH}/include: skipping libnull_tool.so")
endif()

# What needs rocprofiler-sdk

if(EXISTS "${ROCM_PATH}/lib/librocprofiler-sdk.so")
  require_in_prefix(include/rocprofiler-sdk/rocprofiler.h "rocprofiler-sdk's headers")
  # It binds to the sdk at run time. Linked to it, the sdk would read every loaded library at start-up
  # in search of more clients.
  add_library(null_client MODULE probes/null_client.cpp)
  target_compile_options(null_client PRIVATE -O2)
  target_compile_definitions(null_client PRIVATE __HIP_PLATFORM_AMD__)
  add_library(slow_threads MODULE probes/slow_threads.cpp)
  target_link_libraries(slow_threads PRIVATE ${CMAKE_DL_LIBS})

  # A real GPU has the real RCCL, which this library would hide.
  if(VGPU_EMULATE)
    require_in_prefix(include/rocprofiler-register/rocprofiler-register.h
                      "rocprofiler-register's headers")
    compile_hip(rccl_kernel)
    add_library(rccl SHARED apps/rccl.cpp rccl_kernel.o)
    target_compile_definitions(rccl PUBLIC __HIP_PLATFORM_AMD__ ROCPROFILER_SDK_USE_SYSTEM_RCCL=0)
    target_link_libraries(rccl PUBLIC rocm -lamdhip64 PRIVATE -lrocprofiler-register)
    add_executable(rccl_workload apps/rccl_workload.cpp)
    target_link_libraries(rccl_workload PRIVATE ${thunk} rccl)
  endif()
else()
  message(STATUS "No librocprofiler-sdk.so in ${ROCM_PATH}/lib: skipping libnull_client.so")
endif()
