// The functions that the stand-in for the sdk traces, and their arguments.
#include <cstdlib>
#include <map>
#include <sstream>
#include <typeinfo>

#include "sdk.h"

namespace stand_in {
namespace {

constexpr Kind HSA = ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API,
               AMD = ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API,
               HIP = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API,
               COMPILER = ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API,
               ROCTX = ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API,
               RCCL = ROCPROFILER_CALLBACK_TRACING_RCCL_API;

template <class Type>
constexpr int32_t kIndirections = 0;
template <class Type>
constexpr int32_t kIndirections<Type*> = 1 + kIndirections<Type>;

// Unlike the sdk, this follows no pointer, and gives an enum's number instead of its name.
template <class Type>
std::string text_of(const char* bytes) {
  Type value;
  memcpy(&value, bytes, sizeof value);
  std::ostringstream out;
  if constexpr (std::is_pointer_v<Type>)
    value ? out << reinterpret_cast<const void*>(value) : out << "(null)";
  else if constexpr (std::is_same_v<Type, rocprofiler_dim3_t>)
    out << "{z=" << value.z << ", y=" << value.y << ", x=" << value.x << "}";
  else if constexpr (std::is_class_v<Type>)
    out << "{handle=" << value.handle << "}";
  else
    out << value;
  return out.str();
}

template <class Result, class... Types>
Function describe(Kind kind, const char* name, Result (*)(Types...), const char* names) {
  Function function{kind, name, {}};
  std::istringstream words(names);
  [[maybe_unused]] size_t end = kSdkArgumentsOffset;
  std::string word;
  ((words >> word, end = aligned(end, alignof(Types)),
    function.arguments.push_back(
        {word, typeid(Types).name(), end, kIndirections<Types>, text_of<Types>}),
    end += sizeof(Types)),
   ...);
  return function;
}

#define CALL(kind, name, arguments) describe(kind, #name, decltype (&name)(), arguments)

// Only roctx's operations have the sdk's numbers, so a client that assumes the others fails.
std::vector<Function> list_functions() {
  std::vector<Function> all = {
      CALL(HIP, hipInit, "flags"),
      CALL(HIP, hipGetDeviceCount, "count"),
      CALL(HIP, hipSetDevice, "deviceId"),
      CALL(HIP, hipMalloc, "ptr size"),
      CALL(HIP, hipFree, "ptr"),
      CALL(HIP, hipMemcpy, "dst src sizeBytes kind"),
      CALL(HIP, hipMemset, "dst value sizeBytes"),
      CALL(HIP, hipModuleLoad, "module fname"),
      CALL(HIP, hipModuleLoadData, "module image"),
      CALL(HIP, hipModuleGetFunction, "function module kname"),
      CALL(HIP, hipModuleLaunchKernel,
           "func gridDimX gridDimY gridDimZ blockDimX blockDimY blockDimZ sharedMemBytes stream "
           "kernelParams extra"),
      CALL(HIP, hipLaunchKernel, "function_address numBlocks dimBlocks args sharedMemBytes stream"),
      CALL(HIP, hipLaunchHostFunc, "stream fn userData"),
      CALL(HIP, hipStreamCreate, "stream"),
      CALL(HIP, hipStreamSynchronize, "stream"),
      CALL(HIP, hipStreamWaitEvent, "stream event flags"),
      CALL(HIP, hipEventCreate, "event"),
      CALL(HIP, hipEventRecord, "event stream"),
      CALL(HIP, hipEventRecordWithFlags, "event stream flags"),
      CALL(HIP, hipDeviceSynchronize, ""),
      CALL(HIP, hipProfilerStart, ""),
      CALL(HIP, hipProfilerStop, ""),
      CALL(COMPILER, __hipRegisterFatBinary, "data"),
      CALL(COMPILER, __hipRegisterFunction,
           "modules hostFunction deviceFunction deviceName threadLimit tid bid blockDim gridDim "
           "wSize"),
      CALL(HSA, hsa_init, ""),
      CALL(HSA, hsa_shut_down, ""),
      CALL(HSA, hsa_iterate_agents, "callback data"),
      CALL(HSA, hsa_agent_get_info, "agent attribute value"),
      CALL(HSA, hsa_queue_create,
           "agent size type callback data private_segment_size group_segment_size queue"),
      CALL(HSA, hsa_queue_add_write_index_relaxed, "queue value"),
      CALL(HSA, hsa_signal_create, "initial_value num_consumers consumers signal"),
      CALL(HSA, hsa_signal_destroy, "signal"),
      CALL(AMD, hsa_amd_memory_async_copy,
           "dst dst_agent src src_agent size num_dep_signals dep_signals completion_signal"),
      CALL(ROCTX, roctxMarkA, "message"),
      CALL(ROCTX, roctxRangePushA, "message"),
      CALL(ROCTX, roctxRangePop, ""),
      CALL(ROCTX, roctxRangeStartA, "message"),
      CALL(ROCTX, roctxRangeStop, "id"),
      CALL(RCCL, ncclAllReduce, "sendbuff recvbuff count datatype op comm stream"),
      CALL(RCCL, ncclCommInitAll, "comms ndev devlist"),
  };
  std::map<Kind, int32_t> counts;
  for (Function& function : all) function.operation = counts[function.kind]++;
  return all;
}

const std::vector<Function>& functions() {
  static const auto& all = *new auto(list_functions());
  return all;
}

const Function* find(Kind kind, int32_t operation) {
  for (const Function& function : functions())
    if (function.kind == kind && function.operation == operation) return &function;
  return nullptr;
}

}  // namespace

size_t Function::payload_bytes() const {
  return kind == HIP || kind == COMPILER ? 120 : kind == ROCTX ? 32 : kind == RCCL ? 168 : 208;
}

size_t Function::result_bytes() const {
  return kind == HIP || kind == COMPILER ? kSdkHipResultBytes : kSdkResultBytes;
}

const Function& function_named(const char* name) {
  for (const Function& function : functions())
    if (!strcmp(function.name, name)) return function;
  abort();
}

}  // namespace stand_in

using namespace stand_in;

Status rocprofiler_iterate_callback_tracing_kind_operations(
    Kind kind, rocprofiler_callback_tracing_kind_operation_cb_t visit, void* data) {
  for (const Function& function : functions())
    if (function.kind == kind && visit(kind, function.operation, data)) break;
  return kOk;
}

Status rocprofiler_query_callback_tracing_kind_operation_name(Kind kind, int32_t operation,
                                                              const char** name, uint64_t* length) {
  const Function* function = find(kind, operation);
  if (!function) return kNoOperation;
  if (name) *name = function->name;
  if (length) *length = strlen(function->name);
  return kOk;
}

// As in sdk 1.0, the addresses point into a copy of the arguments, whose values are gone.
Status rocprofiler_iterate_callback_tracing_kind_operation_args(
    rocprofiler_callback_tracing_record_t record,
    rocprofiler_callback_tracing_operation_args_cb_t visit, int32_t, void* data) {
  const Function* function = find(record.kind, record.operation);
  if (record.kind == RCCL) return kNotImplemented;
  if (!function) return kOk;
  const std::vector<char> gone(function->payload_bytes(), 0x5a);
  uint32_t number = 0;
  for (const Argument& argument : function->arguments) {
    const std::string text = argument.text(static_cast<char*>(record.payload) + argument.offset);
    if (visit(record.kind, record.operation, number++, &gone[argument.offset],
              argument.indirections, argument.type, argument.name.c_str(), text.c_str(), 0, data))
      break;
  }
  return kOk;
}
