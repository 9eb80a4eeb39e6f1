// One dispatch on its way through a queue.
#pragma once

#include "world.h"

namespace sim {

struct Packet {
  std::shared_ptr<const Launch> launch;
  uint32_t grid_x;
  uint64_t index;

  // All made-up counts are multiples of this, so that a test can tell which dispatch they are from.
  uint64_t waves() const {
    return (uint64_t{grid_x} * launch->grid[1] * launch->grid[2] + 63) / 64;
  }
};

}  // namespace sim
