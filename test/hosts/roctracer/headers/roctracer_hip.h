// A stand-in; see roctracer_plugin.h. Like the real one, it formats arguments with a C++ stream.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <sstream>

#define HIP_VERSION_MAJOR 6

enum hip_op_id_t { HIP_OP_ID_DISPATCH, HIP_OP_ID_COPY, HIP_OP_ID_BARRIER };
enum hipMemcpyKind : int {};

struct dim3 {
  uint32_t x, y, z;
};

inline std::ostream& operator<<(std::ostream& out, const dim3& size) {
  return out << "{z=" << size.z << ", y=" << size.y << ", x=" << size.x << "}";
}

// CALL(function, arguments), where V is passed by value and P through a pointer.
// clang-format off
#define HIP_CALLS(CALL, V, P)                                                                     \
  CALL(__hipPushCallConfiguration,                                                                \
       V(dim3, gridDim) V(dim3, blockDim) V(size_t, sharedMem) V(void*, stream))                  \
  CALL(__hipPopCallConfiguration,                                                                 \
       P(dim3, gridDim) P(dim3, blockDim) P(size_t, sharedMem) P(void*, stream))                  \
  CALL(hipLaunchKernel, V(const void*, function_address) V(dim3, numBlocks) V(dim3, dimBlocks)    \
       P(void*, args) V(size_t, sharedMemBytes) V(void*, stream))                                 \
  CALL(hipModuleLaunchKernel, V(void*, f) V(unsigned, gridDimX) V(unsigned, gridDimY)             \
       V(unsigned, gridDimZ) V(unsigned, blockDimX) V(unsigned, blockDimY) V(unsigned, blockDimZ) \
       V(unsigned, sharedMemBytes) V(void*, stream) P(void*, kernelParams) P(void*, extra))       \
  CALL(hipExtModuleLaunchKernel, V(void*, f) V(unsigned, globalWorkSizeX)                         \
       V(unsigned, globalWorkSizeY) V(unsigned, globalWorkSizeZ) V(unsigned, localWorkSizeX)      \
       V(unsigned, localWorkSizeY) V(unsigned, localWorkSizeZ) V(size_t, sharedMemBytes)          \
       V(void*, hStream) P(void*, kernelParams) P(void*, extra) V(void*, startEvent)              \
       V(void*, stopEvent) V(unsigned, flags))                                                    \
  CALL(hipGraphLaunch, V(void*, graphExec) V(void*, stream))                                      \
  CALL(hipGetDevice, P(int, deviceId))                                                            \
  CALL(hipSetDevice, V(int, deviceId))                                                            \
  CALL(hipMalloc, P(void*, ptr) V(size_t, size))                                                  \
  CALL(hipFree, V(void*, ptr))                                                                    \
  CALL(hipMemcpy, V(void*, dst) V(const void*, src) V(size_t, sizeBytes) V(hipMemcpyKind, kind))  \
  CALL(hipMemcpyAsync, V(void*, dst) V(const void*, src) V(size_t, sizeBytes)                     \
       V(hipMemcpyKind, kind) V(void*, stream))                                                   \
  CALL(hipMemcpyWithStream, V(void*, dst) V(const void*, src) V(size_t, sizeBytes)                \
       V(hipMemcpyKind, kind) V(void*, stream))                                                   \
  CALL(hipMemsetAsync, V(void*, dst) V(int, value) V(size_t, sizeBytes) V(void*, stream))         \
  CALL(hipEventRecord, V(void*, event) V(void*, stream))                                          \
  CALL(hipEventQuery, V(void*, event))                                                            \
  CALL(hipEventSynchronize, V(void*, event))                                                      \
  CALL(hipStreamWaitEvent, V(void*, stream) V(void*, event) V(unsigned, flags))                   \
  CALL(hipStreamSynchronize, V(void*, stream))                                                    \
  CALL(hipStreamIsCapturing, V(void*, stream) P(int, pCaptureStatus))                             \
  CALL(hipDeviceSynchronize, )                                                                    \
  CALL(hipGetLastError, )                                                                         \
  CALL(hipPeekAtLastError, )                                                                      \
  CALL(hipGetDevicePropertiesR0600, P(dim3, prop) V(int, deviceId))                               \
  CALL(hipModuleLoad, P(void*, module) V(const char*, fname))
// clang-format on

#define STAND_IN_ID(function, arguments) HIP_API_ID_##function,
enum hip_api_id_t : uint32_t {
  HIP_API_ID_NONE,
  HIP_CALLS(STAND_IN_ID, , ) HIP_API_ID_LAST = HIP_API_ID_hipModuleLoad
};

#define STAND_IN_STRUCT(function, arguments) \
  struct {                                   \
    arguments                                \
  } function;
#define STAND_IN_VALUE(type, name) type name;
#define STAND_IN_POINTER(type, name) \
  type* name;                        \
  type name##__val;
struct hip_api_data_t {
  uint64_t correlation_id;
  union {
    HIP_CALLS(STAND_IN_STRUCT, STAND_IN_VALUE, STAND_IN_POINTER)
  } args;
};

#define STAND_IN_CASE(function, arguments)                   \
  if (id == HIP_API_ID_##function) {                         \
    [[maybe_unused]] const auto& call = data->args.function; \
    [[maybe_unused]] int printed = 0;                        \
    out << #function "(";                                    \
    arguments out << ")";                                    \
  }
// STAND_IN_EQUALS in the environment imitates a ROCm that formats arguments differently.
#define STAND_IN_KEY(name) out << (printed++ ? ", " : "") << #name << equals
#define STAND_IN_PRINT(type, name) STAND_IN_KEY(name) << call.name;
#define STAND_IN_PRINT_POINTEE(type, name) \
  call.name ? STAND_IN_KEY(name) << call.name##__val : STAND_IN_KEY(name) << "NULL";

inline const char* hipApiString(hip_api_id_t id, const hip_api_data_t* data) {
  static const char* const equals = getenv("STAND_IN_EQUALS") ?: "=";
  std::ostringstream out;
  HIP_CALLS(STAND_IN_CASE, STAND_IN_PRINT, STAND_IN_PRINT_POINTEE)
  return strdup(out.str().empty() ? "unknown" : out.str().c_str());
}
