#include "signals.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>

#include "host.h"
#include "hsa_table.h"

namespace sim {
namespace {

struct Waits {
  std::mutex mutex;
  std::condition_variable changed;
};
// It is never destroyed: that would wait for a thread that the tool has abandoned asleep here.
alignas(Waits) char waits_storage[sizeof(Waits)];
Waits& waits = *new (waits_storage) Waits;

thread_local uint64_t clock_ns;

amd_signal_t& of(hsa_signal_t signal) { return *reinterpret_cast<amd_signal_t*>(signal.handle); }

hsa_status_t register_interceptor(hsa_queue_t*, void*, void*) { return HSA_STATUS_SUCCESS; }

// ROCr's table of functions, for the tool to find.
struct Tables {
  using Version = rocprof::hsa_table::Version;
  struct Table {
    Version version{1, sizeof(Table), 0, 0};
    void* functions[126] = {};

    void set(size_t offset, void* function) {
      functions[(offset - sizeof version) / sizeof function] = function;
    }
  } CoreApiTable, AmdExtTable;
  rocprof::hsa_table::Root root{{1, sizeof root, 0, 0},
                                reinterpret_cast<uintptr_t>(&CoreApiTable),
                                reinterpret_cast<uintptr_t>(&AmdExtTable)};

  Tables() {
#define SET(table, offset, name) table.set(offset, reinterpret_cast<void*>(name));
    HSA_TABLE_FUNCTIONS(SET)
#undef SET
    AmdExtTable.set(rocprof::hsa_table::interceptor_offset([](const char*) { return false; }),
                    reinterpret_cast<void*>(register_interceptor));
  }
};
__attribute__((used)) Tables tables;

}  // namespace

void hide_function_table() { tables.root = {}; }

void wait_for(const std::function<bool()>& done) {
  std::unique_lock lock(waits.mutex);
  waits.changed.wait(lock, done);
}

void notify_waiters() {
  const std::lock_guard lock(waits.mutex);
  waits.changed.notify_all();
}

void complete_signal(hsa_signal_t signal, const rocprofiler_dispatch_record_t& times) {
  if (times.end) {
    of(signal).start_ts = times.begin;
    of(signal).end_ts = times.end;
    const std::lock_guard lock(current->context_mutex);
    current->completion_times.insert({{times.begin, times.end}, times.complete});
  }
  hsa_signal_subtract_screlease(signal, 1);
}

void set_clock(uint64_t ns) { clock_ns = ns; }

}  // namespace sim

using namespace sim;

hsa_status_t hsa_system_get_info(hsa_system_info_t what, void* value) {
  *static_cast<uint64_t*>(value) = what == HSA_SYSTEM_INFO_TIMESTAMP ? clock_ns : 1'000'000'000;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_signal_create(int64_t value, uint32_t, const hsa_agent_t*, hsa_signal_t* signal) {
  World& world = current->world;
  if (world.faults.signal.triggers()) return HSA_STATUS_ERROR;
  ++world.statistics.signals_created;
  const std::lock_guard lock(current->context_mutex);
  amd_signal_t& created = current->signals.emplace_back();
  created.value = value;
  *signal = {reinterpret_cast<uintptr_t>(&created)};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) {
  ++current->world.statistics.signals_destroyed;
  const std::lock_guard lock(current->context_mutex);
  current->signals.remove_if([&](const amd_signal_t& known) { return &known == &of(signal); });
  return HSA_STATUS_SUCCESS;
}

int64_t hsa_signal_load_scacquire(hsa_signal_t signal) {
  return __atomic_load_n(&of(signal).value, __ATOMIC_ACQUIRE);
}

void hsa_signal_silent_store_relaxed(hsa_signal_t signal, int64_t value) {
  __atomic_store_n(&of(signal).value, value, __ATOMIC_RELEASE);
}

void hsa_signal_store_screlease(hsa_signal_t signal, int64_t value) {
  hsa_signal_silent_store_relaxed(signal, value);
  notify_waiters();
}

void hsa_signal_subtract_screlease(hsa_signal_t signal, int64_t value) {
  __atomic_fetch_sub(&of(signal).value, value, __ATOMIC_SEQ_CST);
  notify_waiters();
}

uint32_t hsa_amd_signal_wait_any(uint32_t count, hsa_signal_t* signals, hsa_signal_condition_t*,
                                 int64_t* values, uint64_t, hsa_wait_state_t, int64_t*) {
  uint32_t place = 0;
  wait_for([&] {
    for (place = 0; place < count; ++place)
      if (hsa_signal_load_scacquire(signals[place]) < values[place]) return true;
    return false;
  });
  return place;
}

hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t* queue, int enable) {
  reinterpret_cast<Queue*>(queue)->is_timed = enable;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t* time) {
  *time = {of(signal).start_ts, of(signal).end_ts};
  const std::lock_guard lock(current->context_mutex);
  auto& known = current->completion_times;
  set_clock(known.extract(known.lower_bound({time->start, time->end})).mapped());
  return HSA_STATUS_SUCCESS;
}
