// roctx's functions, for the HIP workloads.
#pragma once

#include <cstdint>

// These are weak, so that a program also builds and runs where roctx is missing.
extern "C" {
__attribute__((weak)) void roctxMarkA(const char*);
__attribute__((weak)) int roctxRangePushA(const char*);
__attribute__((weak)) int roctxRangePop();
__attribute__((weak)) uint64_t roctxRangeStartA(const char*);
__attribute__((weak)) void roctxRangeStop(uint64_t);
// Only rocprofiler-sdk's roctx has these. The argument is a thread id, or 0 for all threads.
__attribute__((weak)) int roctxProfilerPause(uint64_t);
__attribute__((weak)) int roctxProfilerResume(uint64_t);
}
