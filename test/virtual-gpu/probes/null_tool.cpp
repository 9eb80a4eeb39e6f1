// A tool library that collects everything and writes nothing: the floor under any real tool's cost.
// NULL_TOOL_MODE picks how contexts are managed, NULL_TOOL_COUNTERS lists counters
// (comma-separated), and ROCP_TIMESTAMP_ON is honoured. A leading SQ_WAVES is checked against each
// dispatch's grid.
#include <rocprofiler/rocprofiler.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace {

enum class Mode {
  skip,   // decline every dispatch
  open,   // open and close a context for each dispatch
  reuse,  // keep finished contexts and hand them out again as they are
  reset,  // the same, calling rocprofiler_reset first
  pool,   // rocprofiler_pool_*, in the host's opt_mode
};

struct Slot {
  std::vector<rocprofiler_feature_t> features;
  rocprofiler_group_t group;
  const rocprofiler_dispatch_record_t* record;
  uint64_t wavefronts;
};

// Assumes a single GPU. Never destroyed: handlers may run during exit.
struct State {
  Mode mode = Mode::open;
  std::vector<std::string> counters;
  std::mutex mutex;
  std::vector<Slot*> idle;
  rocprofiler_pool_t* pool = nullptr;
  Slot* pool_slot = nullptr;
  std::atomic<unsigned long> dispatched{0}, completed{0}, wrong{0}, opened{0};
}& state = *new State;

void check(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* message = "";
  rocprofiler_error_string(&message);
  fprintf(stderr, "null_tool: %s\n", message);
  abort();
}

Slot* new_slot() {
  Slot* slot = new Slot{};
  slot->features.resize(state.counters.size());
  for (size_t i = 0; i < state.counters.size(); ++i) {
    slot->features[i].kind = ROCPROFILER_FEATURE_KIND_METRIC;
    slot->features[i].name = state.counters[i].c_str();
  }
  return slot;
}

void collect(Slot& slot) {
  if (!slot.features.empty()) {
    check(rocprofiler_group_get_data(&slot.group));
    check(rocprofiler_get_metrics(slot.group.context));
    state.wrong +=
        state.counters[0] == "SQ_WAVES" && slot.features[0].data.result_int64 != slot.wavefronts;
  }
  ++state.completed;
}

bool on_complete(rocprofiler_group_t, void* argument) {
  Slot* slot = static_cast<Slot*>(argument);
  collect(*slot);
  delete slot->record;
  if (state.mode == Mode::open) {
    check(rocprofiler_close(slot->group.context));
    delete slot;
  } else {
    if (state.mode == Mode::reset) check(rocprofiler_reset(slot->group.context, 0));
    std::lock_guard lock(state.mutex);
    state.idle.push_back(slot);
  }
  return false;
}

Slot* take_slot(hsa_agent_t agent) {
  if (std::lock_guard lock(state.mutex); !state.idle.empty()) {
    Slot* slot = state.idle.back();
    state.idle.pop_back();
    return slot;
  }
  Slot* slot = new_slot();
  rocprofiler_properties_t properties{};
  properties.handler = on_complete;
  properties.handler_arg = slot;
  rocprofiler_t* context;
  check(rocprofiler_open(agent, slot->features.data(), slot->features.size(), &context, 0,
                         &properties));
  check(rocprofiler_get_group(context, 0, &slot->group));
  ++state.opened;
  return slot;
}

bool on_pool_complete(const rocprofiler_pool_entry_t* entry, void*) {
  check(rocprofiler_get_group(entry->context, 0, &state.pool_slot->group));
  state.pool_slot->wavefronts = *static_cast<uint64_t*>(entry->payload);
  collect(*state.pool_slot);
  return false;
}

void fetch_from_pool(hsa_agent_t agent, uint64_t wavefronts, rocprofiler_group_t* group) {
  if (std::lock_guard lock(state.mutex); !state.pool) {
    state.pool_slot = new_slot();
    rocprofiler_pool_properties_t properties{256, sizeof wavefronts, on_pool_complete, nullptr};
    auto& features = state.pool_slot->features;
    check(rocprofiler_pool_open(agent, features.data(), features.size(), &state.pool, 0,
                                &properties));
    state.opened = properties.num_entries;
  }
  rocprofiler_pool_entry_t entry{};
  check(rocprofiler_pool_fetch(state.pool, &entry));
  *static_cast<uint64_t*>(entry.payload) = wavefronts;
  check(rocprofiler_get_group(entry.context, 0, group));
}

hsa_status_t on_dispatch(const rocprofiler_callback_data_t* data, void*,
                         rocprofiler_group_t* group) {
  ++state.dispatched;
  const auto& p = *data->packet;
  const uint64_t wavefronts = (uint64_t(p.grid_size_x) * p.grid_size_y * p.grid_size_z + 63) / 64;
  if (state.mode == Mode::pool) {
    fetch_from_pool(data->agent, wavefronts, group);
  } else if (state.mode != Mode::skip) {
    Slot* slot = take_slot(data->agent);
    slot->record = data->record;
    slot->wavefronts = wavefronts;
    *group = slot->group;
  }
  return HSA_STATUS_SUCCESS;
}

std::string env(const char* name) { return getenv(name) ? getenv(name) : ""; }

// Not in OnUnloadTool, which HIP programs never reach.
__attribute__((destructor)) void report() {
  printf("null_tool: dispatched=%lu completed=%lu wrong=%lu contexts=%lu\n",
         state.dispatched.load(), state.completed.load(), state.wrong.load(), state.opened.load());
}

}  // namespace

extern "C" void OnLoadToolProp(rocprofiler_settings_t* settings) {
  const std::string mode = env("NULL_TOOL_MODE");
  state.mode = mode == "skip"    ? Mode::skip
               : mode == "reuse" ? Mode::reuse
               : mode == "reset" ? Mode::reset
               : mode == "pool"  ? Mode::pool
                                 : Mode::open;
  std::istringstream list(env("NULL_TOOL_COUNTERS"));
  for (std::string name; std::getline(list, name, ',');) state.counters.push_back(name);
  settings->timestamp_on = env("ROCP_TIMESTAMP_ON") == "1";
  settings->opt_mode = state.mode == Mode::pool;

  rocprofiler_queue_callbacks_t callbacks{};
  callbacks.dispatch = on_dispatch;
  check(rocprofiler_set_queue_callbacks(callbacks, nullptr));
}

extern "C" void OnUnloadTool() { rocprofiler_remove_queue_callbacks(); }
