// The tool library's calls on HSA's signals and clock, by which it times kernels.
#include <vector>

#include "rocprof-tool/src/bridge.rs.h"
#include "tool_host.h"
#include "tool_shim.h"

namespace rocprof {
namespace {

uint64_t system_value(hsa_system_info_t what) {
  uint64_t value = 0;
  host.hsa_system_get_info(what, &value);
  return value;
}

// Shows Rust the packets that have a completion signal and for which there is no dispatch callback.
// All kinds keep that signal where a kernel's packet does, but for the markers of other tools.
void intercept(const void* packets, uint64_t count, uint64_t, void* queue, PacketWriter write) {
  constexpr uint8_t kMarkerFormat = 0xfe;
  for (const auto& packet :
       rust::Slice(static_cast<const hsa_kernel_dispatch_packet_t*>(packets), count)) {
    const uint8_t type = packet.header, format = packet.setup;
    const bool is_marker = type == HSA_PACKET_TYPE_VENDOR_SPECIFIC && format == kMarkerFormat;
    hsa_kernel_dispatch_packet_t copy = packet;
    if (type != HSA_PACKET_TYPE_KERNEL_DISPATCH && !is_marker && packet.completion_signal.handle) {
      copy.completion_signal = {on_packet(reinterpret_cast<size_t>(queue),
                                          packet.completion_signal.handle,
                                          packet.header >> HSA_PACKET_HEADER_BARRIER & 1)};
    }
    write(&copy, 1);
  }
}

}  // namespace

void enable_times(size_t queue) {
  auto* live = reinterpret_cast<hsa_queue_t*>(queue);
  CALL(hsa_amd_profiling_set_profiler_enabled, live, 1);
  // This fails only for a queue that the host does not intercept through ROCr, as in its own tests.
  if (host.register_interceptor) host.register_interceptor(live, intercept, live);
}

uint64_t ticks_per_second() { return system_value(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY); }

uint64_t ticks_now() { return system_value(HSA_SYSTEM_INFO_TIMESTAMP); }

KernelTicks kernel_ticks(uint64_t agent, uint64_t signal) {
  hsa_amd_profiling_dispatch_time_t time{};
  CALL(hsa_amd_profiling_get_dispatch_time, {agent}, {signal}, &time);
  return {time.start, time.end};
}

uint64_t create_signal() {
  hsa_signal_t signal{};
  CALL(hsa_signal_create, 1, 0, nullptr, &signal);
  return signal.handle;
}

void destroy_signal(uint64_t signal) { host.hsa_signal_destroy({signal}); }

int64_t signal_value(uint64_t signal) { return host.hsa_signal_load_scacquire({signal}); }

void rearm_signal(uint64_t signal) { host.hsa_signal_silent_store_relaxed({signal}, 1); }

void fire_signal(uint64_t signal) { host.hsa_signal_store_screlease({signal}, 0); }

bool wait_for_signal(uint64_t signal, uint64_t ticks) {
  return host.hsa_signal_wait_scacquire({signal}, HSA_SIGNAL_CONDITION_LT, 1, ticks,
                                        HSA_WAIT_STATE_BLOCKED) < 1;
}

void wait_for_any_signal(rust::Slice<const uint64_t> handles) {
  std::vector<hsa_signal_t> signals;
  for (const uint64_t handle : handles) signals.push_back({handle});
  std::vector<hsa_signal_condition_t> conditions(signals.size(), HSA_SIGNAL_CONDITION_LT);
  std::vector<int64_t> values(signals.size(), 1);
  int64_t value = 0;
  host.hsa_amd_signal_wait_any(signals.size(), signals.data(), conditions.data(), values.data(),
                               UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &value);
}

void forward_signal(uint64_t ours, uint64_t programs) {
  const auto& from = *reinterpret_cast<const amd_signal_t*>(ours);
  auto& to = *reinterpret_cast<amd_signal_t*>(programs);
  to.start_ts = from.start_ts;
  to.end_ts = from.end_ts;
  host.hsa_signal_subtract_screlease({programs}, 1);
}

}  // namespace rocprof
