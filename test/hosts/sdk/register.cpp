// Stands in for rocprofiler-register, and holds what the other stand-ins share.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <sstream>
#include <thread>

#include "runtime.h"

namespace stand_in {
namespace {

const char* variable(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value && *value ? value : otherwise;
}

Machine* read_machine() {
  auto* read = new Machine{
      {}, strtoull(variable("VGPU_KERNEL_NS", "10000"), nullptr, 10), variable("VGPU_FAULT", "")};
  std::istringstream list(variable("VGPU_TARGET", "gfx90a"));
  for (std::string target; getline(list, target, ',');) read->targets.push_back(target);
  const std::string last = read->targets.back();
  if (const char* count = variable("VGPU_GPUS", nullptr)) read->targets.resize(atoi(count), last);
  return read;
}

}  // namespace

const Machine& machine() {
  static const Machine& machine = *read_machine();
  return machine;
}

uint64_t now_ns() {
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000ull + now.tv_nsec;
}

Worker& Worker::start() {
  auto* worker = new Worker;
  std::thread([worker] {
    for (std::unique_lock lock(worker->mutex_);;) {
      worker->changed_.wait(lock, [&] { return !worker->tasks_.empty(); });
      const auto task = std::move(worker->tasks_.front());
      worker->tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
      ++worker->done_;
      worker->changed_.notify_all();
    }
  }).detach();
  return *worker;
}

void Worker::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  ++posted_;
  changed_.notify_all();
}

void Worker::drain() {
  post([] {});
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&, posted = posted_] { return done_ >= posted; });
}

size_t Worker::backlog() {
  const std::lock_guard lock(mutex_);
  return tasks_.size();
}

Worker& handler_thread() {
  static Worker& worker = Worker::start();
  return worker;
}

}  // namespace stand_in

using namespace stand_in;

namespace {

constexpr int kNoTools = 1;

// The tables that were registered while no client was in sight.
auto& unclaimed = *new std::vector<std::pair<std::string, void*>>;
auto& unclaimed_mutex = *new std::mutex;

bool hand_over(const char* runtime, void* table) {
  const char* by_default = variable("ROCP_TOOL_LIBRARIES", nullptr) ? "1" : "0";
  const bool is_forced = atoi(variable("ROCPROFILER_REGISTER_FORCE_LOAD", by_default));
  // As in rocprofiler-register, the sdk stays in use once it has been loaded.
  static std::atomic<bool> is_in_use;
  if (!is_in_use && !is_forced && !dlsym(RTLD_DEFAULT, "rocprofiler_configure")) return false;
  is_in_use = true;
  Dl_info self;
  dladdr(reinterpret_cast<void*>(now_ns), &self);
  std::string beside = self.dli_fname;
  beside.replace(beside.rfind('/') + 1, beside.npos, "librocprofiler-sdk.so");
  void* sdk =
      dlopen(variable("ROCPROFILER_REGISTER_LIBRARY", beside.c_str()), RTLD_LAZY | RTLD_GLOBAL);
  if (!sdk) fprintf(stderr, "%s\n", dlerror()), abort();
  using SetTable = int(const char*, uint64_t, uint64_t, void**, uint64_t);
  reinterpret_cast<SetTable*>(dlsym(sdk, "rocprofiler_set_api_table"))(runtime, 0, 0, &table, 1);
  return true;
}

}  // namespace

int stand_in::rocprofiler_register_library_api_table(const char* runtime, uint32_t (*)(), uint32_t,
                                                     void** tables, uint64_t, uint64_t*) {
  if (!atoi(variable("ROCPROFILER_REGISTER_ENABLED", "1"))) return kNoTools;
  if (hand_over(runtime, tables[0])) return 0;
  const std::lock_guard lock(unclaimed_mutex);
  return unclaimed.emplace_back(runtime, tables[0]), kNoTools;
}

extern "C" int rocprofiler_register_invoke_nonpropagated_registrations() {
  const std::lock_guard lock(unclaimed_mutex);
  while (!unclaimed.empty() && hand_over(unclaimed[0].first.c_str(), unclaimed[0].second))
    unclaimed.erase(unclaimed.begin());
  return 0;
}
