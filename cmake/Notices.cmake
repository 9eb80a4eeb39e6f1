# The licence notices of the crates that are linked into what this build installs.

get_property(linked_crates GLOBAL PROPERTY rocprof_linked_crates)

set(notices "${PROJECT_BINARY_DIR}/third-party")
set(licence_file "${PROJECT_BINARY_DIR}/licence.spdx")
set(copyright_file "${PROJECT_BINARY_DIR}/copyright")
add_custom_target(
  rocprof-notices ALL
  COMMAND "${CMAKE_COMMAND}" "-DCARGO=${CARGO}" "-DCARGO_OPTIONS=${cargo_options}"
          "-DCRATES=${linked_crates}" "-DOUTPUT=${notices}" "-DLICENCE_FILE=${licence_file}"
          "-DCOPYRIGHT_FILE=${copyright_file}" -P "${CMAKE_CURRENT_LIST_DIR}/WriteNotices.cmake"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Collecting the licence notices"
  VERBATIM)

function(install_notices folder component)
  install(FILES LICENSE DESTINATION "${folder}" COMPONENT ${component})
  install(DIRECTORY "${notices}" DESTINATION "${folder}" COMPONENT ${component})
endfunction()

if(parent)
  # Beside the parent's own licence. Its packages must not have a file in common.
  install_notices(share/doc/${parent_name}/rocprof-tool runtime)
  install_notices(share/doc/${parent_name}-asan/rocprof-tool asan)
elseif(SKBUILD)
  install_notices("${SKBUILD_METADATA_DIR}/licenses" runtime)
else()
  install_notices(share/doc/rocprof-tool runtime)
endif()
