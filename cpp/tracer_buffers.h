// Works around a fault in the call buffers of roctracer's tool, from ROCm 5.3 on.
#pragma once

#include <cstdint>

namespace rocprof::plugin {

// Looks for the tool's buffers. Call it at each initialisation.
void find_tracer_buffers();

// Call it for each call that the tool delivers, while it is being delivered.
void retire_full_buffer(uint32_t domain, const void* record);

}  // namespace rocprof::plugin
