// Fails to compile if include/rocprof-tool/sdk_abi.h disagrees with the installed rocprofiler-sdk.
#include <hsa/amd_hsa_queue.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>

#define ROCPROF_ABI_NAMESPACE ours
#include "abi_check.h"
#include "rocprof-tool/sdk_abi.h"

SAME_VALUE(ROCPROFILER_STATUS_SUCCESS);
SAME_VALUE(ROCPROFILER_STATUS_ERROR);
SAME_VALUE(ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT);
SAME_VALUE(ROCPROFILER_AGENT_INFO_VERSION_0);
SAME_VALUE(ROCPROFILER_AGENT_TYPE_CPU);
SAME_VALUE(ROCPROFILER_AGENT_TYPE_GPU);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_HSA_IMAGE_EXT_API);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_RCCL_API);
SAME_VALUE(ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION);
SAME_VALUE(ROCPROFILER_CALLBACK_PHASE_NONE);
SAME_VALUE(ROCPROFILER_CALLBACK_PHASE_ENTER);
SAME_VALUE(ROCPROFILER_CALLBACK_PHASE_EXIT);
SAME_VALUE(ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER);
SAME_VALUE(ROCPROFILER_KERNEL_DISPATCH_ENQUEUE);
SAME_VALUE(ROCPROFILER_KERNEL_DISPATCH_COMPLETE);
SAME_VALUE(ROCPROFILER_MEMORY_COPY_HOST_TO_HOST);
SAME_VALUE(ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE);
SAME_VALUE(ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST);
SAME_VALUE(ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE);
SAME_VALUE(ROCPROFILER_RUNTIME_INITIALIZATION_HSA);
SAME_VALUE(ROCPROFILER_RUNTIME_INITIALIZATION_HIP);
SAME_VALUE(ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA);
SAME_VALUE(ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA);
SAME_VALUE(ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop);
SAME_VALUE(ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA);
SAME_VALUE(ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop);
SAME_VALUE(ROCPROFILER_COUNTER_FLAG_APPEND_DEFINITION);
SAME_VALUE(ROCPROFILER_COUNTER_INFO_VERSION_0);
SAME_VALUE(ROCPROFILER_COUNTER_INFO_VERSION_1);

SAME_SIZE(rocprofiler_context_id_t);
SAME_SIZE(rocprofiler_agent_id_t);
SAME_SIZE(rocprofiler_counter_id_t);
SAME_SIZE(rocprofiler_counter_config_id_t);
SAME_SIZE(rocprofiler_user_data_t);

// These are passed by value or in arrays, or the sdk fills them, so their sizes matter too.
SAME_SIZE(rocprofiler_client_id_t);
SAME_SIZE(rocprofiler_callback_tracing_record_t);
SAME_SIZE(rocprofiler_dispatch_counting_service_data_t);
SAME_SIZE(rocprofiler_counter_record_t);
SAME_SIZE(rocprofiler_counter_info_v0_t);
SAME_SIZE(rocprofiler_counter_info_v1_t);
// The sdk refuses a client whose agent is larger than its own.
static_assert(sizeof(ours::rocprofiler_agent_v0_t) <= sizeof(rocprofiler_agent_v0_t));

SAME_FIELD(rocprofiler_client_id_t, name);
SAME_FIELD(rocprofiler_tool_configure_result_t, initialize);
SAME_FIELD(rocprofiler_tool_configure_result_t, finalize);
SAME_FIELD(rocprofiler_agent_v0_t, id);
SAME_FIELD(rocprofiler_agent_v0_t, type);
SAME_FIELD(rocprofiler_agent_v0_t, node_id);
SAME_FIELD(rocprofiler_callback_tracing_record_t, thread_id);
SAME_FIELD(rocprofiler_callback_tracing_record_t, correlation_id.internal);
SAME_FIELD(rocprofiler_callback_tracing_record_t, kind);
SAME_FIELD(rocprofiler_callback_tracing_record_t, operation);
SAME_FIELD(rocprofiler_callback_tracing_record_t, phase);
SAME_FIELD(rocprofiler_callback_tracing_record_t, payload);
SAME_FIELD(rocprofiler_callback_tracing_marker_api_data_t, args);
SAME_FIELD(rocprofiler_callback_tracing_marker_api_data_t, retval);
SAME_FIELD(rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t, kernel_id);
SAME_FIELD(rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t, kernel_name);
SAME_FIELD(rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t, kernel_object);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, agent_id);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, queue_id);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, kernel_id);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, dispatch_id);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, private_segment_size);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, group_segment_size);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, workgroup_size);
SAME_FIELD(rocprofiler_kernel_dispatch_info_t, grid_size);
SAME_FIELD(rocprofiler_callback_tracing_kernel_dispatch_data_t, start_timestamp);
SAME_FIELD(rocprofiler_callback_tracing_kernel_dispatch_data_t, end_timestamp);
SAME_FIELD(rocprofiler_callback_tracing_kernel_dispatch_data_t, dispatch_info);
SAME_FIELD(rocprofiler_callback_tracing_memory_copy_data_t, start_timestamp);
SAME_FIELD(rocprofiler_callback_tracing_memory_copy_data_t, end_timestamp);
SAME_FIELD(rocprofiler_callback_tracing_memory_copy_data_t, dst_agent_id);
SAME_FIELD(rocprofiler_callback_tracing_memory_copy_data_t, src_agent_id);
SAME_FIELD(rocprofiler_callback_tracing_memory_copy_data_t, bytes);
SAME_FIELD(rocprofiler_counter_info_v0_t, name);
SAME_FIELD(rocprofiler_counter_info_v0_t, description);
SAME_FIELD(rocprofiler_counter_info_v0_t, block);
SAME_FIELD(rocprofiler_counter_info_v0_t, expression);
SAME_FIELD(rocprofiler_counter_info_v1_t, dimensions_count);
SAME_FIELD(rocprofiler_counter_info_v1_t, dimensions);
SAME_FIELD(rocprofiler_counter_record_dimension_info_t, name);
SAME_FIELD(rocprofiler_counter_record_dimension_info_t, instance_size);
SAME_FIELD(rocprofiler_counter_record_dimension_info_t, id);
SAME_FIELD(rocprofiler_counter_record_t, id);
SAME_FIELD(rocprofiler_counter_record_t, counter_value);
SAME_FIELD(rocprofiler_dispatch_counting_service_data_t, start_timestamp);
SAME_FIELD(rocprofiler_dispatch_counting_service_data_t, end_timestamp);
SAME_FIELD(rocprofiler_dispatch_counting_service_data_t, dispatch_info);

// rust/sdk-calls/src/queue.rs and rust/sdk/src/hsa_calls.rs rely on these.
static_assert(offsetof(amd_queue_t, write_dispatch_id) == 56 &&
              offsetof(amd_queue_t, read_dispatch_id) == 128);
static_assert(offsetof(rocprofiler_hsa_api_args_t, hsa_queue_create.queue) == 40);

#define SAME_CALL(type, result_bytes)                                \
  static_assert(offsetof(type, args) == ours::kSdkArgumentsOffset && \
                offsetof(type, retval) == sizeof(type) - ours::result_bytes)
SAME_CALL(rocprofiler_callback_tracing_hip_api_data_t, kSdkHipResultBytes);
SAME_CALL(rocprofiler_callback_tracing_hsa_api_data_t, kSdkResultBytes);
SAME_CALL(rocprofiler_callback_tracing_rccl_api_data_t, kSdkResultBytes);
