// The roctx calls that a program makes before it starts ROCm's runtime, and with it the trace.
#pragma once

#include <cstdint>

namespace rocprof::preload {

// The numbers are roctx's.
enum class RoctxCall : uint32_t { Mark, Push, Pop, Start, Stop };

struct EarlyCall {
  RoctxCall call;
  uint32_t thread;
  // By CLOCK_BOOTTIME.
  uint64_t time_ns;
  // The id of a range that is started and stopped.
  uint64_t id;
  // Null for the end of a range.
  const char* message;
};

using EarlyCallVisitor = void (*)(const EarlyCall&, void* context);

}  // namespace rocprof::preload

// Keeps a call that the sdk client has received. The client looks this up with dlsym.
extern "C" void rocprof_preload_keep_early_call(rocprof::preload::RoctxCall, const char* message,
                                                uint64_t id);

// Hands over the calls in order, and keeps no more. The collectors look this up with dlsym.
extern "C" void rocprof_preload_take_early_ranges(rocprof::preload::EarlyCallVisitor,
                                                  void* context);
