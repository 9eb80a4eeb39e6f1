// A profiling context: what rocprofiler_open makes.
#pragma once

#include <list>

#include "packet.h"
#include "world.h"

namespace sim {

struct Context {
  std::list<Context>::iterator place;
  hsa_agent_t agent;
  rocprofiler_properties_t properties;

  // These point into the tool's array, or into `added`.
  std::vector<rocprofiler_feature_t*> hardware, derived;
  rocprofiler_feature_t* trace = nullptr;
  // The counters that only the metrics need, and their names.
  std::list<std::pair<std::string, rocprofiler_feature_t>> added;
  std::map<uint32_t, std::vector<uint16_t>> trace_by_engine;

  enum class Stage { kEmpty, kInFlight, kHasData };
  std::atomic<Stage> stage{Stage::kEmpty};
  bool used = false;
  Packet packet;

  rocprofiler_group_t group() {
    return {0, hardware.data(), static_cast<uint32_t>(hardware.size()), this};
  }
};

}  // namespace sim
