# add_drop_in_library(<target> <Rust library> <export map> <source>...): a C++ shim and a crate, as
# one library for ROCm to load into a program.
function(add_drop_in_library target rust_library export_map)
  add_library(${target} SHARED ${ARGN})
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffunction-sections)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/cpp"
                                               "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${target} PRIVATE ${rust_library})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS
                                             "${export_map}")
  # nodelete: ROCm closes the library while its handlers may still be due.
  target_link_options(
    ${target} PRIVATE "LINKER:--version-script=${export_map}" "LINKER:--gc-sections,-z,nodelete"
    "$<$<CONFIG:Release>:LINKER:--strip-debug>")
endfunction()
