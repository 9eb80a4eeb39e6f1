#include <hip/hip_runtime.h>

#include "rccl_kernel.h"

__global__ void ncclDevKernel_Generic() {}

bool launch_collective(size_t elements, hipStream_t stream) {
  ncclDevKernel_Generic<<<(elements + 63) / 64, 64, 0, stream>>>();
  return hipGetLastError() == hipSuccess;
}
