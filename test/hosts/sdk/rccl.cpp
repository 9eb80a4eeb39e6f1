// Stands in for RCCL. As on the virtual GPU, a collective launches one kernel and moves no data.
#include "runtime.h"

using namespace stand_in;

struct ncclComm {};

static char kKernel[] = "_Z21ncclDevKernel_Genericv";

static Interceptor* sdk() {
  static Table table;
  [[maybe_unused]] static const bool is_registered = register_table("rccl", table);
  return table;
}

int ncclCommInitAll(ncclComm** communicators, int count, const int* gpus) {
  const Call call(sdk(), __func__, communicators, count, gpus);
  __hipRegisterFunction(__hipRegisterFatBinary(kKernel), kKernel, kKernel, kKernel, ~0u, nullptr,
                        nullptr, nullptr, nullptr, nullptr);
  for (int at = 0; at < count; ++at) communicators[at] = new ncclComm;
  return 0;
}

int ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                  ncclComm* communicator, ihipStream_t* stream) {
  Call call(sdk(), __func__, from, to, count, type, op, communicator, stream);
  const rocprofiler_dim3_t groups{uint32_t(count + 63) / 64, 1, 1};
  return call.returns(hipLaunchKernel(kKernel, groups, {64, 1, 1}, nullptr, 0, stream));
}
