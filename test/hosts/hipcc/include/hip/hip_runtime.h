// As much of HIP as the manual's programs use. Kernels are compiled for the CPU, and never called.
#pragma once

#include <cstddef>
#include <cstdint>

#define __global__

struct dim3 {
  uint32_t x, y, z;
  constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};
inline dim3 blockIdx, blockDim, threadIdx;

enum hipError_t { hipSuccess };
enum hipMemcpyKind { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost };

extern "C" {
hipError_t hipMalloc(void** pointer, size_t bytes);
hipError_t hipMemset(void* to, int value, size_t bytes);
hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind);
hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block);
hipError_t hipDeviceSynchronize();
}
inline hipError_t hipGetLastError() { return hipSuccess; }
inline const char* hipGetErrorString(hipError_t) { return "no error"; }

// `hipcc` turns `kernel<<<grid, block>>>` into a call of this. The result takes the arguments.
template <class... Parameters>
auto stand_in_launch(void (*kernel)(Parameters...), dim3 grid, dim3 block) {
  return [=](Parameters...) { hipLaunchKernel(reinterpret_cast<void*>(kernel), grid, block); };
}
