# rocprof-rs, with the manual pages and shell completions that it writes for itself.

set(program "${cargo_dir}/${cargo_profile_dir}/rocprof-rs")
set(generated "${PROJECT_BINARY_DIR}/share")
add_custom_target(
  rocprof-rs ALL
  COMMAND ${cargo} build ${cargo_options} --package rocprof-cli --profile ${cargo_profile} --bin
          rocprof-rs
  COMMAND "${program}" write-manual "${generated}"
  BYPRODUCTS "${program}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building the program rocprof-rs"
  USES_TERMINAL VERBATIM)

install_rust_program("${program}" bin runtime)
give_notices_for(rocprof-cli)
install(DIRECTORY "${generated}/" DESTINATION share COMPONENT runtime)
