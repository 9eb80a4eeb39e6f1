// An MPI program that is linked with omnitrace's user library. Rank 1 waits for its input in each
// step, and the others wait for rank 1. usage: solver CODE_OBJECT
#include <mpi.h>
#include <omnitrace/user.h>
#include <poll.h>

int hipSetDevice(int device);
int hipModuleLoad(void** module, const char* path);
int hipModuleGetFunction(void** kernel, void* module, const char* name);
int hipModuleLaunchKernel(void* kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned shared_bytes, void* stream, void** arguments, void** extra);
int hipDeviceSynchronize(void);

static void read_input(void) { poll(0, 0, 30); }

int main(int argc, char** argv) {
  void *module, *kernel;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (hipSetDevice(rank)) return 1;
  if (hipModuleLoad(&module, argv[1]) || hipModuleGetFunction(&kernel, module, "empty")) return 1;
  for (int step = 0; step < 20; ++step) {
    if (rank == 1) read_input();
    omnitrace_user_push_region("launch");
    if (hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, 0, 0, 0)) return 1;
    omnitrace_user_pop_region("launch");
    if (hipDeviceSynchronize()) return 1;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
