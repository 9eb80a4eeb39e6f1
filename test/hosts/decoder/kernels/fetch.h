// Two levels of inlining, in another file than the kernels.

static inline float fetch(global const float* from, int index) { return from[index]; }

static inline float fetch_pair(global const float* from, int index) {
  return fetch(from, index) * fetch(from, index + 4096);
}
