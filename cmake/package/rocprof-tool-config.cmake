# find_package(rocprof-tool) gives rocprof-tool::omnitrace-user and rocprof-tool::rocprof-sys-user.

get_filename_component(_rocprof_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_rocprof_prefix "${_rocprof_prefix}/../../.." ABSOLUTE)
foreach(_rocprof_library omnitrace-user rocprof-sys-user)
  if(NOT TARGET rocprof-tool::${_rocprof_library})
    add_library(rocprof-tool::${_rocprof_library} SHARED IMPORTED)
    set_target_properties(
      rocprof-tool::${_rocprof_library}
      PROPERTIES IMPORTED_LOCATION "${_rocprof_prefix}/lib/lib${_rocprof_library}.so"
                 INTERFACE_INCLUDE_DIRECTORIES "${_rocprof_prefix}/include")
  endif()
endforeach()
unset(_rocprof_library)
unset(_rocprof_prefix)
