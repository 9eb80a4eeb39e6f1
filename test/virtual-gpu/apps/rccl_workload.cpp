// One broadcast and then `collectives` all-reduces. Call i has 64 * (i + 1) elements.
#include <rocprofiler-sdk/rccl/details/rccl.h>

#include "check.h"
#include "options.h"

namespace {

void check_rccl(ncclResult_t result) {
  if (result == ncclSuccess) return;
  fprintf(stderr, "an RCCL call failed with status %d\n", result);
  _exit(3);
}

}  // namespace

int main(int argc, char** argv) {
  const Options options(argc, argv, {{"collectives", "3"}});
  const unsigned collectives = options.number("collectives");
  float* data;
  CHECK(hipMalloc(&data, 64 * (collectives + 1) * sizeof *data));
  ncclComm_t comm;
  check_rccl(ncclCommInitAll(&comm, 1, nullptr));

  check_rccl(ncclBroadcast(data, data, 64, ncclFloat, 0, comm, nullptr));
  for (unsigned i = 1; i <= collectives; ++i)
    check_rccl(ncclAllReduce(data, data, 64 * (i + 1), ncclFloat, ncclSum, comm, nullptr));

  CHECK(hipDeviceSynchronize());
  check_rccl(ncclCommDestroy(comm));
  CHECK(hipFree(data));
}
