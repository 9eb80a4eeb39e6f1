#pragma once

namespace sim {

// Returns once every other thread is asleep, or only polls for something that has not happened.
void await_idle_threads();

}  // namespace sim
