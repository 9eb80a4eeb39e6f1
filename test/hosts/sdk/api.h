// The functions that the stand-ins for HIP, ROCr, roctx and RCCL trace. The types have ROCm's
// names, because the sdk tells a client each argument's mangled type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "rocprof-tool/sdk_abi.h"

struct ihipStream_t;
struct ihipEvent_t;
struct ihipModule_t;
struct ihipModuleSymbol_t;
struct ncclComm;
struct dim3;
struct uint3;
struct hsa_queue_s;
enum hipMemcpyKind : uint32_t {};
enum ncclDataType_t : uint32_t {};
enum ncclRedOp_t : uint32_t {};
enum hsa_status_t : uint32_t { HSA_STATUS_SUCCESS = 0, HSA_STATUS_ERROR = 0x1000 };
enum hsa_agent_info_t : uint32_t {};

struct hsa_agent_s {
  uint64_t handle;
};

struct hsa_signal_s {
  uint64_t handle;
};

extern "C" {

int hipInit(unsigned);
int hipGetDeviceCount(int*);
int hipSetDevice(int);
int hipMalloc(void**, size_t);
int hipFree(void*);
int hipMemcpy(void*, const void*, size_t, hipMemcpyKind);
int hipMemset(void*, int, size_t);
int hipModuleLoad(ihipModule_t**, const char*);
int hipModuleLoadData(ihipModule_t**, const void*);
int hipModuleGetFunction(ihipModuleSymbol_t**, ihipModule_t*, const char*);
int hipModuleLaunchKernel(ihipModuleSymbol_t*, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, unsigned, ihipStream_t*, void**, void**);
int hipLaunchKernel(const void*, rocprofiler_dim3_t, rocprofiler_dim3_t, void**, size_t,
                    ihipStream_t*);
int hipLaunchHostFunc(ihipStream_t*, void (*)(void*), void*);
int hipStreamCreate(ihipStream_t**);
int hipStreamSynchronize(ihipStream_t*);
int hipStreamWaitEvent(ihipStream_t*, ihipEvent_t*, unsigned);
int hipEventCreate(ihipEvent_t**);
int hipEventRecord(ihipEvent_t*, ihipStream_t*);
int hipEventRecordWithFlags(ihipEvent_t*, ihipStream_t*, unsigned);
int hipDeviceSynchronize();
int hipProfilerStart();
int hipProfilerStop();
void** __hipRegisterFatBinary(const void*);
void __hipRegisterFunction(void**, const void*, char*, const char*, unsigned, uint3*, uint3*, dim3*,
                           dim3*, int*);

hsa_status_t hsa_init();
hsa_status_t hsa_shut_down();
hsa_status_t hsa_iterate_agents(hsa_status_t (*)(hsa_agent_s, void*), void*);
hsa_status_t hsa_agent_get_info(hsa_agent_s, hsa_agent_info_t, void*);
hsa_status_t hsa_queue_create(hsa_agent_s, uint32_t, uint32_t,
                              void (*)(hsa_status_t, hsa_queue_s*, void*), void*, uint32_t,
                              uint32_t, hsa_queue_s**);
uint64_t hsa_queue_add_write_index_relaxed(hsa_queue_s*, uint64_t);
hsa_status_t hsa_signal_create(int64_t, uint32_t, const hsa_agent_s*, hsa_signal_s*);
hsa_status_t hsa_signal_destroy(hsa_signal_s);
hsa_status_t hsa_amd_memory_async_copy(void*, hsa_agent_s, const void*, hsa_agent_s, size_t,
                                       uint32_t, const hsa_signal_s*, hsa_signal_s);

void roctxMarkA(const char*);
int roctxRangePushA(const char*);
int roctxRangePop();
uint64_t roctxRangeStartA(const char*);
void roctxRangeStop(uint64_t);

int ncclAllReduce(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm*,
                  ihipStream_t*);
int ncclCommInitAll(ncclComm**, int, const int*);
}
