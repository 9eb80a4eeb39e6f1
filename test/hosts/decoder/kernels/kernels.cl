#include "fetch.h"

__attribute__((overloadable, noinline)) float halve(float value) { return value / 2; }

kernel void scale(global float* to, global const float* from) {
  int index = __builtin_amdgcn_workitem_id_x();
  to[index] = 3 * fetch_pair(from, index);
}

// Its name would demangle to "float".
kernel void f(global float* data) {
  local float shared[64];
  int index = __builtin_amdgcn_workitem_id_x();
  shared[index] = data[index];
  __builtin_amdgcn_s_barrier();
  data[index] = halve(shared[63 - index]);
}
