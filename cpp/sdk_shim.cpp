// The entry point of libsdk-tool.so, and its use of the sdk's tracing. It copies fields and decides
// nothing: that is done in rust/sdk.
#include "sdk_shim.h"

#include <vector>

#include "sdk_host.h"

namespace rocprof::sdk {

Host host;

namespace {

using Record = rocprofiler_callback_tracing_record_t;
using Kind = rocprofiler_callback_tracing_kind_t;

template <class Payload>
const Payload& payload_of(const Record& record) {
  return *static_cast<const Payload*>(record.payload);
}

Kind kind_of(Api api) {
  switch (api) {
    case Api::HsaCore:
      return ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API;
    case Api::HsaAmd:
      return ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API;
    case Api::HsaImage:
      return ROCPROFILER_CALLBACK_TRACING_HSA_IMAGE_EXT_API;
    case Api::Hip:
      return ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;
    case Api::HipCompiler:
      return ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API;
    default:
      return ROCPROFILER_CALLBACK_TRACING_RCCL_API;
  }
}

void follow(uint64_t context, Kind kind, const std::vector<int32_t>& operations,
            rocprofiler_callback_tracing_cb_t callback, void* data = nullptr) {
  CALL_SDK(rocprofiler_configure_callback_tracing_service, context, kind, operations.data(),
           operations.size(), callback, data);
}

void runtime_callback(Record record, rocprofiler_user_data_t*, void*) {
  if (record.operation == ROCPROFILER_RUNTIME_INITIALIZATION_HSA) on_hsa_start();
  if (record.operation == ROCPROFILER_RUNTIME_INITIALIZATION_HIP) on_hip_start();
}

void symbol_callback(Record record, rocprofiler_user_data_t*, void*) {
  // sdk 1.0 also reports the host's symbols, which were not asked for.
  if (record.operation != ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER) return;
  const auto& symbol =
      payload_of<rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t>(record);
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT) return on_kernel_unload(symbol.kernel_id);
  on_kernel_load(symbol.kernel_id, symbol.kernel_object, bytes(symbol.kernel_name));
}

// A started range has its id only when the call returns.
void marker_callback(Record record, rocprofiler_user_data_t*, void*) {
  const auto& call = payload_of<rocprofiler_callback_tracing_marker_api_data_t>(record);
  const bool is_start = record.operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA;
  if (is_start != (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT)) return;
  const bool is_stop = record.operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop;
  const bool is_end = is_stop || record.operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop;
  const uint64_t id = is_start ? call.retval : is_stop ? call.args.id : 0;
  on_marker({uint32_t(record.operation), uint32_t(record.thread_id), timestamp(), id,
             bytes(is_end ? nullptr : call.args.message)});
}

void dispatch_callback(Record record, rocprofiler_user_data_t*, void*) {
  const auto& data = payload_of<rocprofiler_callback_tracing_kernel_dispatch_data_t>(record);
  const auto& info = data.dispatch_info;
  if (record.operation == ROCPROFILER_KERNEL_DISPATCH_COMPLETE)
    return on_kernel_end(info.dispatch_id, data.start_timestamp, data.end_timestamp);
  if (record.phase != ROCPROFILER_CALLBACK_PHASE_ENTER) return;
  const auto &grid = info.grid_size, &group = info.workgroup_size;
  on_dispatch({info.dispatch_id,
               info.agent_id,
               info.queue_id,
               info.kernel_id,
               uint32_t(record.thread_id),
               info.group_segment_size,
               info.private_segment_size,
               {grid.x, grid.y, grid.z},
               {uint16_t(group.x), uint16_t(group.y), uint16_t(group.z)}});
}

void copy_callback(Record record, rocprofiler_user_data_t* token, void*) {
  const auto& data = payload_of<rocprofiler_callback_tracing_memory_copy_data_t>(record);
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT)
    return on_copy_end(*token, data.start_timestamp, data.end_timestamp);
  const bool is_from_host = record.operation == ROCPROFILER_MEMORY_COPY_HOST_TO_HOST ||
                            record.operation == ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE;
  const bool is_to_host = record.operation == ROCPROFILER_MEMORY_COPY_HOST_TO_HOST ||
                          record.operation == ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST;
  *token = on_copy({data.src_agent_id, data.dst_agent_id, data.bytes,
                    record.correlation_id.internal, is_from_host, is_to_host});
}

CallData call_of(const Record& record, void* api) {
  return {static_cast<Api>(reinterpret_cast<uintptr_t>(api)),
          record.operation,
          uint32_t(record.thread_id),
          record.correlation_id.internal,
          {static_cast<const uint8_t*>(record.payload), payload_of<uint64_t>(record)}};
}

void hsa_callback(Record record, rocprofiler_user_data_t*, void* api) {
  on_hsa_call(call_of(record, api), record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT);
}

void call_callback(Record record, rocprofiler_user_data_t* begin, void* api) {
  const CallData call = call_of(record, api);
  if (record.phase == ROCPROFILER_CALLBACK_PHASE_EXIT) return on_call_end(call, *begin);
  *begin = on_call_begin(call);
}

}  // namespace

rust::Vec<uint8_t> bind_sdk() {
  Dl_info info{};
  if (!dladdr(host.code, &info)) throw std::runtime_error("rocprofiler-sdk is not a library");
  const Library library = loaded(info.dli_fname);
#define BIND(name) host.name = SYMBOL(library, name);
  SDK_FUNCTIONS(BIND)
#undef BIND
  return owned_bytes(bytes(info.dli_fname));
}

uint64_t timestamp() {
  uint64_t now = 0;
  host.rocprofiler_get_timestamp(&now);
  return now;
}

uint64_t create_context() {
  rocprofiler_context_id_t context = 0;
  CALL_SDK(rocprofiler_create_context, &context);
  return context;
}

void start_context(uint64_t context) { CALL_SDK(rocprofiler_start_context, context); }

void stop_context(uint64_t context) { CALL_SDK(rocprofiler_stop_context, context); }

void follow_runtimes(uint64_t context) {
  follow(context, ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION,
         {ROCPROFILER_RUNTIME_INITIALIZATION_HSA, ROCPROFILER_RUNTIME_INITIALIZATION_HIP},
         runtime_callback);
  follow(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
         {ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER}, symbol_callback);
}

void follow_markers(uint64_t context) {
  follow(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API,
         {ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA, ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA,
          ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop,
          ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA,
          ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop},
         marker_callback);
}

void follow_dispatches(uint64_t context) {
  follow(context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, {}, dispatch_callback);
}

void follow_copies(uint64_t context) {
  follow(context, ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, {}, copy_callback);
}

void follow_hsa_calls(uint64_t context, Api api, rust::Slice<const int32_t> functions) {
  follow(context, kind_of(api), {functions.begin(), functions.end()}, hsa_callback,
         reinterpret_cast<void*>(static_cast<uintptr_t>(api)));
}

void follow_calls(uint64_t context, Api api, rust::Slice<const int32_t> functions) {
  follow(context, kind_of(api), {functions.begin(), functions.end()}, call_callback,
         reinterpret_cast<void*>(static_cast<uintptr_t>(api)));
}

rust::Vec<Function> functions(Api api) {
  const auto visit = [](Kind kind, int32_t operation, void* found) {
    const char* name = nullptr;
    uint64_t length = 0;
    host.rocprofiler_query_callback_tracing_kind_operation_name(kind, operation, &name, &length);
    if (name) static_cast<rust::Vec<Function>*>(found)->push_back({operation, lossy(name)});
    return 0;
  };
  rust::Vec<Function> found;
  CALL_SDK(rocprofiler_iterate_callback_tracing_kind_operations, kind_of(api), visit, &found);
  return found;
}

rust::Vec<Parameter> parameters(Api api, int32_t function, rust::Slice<const uint8_t> payload) {
  const auto visit = [](Kind, int32_t, uint32_t, const void* address, int32_t, const char* type,
                        const char* name, const char* text, int32_t, void* found) {
    static_cast<rust::Vec<Parameter>*>(found)->push_back(
        {lossy(name), lossy(type), owned_bytes(bytes(text)), reinterpret_cast<uintptr_t>(address)});
    return 0;
  };
  // The sdk reads the payload as a struct, which must be aligned.
  std::vector<uint64_t> aligned(payload.size() / sizeof(uint64_t) + 1);
  memcpy(aligned.data(), payload.data(), payload.size());
  Record record{};
  record.kind = kind_of(api);
  record.operation = function;
  record.phase = ROCPROFILER_CALLBACK_PHASE_EXIT;
  record.payload = aligned.data();
  rust::Vec<Parameter> found;
  CALL_SDK(rocprofiler_iterate_callback_tracing_kind_operation_args, record, visit, 0, &found);
  return found;
}

rust::Vec<SdkAgent> sdk_agents() {
  const auto visit = [](rocprofiler_agent_version_t, const void** agents, size_t count,
                        void* found) {
    for (size_t index = 0; index < count; ++index) {
      const auto& agent = *static_cast<const rocprofiler_agent_v0_t*>(agents[index]);
      static_cast<rust::Vec<SdkAgent>*>(found)->push_back(
          {agent.id, agent.node_id, agent.type == ROCPROFILER_AGENT_TYPE_GPU});
    }
    return ROCPROFILER_STATUS_SUCCESS;
  };
  rust::Vec<SdkAgent> found;
  CALL_SDK(rocprofiler_query_available_agents, ROCPROFILER_AGENT_INFO_VERSION_0, visit,
           sizeof(rocprofiler_agent_v0_t), &found);
  return found;
}

bool is_finalizing() {
  int status = 0;
  host.rocprofiler_is_finalized(&status);
  return status < 0;
}

}  // namespace rocprof::sdk

rocprofiler_tool_configure_result_t* rocprofiler_configure(uint32_t version, const char*, uint32_t,
                                                           rocprofiler_client_id_t* client) {
  using namespace rocprof::sdk;
  // A process may have several copies of the sdk, as with PyTorch's wheels. Ours is the caller.
  if (host.code) return nullptr;
  host.code = __builtin_return_address(0);
  if (!on_configure(version)) return nullptr;
  client->name = "rocprof-rs";
  static rocprofiler_tool_configure_result_t result{
      sizeof result, [](rocprofiler_client_finalize_t, void*) { return on_initialize() ? 0 : -1; },
      [](void*) { on_finalize(); }, nullptr};
  return &result;
}
