// The part of rocprofiler-sdk's binary interface that libsdk-tool.so uses, so that one build serves
// every sdk from 1.0 on. cpp/sdk_abi_check.cpp compares every size, offset and constant with the
// sdk's own headers whenever they are installed.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef ROCPROF_ABI_NAMESPACE
namespace ROCPROF_ABI_NAMESPACE {
#else
extern "C" {
#endif

enum rocprofiler_status_t : uint32_t {
  ROCPROFILER_STATUS_SUCCESS = 0,
  ROCPROFILER_STATUS_ERROR = 1,
  ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT = 38,
};

// The sdk wraps each id in a struct of its own, which is passed like the number itself.
using rocprofiler_context_id_t = uint64_t;
using rocprofiler_agent_id_t = uint64_t;
using rocprofiler_counter_id_t = uint64_t;
using rocprofiler_counter_config_id_t = uint64_t;
using rocprofiler_user_data_t = uint64_t;

const char* rocprofiler_get_status_string(rocprofiler_status_t);
rocprofiler_status_t rocprofiler_get_timestamp(uint64_t* nanoseconds);

// Clients

struct rocprofiler_client_id_t {
  size_t size;
  const char* name;
  uint32_t handle;
};

using rocprofiler_client_finalize_t = void (*)(rocprofiler_client_id_t);

struct rocprofiler_tool_configure_result_t {
  size_t size;
  int (*initialize)(rocprofiler_client_finalize_t, void* tool_data);
  void (*finalize)(void* tool_data);
  void* tool_data;
};

// A client defines this. The version is major * 10000 + minor * 100 + patch.
__attribute__((visibility("default"))) rocprofiler_tool_configure_result_t* rocprofiler_configure(
    uint32_t version, const char* version_text, uint32_t priority, rocprofiler_client_id_t*);

// Gives 0 before the sdk's finalisation, -1 during it and 1 afterwards.
rocprofiler_status_t rocprofiler_is_finalized(int* status);

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t*);
rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t);
rocprofiler_status_t rocprofiler_stop_context(rocprofiler_context_id_t);

// Agents

enum rocprofiler_agent_version_t : uint32_t { ROCPROFILER_AGENT_INFO_VERSION_0 = 1 };
enum rocprofiler_agent_type_t : uint32_t {
  ROCPROFILER_AGENT_TYPE_CPU = 1,
  ROCPROFILER_AGENT_TYPE_GPU = 2,
};

struct rocprofiler_agent_v0_t {
  uint64_t size;
  rocprofiler_agent_id_t id;
  rocprofiler_agent_type_t type;
  uint8_t unused_properties[260];
  uint32_t node_id;
  uint8_t unused_numbers[28];
};

using rocprofiler_query_available_agents_cb_t = rocprofiler_status_t (*)(
    rocprofiler_agent_version_t, const void** agents, size_t count, void* data);

rocprofiler_status_t rocprofiler_query_available_agents(rocprofiler_agent_version_t,
                                                        rocprofiler_query_available_agents_cb_t,
                                                        size_t agent_size, void* data);

// Tracing

enum rocprofiler_callback_tracing_kind_t : uint32_t {
  ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API = 1,
  ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API = 2,
  ROCPROFILER_CALLBACK_TRACING_HSA_IMAGE_EXT_API = 3,
  ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API = 5,
  ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API = 6,
  ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API = 7,
  ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT = 10,
  ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH = 12,
  ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY = 13,
  ROCPROFILER_CALLBACK_TRACING_RCCL_API = 14,
  ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION = 17,
};

// For a code object, entering is its loading and leaving is its unloading.
enum rocprofiler_callback_phase_t : uint32_t {
  ROCPROFILER_CALLBACK_PHASE_NONE = 0,
  ROCPROFILER_CALLBACK_PHASE_ENTER = 1,
  ROCPROFILER_CALLBACK_PHASE_EXIT = 2,
};

// The operations of the kinds above. Those of HIP, HSA and RCCL are looked up by name.
enum : int32_t {
  ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER = 2,
  ROCPROFILER_KERNEL_DISPATCH_ENQUEUE = 1,
  ROCPROFILER_KERNEL_DISPATCH_COMPLETE = 2,
  ROCPROFILER_MEMORY_COPY_HOST_TO_HOST = 1,
  ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE = 2,
  ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST = 3,
  ROCPROFILER_MEMORY_COPY_DEVICE_TO_DEVICE = 4,
  ROCPROFILER_RUNTIME_INITIALIZATION_HSA = 1,
  ROCPROFILER_RUNTIME_INITIALIZATION_HIP = 2,
  ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA = 0,
  ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA = 1,
  ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop = 2,
  ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA = 3,
  ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop = 4,
};

struct rocprofiler_correlation_id_t {
  uint64_t internal;
  rocprofiler_user_data_t external;
  uint64_t ancestor;
};

struct rocprofiler_callback_tracing_record_t {
  rocprofiler_context_id_t context_id;
  uint64_t thread_id;
  rocprofiler_correlation_id_t correlation_id;
  rocprofiler_callback_tracing_kind_t kind;
  int32_t operation;
  rocprofiler_callback_phase_t phase;
  // It begins with its own size, as a 64-bit number.
  void* payload;
};

// The payload of a call is its size, its arguments, and a result of this many bytes.
constexpr size_t kSdkArgumentsOffset = 8, kSdkHipResultBytes = 24, kSdkResultBytes = 8;

struct rocprofiler_callback_tracing_marker_api_data_t {
  uint64_t size;
  union {
    const char* message;
    uint64_t id;
    uint64_t others[2];
  } args;
  uint64_t retval;
};

struct rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t {
  uint64_t size, kernel_id, code_object_id;
  // It is mangled, and ends in `.kd`.
  const char* kernel_name;
  uint64_t kernel_object;
  uint8_t unused[48];
};

struct rocprofiler_dim3_t {
  uint32_t x, y, z;
};

struct rocprofiler_kernel_dispatch_info_t {
  uint64_t size;
  rocprofiler_agent_id_t agent_id;
  uint64_t queue_id, kernel_id, dispatch_id;
  uint32_t private_segment_size, group_segment_size;
  rocprofiler_dim3_t workgroup_size, grid_size;
  uint8_t reserved_padding[56];
};

struct rocprofiler_callback_tracing_kernel_dispatch_data_t {
  uint64_t size, start_timestamp, end_timestamp;
  rocprofiler_kernel_dispatch_info_t dispatch_info;
};

struct rocprofiler_callback_tracing_memory_copy_data_t {
  uint64_t size, start_timestamp, end_timestamp;
  rocprofiler_agent_id_t dst_agent_id, src_agent_id;
  uint64_t bytes, dst_address, src_address;
};

// What a callback stores in `user_data` as a call enters is there again when it leaves.
using rocprofiler_callback_tracing_cb_t = void (*)(rocprofiler_callback_tracing_record_t,
                                                   rocprofiler_user_data_t* user_data, void* data);
using rocprofiler_callback_tracing_kind_operation_cb_t =
    int (*)(rocprofiler_callback_tracing_kind_t, int32_t operation, void* data);
// `type` is mangled, as `typeid` gives it. In sdk 1.0, `address` points into a copy that is gone.
using rocprofiler_callback_tracing_operation_args_cb_t =
    int (*)(rocprofiler_callback_tracing_kind_t, int32_t operation, uint32_t number,
            const void* address, int32_t indirections, const char* type, const char* name,
            const char* text, int32_t dereferences, void* data);

// An empty list of operations selects all of them.
rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t, rocprofiler_callback_tracing_kind_t, const int32_t* operations,
    size_t count, rocprofiler_callback_tracing_cb_t, void* data);
rocprofiler_status_t rocprofiler_iterate_callback_tracing_kind_operations(
    rocprofiler_callback_tracing_kind_t, rocprofiler_callback_tracing_kind_operation_cb_t,
    void* data);
rocprofiler_status_t rocprofiler_query_callback_tracing_kind_operation_name(
    rocprofiler_callback_tracing_kind_t, int32_t operation, const char** name, uint64_t* length);
rocprofiler_status_t rocprofiler_iterate_callback_tracing_kind_operation_args(
    rocprofiler_callback_tracing_record_t, rocprofiler_callback_tracing_operation_args_cb_t,
    int32_t max_dereferences, void* data);

// Counters

enum rocprofiler_counter_info_version_id_t : uint32_t {
  ROCPROFILER_COUNTER_INFO_VERSION_0 = 1,
  ROCPROFILER_COUNTER_INFO_VERSION_1 = 2,
};

enum rocprofiler_counter_flag_t : uint32_t { ROCPROFILER_COUNTER_FLAG_APPEND_DEFINITION = 2 };

struct rocprofiler_counter_info_v0_t {
  rocprofiler_counter_id_t id;
  const char *name, *description, *block, *expression;
  uint8_t is_constant : 1;
  uint8_t is_derived : 1;
};

struct rocprofiler_counter_record_dimension_info_t {
  const char* name;
  size_t instance_size;
  uint64_t id;
};

struct rocprofiler_counter_info_v1_t {
  uint64_t size;
  rocprofiler_counter_id_t id;
  const char *name, *description, *block, *expression;
  uint8_t is_constant : 1;
  uint8_t is_derived : 1;
  uint64_t dimensions_count;
  const rocprofiler_counter_record_dimension_info_t** dimensions;
  uint64_t dimensions_instances_count;
  const void* dimensions_instances;
};

// One counter's value in one part of the GPU, such as an instance of its block.
struct rocprofiler_counter_record_t {
  uint64_t id;
  double counter_value;
  uint64_t dispatch_id;
  rocprofiler_user_data_t user_data;
  rocprofiler_agent_id_t agent_id;
};

struct rocprofiler_dispatch_counting_service_data_t {
  uint64_t size;
  uint64_t correlation_id[2];
  uint64_t start_timestamp, end_timestamp;
  rocprofiler_kernel_dispatch_info_t dispatch_info;
};

using rocprofiler_available_counters_cb_t = rocprofiler_status_t (*)(rocprofiler_agent_id_t,
                                                                     rocprofiler_counter_id_t*,
                                                                     size_t count, void* data);
using rocprofiler_dispatch_counting_service_cb_t =
    void (*)(rocprofiler_dispatch_counting_service_data_t, rocprofiler_counter_config_id_t*,
             rocprofiler_user_data_t*, void* data);
using rocprofiler_dispatch_counting_record_cb_t =
    void (*)(rocprofiler_dispatch_counting_service_data_t, rocprofiler_counter_record_t*,
             size_t count, rocprofiler_user_data_t, void* data);

rocprofiler_status_t rocprofiler_iterate_agent_supported_counters(
    rocprofiler_agent_id_t, rocprofiler_available_counters_cb_t, void* data);
rocprofiler_status_t rocprofiler_query_counter_info(rocprofiler_counter_id_t,
                                                    rocprofiler_counter_info_version_id_t,
                                                    void* info);
// It works only before the sdk has first needed its own definitions.
rocprofiler_status_t rocprofiler_load_counter_definition(const char* yaml, size_t length,
                                                         rocprofiler_counter_flag_t);
// `config` must hold 0.
rocprofiler_status_t rocprofiler_create_counter_config(rocprofiler_agent_id_t,
                                                       rocprofiler_counter_id_t*, size_t count,
                                                       rocprofiler_counter_config_id_t* config);
rocprofiler_status_t rocprofiler_destroy_counter_config(rocprofiler_counter_config_id_t);
rocprofiler_status_t rocprofiler_configure_callback_dispatch_counting_service(
    rocprofiler_context_id_t, rocprofiler_dispatch_counting_service_cb_t, void* dispatch_data,
    rocprofiler_dispatch_counting_record_cb_t, void* record_data);
rocprofiler_status_t rocprofiler_query_record_counter_id(uint64_t record,
                                                         rocprofiler_counter_id_t*);
rocprofiler_status_t rocprofiler_query_record_dimension_position(uint64_t record,
                                                                 uint64_t dimension, size_t*);

}  // extern "C", or the namespace
