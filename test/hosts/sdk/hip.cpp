// Stands in for HIP. Any file is a code object, and has a kernel of every name.
#include <atomic>
#include <cstdlib>
#include <future>
#include <map>

#include "runtime.h"

using namespace stand_in;

struct ihipStream_t {
  uint32_t node;
  hsa_queue_s& hardware;
  Worker& queue = hardware.worker;
};

struct ihipEvent_t {
  std::shared_future<void> reached;
};

struct ihipModuleSymbol_t : Kernel {};

namespace {

constexpr int kInvalidValue = 1, kNoDevice = 100, kInvalidDevice = 101, kNotSupported = 801;
constexpr uint32_t kHostToDevice = 1, kDeviceToHost = 2;

auto& mutex = *new std::recursive_mutex;
auto& streams = *new std::deque<ihipStream_t>;
auto& null_streams = *new std::map<uint32_t, ihipStream_t*>;
auto& kernels = *new std::map<std::pair<uint32_t, std::string>, ihipModuleSymbol_t>;
auto& registered_names = *new std::map<const void*, std::string>;
thread_local uint32_t node = 1;

Interceptor* sdk() {
  static Table table;
  [[maybe_unused]] static const bool is_registered = register_table("hip", table);
  return table;
}

// The agents by node. As in HIP, ROCr starts inside the first call, after its entry is reported.
const std::vector<hsa_agent_s>& agents() {
  static const auto& agents = *[] {
    auto* found = new std::vector<hsa_agent_s>;
    const auto visit = [](hsa_agent_s agent, void* list) {
      static_cast<decltype(found)>(list)->push_back(agent);
      uint32_t node = 0;
      return hsa_agent_get_info(agent, hsa_agent_info_t(0xa004), &node);
    };
    if (hsa_init() == HSA_STATUS_SUCCESS) hsa_iterate_agents(visit, found);
    return found;
  }();
  return agents;
}

struct HipCall : Call {
  template <class... Arguments>
  HipCall(const char* function, Arguments... arguments) : Call(sdk(), function, arguments...) {
    agents();
  }
};

Interceptor* sdk_for_compiler() {
  static Table table;
  [[maybe_unused]] static const bool is_registered = register_table("hip_compiler", table);
  return table;
}

ihipStream_t* new_stream() {
  hsa_queue_s* queue = nullptr;
  hsa_queue_create(agents()[node], 16384, 0, nullptr, nullptr, ~0u, ~0u, &queue);
  const std::lock_guard lock(mutex);
  return &streams.emplace_back(ihipStream_t{node, *queue});
}

ihipStream_t& or_default(ihipStream_t* stream) {
  if (stream) return *stream;
  const std::lock_guard lock(mutex);
  auto& found = null_streams[node];
  return *(found = found ? found : new_stream());
}

ihipModuleSymbol_t& kernel_named(const std::string& name) {
  const std::lock_guard lock(mutex);
  const auto [at, is_new] = kernels.try_emplace({node, name}, ihipModuleSymbol_t{{name, node}});
  if (is_new) load_kernel(at->second);
  return at->second;
}

int launch(const Kernel& kernel, rocprofiler_dim3_t groups, rocprofiler_dim3_t size, uint32_t lds,
           ihipStream_t* stream) {
  rocprofiler_kernel_dispatch_info_t info{};
  info.group_segment_size = lds;
  info.workgroup_size = size;
  info.grid_size = {groups.x * size.x, groups.y * size.y, groups.z * size.z};
  return submit(or_default(stream).hardware, kernel, info), 0;
}

void await_device() {
  std::vector<Worker*> queues;
  {
    const std::lock_guard lock(mutex);
    for (ihipStream_t& stream : streams)
      if (stream.node == node) queues.push_back(&stream.queue);
  }
  for (Worker* queue : queues) queue->drain();
}

int record(ihipEvent_t* event, ihipStream_t* stream) {
  const auto promise = std::make_shared<std::promise<void>>();
  event->reached = promise->get_future();
  return or_default(stream).queue.post([promise] { promise->set_value(); }), 0;
}

}  // namespace

int hipInit(unsigned flags) {
  return HipCall(__func__, flags).returns(machine().targets.empty() ? kNoDevice : 0);
}

int hipGetDeviceCount(int* count) {
  HipCall call(__func__, count);
  return call.returns((*count = machine().targets.size()) ? 0 : kNoDevice);
}

int hipSetDevice(int id) {
  HipCall call(__func__, id);
  return call.returns(size_t(id) < machine().targets.size() ? (node = id + 1, 0) : kInvalidDevice);
}

int hipMalloc(void** pointer, size_t bytes) {
  const HipCall call(__func__, pointer, bytes);
  return *pointer = malloc(bytes), 0;
}

int hipFree(void* pointer) {
  const HipCall call(__func__, pointer);
  return await_device(), free(pointer), 0;
}

int hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  const HipCall call(__func__, to, from, bytes, kind);
  await_device();
  hsa_signal_s done;
  hsa_signal_create(1, 0, nullptr, &done);
  const auto refusal = hsa_amd_memory_async_copy(to, agents()[kind == kDeviceToHost ? 0 : node],
                                                 from, agents()[kind == kHostToDevice ? 0 : node],
                                                 bytes, 0, nullptr, done);
  if (refusal) {
    launch(kernel_named("__amd_rocclr_copyBuffer"), {1, 1, 1}, {256, 1, 1}, 0, nullptr);
    await_device();
  } else {
    await(done);
  }
  return hsa_signal_destroy(done);
}

// As in HIP, a kernel of its own does this.
int hipMemset(void* to, int value, size_t bytes) {
  const HipCall call(__func__, to, value, bytes);
  return launch(kernel_named("__amd_rocclr_fillBufferAligned"), {1, 1, 1}, {256, 1, 1}, 0, nullptr);
}

int hipModuleLoad(ihipModule_t** module, const char* path) {
  const HipCall call(__func__, module, path);
  return *module = reinterpret_cast<ihipModule_t*>(&kernels), 0;
}

int hipModuleLoadData(ihipModule_t** module, const void* image) {
  const HipCall call(__func__, module, image);
  return *module = reinterpret_cast<ihipModule_t*>(&kernels), 0;
}

int hipModuleGetFunction(ihipModuleSymbol_t** function, ihipModule_t* module, const char* name) {
  const HipCall call(__func__, function, module, name);
  return *function = &kernel_named(name), 0;
}

int hipModuleLaunchKernel(ihipModuleSymbol_t* function, unsigned x, unsigned y, unsigned z,
                          unsigned width, unsigned height, unsigned depth, unsigned lds,
                          ihipStream_t* stream, void** parameters, void** extra) {
  const HipCall call(__func__, function, x, y, z, width, height, depth, lds, stream, parameters,
                     extra);
  return launch(*function, {x, y, z}, {width, height, depth}, lds, stream);
}

int hipLaunchKernel(const void* stub, rocprofiler_dim3_t groups, rocprofiler_dim3_t size,
                    void** parameters, size_t lds, ihipStream_t* stream) {
  HipCall call(__func__, stub, groups, size, parameters, lds, stream);
  std::unique_lock lock(mutex);
  if (!registered_names.count(stub)) return call.returns(kInvalidValue);
  const Kernel& kernel = kernel_named(registered_names[stub]);
  lock.unlock();
  return launch(kernel, groups, size, lds, stream);
}

// As in HIP, the function runs on ROCr's handler thread, and holds up the stream.
int hipLaunchHostFunc(ihipStream_t* stream, void (*function)(void*), void* data) {
  const HipCall call(__func__, stream, function, data);
  or_default(stream).queue.post([=] {
    handler_thread().post([=] { function(data); });
    handler_thread().drain();
  });
  return 0;
}

int hipStreamCreate(ihipStream_t** stream) {
  const HipCall call(__func__, stream);
  return *stream = new_stream(), 0;
}

int hipStreamSynchronize(ihipStream_t* stream) {
  const HipCall call(__func__, stream);
  return or_default(stream).queue.drain(), 0;
}

int hipStreamWaitEvent(ihipStream_t* stream, ihipEvent_t* event, unsigned flags) {
  const HipCall call(__func__, stream, event, flags);
  if (event->reached.valid())
    or_default(stream).queue.post([reached = event->reached] { reached.wait(); });
  return 0;
}

int hipEventCreate(ihipEvent_t** event) {
  const HipCall call(__func__, event);
  return *event = new ihipEvent_t, 0;
}

int hipEventRecord(ihipEvent_t* event, ihipStream_t* stream) {
  const HipCall call(__func__, event, stream);
  return record(event, stream);
}

int hipEventRecordWithFlags(ihipEvent_t* event, ihipStream_t* stream, unsigned flags) {
  const HipCall call(__func__, event, stream, flags);
  return record(event, stream);
}

int hipDeviceSynchronize() {
  const HipCall call(__func__);
  return await_device(), 0;
}

int hipProfilerStart() { return HipCall(__func__).returns(kNotSupported); }

int hipProfilerStop() { return HipCall(__func__).returns(kNotSupported); }

// The compiler's two calls come before `main`, and do not start ROCr.
void** __hipRegisterFatBinary(const void* data) {
  return Call(sdk_for_compiler(), __func__, data).returns(reinterpret_cast<void**>(&kernels));
}

void __hipRegisterFunction(void** modules, const void* stub, char* function, const char* name,
                           unsigned limit, uint3* thread, uint3* block, dim3* block_size,
                           dim3* grid_size, int* warp_size) {
  const Call call(sdk_for_compiler(), __func__, modules, stub, function, name, limit, thread, block,
                  block_size, grid_size, warp_size);
  const std::lock_guard lock(mutex);
  registered_names[stub] = name;
}
