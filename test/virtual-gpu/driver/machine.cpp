#include "machine.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace vgpu {
namespace {

bool in_child = false;

uint64_t env_number(const char* name, uint64_t fallback) {
  const char* text = getenv(name);
  return text && *text ? strtoull(text, nullptr, 0) : fallback;
}

Machine from_environment() {
  Machine m{};
  m.cpus = env_number("VGPU_CPUS", 1);
  m.gpus = env_number("VGPU_GPUS", 1);
  m.kernel_ns = env_number("VGPU_KERNEL_NS", 10'000);

  const char* target = getenv("VGPU_TARGET");
  if (!target) target = "gfx90a";
  if (sscanf(target, "gfx%1u%1x%1x", &m.gfx_major, &m.gfx_minor, &m.gfx_stepping) != 3 ||
      m.gfx_major != 9 || m.cpus == 0) {
    fprintf(stderr, "vgpu: VGPU_TARGET must be gfx9xx and VGPU_CPUS at least 1\n");
    abort();
  }
  return m;
}

}  // namespace

const Machine& machine() {
  static const Machine m = from_environment();
  return m;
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
