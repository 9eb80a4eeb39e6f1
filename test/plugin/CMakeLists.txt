# A stand-in for roctracer. The top folder's CMakeLists.txt adds this one; nothing is installed.

add_library(tracer-constructor SHARED host/constructor.cpp)

# add_tracer_host(<target> <include folder>...)
function(add_tracer_host target)
  add_executable(${target} host/main.cpp host/records.cpp host/runtime.cpp)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_options(${target} PRIVATE -Wall -Wextra)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(${target} tracer-constructor)
  target_compile_definitions(${target}
                             PRIVATE "CONSTRUCTOR_LIBRARY=\"$<TARGET_FILE:tracer-constructor>\"")
  use_roctracer_headers(${target} ${ARGN})
endfunction()

add_file_plugin(stand-in-plugin headers)
add_tracer_host(stand-in-tracer headers)
add_library(stand-in-comgr SHARED host/comgr.cpp)
set_target_properties(stand-in-comgr PROPERTIES OUTPUT_NAME amd_comgr SOVERSION 3
                                                LIBRARY_OUTPUT_DIRECTORY comgr)
add_dependencies(stand-in-tracer stand-in-plugin stand-in-comgr)

if(TARGET file_plugin)
  add_tracer_host(real-header-tracer ${roctracer_include_dirs})
  add_dependencies(real-header-tracer file_plugin)
endif()
