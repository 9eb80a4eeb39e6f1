# Stand-ins for the parts of ROCm; see README.md. The top folder adds this one, and installs none of it.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-Wall -Wextra)
include_directories(common)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

# Light optimisation compiles in two thirds of the time. The plugin is built as released, and the
# decoder is part of a benchmark, so this is not for the whole folder.
file(GLOB_RECURSE host_sources rocprofiler/*.cpp hip/*.cpp roctracer/*.cpp sdk/*.cpp)
set_source_files_properties(${host_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

# add_stand_in(<folder> <file name> <source>...): the library <folder>/lib/<file name>. Its target is
# <folder>-<file name>, and the target stand-in-<folder> builds all of that folder.
function(add_stand_in folder file)
  set(target ${folder}-${file})
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${file} SUFFIX ""
                                             LIBRARY_OUTPUT_DIRECTORY ${folder}/lib)
  if(NOT TARGET stand-in-${folder})
    add_custom_target(stand-in-${folder})
  endif()
  add_dependencies(stand-in-${folder} ${target})
endfunction()

# rocprofiler, which loads the tool library

add_library(sim-script OBJECT rocprofiler/program/definitions.cpp rocprofiler/program/script.cpp)
set_target_properties(sim-script PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(sim-script PUBLIC rocprofiler "${PROJECT_SOURCE_DIR}/include")

set(sources catalogue.cpp contexts.cpp gpu.cpp host.cpp runtime.cpp signals.cpp)
list(TRANSFORM sources PREPEND rocprofiler/host/)
add_stand_in(rocprofiler librocprofiler64.so.1 ${sources})
target_include_directories(rocprofiler-librocprofiler64.so.1
                           PRIVATE rocprofiler "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/cpp")
add_stand_in(rocprofiler libhsa-runtime64.so.1 rocprofiler/program/hsa_runtime.cpp)
target_link_libraries(rocprofiler-libhsa-runtime64.so.1 sim-script)

# An exported template would keep a library loaded across shut_down.
set(export_map "${CMAKE_CURRENT_SOURCE_DIR}/rocprofiler/host/exports.map")
foreach(target rocprofiler-librocprofiler64.so.1 rocprofiler-libhsa-runtime64.so.1)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${export_map}")
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${export_map}")
endforeach()
# This leaves an unchanged file alone, which other tests may be reading.
file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/rocprofiler/lib/rocprofiler/metrics.xml" CONTENT
     "# The stand-in defines its own counters.\n<gfx9></gfx9>\n")

add_executable(sim-program rocprofiler/program/idle.cpp rocprofiler/program/main.cpp
                           rocprofiler/program/report.cpp)
target_link_libraries(sim-program sim-script)
target_compile_definitions(sim-program
                           PRIVATE "STAND_IN=\"$<TARGET_FILE:rocprofiler-librocprofiler64.so.1>\"")
add_dependencies(stand-in-rocprofiler sim-program)

# HIP, ROCr, roctracer and roctx, as the region library sees them

add_stand_in(hip libhsa-runtime64.so.1 hip/hsa.cpp)
add_stand_in(hip libamdhip64.so.6 hip/hip.cpp)
add_stand_in(hip libroctracer64.so.4 hip/roctracer.cpp)
add_stand_in(hip libroctx64.so.4 hip/roctx.cpp)
foreach(library libamdhip64.so.6 libroctracer64.so.4 libroctx64.so.4)
  target_link_libraries(hip-${library} hip-libhsa-runtime64.so.1)
endforeach()
add_stand_in(hip libfirst_thread.so.1 common/first_thread.cpp)

# The roctracer below uses these two as well.
add_stand_in(hip libamd_comgr.so.3 common/comgr.cpp)
add_stand_in(hip libconstructor.so.1 common/constructor.cpp)

# rocprofiler-sdk and the runtimes that it traces

add_stand_in(sdk librocprofiler-register.so.0 sdk/register.cpp)
target_include_directories(sdk-librocprofiler-register.so.0 PUBLIC "${PROJECT_SOURCE_DIR}/include")
add_stand_in(sdk librocprofiler-sdk.so.1 sdk/sdk.cpp sdk/sdk_counters.cpp sdk/sdk_functions.cpp)
add_stand_in(sdk librocprofiler-sdk-roctx.so.1 sdk/roctx.cpp)
add_stand_in(sdk libhsa-runtime64.so.1 sdk/hsa.cpp)
add_stand_in(sdk libamdhip64.so.7 sdk/hip.cpp)
add_stand_in(sdk librccl.so.1 sdk/rccl.cpp)
add_stand_in(sdk libamd_comgr.so.3 common/comgr.cpp)
target_link_libraries(sdk-libamdhip64.so.7 sdk-libhsa-runtime64.so.1)
target_link_libraries(sdk-librccl.so.1 sdk-libamdhip64.so.7)
configure_file(sdk/counter_defs.yaml sdk/share/rocprofiler-sdk/counter_defs.yaml COPYONLY)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/sdk/lib")
foreach(file librocprofiler-sdk.so.1 librocprofiler-sdk-roctx.so.1 libhsa-runtime64.so.1
             libamdhip64.so.7 librccl.so.1)
  target_link_libraries(sdk-${file} sdk-librocprofiler-register.so.0)
  string(REGEX REPLACE "[.][0-9]$" "" link "${CMAKE_CURRENT_BINARY_DIR}/sdk/lib/${file}")
  if(NOT IS_SYMLINK "${link}")
    file(CREATE_LINK ${file} "${link}" SYMBOLIC)
  endif()
endforeach()

# HIP for the programs of the manual, which drives the stand-in for rocprofiler and a file plugin

add_stand_in(hipcc libamdhip64.so.6 hipcc/runtime.cpp)
target_include_directories(hipcc-libamdhip64.so.6 PRIVATE roctracer/headers)
target_link_libraries(hipcc-libamdhip64.so.6 sim-script)
add_stand_in(hipcc libempty.so hipcc/empty.cpp)

# The thread trace decoders, and an LLVM that crashes

foreach(interface OLDER CURRENT EXTENDED)
  add_stand_in(decoder lib${interface}.so decoder/decoder.cpp)
  target_compile_definitions(decoder-lib${interface}.so PRIVATE ${interface})
endforeach()
add_stand_in(decoder libFRAGILE.so decoder/fragile_llvm.cpp)

# roctracer, which loads the file plugin

if(NOT plugin IN_LIST parts)
  return()
endif()

# add_tracer_host(<target> <plugin's target> <include folder>...)
function(add_tracer_host target plugin)
  add_executable(${target} roctracer/main.cpp roctracer/records.cpp roctracer/runtime.cpp)
  set_target_properties(${target} PROPERTIES ENABLE_EXPORTS ON)
  target_compile_definitions(
    ${target} PRIVATE "CONSTRUCTOR_LIBRARY=\"$<TARGET_FILE:hip-libconstructor.so.1>\"")
  use_roctracer_headers(${target} ${ARGN})
  add_dependencies(${target} ${plugin} hip-libconstructor.so.1 hip-libamd_comgr.so.3)
endfunction()

add_file_plugin(stand-in-plugin roctracer/headers)
add_tracer_host(stand-in-roctracer stand-in-plugin roctracer/headers)
if(TARGET file_plugin)
  add_tracer_host(real-header-roctracer file_plugin ${roctracer_include_dirs})
endif()
