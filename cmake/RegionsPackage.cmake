# What find_package and pkg-config read for users of the region API. Each finds the prefix from its
# own path, so an installation can be moved.

include(CMakePackageConfigHelpers)
set(staged "${PROJECT_BINARY_DIR}/package")

write_basic_package_version_file("${staged}/rocprof-tool-config-version.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/package/rocprof-tool-config.cmake "${staged}/rocprof-tool-config-version.cmake"
        DESTINATION lib/cmake/rocprof-tool COMPONENT regions)

foreach(library omnitrace-user rocprof-sys-user)
  configure_file(cmake/package/regions.pc.in "${staged}/${library}.pc" @ONLY)
  # Red Hat's and SUSE's pkg-config do not look in /usr/lib.
  install(FILES "${staged}/${library}.pc" DESTINATION share/pkgconfig COMPONENT regions)
endforeach()
