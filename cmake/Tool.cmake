# librocprof-tool.so, which rocprofiler loads.

add_rust_library(rocprof-tool-rust rocprof-tool ${cargo_profile})
add_drop_in_library(rocprof-tool rocprof-tool-rust "${PROJECT_SOURCE_DIR}/cpp/tool.map"
                    cpp/tool_shim.cpp cpp/tool_signals.cpp cpp/tool_symbols.cpp)
install_drop_in_library(rocprof-tool rocprofiler)
add_licence_notices(rocprof-tool)

if(parent STREQUAL "rocprofiler")
  # Before ROCm 5.6, the header is in inc/.
  set(candidates "${parent_source_dir}/include/rocprofiler" "${parent_source_dir}/inc")
  use_headers_of(rocprof-tool rocprofiler64 hsa-runtime64::hsa-runtime64)
  set(hsa_dirs ${HSA_RUNTIME_INC_PATH})
  get_directory_property(added_in PARENT_DIRECTORY)
  get_directory_property(added_in DIRECTORY "${added_in}" BINARY_DIR)
  if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
    # The parent's tests look for the library where its own target was built.
    set_target_properties(rocprof-tool PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${added_in}")
  endif()
else()
  set(candidates "${ROCM_PATH}/include/rocprofiler")
  # ROCm 5.2's header includes <hsa.h> without its folder.
  set(hsa_dirs "${ROCM_PATH}/include" "${ROCM_PATH}/include/hsa")
endif()

set(real_header "")
foreach(folder IN LISTS candidates)
  if(NOT real_header AND EXISTS "${folder}/rocprofiler.h")
    set(real_header "${folder}/rocprofiler.h")
  endif()
endforeach()

if(real_header)
  message(STATUS "Compiling against ${real_header}, and checking include/ against it")
  target_sources(rocprof-tool PRIVATE cpp/abi_check.cpp)
  target_compile_definitions(rocprof-tool PRIVATE "ROCPROF_REAL_HEADER=\"${real_header}\"")
  target_include_directories(rocprof-tool SYSTEM PRIVATE ${hsa_dirs})
else()
  list(GET candidates 0 folder)
  message(STATUS "No rocprofiler.h in ${folder}: compiling against include/, unchecked")
endif()
