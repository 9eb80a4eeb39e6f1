# libsdk-tool.so, the client that rocprofiler-sdk loads under `rocprof-rs run`.

add_rust_library(rocprof-sdk-rust rocprof-sdk ${cargo_profile})
add_drop_in_library(sdk-tool rocprof-sdk-rust "${PROJECT_SOURCE_DIR}/cpp/sdk.map" cpp/sdk_shim.cpp
                    cpp/sdk_counters.cpp cpp/sdk_process.cpp)
install(TARGETS sdk-tool LIBRARY DESTINATION lib/rocprof-rs COMPONENT runtime)
add_licence_notices(rocprof-sdk)

# The sdk's headers include those of HIP and HSA.
set(sdk_headers rocprofiler-sdk/counter_config.h hip/hip_runtime.h hsa/hsa.h)
foreach(header IN LISTS sdk_headers)
  if(NOT EXISTS "${ROCM_PATH}/include/${header}")
    message(STATUS "No ${header} in ${ROCM_PATH}/include: sdk_abi.h is not checked")
    return()
  endif()
endforeach()
message(STATUS "Checking sdk_abi.h against ${ROCM_PATH}/include/rocprofiler-sdk")
add_library(sdk-abi-check OBJECT cpp/sdk_abi_check.cpp)
target_compile_features(sdk-abi-check PRIVATE cxx_std_17)
target_compile_definitions(sdk-abi-check PRIVATE __HIP_PLATFORM_AMD__=1)
target_include_directories(sdk-abi-check PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_include_directories(sdk-abi-check SYSTEM PRIVATE "${ROCM_PATH}/include")
add_dependencies(sdk-tool sdk-abi-check)
