// The process's one switch for collection. rust/control/src/switch.rs has the same layout.
//
// The collectors are separate libraries, and the program may start or stop collection before any of
// them is loaded. So the state is kept here, and they all read it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace rocprof::preload {

// A start or a stop, by its source. The starts are the odd numbers.
enum class Request : uint32_t {
  None = 0,
  Start = 1,
  // `--trace-start off`, which counts only if there has been no other request.
  StartOff = 2,
  RoctracerStop = 4,
  HipProfilerStop = 6,
  RoctxPause = 8,
  // The collectors add others.
};

// The bits of `Collection::off`.
constexpr uint32_t kStopped = 1, kOutsideRange = 2;

// What a collector is told. The numbers are those of `Event` in switch.rs.
enum class CollectionEvent : uint32_t { Changed = 0, Flush = 1, Starting = 2, Changing = 3 };

// What was decided about a HIP call as it began.
enum class Admission : uint32_t { Unknown = 0, Admitted = 1, Skipped = 2 };

// Returns false if a flush is incomplete. `time_ns` is on CLOCK_MONOTONIC.
using CollectionListener = bool (*)(CollectionEvent, uint64_t time_ns);

struct Collection {
  // Why collection is off; 0 if it is on.
  std::atomic<uint32_t> off;
  std::atomic<Request> last_request;
  // When it came, on CLOCK_MONOTONIC. `StartOff` leaves this at 0.
  std::atomic<uint64_t> last_request_ns;
  // Only the collectors use these: the schedule, and the process that listens for `control`.
  std::atomic<uint64_t> schedule[5];
  std::atomic<uint32_t> listening_pid;
  // Whether roctracer's calls of HIP go through the function that `gate_hip` was given.
  std::atomic<bool> is_hip_gated;
  bool has_range_name;

  // A request of `None` changes nothing, and tells the listeners of a new schedule.
  void (*request)(Request);
  // Returns whether the name is that of `--in-range`. If so, `leave_range` must follow.
  bool (*enter_range)(const char* name, size_t length);
  void (*leave_range)();
  // Changes come one at a time, on the thread that made them, with its signals blocked.
  void (*add_listener)(CollectionListener);
  bool (*flush)();
  // From now on roctracer is kept running, and sees a HIP call only if `is_on` returns true.
  void (*gate_hip)(bool (*is_on)());
  // The decision on the HIP call that the calling thread is probably making.
  Admission (*hip_admission)();
};

Collection& collection();

// These are in sources.cpp.
void gate_hip(bool (*is_on)());
Admission hip_admission();
// Call this when the calling thread makes a change, which shows that it has left its HIP call.
void forget_hip_admission();
// Undoes a `roctracer_stop` that was passed on.
void resume_roctracer();

// Whether the program's calls reach this library. They do not if only ROCr has loaded it. This is
// in functions.cpp.
bool is_interposed();

}  // namespace rocprof::preload

// Returns null if the program's calls do not reach this library. Each collector then has a switch
// of its own.
extern "C" rocprof::preload::Collection* rocprof_preload_collection();
