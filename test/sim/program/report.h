// The `report` command: what only the host or the process itself can see.
#pragma once

#include "world.h"

namespace sim {

// One line of `name=number` items after "sim:".
void print_report(const World& world);

// How often the other threads have slept, or nothing if one is awake. While this stays the same,
// none of them has work to do.
std::optional<uint64_t> wake_ups_of_sleeping_threads();

}  // namespace sim
