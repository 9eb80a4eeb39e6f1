# librocprof-preload.so, which `rocprof-rs run` puts into every process. It needs only the C library.

set(preload_dir "${PROJECT_SOURCE_DIR}/cpp/preload")
set(preload_sources clients.cpp collection.cpp early_ranges.cpp endings.cpp flush_thread.cpp
                    functions.cpp lookup.cpp sources.cpp tools.cpp)
list(TRANSFORM preload_sources PREPEND "${preload_dir}/")
add_library(rocprof-preload SHARED ${preload_sources})
target_compile_features(rocprof-preload PRIVATE cxx_std_17)
target_compile_options(rocprof-preload PRIVATE -Wall -Wextra -fno-exceptions -fno-rtti
                                               "$<$<CONFIG:>:-O2>")
target_link_libraries(rocprof-preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(rocprof-preload PROPERTIES LINK_DEPENDS "${preload_dir}/exports.map")
# -z now binds all symbols at load, because binding a symbol later is unsafe after vfork.
target_link_options(rocprof-preload PRIVATE "LINKER:--version-script=${preload_dir}/exports.map"
                    "LINKER:--as-needed,-z,now,-z,nodelete")

# librocprof-quiet.so, which the preloaded library opens to keep roctracer's banners back.
add_library(rocprof-quiet MODULE "${preload_dir}/quiet_cout.cpp")
target_compile_features(rocprof-quiet PRIVATE cxx_std_17)
target_compile_options(rocprof-quiet PRIVATE -Wall -Wextra -fvisibility=hidden "$<$<CONFIG:>:-O2>")
target_link_libraries(rocprof-quiet PRIVATE Threads::Threads)
target_link_options(rocprof-quiet PRIVATE "LINKER:-z,nodelete")
add_dependencies(rocprof-preload rocprof-quiet)

install(TARGETS rocprof-preload rocprof-quiet LIBRARY DESTINATION lib/rocprof-rs COMPONENT runtime)
