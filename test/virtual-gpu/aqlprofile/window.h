// The stretch of a queue's work that a set of counters covers.
#pragma once

#include "../counter_packet.h"
#include "blocks.h"

namespace vgpu {

// It lives in the command buffer, where the start, read and stop packets fill it in.
struct Window {
  Reading begin, end;
  uint64_t reads_built;

  uint64_t count(const hsa_ven_amd_aqlprofile_event_t& event) const {
    return vgpu::count(event, end.totals.wavefronts - begin.totals.wavefronts,
                       end.totals.work - begin.totals.work);
  }
};

inline constexpr uint32_t kCommandBufferBytes = 4096;

}  // namespace vgpu
