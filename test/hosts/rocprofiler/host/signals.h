// HSA's signals, and the waits that they share with contexts.
#pragma once

#include <functional>

#include "world.h"

namespace sim {

// Blocks until `done`, which is looked at again after each announce_change.
void wait_for(const std::function<bool()>& done);
void announce_change();

// What the GPU does to a kernel's completion signal.
void complete_signal(hsa_signal_t signal, const rocprofiler_dispatch_record_t& times);

// What HSA's clock shows to the calling thread from now on.
void set_clock(uint64_t ns);

// Makes this a ROCr in which the tool finds no table of functions.
void hide_function_table();

}  // namespace sim
