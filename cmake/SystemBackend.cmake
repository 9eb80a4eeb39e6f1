# rocprof-traced-relay, through which the region library reaches a running Perfetto daemon.

option(ROCPROF_SYSTEM_BACKEND "Build the relay for BACKEND=system, with Perfetto's SDK" OFF)
if(NOT ROCPROF_SYSTEM_BACKEND)
  return()
endif()

# The library looks beside itself in the build folder.
set(relay "${PROJECT_BINARY_DIR}/rocprof-traced-relay")
add_custom_target(
  traced-relay ALL
  COMMAND ${cargo} build ${cargo_options} --package rocprof-traced-relay --features sdk --profile
          ${cargo_profile}
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different
          "${cargo_dir}/${cargo_profile_dir}/rocprof-traced-relay" "${relay}"
  BYPRODUCTS "${relay}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building the crate rocprof-traced-relay"
  USES_TERMINAL VERBATIM)
add_dependencies(regions traced-relay)
install_rust_program("${relay}" libexec/rocprof-tool regions)
