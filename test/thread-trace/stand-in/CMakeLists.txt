cmake_minimum_required(VERSION 3.18)
project(stand-in-decoders CXX)

foreach(interface OLDER CURRENT EXTENDED)
  add_library(${interface} MODULE decoder.cpp)
  target_compile_definitions(${interface} PRIVATE ${interface})
  target_compile_features(${interface} PRIVATE cxx_std_17)
  target_compile_options(${interface} PRIVATE -Wall -Wextra)
endforeach()

add_library(FRAGILE MODULE fragile_llvm.cpp)
target_compile_options(FRAGILE PRIVATE -Wall -Wextra)
