// The text of HIP and HSA calls. It comes from inline code in the installed ROCm's headers, except
// for the HIP calls that fill real traces.
#include <roctracer_hip.h>
#include <roctracer_hsa.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "plugin_shim.h"

namespace rocprof::plugin {
namespace {

Bytes between(const char* begin, const char* end) {
  return {reinterpret_cast<const uint8_t*>(begin), static_cast<size_t>(end - begin)};
}

// Writes values as the header's streams do. The longest call below takes under 500 bytes.
struct Writer {
  char* at;

  template <size_t Size>
  void text(const char (&literal)[Size]) {
    memcpy(at, literal, Size - 1);
    at += Size - 1;
  }

  template <class T>
  void value(T number) {
    if constexpr (std::is_enum_v<T>) {
      value(static_cast<int>(number));
    } else if constexpr (std::is_pointer_v<T>) {
      if (number) text("0x");
      at = std::to_chars(at, at + 16, reinterpret_cast<uintptr_t>(number), 16).ptr;
    } else {
      at = std::to_chars(at, at + 20, number).ptr;
    }
  }

  void value(const dim3& size) {
    text("{z="), value(size.z), text(", y="), value(size.y), text(", x="), value(size.x), text("}");
  }

  // Each argument ends in a separator, and the parenthesis takes the place of the last.
  void close() {
    if (at[-1] == ' ') at -= 2;
    text(")");
  }
};

#define VALUE(name) out.text(#name "="), out.value(call.name), out.text(", ");
// roctracer has stored what the pointer pointed to when the call returned.
#define POINTEE(name) \
  out.text(#name "="), call.name ? out.value(call.name##__val) : out.text("NULL"), out.text(", ");
#define CALL(function, arguments)                      \
  case HIP_API_ID_##function: {                        \
    [[maybe_unused]] const auto& call = args.function; \
    out.text(#function "(");                           \
    arguments out.close();                             \
    break;                                             \
  }
#define BARE_CALL(function)   \
  case HIP_API_ID_##function: \
    out.text(#function "()"); \
    break;

// Writes nothing for other calls.
void write_frequent_call(Writer& out, uint32_t id, const hip_api_data_t& data) {
  const auto& args = data.args;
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

CallText::CallText() : hip_text_(nullptr, free) {
  // A program's own locale would put separators into the numbers.
  hsa_stream_.imbue(std::locale::classic());
}

Bytes CallText::hsa(uint32_t call, const CallData& data) {
  // The header aborts from this id on.
  if (call >= HSA_API_ID_DISPATCH) return {};
  hsa_stream_.clear();
  hsa_stream_.seekp(0);
  // The header leaves the stream in hexadecimal after a string's address.
  hsa_stream_.flags(std::ios::dec);
  hsa_stream_ << hsa_api_data_pair_t(call, reinterpret_cast<const hsa_api_data_t&>(data));
  return between(hsa_text_.pbase(), hsa_text_.pptr());
}

Bytes CallText::hip(uint32_t call, const CallData& data) {
  const auto* arguments = reinterpret_cast<const hip_api_data_t*>(&data);
  // The header gives a copy from strdup, which AMD's plugin never frees.
  hip_text_.reset(const_cast<char*>(hipApiString(static_cast<hip_api_id_t>(call), arguments)));
  const char* text = hip_text_.get();
  return text ? between(text, text + strlen(text)) : Bytes{};
}

Bytes CallText::quick_hip(uint32_t call, const CallData& data) {
  Writer out{quick_text_.data()};
  write_frequent_call(out, call, reinterpret_cast<const hip_api_data_t&>(data));
  return between(quick_text_.data(), out.at);
}

std::unique_ptr<CallText> new_call_text() { return std::make_unique<CallText>(); }

}  // namespace rocprof::plugin
