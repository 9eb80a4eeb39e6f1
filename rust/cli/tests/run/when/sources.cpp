// Stands in for the libraries that have ROCm's start and stop functions, and for MPI.
#include <cstdint>

extern "C" {
void roctracer_start() {}
void roctracer_stop() {}
int roctracer_enable_domain_callback() { return 0; }
int hipProfilerStart() { return 801; }
int hipProfilerStop() { return 802; }
int roctxProfilerResume(uint64_t thread) { return 10 + thread; }
int roctxProfilerPause(uint64_t thread) { return 20 + thread; }
int roctxRangePushA(const char* message) { return *message; }
int roctxRangePop() { return -1; }
uint64_t roctxRangeStartA(const char*) { return uint64_t{1} << 40; }
void roctxRangeStop(uint64_t) {}
int MPI_Barrier(int) { return 0; }
}
