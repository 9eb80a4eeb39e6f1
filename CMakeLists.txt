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
add_rust_library(rocprof-tool-rust rocprof-tool)

add_library(rocprof-tool SHARED cpp/tool_shim.cpp)
target_compile_features(rocprof-tool PRIVATE cxx_std_17)
target_compile_options(rocprof-tool PRIVATE -Wall -Wextra -ffunction-sections)
target_include_directories(rocprof-tool PRIVATE cpp include)
target_link_libraries(rocprof-tool PRIVATE rocprof-tool-rust)
set(export_map "${PROJECT_SOURCE_DIR}/cpp/tool.map")
set_target_properties(rocprof-tool PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS
                                              "${export_map}")
# nodelete: the host closes the library while completion handlers may still be due.
target_link_options(rocprof-tool PRIVATE "LINKER:--version-script=${export_map}"
                    "LINKER:--gc-sections,-z,nodelete" "$<$<CONFIG:Release>:LINKER:--strip-debug>")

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

include(cmake/Regions.cmake)

add_rust_program(rocprof-rs rocprof-cli)
