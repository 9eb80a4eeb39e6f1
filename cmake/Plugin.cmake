# libfile_plugin.so, to which roctracer delivers its records.

# add_file_plugin(<target> <include folder>...): the plugin, built against these headers.
function(add_file_plugin target)
  add_drop_in_library(${target} rocprof-plugin-rust "${PROJECT_SOURCE_DIR}/cpp/plugin.map"
                      "${PROJECT_SOURCE_DIR}/cpp/plugin_shim.cpp"
                      "${PROJECT_SOURCE_DIR}/cpp/plugin_early_ranges.cpp"
                      "${PROJECT_SOURCE_DIR}/cpp/plugin_process.cpp"
                      "${PROJECT_SOURCE_DIR}/cpp/tracer_buffers.cpp"
                      "${PROJECT_SOURCE_DIR}/cpp/call_text.cpp")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME file_plugin)
  use_roctracer_headers(${target} ${ARGN})
endfunction()

function(use_roctracer_headers target)
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN})
  target_compile_definitions(${target} PRIVATE HIP_PROF_HIP_API_STRING=1 __HIP_PLATFORM_AMD__=1)
endfunction()

add_rust_library(rocprof-plugin-rust rocprof-plugin ${cargo_profile})

if(parent STREQUAL "roctracer")
  if(NOT TARGET roctracer)
    message(FATAL_ERROR "Add rocprof-tool after the folder that defines the target roctracer")
  endif()
  add_file_plugin(file_plugin "${parent_source_dir}/inc")
  use_headers_of(file_plugin roctracer hsa-runtime64::hsa-runtime64)
  # That target generates some of the headers, and roctracer looks for the plugin beside its tool.
  add_dependencies(file_plugin roctracer)
  set_target_properties(file_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${parent_binary_dir}")
  install_drop_in_library(file_plugin roctracer)
  add_licence_notices(rocprof-plugin)
  return()
endif()

# The text of a call's arguments is inline code in these headers, and differs between ROCms.
set(call_headers hip/amd_detail/hip_prof_str.h roctracer/hsa_prof_str.h)
foreach(header roctracer/roctracer_plugin.h ${call_headers} hsa/hsa.h)
  if(NOT EXISTS "${ROCM_PATH}/include/${header}")
    message(STATUS "Leaving out libfile_plugin.so: it must be built against the headers of the "
                   "ROCm that it will serve, and ${ROCM_PATH}/include has no ${header}")
    return()
  endif()
endforeach()

message(STATUS "Compiling libfile_plugin.so against ${ROCM_PATH}/include/roctracer")
set(roctracer_include_dirs "${ROCM_PATH}/include/roctracer" "${ROCM_PATH}/include")
add_file_plugin(file_plugin ${roctracer_include_dirs})
install_drop_in_library(file_plugin roctracer)
add_licence_notices(rocprof-plugin)

# rocprof-switch compares these checksums to find the ROCms that the plugin works with.
set(checksums "")
foreach(header IN LISTS call_headers)
  file(SHA256 "${ROCM_PATH}/include/${header}" checksum)
  string(APPEND checksums "${checksum}  include/${header}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${ROCM_PATH}/include/${header}")
endforeach()
file(WRITE "${PROJECT_BINARY_DIR}/libfile_plugin.sha256" "${checksums}")
install(FILES "${PROJECT_BINARY_DIR}/libfile_plugin.sha256" DESTINATION "${library_dir}/roctracer"
        COMPONENT runtime)
