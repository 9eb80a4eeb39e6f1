# rocprof-traced-relay, through which the region library reaches a running Perfetto daemon.

option(ROCPROF_SYSTEM_BACKEND "Build the relay for BACKEND=system, with Perfetto's SDK" OFF)
if(NOT ROCPROF_SYSTEM_BACKEND)
  return()
endif()

add_rust_program(rocprof-traced-relay rocprof-traced-relay sdk)
add_dependencies(regions rocprof-traced-relay)
install_rust_program("${program}" libexec/rocprof-tool regions)
add_licence_notices("rocprof-traced-relay --features sdk")

# In the build folder, the library looks for the relay beside itself.
add_custom_command(
  TARGET rocprof-traced-relay POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${program}" "${PROJECT_BINARY_DIR}" VERBATIM)
