// The stand-in host's state from init to shut_down, and its ways of failing.
#pragma once

#include <list>
#include <mutex>
#include <string>

#include "contexts.h"
#include "gpu.h"
#include "world.h"

namespace sim {

struct Host {
  explicit Host(World& world) : world(world), gpu(world.statistics) {}

  World& world;
  void* tool = nullptr;

  // Held while a queue is created or destroyed, and while the callbacks change.
  std::recursive_mutex queue_mutex;
  rocprofiler_queue_callbacks_t callbacks{};
  void* callback_data = nullptr;
  std::atomic<decltype(callbacks.dispatch)> dispatch_callback{nullptr};

  rocprofiler_hsa_callbacks_t hsa_callbacks{};
  void* hsa_callback_data = nullptr;

  std::mutex context_mutex;
  std::list<Context> contexts;
  std::list<amd_signal_t> signals;
  // Maps a kernel's begin and end to the time that the clock shows once the tool has read them.
  std::multimap<std::pair<uint64_t, uint64_t>, uint64_t> completion_times;
  // The program's signals, by the numbers that the script gives them.
  std::map<uint64_t, amd_signal_t> program_signals;

  // This member is last, so that its thread stops before the others are destroyed.
  GpuModel gpu;
};

// It is set from sim_init to shut_down. Exit does not free it, because the handler thread runs on.
extern Host* current;

// Returns the host, or aborts after the ELF destructor, in which the real host frees its state.
Host& live_host(const char* use);

// Aborts, in a case where the real host would abort, crash or hang.
[[noreturn]] void die(const std::string& reason);

// Returns an error status, in a case where the real host does.
hsa_status_t fail(const char* message);

// Agent handles are opaque, so they are made unlike any index. CPUs come first.
constexpr uint64_t kFirstAgent = 0xa000;
inline hsa_agent_t agent_of(const World& world, uint32_t gpu) {
  return {kFirstAgent + world.cpus + gpu};
}
const Gpu& gpu_of(const World& world, hsa_agent_t agent);

}  // namespace sim
