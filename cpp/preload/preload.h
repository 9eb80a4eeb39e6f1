// What librocprof-preload.so offers our other libraries. They look these functions up with dlsym,
// because only `rocprof-rs run` preloads it.
#pragma once

#include <cstdint>

namespace rocprof::preload {

// The ways to leave a program without its exit handlers.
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

// The HsaApiTable that the runtime gave to OnLoad, or null outside OnLoad and OnUnload.
const void* rocprof_preload_hsa_table();

// Sets the one function that is told of each event. It runs on an ordinary thread of this library's
// while the program's thread waits, and must stay callable for the life of the process.
void rocprof_preload_set_listener(rocprof::preload::Listener listener);
}
