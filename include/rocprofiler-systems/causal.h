/* rocprof-sys's progress points. They show in the trace; there is no causal profiling. */
#pragma once

#if !defined(ROCPROFSYS_CAUSAL_ENABLED) || ROCPROFSYS_CAUSAL_ENABLED > 0
#include "user.h"
#define ROCPROFSYS_CAUSAL_CALL(function, label) rocprofsys_user_##function(label);
#else
#define ROCPROFSYS_CAUSAL_CALL(function, label)
#endif

#define ROCPROFSYS_CAUSAL_PLACE_TEXT(line) __FILE__ ":" #line
#define ROCPROFSYS_CAUSAL_PLACE(line) ROCPROFSYS_CAUSAL_PLACE_TEXT(line)

#define ROCPROFSYS_CAUSAL_PROGRESS \
  ROCPROFSYS_CAUSAL_CALL(progress, ROCPROFSYS_CAUSAL_PLACE(__LINE__))
#define ROCPROFSYS_CAUSAL_PROGRESS_NAMED(label) ROCPROFSYS_CAUSAL_CALL(progress, label)
#define ROCPROFSYS_CAUSAL_BEGIN(label) ROCPROFSYS_CAUSAL_CALL(push_region, label)
#define ROCPROFSYS_CAUSAL_END(label) ROCPROFSYS_CAUSAL_CALL(pop_region, label)
