// Stands in for ROCr: its agents, its loader and the GPUs themselves.
#include <dlfcn.h>

#include <future>
#include <thread>

#include "runtime.h"

using namespace stand_in;

namespace {

constexpr uint64_t kAgentHandles = 0xa6e0'0000, kCopyNs = 20'000;
constexpr uint16_t kLoaderExtension = 0x201;

std::recursive_mutex& init_mutex = *new std::recursive_mutex;
std::atomic<int> references;
Table sdk;

uint32_t node_of(hsa_agent_s agent) { return agent.handle % kAgentHandles; }

std::promise<void>& promise_of(hsa_signal_s signal) {
  return *reinterpret_cast<std::promise<void>*>(signal.handle);
}

// Takes exactly so long, by the times that it returns.
std::pair<uint64_t, uint64_t> work_for(uint64_t length_ns) {
  const uint64_t begin_ns = now_ns();
  while (now_ns() < begin_ns + length_ns)
    if (length_ns > 50'000) std::this_thread::sleep_for(std::chrono::microseconds(100));
  return {begin_ns, begin_ns + length_ns};
}

template <class Value>
hsa_status_t give(void* place, Value value) {
  return memcpy(place, &value, sizeof value), HSA_STATUS_SUCCESS;
}

hsa_status_t give_name(void* place, const std::string& name) {
  return strncpy(static_cast<char*>(place), name.c_str(), 64), HSA_STATUS_SUCCESS;
}

hsa_status_t query_host_address(const void* device, const void** host) {
  return give(host, reinterpret_cast<uint64_t>(device) & ~Kernel::kDeviceBit);
}

// As in ROCr, a library that is loaded and has a priority is a tool, unless the sdk is there.
void load_tools() {
  void* tool = dlopen("librocprof-regions.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!tool || !dlsym(tool, "HSA_AMD_TOOL_PRIORITY")) return;
  using OnLoad = bool (*)(void*, uint64_t, uint64_t, const char* const*);
  reinterpret_cast<OnLoad>(dlsym(tool, "OnLoad"))(&sdk, 1, 0, nullptr);
}

}  // namespace

void stand_in::load_kernel(Kernel& kernel) {
  if (sdk) sdk.load()->load(kernel);
}

// As in ROCr, the program may see a kernel end before the handler thread has told the sdk.
void stand_in::submit(hsa_queue_s& queue, const Kernel& kernel,
                      rocprofiler_kernel_dispatch_info_t info) {
  while (queue.worker.backlog() >= queue.size) std::this_thread::yield();
  const std::lock_guard lock(queue.submitting);
  auto& packet = queue.packets[hsa_queue_add_write_index_relaxed(&queue, 1) % queue.size];
  packet.kernel_object = kernel.object();
  packet.header = packet.kKernelDispatch;
  info.queue_id = queue.id;
  queue.worker.post([done = queue.sdk ? queue.sdk->dispatch(kernel, info) : nullptr] {
    const auto times = work_for(machine().kernel_ns);
    if (done) handler_thread().post([done, times] { done(times.first, times.second); });
  });
  packet.header = packet.kInvalid;
  ++queue.read_index;
}

void stand_in::await(hsa_signal_s signal) { promise_of(signal).get_future().wait(); }

extern "C" {

hsa_status_t hsa_init() {
  const std::lock_guard lock(init_mutex);
  if (machine().targets.empty()) return HSA_STATUS_ERROR;
  const Call call(sdk, __func__);
  if (references++ == 0 && !register_table("hsa", sdk)) load_tools();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down() {
  const std::lock_guard lock(init_mutex);
  const Call call(sdk, __func__);
  if (references == 0) return HSA_STATUS_ERROR;
  if (--references == 0) sdk = nullptr;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_s, void*), void* data) {
  Call call(sdk, __func__, visit, data);
  hsa_status_t status = references ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
  for (size_t node = 0; node <= machine().targets.size() && !status; ++node)
    status = visit({kAgentHandles + node}, data);
  return call.returns(status);
}

hsa_status_t hsa_agent_get_info(hsa_agent_s agent, hsa_agent_info_t what, void* value) {
  Call call(sdk, __func__, agent, what, value);
  const uint32_t node = node_of(agent);
  switch (uint32_t(what)) {
    case 0:  // the name
      return give_name(value, node ? machine().targets.at(node - 1) : "CPU");
    case 6:  // the wavefront's size
      return give<uint32_t>(value, node ? 64 : 0);
    case 17:  // the type of device
      return give<uint32_t>(value, node != 0);
    case 0xa002:  // the compute units
      return give<uint32_t>(value, node ? 104 : 4);
    case 0xa003:  // the clock in MHz
      return give<uint32_t>(value, node ? 1700 : 2000);
    case 0xa004:  // the driver's node
      return give(value, node);
    case 0xa009:  // the product's name
      return give_name(value, node ? "Stand-in GPU" : "CPU");
    case 0xa00a:  // the wavefronts in each compute unit
      return give<uint32_t>(value, 32);
    case 0xa00b:  // the SIMDs in each compute unit
      return give<uint32_t>(value, 4);
    case 0xa00c:  // the shader engines
      return give<uint32_t>(value, 8);
    case 0xa00d:  // the shader arrays in each engine
    case 0xa111:  // the XCCs
      return give<uint32_t>(value, 1);
    default:
      return call.returns(HSA_STATUS_ERROR);
  }
}

hsa_status_t hsa_system_get_info(uint32_t what, void* major_version) {
  return references && what == 0 ? give<uint16_t>(major_version, 1) : HSA_STATUS_ERROR;
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t extension, uint16_t, size_t size,
                                                  void* table) {
  if (extension != kLoaderExtension || size < sizeof(void*)) return HSA_STATUS_ERROR;
  return give(memset(table, 0, size), query_host_address);
}

hsa_status_t hsa_queue_create(hsa_agent_s agent, uint32_t size, uint32_t type,
                              void (*on_error)(hsa_status_t, hsa_queue_s*, void*), void* data,
                              uint32_t scratch, uint32_t lds, hsa_queue_s** queue) {
  const Call call(sdk, __func__, agent, size, type, on_error, data, scratch, lds, queue);
  static std::atomic<uint64_t> count;
  return *queue = new hsa_queue_s(size, ++count, sdk), HSA_STATUS_SUCCESS;
}

uint64_t hsa_queue_add_write_index_relaxed(hsa_queue_s* queue, uint64_t count) {
  Call call(sdk, __func__, queue, count);
  return call.returns(queue->write_index.fetch_add(count));
}

hsa_status_t hsa_signal_create(int64_t value, uint32_t count, const hsa_agent_s* consumers,
                               hsa_signal_s* signal) {
  const Call call(sdk, __func__, value, count, consumers, signal);
  return give(signal, new std::promise<void>);
}

hsa_status_t hsa_signal_destroy(hsa_signal_s signal) {
  const Call call(sdk, __func__, signal);
  // The handler thread may still be waking this one.
  handler_thread().post([signal] { delete &promise_of(signal); });
  return HSA_STATUS_SUCCESS;
}

// The sdk hears of a copy's end before the program does.
hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_s to_agent, const void* from,
                                       hsa_agent_s from_agent, size_t bytes, uint32_t count,
                                       const hsa_signal_s* waits, hsa_signal_s signal) {
  Call call(sdk, __func__, to, to_agent, from, from_agent, bytes, count, waits, signal);
  const auto done = sdk ? sdk.load()->copy(node_of(to_agent), node_of(from_agent), bytes) : nullptr;
  // As in the sdk, nothing then ends the copy that the clients have heard of.
  if (machine().fault == "refused_copies") return call.returns(HSA_STATUS_ERROR);
  handler_thread().post([=] {
    memmove(to, from, bytes);
    const auto times = work_for(kCopyNs);
    if (done) done(times.first, times.second);
    promise_of(signal).set_value();
  });
  return HSA_STATUS_SUCCESS;
}
}
