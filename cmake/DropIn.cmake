# The libraries that ROCm loads into a program in place of its own.

# add_drop_in_library(<target> <Rust library> <export map> <source>...): a C++ shim and a crate.
function(add_drop_in_library target rust_library export_map)
  add_library(${target} SHARED ${ARGN})
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffunction-sections "$<$<CONFIG:>:-O2>")
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/cpp"
                                               "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${target} PRIVATE ${rust_library})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS
                                             "${export_map}")
  # nodelete keeps the code mapped, because ROCm closes the library while its handlers may still run.
  target_link_options(
    ${target} PRIVATE "LINKER:--version-script=${export_map}" "LINKER:--gc-sections,-z,nodelete"
    "$<$<CONFIG:Release>:LINKER:--strip-debug>")
endfunction()

# keep_amd_file(<path in the prefix> <text that only our file has>): renames AMD's file of that name.
function(keep_amd_file installed marker)
  get_filename_component(name "${installed}" NAME_WE)
  configure_file(cmake/KeepAmdFile.cmake.in keep-amd-${name}.cmake @ONLY)
  install(SCRIPT "${PROJECT_BINARY_DIR}/keep-amd-${name}.cmake" COMPONENT runtime)
endfunction()

# install_drop_in_library(<target> <folder>): as ROCm installs its own.
function(install_drop_in_library target folder)
  if(NOT DEFINED ROCM_APPEND_PRIVLIB_RPATH)
    set(ROCM_APPEND_PRIVLIB_RPATH "$ORIGIN/..")
  endif()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${ROCM_APPEND_PRIVLIB_RPATH}"
                                             BUILD_WITH_INSTALL_RPATH ON)
  if(NOT parent)
    # The paths of Rust's standard library tell our file from AMD's.
    keep_amd_file("${library_dir}/${folder}/lib${target}.so" "library/core/src")
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION "${library_dir}/${folder}" COMPONENT runtime)
  if(parent)
    install(TARGETS ${target} LIBRARY DESTINATION "${library_dir}/${folder}" COMPONENT asan)
  endif()
endfunction()

# use_headers_of(<target> <parent's target>...): compiles as if it linked to those that exist. It
# must not link to them: that would keep them loaded, with stale state, across hsa_shut_down.
function(use_headers_of target)
  foreach(provider IN LISTS ARGN)
    if(TARGET ${provider})
      target_include_directories(
        ${target} SYSTEM PRIVATE "$<TARGET_PROPERTY:${provider},INTERFACE_INCLUDE_DIRECTORIES>")
      target_compile_definitions(
        ${target} PRIVATE "$<TARGET_PROPERTY:${provider},INTERFACE_COMPILE_DEFINITIONS>")
    endif()
  endforeach()
endfunction()
