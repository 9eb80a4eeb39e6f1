#include "plugin_process.h"

#include <roctracer_hip.h>
#include <roctracer_hsa.h>
#include <roctracer_plugin.h>
#include <unwind.h>

#include "loaded_library.h"
#include "loaded_object.h"
#include "preload/clients.h"
#include "rocprof-plugin/src/entry_points.rs.h"
#include "stubbed_code.h"

namespace rocprof::plugin {
namespace {

using ApiCallback = void (*)(uint32_t domain, uint32_t operation, const void* data, void* argument);

// Each is null if its library is not loaded.
struct Functions {
  void (*unload_tool)();
  void* (*default_pool)();
  int (*flush_activity)();
  int (*enable_callback)(uint32_t domain, uint32_t operation, ApiCallback, void* argument);
  int (*disable_callback)(uint32_t domain, uint32_t operation);
  int (*get_device_count)(int* count);
  int (*set_device)(int device);
  int (*device_synchronize)();
  int (*exchange_capture_mode)(int* mode);
  int (*system_get_info)(uint32_t attribute, void* value);
  void (*mark)(const char* message);
} bound;

AddressRange hip_code;
StubbedCode stubbed_tool;

Library open(const std::optional<LoadedObject>& object) {
  return object ? loaded(object->path.c_str()) : Library{nullptr, dlclose};
}

template <class Function>
void bind(Function& function, const Library& library, const char* name) {
  function = reinterpret_cast<Function>(library ? dlsym(library.get(), name) : nullptr);
}

void on_allocation(uint32_t domain, uint32_t operation, const void*, void*) {
  const bool has_hip = bound.device_synchronize, by_hip = is_called_by_hip();
  if (by_hip || !has_hip) bound.disable_callback(domain, operation);
  on_runtime_in_use(by_hip);
}

void tell_hip_call_size() {
  const auto tell = reinterpret_cast<decltype(&rocprof_preload_set_hip_call_size)>(
      dlsym(RTLD_DEFAULT, "rocprof_preload_set_hip_call_size"));
  tell ? tell(sizeof(hip_api_data_t)) : void(dlerror());
}

}  // namespace

void bind_process() {
  tell_hip_call_size();
  const auto tool = find_loaded("libroctracer_tool.so"), hip = find_loaded("libamdhip64.so");
  const Library tool_library = open(tool), hip_library = open(hip);
  bind(bound.unload_tool, tool_library, "OnUnload");
  // dlsym also searches the libraries that the tool depends on.
  bind(bound.default_pool, tool_library, "roctracer_default_pool");
  bind(bound.flush_activity, tool_library, "roctracer_flush_activity");
  bind(bound.enable_callback, tool_library, "roctracer_enable_op_callback");
  bind(bound.disable_callback, tool_library, "roctracer_disable_op_callback");
  bind(bound.system_get_info, tool_library, "hsa_system_get_info");
  bind(bound.get_device_count, hip_library, "hipGetDeviceCount");
  bind(bound.set_device, hip_library, "hipSetDevice");
  bind(bound.device_synchronize, hip_library, "hipDeviceSynchronize");
  bind(bound.exchange_capture_mode, hip_library, "hipThreadExchangeStreamCaptureMode");
  bind(bound.mark, open(find_loaded("libroctx64.so")), "roctxMarkA");
  hip_code = hip ? hip->code : AddressRange{};
  if (tool) stubbed_tool.prepare(*tool);
  // A plugin is not told when roctracer's tool has finished loading. This event comes after that,
  // because HIP allocates memory as it starts, and the tool does not use it.
  if (bound.enable_callback && bound.disable_callback)
    bound.enable_callback(ACTIVITY_DOMAIN_HSA_EVT, HSA_EVT_ID_ALLOCATE, on_allocation, nullptr);
}

void release_process() { stubbed_tool.release(); }

bool is_called_by_hip() {
  if (!bound.device_synchronize) return false;
  bool found = false;
  const auto visit = [](_Unwind_Context* frame, void* found) {
    if (!hip_code.contains(_Unwind_GetIP(frame))) return _URC_NO_REASON;
    *static_cast<bool*>(found) = true;
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &found);
  return found;
}

bool has_tracer_tool() { return bound.unload_tool; }

void unload_tracer_tool() {
  if (bound.unload_tool) bound.unload_tool();
}

void disable_tracer_tool() { stubbed_tool.install(); }

bool traces_gpu_work() { return bound.default_pool && bound.default_pool(); }

void flush_gpu_work() {
  if (bound.flush_activity) bound.flush_activity();
}

int32_t hip_device_count() {
  int count = 0;
  return bound.get_device_count && bound.get_device_count(&count) == 0 ? count : 0;
}

void synchronize(int32_t device) {
  // In any other mode, this thread's wait would spoil a graph that the program is capturing.
  constexpr int kRelaxed = 2;
  if (int mode = kRelaxed; bound.exchange_capture_mode) bound.exchange_capture_mode(&mode);
  if (bound.set_device && bound.device_synchronize && bound.set_device(device) == 0)
    bound.device_synchronize();
}

void make_traced_calls(bool with_hip) {
  constexpr uint32_t kVersionMajor = 0;
  uint16_t version = 0;
  if (with_hip) hip_device_count();
  if (bound.system_get_info) bound.system_get_info(kVersionMajor, &version);
  if (bound.mark) bound.mark("");
}

}  // namespace rocprof::plugin
