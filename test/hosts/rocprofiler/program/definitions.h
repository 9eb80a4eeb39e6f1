// The commands that describe the machine, its kernels and its faults.
#pragma once

#include "script.h"
#include "world.h"

namespace sim {

void add_standard_counters(World& world);

// Returns false if the command is not a definition.
bool define(World& world, Command& command);

// Takes a `dispatch` command's kernel, and the options that describe each launch.
Launch parse_launch(const World& world, Command& command);

}  // namespace sim
