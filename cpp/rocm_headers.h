// ROCm's declarations of the host's interface where CMake found them, and otherwise ours.
#pragma once

#ifdef ROCPROF_REAL_HEADER
// Selects the v1 interface in the releases whose header has both.
#define ROCPROFILER_V1
#include ROCPROF_REAL_HEADER
#else
#include "rocprof-tool/host_abi.h"
#endif
