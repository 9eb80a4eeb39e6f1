// What librocprof-preload.so offers our other libraries. They look these functions up with dlsym,
// because only `rocprof-rs run` preloads it.
#pragma once

#include <cstdint>

namespace rocprof::preload {

// The ways to leave a program without its exit handlers. rust/collect/src/ending.rs has the same
// numbers.
enum class Event : uint32_t {
  // `_exit`, `_Exit` or `quick_exit` was called, and the process ends next.
  Exit = 1,
  // An `exec` function was called. It may fail, so collection must be able to go on.
  Exec = 2,
  ExecFailed = 4,
};

using Listener = void (*)(Event);

}  // namespace rocprof::preload

extern "C" {

// Adds a function to call for each event, unless it has been added before. It runs on an
// ordinary thread of this library while the program's thread waits, and must stay callable for
// the life of the process. Only our libraries have one, so there is room for four.
void rocprof_preload_add_listener(rocprof::preload::Listener listener);

// Starts that thread. Under rocprofiler-sdk the runtime does not call our OnLoad, which would.
void rocprof_preload_start_flush_thread();
}
