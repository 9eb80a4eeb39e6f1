# rocprof-rs, with the manual pages and shell completions that it writes for itself.

add_rust_program(rocprof-rs rocprof-rs)
set(generated "${PROJECT_BINARY_DIR}/share")
add_custom_command(TARGET rocprof-rs POST_BUILD COMMAND "${program}" write-manual "${generated}" VERBATIM)

set(program_dir bin)
set(share_dir share)
if(SKBUILD)
  set(program_dir "${SKBUILD_SCRIPTS_DIR}")
  set(share_dir "${SKBUILD_DATA_DIR}/share")
endif()
install_rust_program("${program}" "${program_dir}" runtime)
add_licence_notices(rocprof-rs)
install(DIRECTORY "${generated}/" DESTINATION "${share_dir}" COMPONENT runtime)
