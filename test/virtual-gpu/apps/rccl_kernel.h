// The device code of the RCCL stand-in. It is apart, because hipcc may be older than RCCL's
// headers.
#pragma once

#include <hip/hip_runtime_api.h>

// Launches one work-item for each element, in whole wavefronts. False if the launch fails.
bool launch_collective(size_t elements, hipStream_t stream);
