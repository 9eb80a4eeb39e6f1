// The `./app` of the guides: a loop of steps, with MPI calls if Open MPI has launched it.
#include <hip/hip_runtime.h>
#include <roctracer/roctx.h>

#include <cstdlib>

#ifdef WITH_MPI
#include <mpi.h>
#endif
#ifndef WORKGROUPS
#define WORKGROUPS 16384
#endif

extern "C" [[gnu::weak]] int omnitrace_user_push_region(const char*);
extern "C" [[gnu::weak]] int omnitrace_user_pop_region(const char*);

__global__ void stencil(float*) {}

// The Python programs call this.
extern "C" void work() {
  stencil<<<WORKGROUPS, 256>>>(nullptr);
  hipDeviceSynchronize();
}

void solve(void (*exchange)()) {
  if (omnitrace_user_push_region) omnitrace_user_push_region("solve");
  for (int step = 0; step < 50; ++step) {
    roctxRangePushA("step");
    work();
    exchange();
    roctxRangePop();
  }
  if (omnitrace_user_pop_region) omnitrace_user_pop_region("solve");
}

int main() {
#ifdef WITH_MPI
  if (getenv("OMPI_COMM_WORLD_SIZE")) {
    MPI_Init(nullptr, nullptr);
    solve([] { MPI_Barrier(MPI_COMM_WORLD); });
    return MPI_Finalize();
  }
#endif
  solve([] {});
}
