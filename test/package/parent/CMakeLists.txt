# Imitates the CMake project that NAME names, rocprofiler or roctracer, as far as we depend on it.
cmake_minimum_required(VERSION 3.18)
project(${NAME} C CXX)

set(CMAKE_INSTALL_LIBDIR lib64)
set(ROCM_APPEND_PRIVLIB_RPATH "$ORIGIN/..")
add_compile_options(-Wall -Werror)
file(WRITE "${PROJECT_BINARY_DIR}/empty.c" "int parent_symbol;\n")

add_library(hsa-runtime64::hsa-runtime64 INTERFACE IMPORTED)
file(WRITE "${PROJECT_BINARY_DIR}/hsa/from_hsa_target.h" "")
# The imitation's rocprofiler.h declares HSA itself, so these hide any that the machine has installed.
foreach(header amd_hsa_signal hsa_api_trace hsa_ext_amd)
  file(WRITE "${PROJECT_BINARY_DIR}/hsa/hsa/${header}.h" "")
endforeach()
target_include_directories(hsa-runtime64::hsa-runtime64 INTERFACE "${PROJECT_BINARY_DIR}/hsa")

if(NAME STREQUAL "rocprofiler")
  add_library(amd_comgr SHARED "${PROJECT_BINARY_DIR}/empty.c")
  link_libraries(-Wl,--no-as-needed amd_comgr)
  add_library(rocprofiler64 SHARED "${PROJECT_BINARY_DIR}/empty.c")
  target_compile_definitions(rocprofiler64 PUBLIC AMD_INTERNAL_BUILD)
  # rocprof v2's, whose name ours must not take.
  add_custom_target(file_plugin)
else()
  add_custom_command(OUTPUT generated/from_generator.h COMMAND "${CMAKE_COMMAND}" -E touch
                                                               generated/from_generator.h)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/generated")
  add_library(roctracer SHARED "${PROJECT_BINARY_DIR}/empty.c" generated/from_generator.h)
  target_compile_definitions(roctracer PUBLIC AMD_INTERNAL_BUILD)
  target_include_directories(roctracer PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>")
endif()

add_subdirectory("${OURS}" rocprof-tool)
