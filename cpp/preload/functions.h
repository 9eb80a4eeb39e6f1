// ROCm's functions that this library stands in front of.
#pragma once

#include <cstdint>

namespace rocprof::preload {

// The functions that start and stop collection. sources.cpp handles their calls.
#define SWITCH_FUNCTIONS(X)              \
  X(kRoctracerStart, roctracer_start)    \
  X(kRoctracerStop, roctracer_stop)      \
  X(kHipProfilerStart, hipProfilerStart) \
  X(kHipProfilerStop, hipProfilerStop)   \
  X(kRoctxResume, roctxProfilerResume)   \
  X(kRoctxPause, roctxProfilerPause)     \
  X(kRegisterTracer, hipRegisterTracerCallback)

// These matter only with `--in-range`.
#define RANGE_FUNCTIONS(X)         \
  X(kRangePush, roctxRangePushA)   \
  X(kRangePop, roctxRangePop)      \
  X(kRangeStart, roctxRangeStartA) \
  X(kRangeStop, roctxRangeStop)

// The functions that roctracer's clients call. clients.cpp handles their calls.
#define CLIENT_FUNCTIONS(X)                                           \
  X(kEnableDomainCallback, roctracer_enable_domain_callback)          \
  X(kEnableOpCallback, roctracer_enable_op_callback)                  \
  X(kDisableDomainCallback, roctracer_disable_domain_callback)        \
  X(kDisableOpCallback, roctracer_disable_op_callback)                \
  X(kEnableDomainActivity, roctracer_enable_domain_activity)          \
  X(kEnableDomainActivityExpl, roctracer_enable_domain_activity_expl) \
  X(kEnableOpActivity, roctracer_enable_op_activity)                  \
  X(kEnableOpActivityExpl, roctracer_enable_op_activity_expl)         \
  X(kDisableDomainActivity, roctracer_disable_domain_activity)        \
  X(kDisableOpActivity, roctracer_disable_op_activity)                \
  X(kDefaultPool, roctracer_default_pool)                             \
  X(kDefaultPoolExpl, roctracer_default_pool_expl)                    \
  X(kOpenPool, roctracer_open_pool)                                   \
  X(kOpenPoolExpl, roctracer_open_pool_expl)                          \
  X(kFlushPool, roctracer_flush_activity)                             \
  X(kFlushPoolExpl, roctracer_flush_activity_expl)                    \
  X(kClosePool, roctracer_close_pool)                                 \
  X(kClosePoolExpl, roctracer_close_pool_expl)

#define ALL_FUNCTIONS(X) SWITCH_FUNCTIONS(X) RANGE_FUNCTIONS(X) CLIENT_FUNCTIONS(X)

#define ENUMERATOR(id, name) id,
enum FunctionId { ALL_FUNCTIONS(ENUMERATOR) kFunctionCount };
#undef ENUMERATOR

constexpr bool is_range_function(FunctionId id) { return id >= kRangePush && id <= kRangeStop; }
constexpr bool is_client_function(FunctionId id) { return id >= kEnableDomainCallback; }

// Each function takes at most four integers or pointers, and returns at most one. They are all
// passed in registers, so one type serves for every function.
using Word = uintptr_t;
using Function = Word (*)(Word, Word, Word, Word);

// A call that has reached this library.
struct Call {
  FunctionId id;
  // The function that would have been called without this library.
  Function real;
  Word arguments[4];
  const void* caller;

  Word pass_on() const { return real(arguments[0], arguments[1], arguments[2], arguments[3]); }
};

// The function that linked calls are passed to. If no library has it, the result returns 0.
Function linked_function(FunctionId, const void* caller);

const char* name_of(FunctionId);

}  // namespace rocprof::preload
