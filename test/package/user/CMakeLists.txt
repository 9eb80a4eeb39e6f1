# A user of the region API.
cmake_minimum_required(VERSION 3.18)
project(user CXX)
find_package(rocprof-tool 0.1 REQUIRED)
add_executable(user main.cpp)
target_link_libraries(user PRIVATE rocprof-tool::omnitrace-user)
