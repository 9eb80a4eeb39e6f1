# hip_script, which the tests of the preloaded library and of the trace's endings run.

add_custom_command(
  OUTPUT hip_script.o
  COMMAND "${CMAKE_COMMAND}" -E env ${hipcc_environment}
          "${VGPU_HIPCC}" -O2 -std=c++17 -Wall -Wextra -fPIC ${offload_flags}
          -c "${CMAKE_CURRENT_LIST_DIR}/hip_script.hip" -o hip_script.o
  DEPENDS "${CMAKE_CURRENT_LIST_DIR}/hip_script.hip"
  VERBATIM)
add_executable(hip_script hip_script.o)
set_target_properties(hip_script PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(hip_script PRIVATE ${thunk} rocm -lamdhip64 ${CMAKE_DL_LIBS})
