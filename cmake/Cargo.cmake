# Builds the workspace's crates from CMake.

find_program(CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
find_package(Threads REQUIRED)

set(cargo_profile release)
set(cargo_profile_dir release)
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(cargo_profile dev)
  set(cargo_profile_dir debug)
endif()

# add_rust_library(<target> <package>): an imported static library, which cargo keeps up to date.
# Its include path has the headers that cxx generates from the crate's src/bridge.rs.
function(add_rust_library target package)
  set(target_dir "${PROJECT_BINARY_DIR}/cargo")
  set(bridge_dir "${target_dir}/cxxbridge")
  string(REPLACE "-" "_" crate "${package}")
  set(archive "${target_dir}/${cargo_profile_dir}/lib${crate}.a")

  add_custom_target(
    ${target}-cargo
    COMMAND "${CMAKE_COMMAND}" -E env "CXX=${CMAKE_CXX_COMPILER}" "CARGO_TARGET_DIR=${target_dir}"
            "${CARGO}" rustc --locked --package ${package} --profile ${cargo_profile} --lib
            --crate-type staticlib
    BYPRODUCTS "${archive}" "${bridge_dir}/${package}/src/bridge.rs.h" "${bridge_dir}/rust/cxx.h"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building the crate ${package}"
    USES_TERMINAL VERBATIM)

  # An imported target's include path must exist when CMake generates.
  file(MAKE_DIRECTORY "${bridge_dir}")
  add_library(${target} STATIC IMPORTED)
  add_dependencies(${target} ${target}-cargo)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${archive}")
  target_include_directories(${target} INTERFACE "${bridge_dir}")
  target_link_libraries(${target} INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# add_rust_program(<name> <package>): the package's binary of that name, built by default and
# installed in bin/. No other target waits for it.
function(add_rust_program name package)
  set(target_dir "${PROJECT_BINARY_DIR}/cargo")
  set(program "${target_dir}/${cargo_profile_dir}/${name}")
  add_custom_target(
    ${name} ALL
    COMMAND "${CMAKE_COMMAND}" -E env "CARGO_TARGET_DIR=${target_dir}" "${CARGO}" build --locked
            --package ${package} --profile ${cargo_profile} --bin ${name}
    BYPRODUCTS "${program}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building the program ${name}"
    USES_TERMINAL VERBATIM)
  install(PROGRAMS "${program}" DESTINATION bin COMPONENT runtime)
endfunction()
