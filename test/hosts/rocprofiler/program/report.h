// The `report` command: what only the host or the process itself can see.
#pragma once

#include "world.h"

namespace sim {

// One line of `name=number` items after "sim:".
void print_report(const World& world);

}  // namespace sim
