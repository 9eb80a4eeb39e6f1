// The counters and metrics that a GPU has.
#pragma once

#include "world.h"

namespace sim {

// Looks up NAME or NAME[instance]. Null if this GPU has no such counter.
const Counter* find_counter(const World& world, const Gpu& gpu, const std::string& name);
const Metric* find_metric(const World& world, const Gpu& gpu, const std::string& name);

std::vector<std::string> operands(const Metric& metric);

}  // namespace sim
