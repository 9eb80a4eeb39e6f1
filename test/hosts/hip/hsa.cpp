// Stands in for ROCr: its clock, and the way that it loads tools.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "stand_in.h"

namespace stand_in {

std::atomic<Report> report;
std::atomic<bool> is_hsa_wrapped;

namespace {
std::atomic<bool> is_running;
std::atomic<uint64_t> correlations;
std::mutex names_mutex;
auto& names = *new std::deque<std::string>;
}  // namespace

uint32_t id_of(const char* function) {
  const std::lock_guard lock(names_mutex);
  const size_t id = std::find(names.begin(), names.end(), function) - names.begin();
  if (id == names.size()) names.push_back(function);
  return id;
}

const char* name_of(uint32_t id) {
  const std::lock_guard lock(names_mutex);
  return names.at(id).c_str();
}

uint64_t now_ns() {
  const uint64_t host_ns = std::chrono::steady_clock::now().time_since_epoch().count();
  return is_running ? 3'000'000'000'000 + host_ns + host_ns / 2000 : 0;
}

void sleep_until(uint64_t time_ns) {
  for (uint64_t now; (now = now_ns()) < time_ns;)
    std::this_thread::sleep_for(std::chrono::nanoseconds(time_ns - now));
}

Call::Call(Domain domain, const char* function, std::initializer_list<uint64_t> arguments)
    : domain_(domain), id_(id_of(function)) {
  data_.correlation = ++correlations;
  std::copy(arguments.begin(), arguments.end(), data_.arguments);
  report_call();
}

Call::~Call() {
  data_.phase = 1;
  report_call();
}

void Call::report_call() {
  if (const Report to = report; to && (domain_ == hip_calls || is_hsa_wrapped))
    to(domain_, id_, &data_);
}

// As in ROCr, roctracer is initialised first, if it has been loaded.
static void load_tools() {
  void* const tools[] = {dlopen("libroctracer64.so.4", RTLD_LAZY | RTLD_NOLOAD),
                         dlopen("librocprof-regions.so.1", RTLD_LAZY | RTLD_NOLOAD)};
  for (void* tool : tools) {
    if (!tool || !dlsym(tool, "HSA_AMD_TOOL_PRIORITY")) continue;
    using OnLoad = bool (*)(void*, uint64_t, uint64_t, const char* const*);
    reinterpret_cast<OnLoad>(dlsym(tool, "OnLoad"))(&names, 1, 0, nullptr);
  }
}

}  // namespace stand_in

using namespace stand_in;

int hsa_init() {
  static std::once_flag once;
  std::call_once(once, [] {
    is_running = true;
    load_tools();
    const Call call(hsa_calls, "hsa_queue_create");
  });
  return 0;
}

int hsa_amd_memory_async_copy() {
  const Call call(hsa_calls, __func__);
  const uint64_t begin_ns = now_ns() + 2000, end_ns = begin_ns + 1000;
  Record record{hsa_operations, 0, 1, call.correlation(), begin_ns, end_ns, 0, 0, 0};
  if (const Report to = report; to && is_hsa_wrapped) to(hsa_operations, 1, &record);
  return 0;
}
