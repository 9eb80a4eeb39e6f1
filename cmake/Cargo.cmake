# Builds the workspace's crates from CMake.

find_program(CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
find_package(Threads REQUIRED)

# add_rust_library(<target> <package>): an imported static library, which cargo keeps up to date.
# Its include path has the headers that cxx generates from the crate's src/bridge.rs.
function(add_rust_library target package)
  set(target_dir "${PROJECT_BINARY_DIR}/cargo")
  set(bridge_dir "${target_dir}/cxxbridge")
  set(profile release)
  set(profile_dir release)
  if(CMAKE_BUILD_TYPE STREQUAL "Debug")
    set(profile dev)
    set(profile_dir debug)
  endif()
  string(REPLACE "-" "_" crate "${package}")
  set(archive "${target_dir}/${profile_dir}/lib${crate}.a")

  add_custom_target(
    ${target}-cargo
    COMMAND "${CMAKE_COMMAND}" -E env "CXX=${CMAKE_CXX_COMPILER}" "CARGO_TARGET_DIR=${target_dir}"
            "${CARGO}" rustc --locked --package ${package} --profile ${profile} --lib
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
