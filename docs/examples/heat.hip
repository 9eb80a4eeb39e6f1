// Heat spreads over a square plate from its left edge, and a probe records one point's temperature.
// This is the slow program of docs/tutorial.md.
#include <hip/hip_runtime.h>
#include <roctracer/roctx.h>

#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

constexpr int kWidth = 2048, kSteps = 2000;

__global__ void diffuse(const float* plate, float* next, float* probe) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int at = y * kWidth + x;
  if (x == 0) {
    next[at] = 100;
  } else if (x < kWidth - 1 && y > 0 && y < kWidth - 1) {
    next[at] = (plate[at - 1] + plate[at + 1] + plate[at - kWidth] + plate[at + kWidth]) / 4;
    if (x == 16 && y == kWidth / 2) *probe = next[at];
  }
}

void check(hipError_t error) {
  if (error == hipSuccess) return;
  fprintf(stderr, "heat: %s\n", hipGetErrorString(error));
  exit(1);
}

float* zeros_on_gpu(size_t count) {
  void* memory = nullptr;
  check(hipMalloc(&memory, count * sizeof(float)));
  check(hipMemset(memory, 0, count * sizeof(float)));
  return static_cast<float*>(memory);
}

void read_back(float* to, const float* from, size_t count) {
  check(hipMemcpy(to, from, count * sizeof(float), hipMemcpyDeviceToHost));
}

int main() {
  float* plate = zeros_on_gpu(kWidth * kWidth);
  float* next = zeros_on_gpu(kWidth * kWidth);
  float* readings = zeros_on_gpu(kSteps);
  std::vector<float> history(kSteps);
  const dim3 block(64, 4), grid(kWidth / 64, kWidth / 4);

  for (int step = 0; step < kSteps; ++step) {
    roctxRangePushA("step");
    diffuse<<<grid, block>>>(plate, next, readings + step);
    read_back(&history[step], readings + step, 1);
    std::swap(plate, next);
    roctxRangePop();
  }

  check(hipGetLastError());
  printf("The probe ends at %.1f degrees.\n", history.back());
}
