# libfile_plugin.so, to which roctracer delivers its records.

# add_file_plugin(<target> <include folder>...): the plugin, built against these headers.
function(add_file_plugin target)
  add_drop_in_library(${target} rocprof-plugin-rust "${PROJECT_SOURCE_DIR}/cpp/plugin.map"
                      "${PROJECT_SOURCE_DIR}/cpp/plugin_shim.cpp"
                      "${PROJECT_SOURCE_DIR}/cpp/call_text.cpp")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME file_plugin)
  use_roctracer_headers(${target} ${ARGN})
endfunction()

function(use_roctracer_headers target)
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN})
  target_compile_definitions(${target} PRIVATE HIP_PROF_HIP_API_STRING=1 __HIP_PLATFORM_AMD__=1)
endfunction()

add_rust_library(rocprof-plugin-rust rocprof-plugin)

# The text of a call's arguments is inline code in these, and differs from one ROCm to the next.
set(roctracer_include_dirs "${ROCM_PATH}/include/roctracer" "${ROCM_PATH}/include")
foreach(header roctracer/roctracer_plugin.h roctracer/hsa_prof_str.h hip/amd_detail/hip_prof_str.h
               hsa/hsa.h)
  if(NOT EXISTS "${ROCM_PATH}/include/${header}")
    message(STATUS "Leaving out libfile_plugin.so: it must be built against the headers of the "
                   "ROCm that it will serve, and ${ROCM_PATH}/include has no ${header}")
    set(roctracer_include_dirs "")
    break()
  endif()
endforeach()

if(roctracer_include_dirs)
  message(STATUS "Compiling libfile_plugin.so against ${ROCM_PATH}/include/roctracer")
  add_file_plugin(file_plugin ${roctracer_include_dirs})
  install(TARGETS file_plugin LIBRARY DESTINATION lib/roctracer COMPONENT runtime)
endif()
