// The part of librocprofiler64's and HSA's binary interface that the tool library uses, for
// building without ROCm. It holds for ROCm 5.2 and later. cpp/abi_check.cpp compares every size,
// offset and constant with ROCm's own headers whenever they are installed.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef ROCPROF_ABI_NAMESPACE
namespace ROCPROF_ABI_NAMESPACE {
#else
extern "C" {
#endif

// HSA

enum hsa_status_t : uint32_t { HSA_STATUS_SUCCESS = 0, HSA_STATUS_ERROR = 0x1000 };
enum hsa_device_type_t : uint32_t { HSA_DEVICE_TYPE_CPU = 0, HSA_DEVICE_TYPE_GPU = 1 };
enum hsa_packet_type_t : uint32_t {
  HSA_PACKET_TYPE_VENDOR_SPECIFIC = 0,
  HSA_PACKET_TYPE_INVALID = 1,
  HSA_PACKET_TYPE_KERNEL_DISPATCH = 2,
};
enum hsa_packet_header_t : uint32_t { HSA_PACKET_HEADER_BARRIER = 8 };
enum hsa_signal_condition_t : uint32_t { HSA_SIGNAL_CONDITION_LT = 2 };
enum hsa_wait_state_t : uint32_t { HSA_WAIT_STATE_BLOCKED = 0 };
enum hsa_system_info_t : uint32_t {
  HSA_SYSTEM_INFO_TIMESTAMP = 2,
  HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY = 3,
};
enum hsa_agent_info_t : uint32_t {
  HSA_AGENT_INFO_NAME = 0,
  HSA_AGENT_INFO_DEVICE = 17,
};
enum hsa_amd_agent_info_t : uint32_t {
  HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT = 0xa002,
  HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY = 0xa003,
  HSA_AMD_AGENT_INFO_DRIVER_NODE_ID = 0xa004,
  HSA_AMD_AGENT_INFO_PRODUCT_NAME = 0xa009,
};

struct hsa_agent_t {
  uint64_t handle;
};

struct hsa_signal_t {
  uint64_t handle;
};

// What a signal's handle points to.
struct alignas(64) amd_signal_t {
  int64_t kind, value;
  uint64_t event[2];
  uint64_t start_ts, end_ts;
};

struct hsa_amd_profiling_dispatch_time_t {
  uint64_t start, end;
};

struct hsa_queue_t {
  uint32_t type, features;
  void* base_address;
  hsa_signal_t doorbell_signal;
  uint32_t size, reserved1;
  uint64_t id;
};

struct amd_kernel_code_t;

struct hsa_kernel_dispatch_packet_t {
  uint16_t header, setup;
  uint16_t workgroup_size_x, workgroup_size_y, workgroup_size_z, reserved0;
  uint32_t grid_size_x, grid_size_y, grid_size_z;
  uint32_t private_segment_size, group_segment_size;
  uint64_t kernel_object;
  void* kernarg_address;
  uint64_t reserved2;
  hsa_signal_t completion_signal;
};

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data);
hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t what, void* value);
hsa_status_t hsa_memory_free(void* address);
hsa_status_t hsa_amd_async_function(void (*function)(void*), void* data);
hsa_status_t hsa_system_get_info(hsa_system_info_t what, void* value);
hsa_status_t hsa_signal_create(int64_t value, uint32_t consumer_count, const hsa_agent_t* consumers,
                               hsa_signal_t* signal);
hsa_status_t hsa_signal_destroy(hsa_signal_t signal);
int64_t hsa_signal_load_scacquire(hsa_signal_t signal);
void hsa_signal_store_screlease(hsa_signal_t signal, int64_t value);
void hsa_signal_silent_store_relaxed(hsa_signal_t signal, int64_t value);
void hsa_signal_subtract_screlease(hsa_signal_t signal, int64_t value);
uint32_t hsa_amd_signal_wait_any(uint32_t count, hsa_signal_t* signals,
                                 hsa_signal_condition_t* conditions, int64_t* values,
                                 uint64_t timeout, hsa_wait_state_t state, int64_t* found);
hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t* queue, int enable);
hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t agent, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t* time);
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue);
uint64_t hsa_queue_load_write_index_scacquire(const hsa_queue_t* queue);

// aqlprofile

enum hsa_ven_amd_aqlprofile_parameter_name_t : uint32_t {};
enum hsa_ven_amd_aqlprofile_info_type_t : uint32_t { HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA = 3 };

struct hsa_ven_amd_aqlprofile_info_data_t {
  uint32_t sample_id;
  union {
    uint64_t pmc_data[3];
    struct {
      void* ptr;
      uint32_t size;
    } trace_data;
  };
};

// librocprofiler64: settings and contexts

struct rocprofiler_settings_t {
  uint32_t intercept_mode, code_obj_tracking, memcopy_tracking, trace_size, trace_local;
  uint64_t timeout;
  uint32_t timestamp_on, hsa_intercepting, k_concurrent, opt_mode, obj_dumping;
};

enum rocprofiler_feature_kind_t : uint32_t {
  ROCPROFILER_FEATURE_KIND_METRIC = 0,
  ROCPROFILER_FEATURE_KIND_TRACE = 1,
};

enum rocprofiler_data_kind_t : uint32_t {
  ROCPROFILER_DATA_KIND_UNINIT = 0,
  ROCPROFILER_DATA_KIND_INT64 = 2,
  ROCPROFILER_DATA_KIND_DOUBLE = 4,
  ROCPROFILER_DATA_KIND_BYTES = 5,
};

struct rocprofiler_parameter_t {
  hsa_ven_amd_aqlprofile_parameter_name_t parameter_name;
  uint32_t value;
};

struct rocprofiler_data_t {
  rocprofiler_data_kind_t kind;
  union {
    uint64_t result_int64;
    double result_double;
    struct {
      void* ptr;
      uint32_t size, instance_count;
      bool copy;
    } result_bytes;
  };
};

struct rocprofiler_feature_t {
  rocprofiler_feature_kind_t kind;
  union {
    const char* name;
    uint64_t counter[2];
  };
  const rocprofiler_parameter_t* parameters;
  uint32_t parameter_count;
  rocprofiler_data_t data;
};

using rocprofiler_t = void;

struct rocprofiler_group_t {
  unsigned index;
  rocprofiler_feature_t** features;
  uint32_t feature_count;
  rocprofiler_t* context;
};

struct rocprofiler_properties_t {
  hsa_queue_t* queue;
  uint32_t queue_depth;
  bool (*handler)(rocprofiler_group_t group, void* argument);
  void* handler_arg;
};

uint32_t rocprofiler_version_major();
uint32_t rocprofiler_version_minor();
hsa_status_t rocprofiler_error_string(const char** text);
hsa_status_t rocprofiler_open(hsa_agent_t agent, rocprofiler_feature_t* features, uint32_t count,
                              rocprofiler_t** context, uint32_t mode,
                              rocprofiler_properties_t* properties);
hsa_status_t rocprofiler_close(rocprofiler_t* context);
hsa_status_t rocprofiler_get_group(rocprofiler_t* context, uint32_t index,
                                   rocprofiler_group_t* group);
hsa_status_t rocprofiler_group_get_data(rocprofiler_group_t* group);
hsa_status_t rocprofiler_get_metrics(const rocprofiler_t* context);
hsa_status_t rocprofiler_iterate_trace_data(
    rocprofiler_t* context,
    hsa_status_t (*visit)(hsa_ven_amd_aqlprofile_info_type_t, hsa_ven_amd_aqlprofile_info_data_t*,
                          void*),
    void* data);

// librocprofiler64: queue callbacks

struct rocprofiler_dispatch_record_t {
  uint64_t dispatch, begin, end, complete;
};

struct rocprofiler_callback_data_t {
  hsa_agent_t agent;
  uint32_t agent_index;
  const hsa_queue_t* queue;
  uint64_t queue_index;
  uint32_t queue_id;
  hsa_signal_t completion_signal;
  const hsa_kernel_dispatch_packet_t* packet;
  const char* kernel_name;
  uint64_t kernel_object;
  const amd_kernel_code_t* kernel_code;
  uint32_t thread_id;
  const rocprofiler_dispatch_record_t* record;
};

struct rocprofiler_queue_callbacks_t {
  hsa_status_t (*dispatch)(const rocprofiler_callback_data_t*, void*, rocprofiler_group_t*);
  hsa_status_t (*create)(hsa_queue_t*, void*);
  hsa_status_t (*destroy)(hsa_queue_t*, void*);
};

hsa_status_t rocprofiler_set_queue_callbacks(rocprofiler_queue_callbacks_t callbacks, void* data);
hsa_status_t rocprofiler_remove_queue_callbacks();
hsa_status_t rocprofiler_start_queue_callbacks();
hsa_status_t rocprofiler_stop_queue_callbacks();

// librocprofiler64: the list of metrics

enum rocprofiler_info_kind_t : uint32_t { ROCPROFILER_INFO_KIND_METRIC = 0 };

struct rocprofiler_info_data_t {
  uint32_t agent_index;
  rocprofiler_info_kind_t kind;
  struct {
    const char* name;
    uint32_t instances;
    const char* expr;
    const char* description;
    const char* block_name;
    uint32_t block_counters;
  } metric;
};

hsa_status_t rocprofiler_iterate_info(const hsa_agent_t* agent, rocprofiler_info_kind_t kind,
                                      hsa_status_t (*visit)(rocprofiler_info_data_t, void*),
                                      void* data);

// librocprofiler64: intercepted HSA calls

enum rocprofiler_hsa_cb_id_t : uint32_t {
  ROCPROFILER_HSA_CB_ID_ALLOCATE = 0,
  ROCPROFILER_HSA_CB_ID_DEVICE = 1,
  ROCPROFILER_HSA_CB_ID_MEMCOPY = 2,
  ROCPROFILER_HSA_CB_ID_SUBMIT = 3,
};

struct rocprofiler_hsa_callback_data_t {
  union {
    struct {
      const void* ptr;
      size_t size;
      uint32_t segment, global_flag;
      int is_code;
    } allocate;
    struct {
      hsa_device_type_t type;
      uint32_t id;
      hsa_agent_t agent;
      const void* ptr;
    } device;
    struct {
      const void* dst;
      const void* src;
      size_t size;
    } memcopy;
    struct {
      const void* packet;
      const char* kernel_name;
      hsa_queue_t* queue;
      uint32_t device_type, device_id;
    } submit;
    uint64_t codeobj[9];
  };
};

using rocprofiler_hsa_callback_fun_t = hsa_status_t (*)(rocprofiler_hsa_cb_id_t,
                                                        const rocprofiler_hsa_callback_data_t*,
                                                        void*);

struct rocprofiler_hsa_callbacks_t {
  rocprofiler_hsa_callback_fun_t allocate, device, memcopy, submit, ksymbol, codeobj;
};

hsa_status_t rocprofiler_set_hsa_callbacks(rocprofiler_hsa_callbacks_t callbacks, void* data);

}  // extern "C", or the namespace
