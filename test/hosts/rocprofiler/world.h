// What the program and the stand-in host share. The program owns it, so it outlives a shut_down.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rocprof-tool/host_abi.h"

namespace sim {

struct Gpu {
  std::string target, product;
  uint32_t node;
  uint32_t agent_index;  // the node from ROCm 5.4 on, and before that the GPU's ordinal
};

struct Counter {
  std::string block;
  uint32_t instances, block_limit;
  uint64_t per_wave;
  std::string only_target;  // empty if every GPU has it
};

// scale * numerator / denominator
struct Metric {
  uint32_t scale;
  std::string numerator, denominator;
};

struct Kernel {
  // This is twice the size of a real descriptor, because the ROCm 5.2 layout reads up to byte 84.
  alignas(128) std::array<uint32_t, 32> descriptor;
  uint64_t object;
  std::string name;
};

// What the dispatches of one script line have in common.
struct Launch {
  const Kernel* kernel;
  std::array<uint32_t, 3> grid, workgroup;
  uint32_t lds, scratch;
  uint64_t signal;
  std::optional<uint64_t> duration_ns, queue_index, thread_id;
  std::optional<rocprofiler_dispatch_record_t> times;
  std::map<std::string, std::string> values;

  static constexpr uint64_t kNever = UINT64_MAX;
  uint64_t needs;  // it ends only once this many kernels have reached the GPU
  bool late_results, contended;
};

// Lets `after` calls pass, then fails `times` calls.
struct Fault {
  std::atomic<uint64_t> calls{0};
  uint64_t after = 0, times = 0;

  bool triggers() {
    const uint64_t call = calls++;
    return call >= after && call - after < times;
  }
};

struct Faults {
  Fault open, open_lock, open_signal, get_data, iterate_info, signal, function_table;
};

struct Statistics {
  std::atomic<uint64_t> opens{0}, closes{0}, handlers{0}, failed_calls{0};
  std::atomic<uint64_t> signals_created{0}, signals_destroyed{0};
  std::atomic<uint64_t> peak_outstanding{0};  // kernels that the tool measures, on the GPUs at once
  std::atomic<uint64_t> callbacks_running{0}, callbacks_on_handler_thread{0};
  std::atomic<uint64_t> trace_copies{0}, trace_copies_freed{0};
  std::array<std::atomic<uint32_t>, 6> trace_parameters{};
};

struct World {
  uint32_t api_major = 8;
  uint32_t cpus = 1;
  std::vector<Gpu> gpus;
  std::map<std::string, Counter> counters;
  std::map<std::string, Metric> metrics;
  std::map<std::string, Kernel> kernels;
  Faults faults;
  Statistics statistics;
  rocprofiler_settings_t settings{};  // as the tool left them
};

enum class Scheduling {
  kImmediate,
  kHeld,
  kOnDemand,  // a kernel ends only while the program or the tool shows that it is waiting
};

// What a program does through HSA. Queues are numbered from 0 after each init.
class Runtime {
 public:
  virtual void create_queue(uint32_t gpu, uint64_t size) = 0;
  virtual void destroy_queue(uint32_t queue) = 0;
  virtual void dispatch(uint32_t queue, std::shared_ptr<const Launch>, uint32_t extra_items) = 0;
  virtual void barriers(uint32_t queue, uint64_t count) = 0;
  virtual void copy() = 0;
  virtual void set_scheduling(Scheduling) = 0;
  virtual void wait_for_kernels(std::optional<uint32_t> queue) = 0;
  virtual void wait_for_handlers() = 0;
  virtual void wait_for_signal(uint64_t name, int64_t value) = 0;
  virtual void start_callbacks() = 0;
  virtual void turn_times_off(uint32_t queue) = 0;
  virtual void block_handler_thread() = 0;
  virtual void make_failing_call() = 0;
  virtual void shut_down() = 0;

 protected:
  ~Runtime() = default;
};

}  // namespace sim

// hsa_init: loads ROCP_TOOL_LIB.
extern "C" sim::Runtime* sim_init(sim::World* world);
