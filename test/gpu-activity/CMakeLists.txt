# A stand-in for the parts of ROCm that GPU activity meets. The build folder's lib/ has them all.
cmake_minimum_required(VERSION 3.18)
project(rocprof-stand-in-rocm LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra -Werror)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

# add_stand_in(<name> <version> <source>)
function(add_stand_in name version source)
  add_library(${name} SHARED ${source})
  set_target_properties(${name} PROPERTIES SUFFIX .so.${version})
endfunction()

add_stand_in(constructor 1 rocm/constructor.cpp)
add_stand_in(hsa-runtime64 1 rocm/hsa.cpp)
add_stand_in(amd_comgr 3 ../plugin/host/comgr.cpp)
link_libraries(hsa-runtime64)
add_stand_in(amdhip64 6 rocm/hip.cpp)
add_stand_in(roctracer64 4 rocm/roctracer.cpp)
add_stand_in(roctx64 4 rocm/roctx.cpp)
