// Stands in for HIP, roctx and roctracer together, for a program with one thread and one stream.
// Kernels go to the stand-in for rocprofiler, and trace records to the file plugin.
#include <cxxabi.h>
#include <dlfcn.h>
#include <roctracer_hip.h>
#include <roctracer_plugin.h>
#include <roctracer_roctx.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>

#include "program/definitions.h"

namespace {

// What each thing costs, in nanoseconds. These figures are made up.
constexpr uint64_t kCallNs = 5'000, kLatencyNs = 8'000, kCopyNs = 3'000, kWakeNs = 10'000;
constexpr uint64_t kItemsPerNs = 140, kBytesPerNs = 25;

enum Operation : uint32_t { kKernel, kCopyToDevice, kCopyToHost };

// With STAND_IN_FIXED_CLOCK, time passes only in this library, so every run has the same times.
const bool is_clock_fixed = getenv("STAND_IN_FIXED_CLOCK");
uint64_t fixed_ns = 1'000'000'000;

uint64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return is_clock_fixed ? fixed_ns : now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

void wait_until(uint64_t time_ns) {
  if (is_clock_fixed) fixed_ns = std::max(fixed_ns, time_ns);
  for (uint64_t now; (now = now_ns()) < time_ns;) usleep((time_ns - now) / 1000);
}

void* load(const std::string& path) {
  if (void* library = dlopen(path.c_str(), RTLD_NOW)) return library;
  fprintf(stderr, "stand-in HIP: %s\n", dlerror());
  abort();
}
#define FUNCTION(library, name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

struct Hip {
  sim::World world;
  sim::Runtime* profiler = nullptr;
  void* plugin = nullptr;
  std::atomic<uint64_t> correlation = 0;
  uint64_t gpu_done_ns = 0;
};

// Loads the tools that the environment asks for, at the first call.
Hip& hip() {
  static Hip* started;
  if (started) return *started;
  Hip& state = *(started = new Hip);
  const std::string libraries = getenv("ROCM_PATH") + std::string("/lib/");
  sim::add_standard_counters(state.world);
  for (sim::Command& line : sim::read_script(getenv("SIM_MACHINE"))) sim::define(state.world, line);

  if (getenv("ROCP_TOOL_LIB")) {
    state.profiler = FUNCTION(load(libraries + "librocprofiler64.so.1"), sim_init)(&state.world);
    state.profiler->create_queue(0, 4096);
  }
  if (const char* plugin = getenv("ROCTRACER_PLUGIN_LIB")) {
    load(libraries + "libhsa-runtime64.so.1");
    state.plugin = load(libraries + "roctracer/" + plugin);
    if (FUNCTION(state.plugin, roctracer_plugin_initialize)(4, 1) != 0) abort();
    atexit([] { FUNCTION(hip().plugin, roctracer_plugin_finalize)(); });
  }
  return state;
}

// The record of something that begins now.
roctracer_record_t begin(uint32_t domain, uint32_t op) {
  roctracer_record_t record{};
  record.correlation_id =
      domain == ACTIVITY_DOMAIN_HIP_API ? ++hip().correlation : hip().correlation.load();
  record.domain = domain;
  record.op = op;
  record.process_id = getpid();
  record.thread_id = gettid();
  record.begin_ns = now_ns();
  return record;
}

void report(roctracer_record_t& record, const void* data) {
  record.end_ns = now_ns();
  if (hip().plugin) FUNCTION(hip().plugin, roctracer_plugin_write_callback_record)(&record, data);
}

// A HIP call, which is reported when it returns.
struct Call {
  roctracer_record_t record;
  hip_api_data_t data{};

  explicit Call(hip_api_id_t id) : record(begin(ACTIVITY_DOMAIN_HIP_API, id)) {
    data.correlation_id = record.correlation_id;
  }
  ~Call() {
    wait_until(record.begin_ns + kCallNs);
    report(record, &data);
  }
};

roctracer_record_t enqueue(Operation kind, uint64_t length_ns, const char* name, uint64_t bytes) {
  auto work = begin(ACTIVITY_DOMAIN_HIP_OPS, kind == kKernel ? HIP_OP_ID_DISPATCH : HIP_OP_ID_COPY);
  work.kind = kind;
  work.device_id = hip().world.gpus.at(0).node;
  work.kernel_name = name;
  work.bytes = bytes;
  work.begin_ns = std::max(work.begin_ns + kLatencyNs, hip().gpu_done_ns + 1000);
  work.end_ns = hip().gpu_done_ns = work.begin_ns + length_ns;
  if (hip().plugin)
    FUNCTION(hip().plugin, roctracer_plugin_write_activity_records)(&work, &work + 1);
  return work;
}

void wait_for_gpu() {
  if (hip().profiler) hip().profiler->wait_for_kernels({});
  wait_until(hip().gpu_done_ns + kWakeNs);
}

const sim::Kernel& kernel_named(const std::string& symbol) {
  if (!hip().world.kernels.count(symbol)) {
    char* name = abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
    sim::Command line("a launch", {"kernel", symbol, name + std::string(" [clone .kd]")});
    sim::define(hip().world, line);
    free(name);
  }
  return hip().world.kernels.at(symbol);
}

int report_range(uint32_t op, const char* message) {
  roctracer_record_t record = begin(ACTIVITY_DOMAIN_ROCTX, op);
  const roctx_api_data_t data{{message, 0}};
  report(record, &data);
  return 0;
}

}  // namespace

extern "C" {

int hipMalloc(void** pointer, size_t bytes) {
  Call call(HIP_API_ID_hipMalloc);
  *pointer = calloc(bytes, 1);
  call.data.args.hipMalloc = {pointer, *pointer, bytes};
  return 0;
}

int hipMemset(void* to, int value, size_t bytes) {
  memset(to, value, bytes);
  return 0;
}

int hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  Call call(HIP_API_ID_hipMemcpy);
  call.data.args.hipMemcpy = {to, from, bytes, kind};
  memcpy(to, from, bytes);
  enqueue(static_cast<Operation>(kind), kCopyNs + bytes / kBytesPerNs, nullptr, bytes);
  wait_for_gpu();
  return 0;
}

int hipLaunchKernel(const void* kernel, dim3 grid, dim3 block) {
  Call call(HIP_API_ID_hipLaunchKernel);
  Dl_info symbol{};
  dladdr(kernel, &symbol);
  call.record.kernel_name = symbol.dli_sname;
  call.data.args.hipLaunchKernel = {kernel, grid, block, nullptr, nullptr, 0, nullptr};

  const auto launch = std::make_shared<sim::Launch>();
  launch->kernel = &kernel_named(symbol.dli_sname);
  launch->workgroup = {block.x, block.y, block.z};
  launch->grid = {grid.x * block.x, grid.y * block.y, grid.z * block.z};
  const uint64_t items = uint64_t{launch->grid[0]} * launch->grid[1] * launch->grid[2];
  const auto work = enqueue(kKernel, items / kItemsPerNs, symbol.dli_sname, 0);
  launch->times = {call.record.begin_ns, work.begin_ns, work.end_ns, work.end_ns};
  if (hip().profiler) hip().profiler->dispatch(0, launch, 0);
  return 0;
}

int hipDeviceSynchronize() {
  const Call call(HIP_API_ID_hipDeviceSynchronize);
  wait_for_gpu();
  return 0;
}

// The plugin calls this to learn when a flush has been delivered. The stand-in header has no id for
// it.
int hipGetDeviceCount(int* count) {
  const Call call(HIP_API_ID_hipGetDevice);
  *count = 1;
  return 0;
}

int roctxRangePushA(const char* message) { return report_range(1, message); }
int roctxRangePop() { return report_range(2, nullptr); }

const char* roctracer_op_string(uint32_t, uint32_t, uint32_t kind) {
  const char* const names[] = {"KernelExecution", "CopyHostToDevice", "CopyDeviceToHost"};
  return names[kind];
}

roctracer_status_t roctracer_get_timestamp(roctracer_timestamp_t* timestamp) {
  *timestamp = now_ns();
  return ROCTRACER_STATUS_SUCCESS;
}
}
