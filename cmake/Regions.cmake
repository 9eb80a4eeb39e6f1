# The region library: librocprof-regions.so, and a few kilobytes under each of AMD's SONAMEs that
# forward to it. The target `regions` builds them all.

if(ci_target_dir)
  add_rust_library(rocprof-regions-rust rocprof-regions ci)
else()
  add_rust_library(rocprof-regions-rust rocprof-regions ${cargo_profile})
endif()
add_licence_notices(rocprof-regions)

# A test links this archive, whose folder depends on the profile.
get_target_property(archive rocprof-regions-rust IMPORTED_LOCATION)
file(CREATE_LINK "${archive}" "${PROJECT_BINARY_DIR}/librocprof_regions.a" SYMBOLIC)

# The sources use no C++ library, and --as-needed keeps libstdc++ out of a C program.
set(regions_link_options "LINKER:--as-needed,--gc-sections,--no-undefined,-z,nodelete"
                         "$<$<CONFIG:Release>:LINKER:--strip-debug>")
set(regions_map "${PROJECT_SOURCE_DIR}/cpp/regions.map")

add_library(rocprof-regions SHARED cpp/regions_abi.cpp)
target_compile_features(rocprof-regions PRIVATE cxx_std_17)
target_include_directories(rocprof-regions PUBLIC include)
# No C++ refers to the exported functions, so the linker must be told to take them.
target_link_libraries(rocprof-regions PRIVATE -Wl,--whole-archive rocprof-regions-rust
                                              -Wl,--no-whole-archive)
set_target_properties(rocprof-regions PROPERTIES SOVERSION 1 LINK_DEPENDS "${regions_map}")
# nodelete keeps the code mapped, because its thread and its exit handlers outlive a dlclose.
target_link_options(rocprof-regions PRIVATE "LINKER:--version-script=${regions_map}"
                    "LINKER:-Bsymbolic" ${regions_link_options})
install(SCRIPT cmake/KeepAmdRegions.cmake COMPONENT regions)
install(TARGETS rocprof-regions LIBRARY DESTINATION lib COMPONENT regions)

add_custom_target(regions)
include("${CMAKE_CURRENT_LIST_DIR}/SystemBackend.cmake")

# add_region_names(<product> [DEFINE <macro>] [LINKED <version>] VERSIONS <version>...):
# lib<product>-user.so.<version> for each version. -l<product>-user finds the LINKED one.
function(add_region_names product)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DEFINE;LINKED" "VERSIONS")
  list(GET arg_VERSIONS 0 first)
  set(objects ${product}-names-${first})
  add_library(${objects} OBJECT cpp/regions_names.cpp)
  target_compile_features(${objects} PRIVATE cxx_std_17)
  target_compile_options(${objects} PRIVATE -Wall -Wextra -fno-plt)
  target_compile_definitions(${objects} PRIVATE "PRODUCT=\"${product}\"" ${arg_DEFINE})
  set_target_properties(${objects} PROPERTIES POSITION_INDEPENDENT_CODE ON)

  foreach(version IN LISTS arg_VERSIONS)
    set(target ${product}-user-${version})
    add_library(${target} SHARED $<TARGET_OBJECTS:${objects}>)
    target_link_libraries(${target} PRIVATE rocprof-regions)
    target_link_options(${target} PRIVATE ${regions_link_options})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${product}-user INSTALL_RPATH "$ORIGIN"
                                               BUILD_WITH_INSTALL_RPATH ON)
    if(version STREQUAL arg_LINKED)
      set_target_properties(${target} PROPERTIES SOVERSION ${version})
    else()
      set_target_properties(${target} PROPERTIES SUFFIX .so.${version})
    endif()
    install(TARGETS ${target} LIBRARY DESTINATION lib COMPONENT regions)
    add_dependencies(regions ${target})
  endforeach()
endfunction()

add_region_names(omnitrace DEFINE BEFORE_OMNITRACE_1_8 VERSIONS 1 1.3 1.4 1.5 1.6 1.7)
# 1.11 is the one in ROCm 6.2.
add_region_names(omnitrace LINKED 1.11 VERSIONS 1.8 1.9 1.10 1.11 1.12)
add_region_names(rocprof-sys DEFINE AS_ROCPROFSYS LINKED 1 VERSIONS 0 1)

install(DIRECTORY include/omnitrace include/rocprofiler-systems DESTINATION include COMPONENT regions)
install(DIRECTORY include/rocprof-tool DESTINATION include COMPONENT regions
        FILES_MATCHING PATTERN "regions*")
