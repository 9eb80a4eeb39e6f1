// The arguments of HIP and HSA calls. Those of the most frequent HIP calls are copied as values,
// which Rust formats. For the others there is only the formatter in the installed ROCm's headers.
#include <roctracer_hip.h>
#include <roctracer_hsa.h>

#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "plugin_shim.h"
#include "rocprof-plugin/src/bridge.rs.h"

namespace rocprof::plugin {
namespace {

Bytes between(const char* begin, const char* end) {
  return {reinterpret_cast<const uint8_t*>(begin), static_cast<size_t>(end - begin)};
}

// A visitor that collects the names of a function and its parameters.
struct NameVisitor {
  Signature signature;

  void function(const char* name) { signature.function = name; }

  template <class T>
  void argument(const char* name, const T*) {
    signature.parameters.push_back(name);
  }
};

// A visitor that copies the arguments.
struct ValueVisitor {
  Argument* next;

  void function(const char*) {}

  template <class T>
  void argument(const char*, const T* value) {
    Argument& out = *next++;
    if (!value) {
      out.kind = ArgumentKind::NoPointee;
    } else if constexpr (std::is_same_v<T, dim3>) {
      out.kind = ArgumentKind::Dim3;
      out.dim3 = {value->x, value->y, value->z};
    } else if constexpr (std::is_pointer_v<T>) {
      out.kind = ArgumentKind::Pointer;
      out.bits = reinterpret_cast<uintptr_t>(*value);
    } else if constexpr (std::is_unsigned_v<T>) {
      out.kind = ArgumentKind::Unsigned;
      out.bits = *value;
    } else {
      static_assert(sizeof(T) == sizeof(int), "the others are ints and enums");
      out.kind = ArgumentKind::Signed;
      out.bits = static_cast<int>(*value);
    }
  }
};

#define VALUE(name) visitor.argument(#name, &call.name);
// roctracer has stored what the pointer pointed to when the call returned.
#define POINTEE(name) visitor.argument(#name, call.name ? &call.name##__val : nullptr);
#define CALL(name, arguments)     \
  case HIP_API_ID_##name: {       \
    const auto& call = args.name; \
    visitor.function(#name);      \
    arguments break;              \
  }
#define BARE_CALL(name)      \
  case HIP_API_ID_##name:    \
    visitor.function(#name); \
    break;

// Visits nothing for other calls.
template <class Visitor>
void visit_frequent_call(uint32_t id, const CallData& data, Visitor& visitor) {
  const auto& args = reinterpret_cast<const hip_api_data_t&>(data).args;
  switch (id) {
    // clang-format off
    CALL(__hipPushCallConfiguration, VALUE(gridDim) VALUE(blockDim) VALUE(sharedMem) VALUE(stream))
    CALL(__hipPopCallConfiguration,
         POINTEE(gridDim) POINTEE(blockDim) POINTEE(sharedMem) POINTEE(stream))
    CALL(hipLaunchKernel, VALUE(function_address) VALUE(numBlocks) VALUE(dimBlocks) POINTEE(args)
         VALUE(sharedMemBytes) VALUE(stream))
    CALL(hipModuleLaunchKernel, VALUE(f) VALUE(gridDimX) VALUE(gridDimY) VALUE(gridDimZ)
         VALUE(blockDimX) VALUE(blockDimY) VALUE(blockDimZ) VALUE(sharedMemBytes) VALUE(stream)
         POINTEE(kernelParams) POINTEE(extra))
    CALL(hipExtModuleLaunchKernel, VALUE(f) VALUE(globalWorkSizeX) VALUE(globalWorkSizeY)
         VALUE(globalWorkSizeZ) VALUE(localWorkSizeX) VALUE(localWorkSizeY) VALUE(localWorkSizeZ)
         VALUE(sharedMemBytes) VALUE(hStream) POINTEE(kernelParams) POINTEE(extra)
         VALUE(startEvent) VALUE(stopEvent) VALUE(flags))
    CALL(hipGraphLaunch, VALUE(graphExec) VALUE(stream))
    CALL(hipGetDevice, POINTEE(deviceId))
    CALL(hipSetDevice, VALUE(deviceId))
    CALL(hipMalloc, POINTEE(ptr) VALUE(size))
    CALL(hipFree, VALUE(ptr))
    CALL(hipMemcpy, VALUE(dst) VALUE(src) VALUE(sizeBytes) VALUE(kind))
    CALL(hipMemcpyAsync, VALUE(dst) VALUE(src) VALUE(sizeBytes) VALUE(kind) VALUE(stream))
    CALL(hipMemcpyWithStream, VALUE(dst) VALUE(src) VALUE(sizeBytes) VALUE(kind) VALUE(stream))
    CALL(hipMemsetAsync, VALUE(dst) VALUE(value) VALUE(sizeBytes) VALUE(stream))
    CALL(hipEventRecord, VALUE(event) VALUE(stream))
    CALL(hipEventQuery, VALUE(event))
    CALL(hipEventSynchronize, VALUE(event))
    CALL(hipStreamWaitEvent, VALUE(stream) VALUE(event) VALUE(flags))
    CALL(hipStreamSynchronize, VALUE(stream))
    CALL(hipStreamIsCapturing, VALUE(stream) POINTEE(pCaptureStatus))
    BARE_CALL(hipDeviceSynchronize)
    BARE_CALL(hipGetLastError)
    BARE_CALL(hipPeekAtLastError)
    // clang-format on
  }
}

}  // namespace

Signature hip_signature(uint32_t call, const CallData& data) {
  NameVisitor visitor;
  visit_frequent_call(call, data, visitor);
  return std::move(visitor.signature);
}

void hip_arguments(uint32_t call, const CallData& data, std::array<Argument, 14>& arguments) {
  ValueVisitor visitor{arguments.data()};
  visit_frequent_call(call, data, visitor);
}

HeaderFormatter::HeaderFormatter() : hip_text_(nullptr, free) {
  // The program's locale might put separators into the numbers.
  hsa_stream_.imbue(std::locale::classic());
}

Bytes HeaderFormatter::hsa(uint32_t call, const CallData& data) {
  // The header aborts from this id on.
  if (call >= HSA_API_ID_DISPATCH) return {};
  hsa_stream_.clear();
  hsa_stream_.seekp(0);
  // The header leaves the stream in hexadecimal after a string's address.
  hsa_stream_.flags(std::ios::dec);
  hsa_stream_ << hsa_api_data_pair_t(call, reinterpret_cast<const hsa_api_data_t&>(data));
  return between(hsa_text_.pbase(), hsa_text_.pptr());
}

Bytes HeaderFormatter::hip(uint32_t call, const CallData& data) {
  const auto* arguments = reinterpret_cast<const hip_api_data_t*>(&data);
  // The header returns a copy from strdup, which AMD's plugin never frees.
  hip_text_.reset(const_cast<char*>(hipApiString(static_cast<hip_api_id_t>(call), arguments)));
  const char* text = hip_text_.get();
  // This word is the header's only sign that it lacks the id.
  if (!text || strcmp(text, "unknown") == 0) return {};
  return between(text, text + strlen(text));
}

std::unique_ptr<HeaderFormatter> new_header_formatter() {
  return std::make_unique<HeaderFormatter>();
}

}  // namespace rocprof::plugin
