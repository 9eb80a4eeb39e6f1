// Ends a HIP workload when a call fails.
#pragma once

#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>

#define CHECK(call)                                               \
  if (const hipError_t error = (call); error != hipSuccess) {     \
    fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
    _exit(3);                                                     \
  }
