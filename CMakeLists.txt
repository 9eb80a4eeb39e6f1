cmake_minimum_required(VERSION 3.18)
project(rocprof-tool VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug" FORCE)
endif()
if(DEFINED ENV{ROCM_PATH})
  set(default_rocm "$ENV{ROCM_PATH}")
else()
  set(default_rocm /opt/rocm)
endif()
set(ROCM_PATH "${default_rocm}" CACHE PATH "The ROCm whose headers to use, if it has them")

include(cmake/Cargo.cmake)
include(cmake/DropIn.cmake)

add_rust_library(rocprof-tool-rust rocprof-tool)
add_drop_in_library(rocprof-tool rocprof-tool-rust "${PROJECT_SOURCE_DIR}/cpp/tool.map"
                    cpp/tool_shim.cpp)

set(real_header "${ROCM_PATH}/include/rocprofiler/rocprofiler.h")
if(EXISTS "${real_header}")
  message(STATUS "Compiling against ${real_header}, and checking include/ against it")
  target_sources(rocprof-tool PRIVATE cpp/abi_check.cpp)
  target_compile_definitions(rocprof-tool PRIVATE "ROCPROF_REAL_HEADER=\"${real_header}\"")
  # ROCm 5.2's header includes <hsa.h> without its folder.
  target_include_directories(rocprof-tool SYSTEM PRIVATE "${ROCM_PATH}/include"
                                                         "${ROCM_PATH}/include/hsa")
else()
  message(STATUS "No rocprofiler.h under ${ROCM_PATH}: compiling against include/, unchecked")
endif()

install(TARGETS rocprof-tool LIBRARY DESTINATION lib/rocprofiler COMPONENT runtime)

include(cmake/Plugin.cmake)
include(cmake/Regions.cmake)

add_rust_program(rocprof-rs rocprof-cli)

option(ROCPROF_TEST_TARGETS "Also define the targets that the tests build" OFF)
if(ROCPROF_TEST_TARGETS)
  add_subdirectory(test/plugin EXCLUDE_FROM_ALL)
endif()
