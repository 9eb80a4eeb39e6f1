cmake_minimum_required(VERSION 3.18)
project(rocprof-sim LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release or Debug" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra)
include_directories(. ../../include)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

add_library(rocprofiler64 SHARED host/catalogue.cpp host/contexts.cpp host/gpu.cpp host/host.cpp
                                 host/runtime.cpp host/signals.cpp)
set(export_map "${PROJECT_SOURCE_DIR}/host/exports.map")
set_target_properties(rocprofiler64 PROPERTIES SOVERSION 1 LINK_DEPENDS "${export_map}")
# An exported template would keep the library loaded across shut_down.
target_link_options(rocprofiler64 PRIVATE "LINKER:--version-script=${export_map}")

# The build folder's rocm/ is a ROCM_PATH for rocprof-rs.
set(rocm_lib "${PROJECT_BINARY_DIR}/rocm/lib")
add_library(hsa-runtime64 SHARED program/definitions.cpp program/hsa_runtime.cpp program/script.cpp)
set_target_properties(hsa-runtime64 PROPERTIES SOVERSION 1)
target_link_options(hsa-runtime64 PRIVATE "LINKER:--version-script=${export_map}")
set_target_properties(rocprofiler64 hsa-runtime64 PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${rocm_lib}")
file(WRITE "${rocm_lib}/rocprofiler/metrics.xml" "# The stand-in defines its own.\n<gfx9></gfx9>\n")

add_executable(sim-program program/definitions.cpp program/idle.cpp program/main.cpp
                           program/report.cpp program/script.cpp)
add_dependencies(sim-program rocprofiler64)
target_compile_definitions(sim-program PRIVATE "STAND_IN=\"$<TARGET_SONAME_FILE:rocprofiler64>\"")
