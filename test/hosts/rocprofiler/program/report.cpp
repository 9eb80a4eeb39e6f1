#include "report.h"

#include <dlfcn.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "process.h"

namespace sim {
namespace {

// A thread that has been joined is still listed for a moment, with the kernel's PF_EXITING flag.
uint64_t live_threads() {
  constexpr uint64_t kExiting = 4;
  uint64_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    if (!std::getline(std::ifstream(task.path() / "stat"), line)) continue;
    std::istringstream after_name(line.substr(line.rfind(')') + 1));
    std::string flags;
    for (int field = 3; field <= 9; ++field) after_name >> flags;
    count += !(std::stoull(flags) & kExiting);
  }
  return count;
}

// A bit for each signal that is caught or ignored.
uint64_t handled_signals() {
  uint64_t bits = 0;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action;
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL)
      bits |= uint64_t{1} << (number - 1);
  }
  return bits;
}

bool host_is_loaded() {
  void* host = dlopen("librocprofiler64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (host) dlclose(host);
  return host;
}

}  // namespace

void print_report(const World& world) {
  std::string line = "sim:";
  const auto add = [&](const std::string& name, uint64_t value) {
    line += " " + name + "=" + std::to_string(value);
  };
#define ADD(owner, field) add(#field, world.owner.field)
  ADD(settings, intercept_mode);
  ADD(settings, code_obj_tracking);
  ADD(settings, memcopy_tracking);
  ADD(settings, trace_size);
  ADD(settings, trace_local);
  ADD(settings, timeout);
  ADD(settings, timestamp_on);
  ADD(settings, hsa_intercepting);
  ADD(settings, k_concurrent);
  ADD(settings, opt_mode);
  ADD(statistics, opens);
  ADD(statistics, closes);
  ADD(statistics, signals_created);
  ADD(statistics, signals_destroyed);
  ADD(statistics, handlers);
  ADD(statistics, failed_calls);
  ADD(statistics, peak_outstanding);
  ADD(statistics, callbacks_on_handler_thread);
  ADD(statistics, trace_copies);
  ADD(statistics, trace_copies_freed);
#undef ADD
  const auto& parameters = world.statistics.trace_parameters;
  for (size_t id = 0; id < parameters.size(); ++id)
    add("trace_parameter_" + std::to_string(id), parameters[id]);
  add("peak_memory_kb", peak_memory_kb());
  add("threads", live_threads());
  add("handled_signals", handled_signals());
  add("host_loaded", host_is_loaded());
  puts(line.c_str());
  fflush(stdout);
}

}  // namespace sim
