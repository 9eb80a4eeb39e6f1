// The program's side of the host: loading the tool, queues, and what the tool is shown of them.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "host.h"
#include "signals.h"

namespace sim {
namespace {

// Made-up times, the same in every run: kernels follow each other with no gap.
std::atomic<uint64_t> clock_ns{1'000'000'000};

rocprofiler_dispatch_record_t times_of(const Packet& packet) {
  const uint64_t duration = packet.launch->duration_ns.value_or(10 * packet.waves());
  const uint64_t now = clock_ns.fetch_add(duration);
  return packet.launch->times.value_or(
      rocprofiler_dispatch_record_t{now, now + 2000, now + 2000 + duration, now + 5000 + duration});
}

hsa_queue_t* handle_of(Queue& queue) { return reinterpret_cast<hsa_queue_t*>(&queue); }

hsa_signal_t program_signal(uint64_t name) {
  const std::lock_guard lock(current->context_mutex);
  return {name ? reinterpret_cast<uintptr_t>(&current->program_signals[name]) : 0};
}

hsa_kernel_dispatch_packet_t aql_packet(const Packet& packet) {
  const Launch& launch = *packet.launch;
  hsa_kernel_dispatch_packet_t aql{};
  aql.workgroup_size_x = launch.workgroup[0];
  aql.workgroup_size_y = launch.workgroup[1];
  aql.workgroup_size_z = launch.workgroup[2];
  aql.grid_size_x = packet.grid_x;
  aql.grid_size_y = launch.grid[1];
  aql.grid_size_z = launch.grid[2];
  aql.private_segment_size = launch.scratch;
  aql.group_segment_size = launch.lds;
  aql.kernel_object = launch.kernel->object;
  aql.completion_signal = program_signal(launch.signal);
  return aql;
}

void report_hsa_call(rocprofiler_hsa_callback_fun_t callback, rocprofiler_hsa_cb_id_t id,
                     const rocprofiler_hsa_callback_data_t& data) {
  if (callback && current->world.settings.hsa_intercepting)
    callback(id, &data, current->hsa_callback_data);
}

// Takes the tool's context for a kernel, and decides whether its handler is going to fire.
void attach(RunningKernel& kernel, Context& context, hsa_agent_t agent) {
  if (context.agent.handle != agent.handle) die("a context is used on another agent");
  if (context.stage.exchange(Context::Stage::kInFlight) == Context::Stage::kInFlight)
    die("two dispatches share a context");
  // With nothing to count, a parallel dispatch has no signal that the host could watch.
  if (context.hardware.empty() && current->world.settings.k_concurrent) kernel.record = nullptr;
  if (kernel.record && !context.properties.handler) die("the handler is null");
  kernel.fires_handler =
      kernel.record || (context.properties.handler && !context.hardware.empty() && !context.used);
  kernel.is_serial = !context.hardware.empty() && !current->world.settings.k_concurrent;
  kernel.context = &context;
  context.used = true;
  context.packet = kernel.packet;
}

template <class Function>
Function* entry_point(const char* name) {
  void* address = dlsym(current->tool, name);
  if (!address) die(std::string("the tool lacks ") + name);
  return reinterpret_cast<Function*>(address);
}

class HostRuntime final : public Runtime {
 public:
  void create_queue(uint32_t gpu, uint64_t size) override {
    const std::lock_guard lock(current->queue_mutex);
    Queue& queue = *queues_.emplace_back(std::make_unique<Queue>());
    queue.id = queues_.size() - 1;
    queue.gpu = gpu;
    queue.size = size;
    if (current->callbacks.create)
      current->callbacks.create(handle_of(queue), current->callback_data);
  }

  // The queue's memory stays, as kernels may still be in flight on it.
  void destroy_queue(uint32_t id) override {
    const std::lock_guard lock(current->queue_mutex);
    const auto destroy = current->callbacks.destroy;
    Queue& queue = *queues_.at(id);
    queue.destroyed = !destroy || !destroy(handle_of(queue), current->callback_data);
  }

  void dispatch(uint32_t id, std::shared_ptr<const Launch> launch, uint32_t extra_items) override {
    const uint32_t grid_x = launch->grid[0] + extra_items;
    if (launch->signal) hsa_signal_subtract_screlease(program_signal(launch->signal), -1);
    current->gpu.submit(*queues_.at(id), {std::move(launch), grid_x, 0});
  }

  void barriers(uint32_t id, uint64_t count) override {
    queues_.at(id)->written += count;
    queues_.at(id)->read += count;
  }

  // Allocates 4096 bytes, gives them to the first GPU and copies into them.
  void copy() override {
    const auto& callbacks = current->hsa_callbacks;
    const auto *to = reinterpret_cast<void*>(0xd000), *from = reinterpret_cast<void*>(0x5000);
    rocprofiler_hsa_callback_data_t data{};
    data.allocate = {to, 4096, 1, 0x14, 0};
    report_hsa_call(callbacks.allocate, ROCPROFILER_HSA_CB_ID_ALLOCATE, data);
    const World& world = current->world;
    data.device = {HSA_DEVICE_TYPE_GPU, world.gpus[0].agent_index, agent_of(world, 0), to};
    report_hsa_call(callbacks.device, ROCPROFILER_HSA_CB_ID_DEVICE, data);
    data.memcopy = {to, from, 4096};
    report_hsa_call(callbacks.memcopy, ROCPROFILER_HSA_CB_ID_MEMCOPY, data);
    if (world.settings.memcopy_tracking) puts("0: async-copy time(1000,2000)");
  }

  void set_scheduling(Scheduling scheduling) override { current->gpu.set_scheduling(scheduling); }

  void wait_for_kernels(std::optional<uint32_t> id) override {
    current->gpu.wait_for_kernels(id ? queues_.at(*id).get() : nullptr);
  }

  void wait_for_handlers() override { current->gpu.wait_for_handlers(); }

  void wait_for_signal(uint64_t name, int64_t value) override {
    const hsa_signal_t signal = program_signal(name);
    wait_for([&] { return hsa_signal_load_scacquire(signal) <= value; });
    if (hsa_signal_load_scacquire(signal) != value) die("a signal has gone too far");
    if (!reinterpret_cast<const amd_signal_t*>(signal.handle)->end_ts) die("a signal has no times");
  }

  void start_callbacks() override { rocprofiler_start_queue_callbacks(); }

  void turn_times_off(uint32_t id) override { queues_.at(id)->is_timed = false; }

  void block_handler_thread() override {
    current->gpu.run_on_handler_thread([] { wait_for([] { return false; }); });
  }

  void make_failing_call() override { fail("the program's own call failed"); }

  // Nothing waits for pending handlers, and their thread stops only after the tool is closed.
  void shut_down() override {
    entry_point<void()>("OnUnloadTool")();
    dlclose(current->tool);
    delete current;
    current = nullptr;
    delete this;
  }

 private:
  std::vector<std::unique_ptr<Queue>> queues_;
};

}  // namespace

RunningKernel intercept(Queue& queue, Packet packet) {
  RunningKernel kernel{&queue, std::move(packet)};
  const Launch& launch = *kernel.packet.launch;
  World& world = current->world;
  const rocprofiler_settings_t& settings = world.settings;
  const uint32_t agent_index = world.gpus.at(queue.gpu).agent_index;
  hsa_kernel_dispatch_packet_t aql = aql_packet(kernel.packet);
  kernel.signal = aql.completion_signal;
  const bool host_times_it = settings.timestamp_on || settings.k_concurrent;
  if (host_times_it || queue.is_timed) kernel.times = times_of(kernel.packet);
  set_clock(kernel.times.dispatch);

  rocprofiler_hsa_callback_data_t call{};
  call.submit = {&aql, launch.kernel->name.c_str(), handle_of(queue), HSA_DEVICE_TYPE_GPU,
                 agent_index};
  report_hsa_call(current->hsa_callbacks.submit, ROCPROFILER_HSA_CB_ID_SUBMIT, call);

  const auto callback = current->dispatch_callback.load();
  if (!callback) return kernel;
  Host& host = live_host("a dispatch");
  rocprofiler_callback_data_t data{};
  data.agent = agent_of(world, queue.gpu);
  data.agent_index = agent_index;
  data.queue = handle_of(queue);
  data.queue_index = launch.queue_index.value_or(kernel.packet.index);
  data.queue_id = queue.id;
  data.completion_signal = {launch.signal};
  data.packet = &aql;
  rocprofiler_dispatch_record_t* record = nullptr;
  if (!settings.opt_mode) {
    data.kernel_name = launch.kernel->name.c_str();
    data.kernel_object = launch.kernel->object;
    data.kernel_code = reinterpret_cast<const amd_kernel_code_t*>(&launch.kernel->descriptor);
    data.thread_id = launch.thread_id ? *launch.thread_id : syscall(SYS_gettid);
    if (host_times_it) {
      // Only the tool frees it, even if it declines the dispatch.
      data.record = record = new rocprofiler_dispatch_record_t{kernel.times.dispatch, 0, 0, 0};
    }
  }

  world.statistics.callbacks_on_handler_thread += host.gpu.on_handler_thread();
  rocprofiler_group_t group{};
  ++world.statistics.callbacks_running;
  const hsa_status_t status = callback(&data, host.callback_data, &group);
  --world.statistics.callbacks_running;
  if (status == HSA_STATUS_SUCCESS && group.context) {
    kernel.record = record;
    attach(kernel, *static_cast<Context*>(group.context), data.agent);
  }
  kernel.is_measured = kernel.context || aql.completion_signal.handle != kernel.signal.handle;
  kernel.signal = aql.completion_signal;
  return kernel;
}

}  // namespace sim

using namespace sim;

Runtime* sim_init(World* world) {
  if (current) die("init follows init");
  const char* path = getenv("ROCP_TOOL_LIB");
  if (!path) die("ROCP_TOOL_LIB is not set");
  if (world->faults.function_table.triggers()) hide_function_table();
  current = new Host(*world);
  current->tool = dlopen(path, RTLD_NOW);
  if (!current->tool) die(dlerror());
  entry_point<void()>("OnUnloadTool");

  rocprofiler_settings_t settings{};
  settings.intercept_mode = settings.code_obj_tracking = settings.trace_local = 1;
  settings.trace_size = 32 << 20;
  settings.timeout = UINT64_MAX;
  entry_point<void(rocprofiler_settings_t*)>("OnLoadToolProp")(&settings);
  if (settings.memcopy_tracking && settings.hsa_intercepting)
    die("copies are both tracked and intercepted");
  world->settings = settings;
  return new HostRuntime;
}
