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

install(PROGRAMS "${program}" DESTINATION bin COMPONENT runtime)
# CMake strips only what it has linked itself.
install(
  CODE "if(CMAKE_INSTALL_DO_STRIP)
          execute_process(COMMAND \"${CMAKE_STRIP}\"
                                  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/rocprof-rs\")
        endif()"
  COMPONENT runtime)
install(DIRECTORY "${generated}/" DESTINATION share COMPONENT runtime)
