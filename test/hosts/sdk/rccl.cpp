// Stands in for RCCL. Its calls do nothing.
#include "runtime.h"

using namespace stand_in;

static Interceptor* sdk() {
  static Table table;
  [[maybe_unused]] static const bool is_registered = register_table("rccl", table);
  return table;
}

int ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                  ncclComm* communicator, ihipStream_t* stream) {
  return Call(sdk(), __func__, from, to, count, type, op, communicator, stream).returns(0);
}

int ncclGroupStart() { return Call(sdk(), __func__).returns(0); }

int ncclGroupEnd() { return Call(sdk(), __func__).returns(0); }
