// A tool library that collects everything and writes nothing: the floor under any real tool's cost.
//
// It reuses contexts in the way that leaves the program alone: with no handler and without the
// host's timestamps, and with a thread for each queue that waits for its dispatches in order.
// NULL_TOOL_COUNTERS lists the counters, separated by commas. Without any, it times each kernel
// by polling a signal of its own, unless the packet has one. A leading SQ_WAVES is checked against
// each dispatch's grid.
#include <hsa/hsa_ext_amd.h>
#include <rocprofiler/rocprofiler.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Slot {
  std::vector<rocprofiler_feature_t> features;
  rocprofiler_group_t group;
  hsa_signal_t signal;
  hsa_agent_t agent;
  uint64_t wavefronts, dispatched, completed;
};

struct Collector {
  std::mutex mutex;
  std::condition_variable work;
  std::deque<Slot*> waiting;
  std::vector<Slot*> idle;
  bool is_stopping = false;
  std::thread thread;
};

// It is never destroyed: collectors may run during exit.
struct State {
  std::vector<std::string> counters;
  std::mutex mutex;
  std::map<const hsa_queue_t*, Collector> collectors;
  std::atomic<unsigned long> dispatched{0}, completed{0}, wrong{0}, opened{0};
}& state = *new State;

void check(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* message = "";
  rocprofiler_error_string(&message);
  fprintf(stderr, "null_tool: status %#x %s\n", status, message);
  abort();
}

Slot* new_slot(hsa_agent_t agent) {
  Slot* slot = new Slot{};
  slot->agent = agent;
  ++state.opened;
  if (state.counters.empty()) {
    check(hsa_signal_create(1, 1, &agent, &slot->signal));
    return slot;
  }
  slot->features.resize(state.counters.size());
  for (size_t i = 0; i < state.counters.size(); ++i) {
    slot->features[i].kind = ROCPROFILER_FEATURE_KIND_METRIC;
    slot->features[i].name = state.counters[i].c_str();
  }
  rocprofiler_properties_t properties{};
  rocprofiler_t* context;
  check(rocprofiler_open(agent, slot->features.data(), slot->features.size(), &context, 0,
                         &properties));
  check(rocprofiler_get_group(context, 0, &slot->group));
  return slot;
}

void read_slot(Slot& slot) {
  if (slot.features.empty()) {
    while (hsa_signal_load_scacquire(slot.signal) > 0)
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    hsa_amd_profiling_dispatch_time_t time;
    check(hsa_amd_profiling_get_dispatch_time(slot.agent, slot.signal, &time));
    hsa_signal_silent_store_relaxed(slot.signal, 1);
    hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &slot.completed);
  } else {
    check(rocprofiler_group_get_data(&slot.group));
    check(rocprofiler_get_metrics(slot.group.context));
    state.wrong +=
        state.counters[0] == "SQ_WAVES" && slot.features[0].data.result_int64 != slot.wavefronts;
  }
  ++state.completed;
}

void collect(Collector& collector) {
  std::unique_lock lock(collector.mutex);
  for (;;) {
    // In a burst, another dispatch comes sooner than sleeping and being woken for it would take.
    if (collector.waiting.empty()) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(20));
      lock.lock();
    }
    collector.work.wait(lock, [&] { return !collector.waiting.empty() || collector.is_stopping; });
    if (collector.waiting.empty()) return;
    Slot* slot = collector.waiting.front();
    collector.waiting.pop_front();
    lock.unlock();
    read_slot(*slot);
    lock.lock();
    collector.idle.push_back(slot);
  }
}

Collector& collector_of(const hsa_queue_t* queue) {
  const std::lock_guard lock(state.mutex);
  return state.collectors[queue];
}

hsa_status_t on_create(hsa_queue_t* queue, void*) {
  if (state.counters.empty()) check(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  Collector& collector = collector_of(queue);
  collector.thread = std::thread(collect, std::ref(collector));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t on_destroy(hsa_queue_t* queue, void*) {
  Collector& collector = collector_of(queue);
  {
    const std::lock_guard lock(collector.mutex);
    collector.is_stopping = true;
  }
  collector.work.notify_one();
  collector.thread.join();
  const std::lock_guard lock(state.mutex);
  state.collectors.erase(queue);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t on_dispatch(const rocprofiler_callback_data_t* data, void*,
                         rocprofiler_group_t* group) {
  ++state.dispatched;
  if (state.counters.empty() && data->completion_signal.handle) return HSA_STATUS_SUCCESS;
  Collector& collector = collector_of(data->queue);
  Slot* slot = nullptr;
  if (const std::lock_guard lock(collector.mutex); !collector.idle.empty()) {
    slot = collector.idle.back();
    collector.idle.pop_back();
  }
  if (!slot) slot = new_slot(data->agent);

  auto& packet = const_cast<hsa_kernel_dispatch_packet_t&>(*data->packet);
  slot->wavefronts =
      (uint64_t(packet.grid_size_x) * packet.grid_size_y * packet.grid_size_z + 63) / 64;
  if (slot->features.empty()) {
    hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &slot->dispatched);
    packet.completion_signal = slot->signal;
  } else {
    *group = slot->group;
  }
  {
    const std::lock_guard lock(collector.mutex);
    collector.waiting.push_back(slot);
  }
  collector.work.notify_one();
  return HSA_STATUS_SUCCESS;
}

// This cannot wait for OnUnloadTool, which HIP programs never call.
__attribute__((destructor)) void report() {
  printf("null_tool: dispatched=%lu completed=%lu wrong=%lu contexts=%lu\n",
         state.dispatched.load(), state.completed.load(), state.wrong.load(), state.opened.load());
}

}  // namespace

extern "C" void OnLoadToolProp(rocprofiler_settings_t*) {
  const char* counters = getenv("NULL_TOOL_COUNTERS");
  std::istringstream list(counters ? counters : "");
  for (std::string name; std::getline(list, name, ',');) state.counters.push_back(name);
  const auto decline = +[](const rocprofiler_callback_data_t*, void*, rocprofiler_group_t*) {
    return HSA_STATUS_SUCCESS;
  };
  check(rocprofiler_set_queue_callbacks(
      {getenv("NULL_TOOL_OFF") ? decline : on_dispatch, on_create, on_destroy}, nullptr));
}

extern "C" void OnUnloadTool() { rocprofiler_remove_queue_callbacks(); }
