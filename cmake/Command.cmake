# rocprof-rs, with the manual pages and shell completions that it writes for itself.

add_rust_program(rocprof-rs rocprof-rs)
set(generated "${PROJECT_BINARY_DIR}/share")
add_custom_command(TARGET rocprof-rs POST_BUILD COMMAND "${program}" write-manual "${generated}" VERBATIM)

install_rust_program("${program}" bin runtime)
add_licence_notices(rocprof-rs)
install(DIRECTORY "${generated}/" DESTINATION share COMPONENT runtime)
