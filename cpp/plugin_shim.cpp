// The entry points of libfile_plugin.so and its calls into ROCm. It copies fields and decides
// nothing: that is done in rust/plugin.
#include "plugin_shim.h"

#include <roctracer_hip.h>
#include <roctracer_hsa.h>
#include <roctracer_plugin.h>
#include <roctracer_roctx.h>

#include "loaded_library.h"
#include "plugin_early_ranges.h"
#include "rocprof-plugin/src/entry_points.rs.h"
#include "tracer_buffers.h"

namespace rocprof::plugin {
namespace {

// These are bound again at each initialisation.
decltype(&roctracer_op_string) op_string;
decltype(&roctracer_get_timestamp) get_timestamp;

// The program's global scope if it has this function, and otherwise the library of this name.
Library provider(const char* function, const char* name) {
  Library program = loaded(nullptr);
  return dlsym(program.get(), function) ? std::move(program) : loaded(name);
}
#define ROCTRACER(name) SYMBOL(provider(#name, "libroctracer64.so.4"), name)
#define HSA(name) SYMBOL(provider(#name, "libhsa-runtime64.so.1"), name)

void check(int status, const char* call) {
  if (status != 0) throw std::runtime_error(call + (" returned " + std::to_string(status)));
}

const char* name_of(uint32_t domain, uint32_t operation, uint32_t kind) {
  const char* name = op_string ? op_string(domain, operation, kind) : nullptr;
  return name ? name : "unknown";
}

Callback callback(const roctracer_record_t& record, const void* data) {
  CallKind kind = CallKind::Other;
  uint64_t id = 0, end = record.end_ns;
  const char* text = nullptr;
  switch (data ? record.domain : uint32_t{ACTIVITY_DOMAIN_NUMBER}) {
    case ACTIVITY_DOMAIN_ROCTX:
      kind = CallKind::Roctx;
      id = static_cast<const roctx_api_data_t*>(data)->args.id;
      text = static_cast<const roctx_api_data_t*>(data)->args.message;
      break;
    case ACTIVITY_DOMAIN_HSA_API:
      kind = CallKind::Hsa;
      id = static_cast<const hsa_api_data_t*>(data)->correlation_id;
      // The clock is gone when this call returns.
      if (record.op == HSA_API_ID_hsa_shut_down) end = record.begin_ns;
      break;
    case ACTIVITY_DOMAIN_HIP_API:
      kind = CallKind::Hip;
      id = static_cast<const hip_api_data_t*>(data)->correlation_id;
      text = record.kernel_name;
      break;
  }
  return {
      kind, record.domain,   record.op,  record.process_id, record.thread_id, record.begin_ns, end,
      id,   text != nullptr, bytes(text)};
}

Activity activity(const roctracer_record_t& record) {
  const bool is_copy = record.domain == ACTIVITY_DOMAIN_HIP_OPS && record.op == HIP_OP_ID_COPY;
  const auto timed = [&](ActivityKind kind, const char* name) {
    return Activity{kind,
                    record.domain,
                    static_cast<uint32_t>(record.device_id),
                    record.queue_id,
                    record.begin_ns,
                    record.end_ns,
                    record.correlation_id,
                    bytes(name),
                    is_copy ? record.bytes : 0};
  };
  const auto name = [&] { return name_of(record.domain, record.op, record.kind); };
  if (record.domain == ACTIVITY_DOMAIN_HIP_OPS) {
    if (record.op != HIP_OP_ID_DISPATCH) return timed(ActivityKind::Operation, name());
    // Before ROCm 6, the files name the operation and never the kernel.
    if (HIP_VERSION_MAJOR >= 6 && record.kernel_name)
      return timed(ActivityKind::Kernel, record.kernel_name);
    return timed(ActivityKind::UnnamedKernel, name());
  }
  if (record.domain == ACTIVITY_DOMAIN_HSA_OPS && record.op == HSA_OP_ID_COPY)
    return timed(ActivityKind::Copy, nullptr);
  if (record.domain == ACTIVITY_DOMAIN_HSA_OPS && record.op == HSA_OP_ID_RESERVED1) {
    const auto& [engine, cycle, pc] = record.pc_sample;
    return {ActivityKind::PcSample, record.domain, engine, 0, cycle, pc, 0, bytes(name()), 0};
  }
  return timed(ActivityKind::Other, nullptr);
}

}  // namespace

rust::Vec<uint8_t> bind_host() {
  op_string = nullptr;
  get_timestamp = nullptr;
  op_string = ROCTRACER(roctracer_op_string);
  get_timestamp = ROCTRACER(roctracer_get_timestamp);
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(op_string), &library);
  return owned_bytes(bytes(library.dli_fname));
}

rust::Vec<Agent> agents() {
  struct Search {
    decltype(&hsa_agent_get_info) get_info = HSA(hsa_agent_get_info);
    rust::Vec<Agent> found;
  } search;
  const auto add = [](hsa_agent_t agent, void* data) {
    auto& search = *static_cast<Search*>(data);
    hsa_device_type_t type{};
    const hsa_status_t status = search.get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
    search.found.push_back({agent.handle, type == HSA_DEVICE_TYPE_CPU});
    return status;
  };
  check(HSA(hsa_iterate_agents)(add, &search), "hsa_iterate_agents");
  return std::move(search.found);
}

uint64_t timestamp() {
  roctracer_timestamp_t now = 0;
  check(get_timestamp ? get_timestamp(&now) : ROCTRACER_STATUS_ERROR, "roctracer_get_timestamp");
  return now;
}

Activity next_activity(Batch& batch) {
  if (batch.next >= batch.end) return {ActivityKind::End, 0, 0, 0, 0, 0, 0, {}, 0};
  // In version 4 all records have one size, so roctracer_next_record would do just this.
  return activity(*batch.next++);
}

Bytes call_name(uint32_t domain, uint32_t operation) {
  return bytes(name_of(domain, operation, 0));
}

}  // namespace rocprof::plugin

namespace plugin = rocprof::plugin;

ROCTRACER_EXPORT int roctracer_plugin_initialize(uint32_t major, uint32_t minor) {
  const plugin::Version built_for{ROCTRACER_VERSION_MAJOR, ROCTRACER_VERSION_MINOR};
  plugin::find_tracer_buffers();
  if (!plugin::on_initialize({major, minor}, built_for)) return -1;
  plugin::write_early_ranges();
  return 0;
}

ROCTRACER_EXPORT void roctracer_plugin_finalize() { plugin::on_finalize(); }

ROCTRACER_EXPORT int roctracer_plugin_write_callback_record(const roctracer_record_t* record,
                                                            const void* data) {
  if (!record) return -1;
  plugin::retire_full_buffer(record->domain, record);
  static constexpr plugin::CallData none;
  const auto& arguments = data ? *static_cast<const plugin::CallData*>(data) : none;
  return plugin::on_callback(plugin::callback(*record, data), arguments) ? 0 : -1;
}

ROCTRACER_EXPORT int roctracer_plugin_write_activity_records(const roctracer_record_t* begin,
                                                             const roctracer_record_t* end) {
  plugin::Batch batch{begin, end};
  return plugin::on_activity(batch) ? 0 : -1;
}
