# The .deb, the .rpm and the tarball. They install beside ROCm, and rocprof-switch links them in.

install(PROGRAMS cmake/package/rocprof-switch DESTINATION bin COMPONENT runtime)
install(FILES cmake/package/rocprof-switch.1 DESTINATION share/man/man1 COMPONENT runtime)
if(command IN_LIST parts)
  configure_file(cmake/RocprofCommand.cmake.in rocprof-command.cmake @ONLY)
  install(SCRIPT "${PROJECT_BINARY_DIR}/rocprof-command.cmake" COMPONENT runtime)
  keep_amd_file(libexec/rocprofiler/tblextr.py rocprof-rs)
  install(FILES cmake/package/tblextr.py DESTINATION libexec/rocprofiler COMPONENT runtime)
endif()
install(FILES README.md CHANGELOG.md "${copyright_file}" DESTINATION share/doc/rocprof-tool
        COMPONENT runtime)
install(DIRECTORY docs DESTINATION share/doc/rocprof-tool COMPONENT runtime)

set(CPACK_GENERATOR DEB RPM TGZ CACHE STRING "The kinds of package to make")
set(CPACK_PACKAGE_CONTACT "rocprof-tool maintainers" CACHE STRING "Who made the packages")
set(CPACK_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "AMD GPU profiling that drops into ROCm's rocprof")
set(CPACK_PACKAGE_DESCRIPTION
    "The command rocprof-rs, a client for rocprofiler-sdk, replacements for
rocprof v1's tool library and roctracer's file plugin, and a library for
omnitrace's region API.")
set(CPACK_PACKAGE_FILE_NAME "rocprof-tool-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)

set(scripts "${PROJECT_SOURCE_DIR}/cmake/package")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "rocprofiler-sdk | rocprofiler, roctracer")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${scripts}/postinst;${scripts}/prerm;${scripts}/triggers")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
configure_file(cmake/package/cpack.cmake.in package/cpack.cmake @ONLY)
set(CPACK_PROJECT_CONFIG_FILE "${PROJECT_BINARY_DIR}/package/cpack.cmake")
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
set(CPACK_RPM_PACKAGE_RELOCATABLE ON)
# In an upgrade, %post would still see the old version's plugin.
set(CPACK_RPM_POST_TRANS_SCRIPT_FILE "${scripts}/rpm-posttrans")
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE "${scripts}/rpm-preun")
# Links under /usr/lib/.build-id would lie outside a prefix that is moved.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
# dnf must not take this package for AMD's when something needs a library of that name.
string(APPEND CPACK_RPM_SPEC_MORE_DEFINE
       "\n%define __provides_exclude ^lib(rocprof-tool|file_plugin)[.]so")
string(APPEND CPACK_RPM_SPEC_MORE_DEFINE "\n%define __requires_exclude pkg-config")
foreach(folder lib/cmake libexec share/pkgconfig share/man share/man/man1 share/bash-completion
               share/bash-completion/completions share/zsh share/zsh/site-functions
               share/zsh/vendor-completions share/fish share/fish/vendor_completions.d)
  list(APPEND CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/${folder})
endforeach()

include(CPack)
