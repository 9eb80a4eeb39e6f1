// The entry points of librocprof-tool.so and its calls into ROCm. It copies fields and decides
// nothing: that is done in rust/tool.
#include "tool_shim.h"

#include <dlfcn.h>

#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "hsa_agents.h"
#include "loaded_library.h"
#include "rocprof-tool/src/entry_points.rs.h"
#include "tool_host.h"

namespace rocprof {
namespace {

bool is_host(const Library& library) { return library && dlsym(library.get(), "rocprofiler_open"); }

Library loaded_host() {
  // In ROCm 5.5 one library, with the second name, has both v1 and v2.
  const char* const names[] = {"librocprofiler64.so.1", "librocprofiler64.so.2", nullptr};
  for (const char* name : names)
    if (Library library = loaded(name); is_host(library)) return library;
  throw std::runtime_error("librocprofiler64 is not loaded");
}

uint64_t address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct ContextImpl final : Context {
  std::vector<std::string> names;
  std::vector<rocprofiler_feature_t> features;  // A trace comes last.
  std::vector<rocprofiler_parameter_t> parameters;
  rocprofiler_t* handle = nullptr;
  rocprofiler_group_t group{};

  ~ContextImpl() override {
    if (const auto copy = trace_copy(*this); !copy.empty())
      host.hsa_memory_free(const_cast<uint8_t*>(copy.data()));
    if (handle) host.rocprofiler_close(handle);
  }

  rocprofiler_feature_t& add(rocprofiler_feature_kind_t kind, rust::Str name) {
    names.emplace_back(name);
    rocprofiler_feature_t& feature = features.emplace_back();
    memset(&feature, 0, sizeof feature);
    feature.kind = kind;
    return feature;
  }
};

struct SubmissionImpl : Submission {
  hsa_kernel_dispatch_packet_t* packet;
  rocprofiler_group_t* group;
};

SubmissionImpl& downcast(Submission& submission) {
  return static_cast<SubmissionImpl&>(submission);
}
ContextImpl& downcast(Context& context) { return static_cast<ContextImpl&>(context); }
const ContextImpl& downcast(const Context& context) {
  return static_cast<const ContextImpl&>(context);
}

Reading reading(const rocprofiler_feature_t& feature) {
  uint64_t bits;
  memcpy(&bits, &feature.data.result_int64, sizeof bits);
  switch (feature.data.kind) {
    case ROCPROFILER_DATA_KIND_INT64:
      return {ReadingKind::Count, bits};
    case ROCPROFILER_DATA_KIND_DOUBLE:
      return {ReadingKind::Real, bits};
    default:
      return {ReadingKind::Missing, 0};
  }
}

hsa_status_t dispatch_callback(const rocprofiler_callback_data_t* from, void*,
                               rocprofiler_group_t* group) {
  const hsa_kernel_dispatch_packet_t& packet = *from->packet;
  DispatchData data;
  data.agent = from->agent.handle;
  data.queue = address(from->queue);
  data.queue_index = from->queue_index;
  data.signal = from->completion_signal.handle;
  data.kernel_object = packet.kernel_object;
  data.kernel_code = reinterpret_cast<const uint8_t*>(from->kernel_code);
  data.record = reinterpret_cast<const DispatchRecord*>(from->record);
  data.agent_index = from->agent_index;
  data.queue_id = from->queue_id;
  data.thread_id = from->thread_id;
  data.lds_bytes = packet.group_segment_size;
  data.scratch_bytes = packet.private_segment_size;
  data.grid = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
  data.workgroup = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z};
  data.packet_signal = packet.completion_signal.handle;
  data.has_barrier_bit = packet.header >> HSA_PACKET_HEADER_BARRIER & 1;
  // The packet may be changed: the host submits it after this callback, and changes it too.
  SubmissionImpl submission{{}, const_cast<hsa_kernel_dispatch_packet_t*>(&packet), group};
  on_dispatch(data, bytes(from->kernel_name), submission);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_callback(rocprofiler_hsa_cb_id_t id, const rocprofiler_hsa_callback_data_t* data,
                          void*) {
  HsaCallData call{id, address(data), {}};
  const char* kernel_name = nullptr;
  if (id == ROCPROFILER_HSA_CB_ID_ALLOCATE) {
    const auto& d = data->allocate;
    call.fields = {address(d.ptr), d.size, d.segment, d.global_flag, uint32_t(d.is_code)};
  } else if (id == ROCPROFILER_HSA_CB_ID_DEVICE) {
    const auto& d = data->device;
    call.fields = {d.type, d.id, d.agent.handle, address(d.ptr)};
  } else if (id == ROCPROFILER_HSA_CB_ID_MEMCOPY) {
    const auto& d = data->memcopy;
    call.fields = {address(d.dst), address(d.src), d.size};
  } else if (id == ROCPROFILER_HSA_CB_ID_SUBMIT) {
    const auto& d = data->submit;
    call.fields = {address(d.packet), d.device_type, d.device_id};
    kernel_name = d.kernel_name;
  }
  on_hsa_call(call, bytes(kernel_name));
  return HSA_STATUS_SUCCESS;
}

__attribute__((destructor)) void destructor() { on_destructor(); }

}  // namespace

void throw_status(hsa_status_t status, const char* call) {
  throw std::runtime_error(std::string(call) + " returned " + std::to_string(status));
}

void throw_host_error(hsa_status_t status, const char* call) {
  const char* message = nullptr;
  host.rocprofiler_error_string(&message);
  if (message && *message) throw std::runtime_error(message);
  throw_status(status, call);
}

HostLibrary find_host() {
  const Library library = loaded_host();
  Dl_info info{};
  dladdr(dlsym(library.get(), "rocprofiler_open"), &info);
  HostLibrary found{};
  found.path = owned_bytes(bytes(info.dli_fname));
  found.has_version = dlsym(library.get(), "rocprofiler_version_major");
  if (found.has_version) {
    found.api_major = SYMBOL(library, rocprofiler_version_major)();
    found.api_minor = SYMBOL(library, rocprofiler_version_minor)();
  }
  found.in_global_scope = is_host(loaded(nullptr));
  return found;
}

// The HSA functions are found too, because the host depends on the runtime.
bool bind_host() {
  const Library library = loaded_host();
#define BIND(name) host.name = SYMBOL(library, name);
  HOST_FUNCTIONS(BIND)
  const hsa_table::Root* root = hsa_table::find(dlsym(library.get(), "hsa_signal_create"));
#define BIND_FROM_TABLE(table, offset, name) \
  host.name =                                \
      root ? hsa_table::load<decltype(host.name)>(root->table + offset) : SYMBOL(library, name);
  HSA_TABLE_FUNCTIONS(BIND_FROM_TABLE)
#undef BIND_FROM_TABLE
#undef BIND
  hsa_table::bind_loader_functions(root);
  const auto exports = [&](const char* name) { return dlsym(library.get(), name) != nullptr; };
  host.register_interceptor = root ? hsa_table::load<RegisterInterceptor>(
                                         root->AmdExtTable + hsa_table::interceptor_offset(exports))
                                   : nullptr;
  return root;
}

HostSettings read_settings(const Settings& settings) {
  const auto& from = reinterpret_cast<const rocprofiler_settings_t&>(settings);
  HostSettings values{};
  values.timestamps = from.timestamp_on;
  values.trace_local = from.trace_local;
  values.trace_size = from.trace_size;
  values.timeout_ns = from.timeout;
  return values;
}

void write_settings(Settings& settings, const HostSettings& values) {
  auto& to = reinterpret_cast<rocprofiler_settings_t&>(settings);
  to.timestamp_on = values.timestamps;
  to.k_concurrent = values.parallel_kernels;
  to.code_obj_tracking = values.object_tracking;
  to.memcopy_tracking = values.copy_tracking;
  to.hsa_intercepting = values.hsa_interception;
  to.trace_local = values.trace_local;
  to.trace_size = values.trace_size;
  to.timeout = values.timeout_ns;
}

rust::Vec<AgentInfo> agents() {
  return list_agents(host.hsa_iterate_agents, host.hsa_agent_get_info);
}

void list_metrics(uint64_t agent, rust::Vec<MetricInfo>& listed) {
  const auto visit = [](const rocprofiler_info_data_t info, void* out) {
    const auto& metric = info.metric;
    // Copy this first. The host's string is out of scope, and lasts only until its stack is reused.
    rust::String block = lossy(metric.expr ? nullptr : metric.block_name);
    static_cast<rust::Vec<MetricInfo>*>(out)->push_back(
        {info.agent_index, lossy(metric.name), lossy(metric.description), lossy(metric.expr),
         std::move(block), metric.instances, metric.block_counters});
    return HSA_STATUS_SUCCESS;
  };
  const hsa_agent_t one{agent};
  CALL_HOST(rocprofiler_iterate_info, agent ? &one : nullptr, ROCPROFILER_INFO_KIND_METRIC, visit,
            &listed);
}

void set_callbacks() {
  callbacks_are_removed = false;
  rocprofiler_queue_callbacks_t callbacks{};
  callbacks.dispatch = dispatch_callback;
  callbacks.create = [](hsa_queue_t* queue, void*) {
    on_queue_create(address(queue));
    return HSA_STATUS_SUCCESS;
  };
  callbacks.destroy = [](hsa_queue_t* queue, void*) {
    on_queue_destroy(address(queue));
    return HSA_STATUS_SUCCESS;
  };
  // With any other data pointer, a host that stays loaded aborts at the next hsa_init.
  CALL_HOST(rocprofiler_set_queue_callbacks, callbacks, nullptr);
}

void pause_callbacks() { CALL_HOST(rocprofiler_stop_queue_callbacks, ); }

void resume_callbacks() { CALL_HOST(rocprofiler_start_queue_callbacks, ); }

void remove_callbacks() {
  host.rocprofiler_remove_queue_callbacks();
  callbacks_are_removed = true;
}

void intercept_hsa_calls() {
  rocprofiler_hsa_callbacks_t callbacks{};
  callbacks.allocate = callbacks.device = callbacks.memcopy = callbacks.submit = hsa_callback;
  CALL_HOST(rocprofiler_set_hsa_callbacks, callbacks, nullptr);
}

QueueIndexes queue_indexes(size_t queue) {
  const auto* live = reinterpret_cast<const hsa_queue_t*>(queue);
  return {host.hsa_queue_load_read_index_scacquire(live),
          host.hsa_queue_load_write_index_scacquire(live), live->size};
}

bool packet_is_valid(size_t queue, uint64_t index) {
  const auto* live = reinterpret_cast<const hsa_queue_t*>(queue);
  const auto* ring = static_cast<const hsa_kernel_dispatch_packet_t*>(live->base_address);
  const uint8_t type = __atomic_load_n(&ring[index % live->size].header, __ATOMIC_ACQUIRE);
  return type != HSA_PACKET_TYPE_INVALID;
}

void probe_handler_thread() {
  host.hsa_amd_async_function([](void*) { on_probe(); }, nullptr);
}

std::unique_ptr<Context> new_context() { return std::make_unique<ContextImpl>(); }

void add_counter(Context& context, rust::Str name) {
  downcast(context).add(ROCPROFILER_FEATURE_KIND_METRIC, name);
}

void add_trace(Context& context, rust::Str name, bool host_copies) {
  downcast(context).add(ROCPROFILER_FEATURE_KIND_TRACE, name).data.result_bytes.copy = host_copies;
  // The host aborts on a null array, even an empty one.
  downcast(context).parameters.reserve(1);
}

void add_trace_parameter(Context& context, uint32_t id, uint32_t value) {
  downcast(context).parameters.push_back(
      {static_cast<hsa_ven_amd_aqlprofile_parameter_name_t>(id), value});
}

void open_context(Context& context, uint64_t agent, size_t token) {
  ContextImpl& c = downcast(context);
  for (size_t i = 0; i < c.features.size(); ++i) {
    rocprofiler_feature_t& feature = c.features[i];
    feature.name = c.names[i].c_str();
    if (feature.kind != ROCPROFILER_FEATURE_KIND_TRACE) continue;
    feature.parameters = c.parameters.data();
    feature.parameter_count = c.parameters.size();
  }
  rocprofiler_properties_t properties{};
  properties.handler_arg = reinterpret_cast<void*>(token);
  if (token) {
    properties.handler = [](rocprofiler_group_t, void* argument) {
      on_context_handler(address(argument));
      return false;
    };
  }
  CALL_HOST(rocprofiler_open, hsa_agent_t{agent}, c.features.data(), c.features.size(), &c.handle,
            0, &properties);
  CALL_HOST(rocprofiler_get_group, c.handle, 0, &c.group);
}

void attach(const Context& context, Submission& submission) {
  *downcast(submission).group = downcast(context).group;
}

void replace_signal(Submission& submission, uint64_t signal) {
  downcast(submission).packet->completion_signal = {signal};
}

void read_context(Context& context) {
  CALL_HOST(rocprofiler_group_get_data, &downcast(context).group);
  CALL_HOST(rocprofiler_get_metrics, downcast(context).handle);
}

Reading counter_reading(const Context& context, size_t counter) {
  return reading(downcast(context).features[counter]);
}

size_t hardware_counters(const Context& context) { return downcast(context).group.feature_count; }

rust::Slice<const uint8_t> hardware_name(const Context& context, size_t counter) {
  return bytes(downcast(context).group.features[counter]->name);
}

Reading hardware_reading(const Context& context, size_t counter) {
  return reading(*downcast(context).group.features[counter]);
}

rust::Vec<TraceBuffer> trace_buffers(const Context& context) {
  const auto visit = [](hsa_ven_amd_aqlprofile_info_type_t type,
                        hsa_ven_amd_aqlprofile_info_data_t* info, void* found) {
    if (type != HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA) return HSA_STATUS_ERROR;
    static_cast<rust::Vec<TraceBuffer>*>(found)->push_back(
        {info->sample_id, address(info->trace_data.ptr), info->trace_data.size});
    return HSA_STATUS_SUCCESS;
  };
  rust::Vec<TraceBuffer> found;
  CALL_HOST(rocprofiler_iterate_trace_data, downcast(context).handle, visit, &found);
  return found;
}

rust::Slice<const uint8_t> trace_copy(const Context& context) {
  const auto& features = downcast(context).features;
  if (features.empty() || features.back().kind != ROCPROFILER_FEATURE_KIND_TRACE) return {};
  const auto& result = features.back().data.result_bytes;
  if (!result.copy || !result.ptr) return {};
  return {static_cast<const uint8_t*>(result.ptr), result.size};
}

DispatchTimes record_times(const DispatchRecord* record) {
  const auto* from = reinterpret_cast<const rocprofiler_dispatch_record_t*>(record);
  return {from->dispatch, from->begin, from->end, from->complete};
}

void free_record(const DispatchRecord* record) {
  delete reinterpret_cast<const rocprofiler_dispatch_record_t*>(record);
}

}  // namespace rocprof

#define ENTRY_POINT extern "C" __attribute__((visibility("default")))

ENTRY_POINT void OnLoadToolProp(rocprofiler_settings_t* settings) {
  rocprof::on_load(*reinterpret_cast<rocprof::Settings*>(settings));
}

ENTRY_POINT void OnUnloadTool() { rocprof::on_unload(); }
