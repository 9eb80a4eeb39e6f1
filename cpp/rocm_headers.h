// ROCm's declarations of the host's interface where CMake found them, and otherwise ours.
#pragma once

#ifdef ROCPROF_REAL_HEADER
// Selects the v1 interface in the releases whose header has both.
#define ROCPROFILER_V1
#include ROCPROF_REAL_HEADER
// ROCm 5.2's source trees put HSA's own folder on the include path.
#if __has_include(<hsa/amd_hsa_signal.h>)
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#elif __has_include(<amd_hsa_signal.h>)
#include <amd_hsa_signal.h>
#include <hsa_ext_amd.h>
#endif
#else
#include "rocprof-tool/host_abi.h"
#endif
