// HSA's signals, and the waits that they share with contexts.
#pragma once

#include <functional>

#include "world.h"

namespace sim {

// Blocks until `done` returns true. It is called again after each notify_waiters.
void wait_for(const std::function<bool()>& done);
void notify_waiters();

// Stores a kernel's times in its completion signal and decrements it, as the GPU does.
void complete_signal(hsa_signal_t signal, const rocprofiler_dispatch_record_t& times);

// Sets the time that HSA's clock shows to the calling thread from now on.
void set_clock(uint64_t ns);

// Hides ROCr's table of functions from the tool.
void hide_function_table();

}  // namespace sim
