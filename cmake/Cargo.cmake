# Builds the workspace's crates from CMake.

find_program(CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
find_package(Threads REQUIRED)

set(cargo_profile release)
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(cargo_profile dev)
endif()

# CI sets this to the tests' target folder, because a full release build would take half of its time.
# The programs are then unoptimised and share the tests' build, and the region library is lightly
# optimised. It is an environment variable so that the cache does not remember it.
set(ci_target_dir "$ENV{ROCPROF_CI_TARGET_DIR}")

set(cargo_dir "${PROJECT_BINARY_DIR}/cargo")
# The wheel is built in a temporary folder, and shares the other packages' program through this.
if(ROCPROF_CARGO_DIR)
  set(cargo_dir "${ROCPROF_CARGO_DIR}")
endif()
set(cargo "${CMAKE_COMMAND}" -E env "CXX=${CMAKE_CXX_COMPILER}" "CARGO_TARGET_DIR=${cargo_dir}"
          "${CARGO}")
set(cargo_options --locked)

if(NOT ROCPROF_VENDOR_DIR AND IS_DIRECTORY "${PROJECT_SOURCE_DIR}/vendor")
  set(ROCPROF_VENDOR_DIR "${PROJECT_SOURCE_DIR}/vendor")
endif()
if(ROCPROF_VENDOR_DIR)
  get_filename_component(vendor_dir "${ROCPROF_VENDOR_DIR}" ABSOLUTE BASE_DIR "${CMAKE_BINARY_DIR}")
  message(STATUS "Building offline, from the crates in ${vendor_dir}")
  list(APPEND cargo_options --offline --config "source.crates-io.replace-with='vendored'" --config
       "source.vendored.directory=\"${vendor_dir}\"")
endif()

# cargo_output(<variable> <profile> <file name>): gives the path of a file that cargo builds.
function(cargo_output variable profile name)
  string(REGEX REPLACE "^dev$" debug folder ${profile})
  set(${variable} "${cargo_dir}/${folder}/${name}" PARENT_SCOPE)
endfunction()

# add_rust_library(<target> <package> <profile>): an imported static library, which cargo keeps up to
# date. Its include path has the headers that cxx generates from the crate's bridges.
function(add_rust_library target package profile)
  set(bridge_dir "${cargo_dir}/cxxbridge")
  string(REPLACE "-" "_" crate "${package}")
  cargo_output(archive ${profile} lib${crate}.a)

  add_custom_target(
    ${target}-cargo
    COMMAND ${cargo} rustc ${cargo_options} --package ${package} --profile ${profile} --lib
            --crate-type staticlib
    BYPRODUCTS "${archive}" "${bridge_dir}/${package}/src/bridge.rs.h"
               "${bridge_dir}/${package}/src/entry_points.rs.h"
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

# add_rust_program(<program> <package> [<feature>]): a target of that name, which has cargo build the
# program. The variable `program` gets the file's path.
function(add_rust_program name package)
  if(ci_target_dir)
    # These options match build_debug_command in scripts/steps.
    set(options --workspace --examples --target-dir "${ci_target_dir}")
    set(program "${ci_target_dir}/debug/${name}")
    # Clang compiles Perfetto's SDK in less than half of GCC's time.
    set(cargo "${CMAKE_COMMAND}" -E env CXX=clang++-15 "${CARGO}")
  else()
    set(options --package ${package} --profile ${cargo_profile})
    cargo_output(program ${cargo_profile} ${name})
  endif()
  if(ARGN)
    list(APPEND options --features ${package}/${ARGN})
  endif()
  add_custom_target(
    ${name} ALL
    COMMAND ${cargo} build ${cargo_options} ${options} --bin ${name}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building the program ${name}"
    USES_TERMINAL VERBATIM)
  set(program "${program}" PARENT_SCOPE)
endfunction()

# install_rust_program(<file> <folder> <component>). CMake strips only what it has linked itself.
function(install_rust_program file folder component)
  install(PROGRAMS "${file}" DESTINATION "${folder}" COMPONENT ${component})
  get_filename_component(name "${file}" NAME)
  if(NOT IS_ABSOLUTE "${folder}")
    set(folder "\${CMAKE_INSTALL_PREFIX}/${folder}")
  endif()
  install(
    CODE "if(CMAKE_INSTALL_DO_STRIP)
            execute_process(COMMAND \"${CMAKE_STRIP}\" \"\$ENV{DESTDIR}${folder}/${name}\")
          endif()"
    COMPONENT ${component})
endfunction()

# add_licence_notices(<package>): has Notices.cmake cover the crates that this package links.
function(add_licence_notices package)
  set_property(GLOBAL APPEND PROPERTY rocprof_linked_crates "${package}")
endfunction()
