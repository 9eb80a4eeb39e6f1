// The thread that saves the collectors' records when the program skips its exit handlers.
//
// `_exit` and `exec` may be called from a signal handler, where locks and malloc are unsafe. So the
// calling thread only wakes this one, and waits for it for a limited time.
#pragma once

#include "preload.h"

namespace rocprof::preload {

// It does nothing if this process has the thread already.
void start_flush_thread();
void stop_flush_thread();

// Whether this process has the thread. A child of `fork` or `vfork` does not.
bool has_flush_thread();

// Returns when the event has been handled, or the time is up. It is async-signal-safe.
void notify(Event event);

}  // namespace rocprof::preload
