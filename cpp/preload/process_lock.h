// A lock that a forked child finds unlocked, and that is no cancellation point.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

namespace rocprof::preload {

class ProcessLock {
 public:
  void lock() {
    for (const pid_t self = getpid(); holder_.exchange(self) == self;) {
      // The C library's sleep is a cancellation point.
      const timespec pause{0, 20'000};
      syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &pause, nullptr);
    }
  }
  void unlock() { holder_ = 0; }

 private:
  // The process in which a thread holds it, or 0.
  std::atomic<pid_t> holder_{0};
};

}  // namespace rocprof::preload
