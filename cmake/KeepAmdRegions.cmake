# Runs before the region library is installed. Its files have the names of AMD's, and are too many to
# set aside.

set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
file(GLOB amd_libraries "${prefix}/lib*/libomnitrace.so*" "${prefix}/lib*/librocprof-sys.so*")
if(amd_libraries)
  message(FATAL_ERROR "${prefix} has AMD's omnitrace or rocprof-sys, whose files our region library "
                      "would replace. Use another prefix, or --component runtime to leave it out.")
endif()
