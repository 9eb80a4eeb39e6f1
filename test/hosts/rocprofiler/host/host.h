// The state of one round of the stand-in host, and its ways of failing.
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
  // By a kernel's begin and end, what the clock is to show once the tool has read those.
  std::multimap<std::pair<uint64_t, uint64_t>, uint64_t> completion_times;
  // The program's signals, by the numbers that the script gives them.
  std::map<uint64_t, amd_signal_t> program_signals;

  // Last, so that its thread stops first.
  GpuModel gpu;
};

// Set from sim_init to shut_down. Exit leaves it alone, as the handler thread runs on.
extern Host* current;

// The host, for whatever needs the state that the real one frees in its ELF destructor.
Host& live_host(const char* use);

// For what the real host answers with an abort, a crash or a hang.
[[noreturn]] void die(const std::string& reason);

// For what it answers with a status.
hsa_status_t fail(const char* message);

// Agent handles are opaque, so they are made unlike any index. CPUs come first.
constexpr uint64_t kFirstAgent = 0xa000;
inline hsa_agent_t agent_of(const World& world, uint32_t gpu) {
  return {kFirstAgent + world.cpus + gpu};
}
const Gpu& gpu_of(const World& world, hsa_agent_t agent);

}  // namespace sim
