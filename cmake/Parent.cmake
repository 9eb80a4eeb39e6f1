# Detects whether this is a subdirectory of another project. It runs before our own project(), so
# PROJECT_* are still the parent's. Sets:
#   parent       rocprofiler, roctracer, other, or empty when this is the top project
#   parts        what to build
#   library_dir  where libraries are installed

set(known_parts tool plugin sdk regions command)
set(parts ${known_parts})
set(library_dir lib)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(parent "")
elseif(PROJECT_NAME STREQUAL "roctracer" OR (TARGET roctracer AND NOT TARGET rocprofiler64))
  set(parent roctracer)
  set(parts plugin)
elseif(PROJECT_NAME STREQUAL "rocprofiler" OR TARGET rocprofiler64)
  # It has a file_plugin of its own, for rocprof v2.
  set(parent rocprofiler)
  set(parts tool)
else()
  set(parent other)
endif()

if(parent)
  set(parent_name "${PROJECT_NAME}")
  set(parent_source_dir "${PROJECT_SOURCE_DIR}")
  set(parent_binary_dir "${PROJECT_BINARY_DIR}")
  if(CMAKE_INSTALL_LIBDIR)
    set(library_dir "${CMAKE_INSTALL_LIBDIR}")
  endif()
  # rocprofiler links everything to comgr. Our libraries never unload, and would pin it.
  set_property(DIRECTORY PROPERTY LINK_LIBRARIES "")
endif()

if(ROCPROF_PARTS)
  string(REGEX MATCHALL "[^,; ]+" parts "${ROCPROF_PARTS}")
endif()
foreach(part IN LISTS parts)
  if(NOT part IN_LIST known_parts)
    list(JOIN known_parts ", " known_parts)
    message(FATAL_ERROR "ROCPROF_PARTS has '${part}'; the parts are ${known_parts}")
  endif()
endforeach()
