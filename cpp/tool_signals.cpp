// The tool library's calls on HSA's signals and clock, by which it times kernels.
#include <vector>

#include "rocprof-tool/src/entry_points.rs.h"
#include "tool_host.h"
#include "tool_shim.h"

namespace rocprof {
namespace {

uint64_t system_value(hsa_system_info_t what) {
  uint64_t value = 0;
  host.hsa_system_get_info(what, &value);
  return value;
}

amd_signal_t& fields(uint64_t signal) { return *reinterpret_cast<amd_signal_t*>(signal); }

// Passes Rust the packets that get no dispatch callback. Every kind of packet has its completion
// signal at the same offset, except for the markers of other tools.
void intercept(const void* packets, uint64_t count, uint64_t, void* queue, PacketWriter write) {
  constexpr uint8_t kMarkerFormat = 0xfe;
  for (const auto& packet :
       rust::Slice(static_cast<const hsa_kernel_dispatch_packet_t*>(packets), count)) {
    const uint8_t type = packet.header, format = packet.setup;
    const bool is_marker = type == HSA_PACKET_TYPE_VENDOR_SPECIFIC && format == kMarkerFormat;
    hsa_kernel_dispatch_packet_t copy = packet;
    const bool is_kernel = type == HSA_PACKET_TYPE_KERNEL_DISPATCH;
    const bool has_callback = is_kernel && !callbacks_are_removed;
    if (is_kernel && !has_callback) on_late_kernel();
    if (!has_callback && !is_marker && packet.completion_signal.handle) {
      copy.completion_signal = {on_packet(reinterpret_cast<size_t>(queue),
                                          packet.completion_signal.handle,
                                          packet.header >> HSA_PACKET_HEADER_BARRIER & 1)};
    }
    write(&copy, 1);
  }
}

}  // namespace

void enable_times(size_t queue) {
  CALL_HSA(hsa_amd_profiling_set_profiler_enabled, reinterpret_cast<hsa_queue_t*>(queue), 1);
}

void watch_packets(size_t queue) {
  auto* live = reinterpret_cast<hsa_queue_t*>(queue);
  // This fails only for a queue that the host does not intercept through ROCr, as in its own tests.
  if (host.register_interceptor) host.register_interceptor(live, intercept, live);
}

uint64_t ticks_per_second() { return system_value(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY); }

uint64_t ticks_now() { return system_value(HSA_SYSTEM_INFO_TIMESTAMP); }

KernelTicks kernel_ticks(uint64_t agent, uint64_t signal) {
  hsa_amd_profiling_dispatch_time_t time{};
  if (fields(signal).end_ts)
    CALL_HSA(hsa_amd_profiling_get_dispatch_time, {agent}, {signal}, &time);
  return {time.start, time.end};
}

uint64_t create_signal(uint64_t consumer) {
  const hsa_agent_t gpu{consumer};
  hsa_signal_t signal{};
  CALL_HSA(hsa_signal_create, 1, consumer ? 1 : 0, &gpu, &signal);
  return signal.handle;
}

void destroy_signal(uint64_t signal) { host.hsa_signal_destroy({signal}); }

int64_t signal_value(uint64_t signal) { return host.hsa_signal_load_scacquire({signal}); }

void rearm_signal(uint64_t signal) {
  fields(signal).start_ts = fields(signal).end_ts = 0;
  host.hsa_signal_silent_store_relaxed({signal}, 1);
}

void fire_signal(uint64_t signal) { host.hsa_signal_store_screlease({signal}, 0); }

void wait_for_any_signal(rust::Slice<const uint64_t> handles) {
  // These are never destroyed, because the forwarder, the only caller, runs on during the exit.
  static auto& signals = *new std::vector<hsa_signal_t>;
  static auto& conditions = *new std::vector<hsa_signal_condition_t>;
  static auto& values = *new std::vector<int64_t>;
  signals.clear();
  for (const uint64_t handle : handles) signals.push_back({handle});
  conditions.resize(signals.size(), HSA_SIGNAL_CONDITION_LT);
  values.resize(signals.size(), 1);
  int64_t value = 0;
  host.hsa_amd_signal_wait_any(signals.size(), signals.data(), conditions.data(), values.data(),
                               UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &value);
}

void forward_signal(uint64_t from, uint64_t to) {
  // The GPU leaves the times alone on a queue that is not timed.
  if (fields(from).end_ts) {
    fields(to).start_ts = fields(from).start_ts;
    fields(to).end_ts = fields(from).end_ts;
  }
  host.hsa_signal_subtract_screlease({to}, 1);
}

}  // namespace rocprof
