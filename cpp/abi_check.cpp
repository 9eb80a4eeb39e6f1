// Fails to compile if include/rocprof-tool/host_abi.h or hsa_table.h disagrees with the installed
// ROCm.
#include "hsa_table.h"
#include "rocm_headers.h"

// Without this, the header looks for its neighbours where only ROCr's source tree has them.
#ifndef AMD_INTERNAL_BUILD
#define AMD_INTERNAL_BUILD
#endif
#if __has_include(<hsa/hsa_api_trace.h>)
#include <hsa/hsa_api_trace.h>
#elif __has_include(<hsa_api_trace.h>)
#include <hsa_api_trace.h>
#endif

#define ROCPROF_ABI_NAMESPACE ours
#include "abi_check.h"
#include "rocprof-tool/host_abi.h"

SAME_VALUE(HSA_STATUS_SUCCESS);
SAME_VALUE(HSA_STATUS_ERROR);
SAME_VALUE(HSA_DEVICE_TYPE_CPU);
SAME_VALUE(HSA_DEVICE_TYPE_GPU);
SAME_VALUE(HSA_PACKET_TYPE_VENDOR_SPECIFIC);
SAME_VALUE(HSA_PACKET_TYPE_INVALID);
SAME_VALUE(HSA_PACKET_TYPE_KERNEL_DISPATCH);
SAME_VALUE(HSA_PACKET_HEADER_BARRIER);
SAME_VALUE(HSA_SIGNAL_CONDITION_LT);
SAME_VALUE(HSA_WAIT_STATE_BLOCKED);
SAME_VALUE(HSA_SYSTEM_INFO_TIMESTAMP);
SAME_VALUE(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
SAME_VALUE(HSA_AGENT_INFO_NAME);
SAME_VALUE(HSA_AGENT_INFO_DEVICE);
SAME_VALUE(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
SAME_VALUE(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
SAME_VALUE(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY);
SAME_VALUE(HSA_AMD_AGENT_INFO_PRODUCT_NAME);
SAME_VALUE(HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA);
SAME_VALUE(ROCPROFILER_FEATURE_KIND_METRIC);
SAME_VALUE(ROCPROFILER_FEATURE_KIND_TRACE);
SAME_VALUE(ROCPROFILER_DATA_KIND_UNINIT);
SAME_VALUE(ROCPROFILER_DATA_KIND_INT64);
SAME_VALUE(ROCPROFILER_DATA_KIND_DOUBLE);
SAME_VALUE(ROCPROFILER_DATA_KIND_BYTES);
SAME_VALUE(ROCPROFILER_INFO_KIND_METRIC);
SAME_VALUE(ROCPROFILER_HSA_CB_ID_ALLOCATE);
SAME_VALUE(ROCPROFILER_HSA_CB_ID_DEVICE);
SAME_VALUE(ROCPROFILER_HSA_CB_ID_MEMCOPY);
SAME_VALUE(ROCPROFILER_HSA_CB_ID_SUBMIT);

SAME_SIZE(hsa_agent_t);

SAME_SIZE(hsa_signal_t);

SAME_SIZE(amd_signal_t);
SAME_FIELD(amd_signal_t, kind);
SAME_FIELD(amd_signal_t, value);
SAME_FIELD(amd_signal_t, start_ts);
SAME_FIELD(amd_signal_t, end_ts);

SAME_SIZE(hsa_amd_profiling_dispatch_time_t);
SAME_FIELD(hsa_amd_profiling_dispatch_time_t, start);
SAME_FIELD(hsa_amd_profiling_dispatch_time_t, end);

#ifdef HSA_RUNTIME_INC_HSA_API_TRACE_H
#define SAME_OFFSET(table, offset, name) static_assert(offsetof(::table, name##_fn) == offset);
HSA_TABLE_FUNCTIONS(SAME_OFFSET)
HSA_LOADER_FUNCTIONS(SAME_OFFSET)
template <class Table, class = void>
constexpr bool kHasCopyEngines = false;
template <class Table>
constexpr bool
    kHasCopyEngines<Table, decltype(void(&Table::hsa_amd_memory_copy_engine_status_fn))> = true;
static_assert(offsetof(AmdExtTable, hsa_amd_queue_intercept_register_fn) ==
              rocprof::hsa_table::interceptor_offset([](const char*) {
                return kHasCopyEngines<AmdExtTable>;
              }));
static_assert(offsetof(HsaApiTable, core_) == offsetof(rocprof::hsa_table::Root, CoreApiTable));
static_assert(offsetof(HsaApiTable, amd_ext_) == offsetof(rocprof::hsa_table::Root, AmdExtTable));
#endif

SAME_SIZE(hsa_queue_t);
SAME_FIELD(hsa_queue_t, base_address);
SAME_FIELD(hsa_queue_t, size);

SAME_SIZE(hsa_kernel_dispatch_packet_t);
SAME_FIELD(hsa_kernel_dispatch_packet_t, header);
SAME_FIELD(hsa_kernel_dispatch_packet_t, workgroup_size_x);
SAME_FIELD(hsa_kernel_dispatch_packet_t, workgroup_size_y);
SAME_FIELD(hsa_kernel_dispatch_packet_t, workgroup_size_z);
SAME_FIELD(hsa_kernel_dispatch_packet_t, grid_size_x);
SAME_FIELD(hsa_kernel_dispatch_packet_t, grid_size_y);
SAME_FIELD(hsa_kernel_dispatch_packet_t, grid_size_z);
SAME_FIELD(hsa_kernel_dispatch_packet_t, private_segment_size);
SAME_FIELD(hsa_kernel_dispatch_packet_t, group_segment_size);
SAME_FIELD(hsa_kernel_dispatch_packet_t, kernel_object);
SAME_FIELD(hsa_kernel_dispatch_packet_t, completion_signal);

SAME_SIZE(hsa_ven_amd_aqlprofile_info_data_t);
SAME_FIELD(hsa_ven_amd_aqlprofile_info_data_t, sample_id);
SAME_FIELD(hsa_ven_amd_aqlprofile_info_data_t, trace_data.ptr);
SAME_FIELD(hsa_ven_amd_aqlprofile_info_data_t, trace_data.size);

SAME_SIZE(rocprofiler_settings_t);
SAME_FIELD(rocprofiler_settings_t, intercept_mode);
SAME_FIELD(rocprofiler_settings_t, code_obj_tracking);
SAME_FIELD(rocprofiler_settings_t, memcopy_tracking);
SAME_FIELD(rocprofiler_settings_t, trace_size);
SAME_FIELD(rocprofiler_settings_t, trace_local);
SAME_FIELD(rocprofiler_settings_t, timeout);
SAME_FIELD(rocprofiler_settings_t, timestamp_on);
SAME_FIELD(rocprofiler_settings_t, hsa_intercepting);
SAME_FIELD(rocprofiler_settings_t, k_concurrent);
SAME_FIELD(rocprofiler_settings_t, opt_mode);
SAME_FIELD(rocprofiler_settings_t, obj_dumping);

SAME_SIZE(rocprofiler_parameter_t);
SAME_FIELD(rocprofiler_parameter_t, parameter_name);
SAME_FIELD(rocprofiler_parameter_t, value);

SAME_SIZE(rocprofiler_feature_t);
SAME_FIELD(rocprofiler_feature_t, kind);
SAME_FIELD(rocprofiler_feature_t, name);
SAME_FIELD(rocprofiler_feature_t, parameters);
SAME_FIELD(rocprofiler_feature_t, parameter_count);
SAME_FIELD(rocprofiler_feature_t, data.kind);
SAME_FIELD(rocprofiler_feature_t, data.result_int64);
SAME_FIELD(rocprofiler_feature_t, data.result_double);
SAME_FIELD(rocprofiler_feature_t, data.result_bytes.ptr);
SAME_FIELD(rocprofiler_feature_t, data.result_bytes.size);
SAME_FIELD(rocprofiler_feature_t, data.result_bytes.instance_count);
SAME_FIELD(rocprofiler_feature_t, data.result_bytes.copy);

SAME_SIZE(rocprofiler_group_t);
SAME_FIELD(rocprofiler_group_t, index);
SAME_FIELD(rocprofiler_group_t, features);
SAME_FIELD(rocprofiler_group_t, feature_count);
SAME_FIELD(rocprofiler_group_t, context);

SAME_SIZE(rocprofiler_properties_t);
SAME_FIELD(rocprofiler_properties_t, queue);
SAME_FIELD(rocprofiler_properties_t, queue_depth);
SAME_FIELD(rocprofiler_properties_t, handler);
SAME_FIELD(rocprofiler_properties_t, handler_arg);

SAME_SIZE(rocprofiler_dispatch_record_t);
SAME_FIELD(rocprofiler_dispatch_record_t, dispatch);
SAME_FIELD(rocprofiler_dispatch_record_t, begin);
SAME_FIELD(rocprofiler_dispatch_record_t, end);
SAME_FIELD(rocprofiler_dispatch_record_t, complete);

SAME_SIZE(rocprofiler_callback_data_t);
SAME_FIELD(rocprofiler_callback_data_t, agent);
SAME_FIELD(rocprofiler_callback_data_t, agent_index);
SAME_FIELD(rocprofiler_callback_data_t, queue);
SAME_FIELD(rocprofiler_callback_data_t, queue_index);
SAME_FIELD(rocprofiler_callback_data_t, queue_id);
SAME_FIELD(rocprofiler_callback_data_t, completion_signal);
SAME_FIELD(rocprofiler_callback_data_t, packet);
SAME_FIELD(rocprofiler_callback_data_t, kernel_name);
SAME_FIELD(rocprofiler_callback_data_t, kernel_object);
SAME_FIELD(rocprofiler_callback_data_t, kernel_code);
SAME_FIELD(rocprofiler_callback_data_t, thread_id);
SAME_FIELD(rocprofiler_callback_data_t, record);

SAME_SIZE(rocprofiler_queue_callbacks_t);
SAME_FIELD(rocprofiler_queue_callbacks_t, dispatch);
SAME_FIELD(rocprofiler_queue_callbacks_t, create);
SAME_FIELD(rocprofiler_queue_callbacks_t, destroy);

SAME_SIZE(rocprofiler_info_data_t);
SAME_FIELD(rocprofiler_info_data_t, agent_index);
SAME_FIELD(rocprofiler_info_data_t, kind);
SAME_FIELD(rocprofiler_info_data_t, metric.name);
SAME_FIELD(rocprofiler_info_data_t, metric.instances);
SAME_FIELD(rocprofiler_info_data_t, metric.expr);
SAME_FIELD(rocprofiler_info_data_t, metric.description);
SAME_FIELD(rocprofiler_info_data_t, metric.block_name);
SAME_FIELD(rocprofiler_info_data_t, metric.block_counters);

SAME_SIZE(rocprofiler_hsa_callback_data_t);
SAME_FIELD(rocprofiler_hsa_callback_data_t, allocate.ptr);
SAME_FIELD(rocprofiler_hsa_callback_data_t, allocate.size);
SAME_FIELD(rocprofiler_hsa_callback_data_t, allocate.segment);
SAME_FIELD(rocprofiler_hsa_callback_data_t, allocate.global_flag);
SAME_FIELD(rocprofiler_hsa_callback_data_t, allocate.is_code);
SAME_FIELD(rocprofiler_hsa_callback_data_t, device.type);
SAME_FIELD(rocprofiler_hsa_callback_data_t, device.id);
SAME_FIELD(rocprofiler_hsa_callback_data_t, device.agent);
SAME_FIELD(rocprofiler_hsa_callback_data_t, device.ptr);
SAME_FIELD(rocprofiler_hsa_callback_data_t, memcopy.dst);
SAME_FIELD(rocprofiler_hsa_callback_data_t, memcopy.src);
SAME_FIELD(rocprofiler_hsa_callback_data_t, memcopy.size);
SAME_FIELD(rocprofiler_hsa_callback_data_t, submit.packet);
SAME_FIELD(rocprofiler_hsa_callback_data_t, submit.kernel_name);
SAME_FIELD(rocprofiler_hsa_callback_data_t, submit.device_type);
SAME_FIELD(rocprofiler_hsa_callback_data_t, submit.device_id);

SAME_SIZE(rocprofiler_hsa_callbacks_t);
SAME_FIELD(rocprofiler_hsa_callbacks_t, allocate);
SAME_FIELD(rocprofiler_hsa_callbacks_t, device);
SAME_FIELD(rocprofiler_hsa_callbacks_t, memcopy);
SAME_FIELD(rocprofiler_hsa_callbacks_t, submit);
