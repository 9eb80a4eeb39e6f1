// A few of RCCL's functions. Like RCCL, it calls them through a table that it hands to
// rocprofiler-register, so rocprofiler-sdk's wrappers run. A collective launches one kernel and
// moves no data.
#include <rocprofiler-register/rocprofiler-register.h>
#include <rocprofiler-sdk/rccl/details/api_trace.h>

#include "rccl_kernel.h"

constexpr uint32_t kVersion = ROCPROFILER_REGISTER_COMPUTE_VERSION_3(2, 27, 7);
ROCPROFILER_REGISTER_DEFINE_IMPORT(rccl, kVersion)

struct ncclComm {};

namespace {

ncclResult_t run_collective(size_t count, ncclComm_t comm, hipStream_t stream) {
  if (!comm) return ncclInvalidArgument;
  return launch_collective(count, stream) ? ncclSuccess : ncclUnhandledCudaError;
}

// The other entries stay null, because the sdk calls none of them itself.
void fill(rcclApiFuncTable& table) {
  table.size = sizeof table;
  table.ncclCommInitAll_fn = [](ncclComm_t* comms, int count, const int*) {
    for (int i = 0; i < count; ++i) comms[i] = new ncclComm;
    return ncclSuccess;
  };
  table.ncclCommDestroy_fn = [](ncclComm_t comm) {
    delete comm;
    return ncclSuccess;
  };
  table.ncclAllReduce_fn = [](const void*, void*, size_t count, ncclDataType_t, ncclRedOp_t,
                              ncclComm* comm,
                              hipStream_t stream) { return run_collective(count, comm, stream); };
  table.ncclBroadcast_fn = [](const void*, void*, size_t count, ncclDataType_t, int,
                              ncclComm_t comm,
                              hipStream_t stream) { return run_collective(count, comm, stream); };
}

const rcclApiFuncTable& table() {
  static const rcclApiFuncTable* const registered = [] {
    static rcclApiFuncTable table;
    fill(table);
    void* tables[] = {&table};
    rocprofiler_register_library_indentifier_t id{};
    rocprofiler_register_library_api_table("rccl", ROCPROFILER_REGISTER_IMPORT_FUNC(rccl), kVersion,
                                           tables, 1, &id);
    return &table;
  }();
  return *registered;
}

}  // namespace

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* gpus) {
  return table().ncclCommInitAll_fn(comms, count, gpus);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) { return table().ncclCommDestroy_fn(comm); }

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, hipStream_t stream) {
  return table().ncclAllReduce_fn(from, to, count, type, operation, const_cast<ncclComm*>(comm),
                                  stream);
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, hipStream_t stream) {
  return table().ncclBroadcast_fn(from, to, count, type, root, comm, stream);
}
