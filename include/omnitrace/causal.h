/* omnitrace's progress points. They show in the trace; there is no causal profiling. */
#pragma once

#if !defined(OMNITRACE_CAUSAL_ENABLED) || OMNITRACE_CAUSAL_ENABLED > 0
#include "user.h"
#define OMNITRACE_CAUSAL_CALL(function, label) omnitrace_user_##function(label);
#else
#define OMNITRACE_CAUSAL_CALL(function, label)
#endif

#define OMNITRACE_CAUSAL_PLACE_TEXT(line) __FILE__ ":" #line
#define OMNITRACE_CAUSAL_PLACE(line) OMNITRACE_CAUSAL_PLACE_TEXT(line)

#define OMNITRACE_CAUSAL_PROGRESS OMNITRACE_CAUSAL_CALL(progress, OMNITRACE_CAUSAL_PLACE(__LINE__))
#define OMNITRACE_CAUSAL_PROGRESS_NAMED(label) OMNITRACE_CAUSAL_CALL(progress, label)
#define OMNITRACE_CAUSAL_BEGIN(label) OMNITRACE_CAUSAL_CALL(push_region, label)
#define OMNITRACE_CAUSAL_END(label) OMNITRACE_CAUSAL_CALL(pop_region, label)
