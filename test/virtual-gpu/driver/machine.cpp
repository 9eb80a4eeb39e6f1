#include "machine.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

namespace vgpu {
namespace {

bool in_child = false;

uint64_t env_number(const char* name, uint64_t fallback) {
  const char* text = getenv(name);
  return text && *text ? strtoull(text, nullptr, 0) : fallback;
}

[[noreturn]] void reject(const char* reason) {
  fprintf(stderr, "vgpu: %s\n", reason);
  abort();
}

std::vector<Target> parse_targets(const char* list) {
  std::vector<Target> targets;
  for (const char* name = list;; ++name) {
    Target t;
    int length = 0;
    sscanf(name, "gfx%1u%1x%1x%n", &t.major, &t.minor, &t.stepping, &length);
    name += length;
    if (length == 0 || t.major != 9 || (*name && *name != ','))
      reject("VGPU_TARGET must be gfx9xx, or several of those separated by commas");
    targets.push_back(t);
    if (!*name) return targets;
  }
}

Fault parse_fault(std::string_view name) {
  if (name.empty()) return Fault::none;
  if (name == "wrong_counters") return Fault::wrong_counters;
  if (name == "stale_counters") return Fault::stale_counters;
  reject("VGPU_FAULT must be wrong_counters or stale_counters");
}

Machine from_environment() {
  Machine m{};
  const char* list = getenv("VGPU_TARGET");
  m.targets = parse_targets(list && *list ? list : "gfx90a");
  m.gpus = env_number("VGPU_GPUS", m.targets.size());
  m.targets.resize(m.gpus, Target(m.targets.back()));
  m.cpus = env_number("VGPU_CPUS", 1);
  if (m.cpus == 0) reject("VGPU_CPUS must be at least 1");
  m.kernel_ns = env_number("VGPU_KERNEL_NS", 10'000);
  const char* fault = getenv("VGPU_FAULT");
  m.fault = parse_fault(fault ? fault : "");
  return m;
}

}  // namespace

// It is never destroyed: the driver is still called while the process exits.
const Machine& machine() {
  static const auto* m = new Machine(from_environment());
  return *m;
}

uint64_t now_ns() {
  timespec t;
  clock_gettime(CLOCK_BOOTTIME, &t);
  return uint64_t(t.tv_sec) * 1'000'000'000 + t.tv_nsec;
}

void watch_for_fork() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { in_child = true; });
}

bool forked() { return in_child; }

}  // namespace vgpu
