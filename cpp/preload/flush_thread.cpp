#include "flush_thread.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace rocprof::preload {
namespace {

constexpr uint32_t kStop = 1u << 31;
constexpr uint64_t kDefaultTimeoutMs = 30'000;
// The program's default stack for new threads may be much smaller.
constexpr size_t kMinStackBytes = 1 << 20;

// The process that has the thread, or 0.
std::atomic<pid_t> owner;
pthread_t thread;
sem_t wake_up;
// The bits of the events that the thread has yet to take.
std::atomic<uint32_t> pending;
std::atomic<uint64_t> requests_made, requests_done;
uint64_t timeout_ms;

std::atomic<Listener> listeners[4];

// Whether a thread is in `_exit` or `exec`, waiting for the records to be saved.
std::atomic<bool> is_flushing;

// An exit handler, which keeps another thread's `exit` from ending the process during the flush.
void wait_while_flushing() {
  while (is_flushing && has_flush_thread()) usleep(1000);
}

void* run_flush_thread(void*) {
  pthread_setname_np(pthread_self(), "rocprof-flush");
  for (;;) {
    if (sem_wait(&wake_up) != 0) continue;
    const uint64_t requests = requests_made;
    const uint32_t events = pending.exchange(0);
    constexpr Event kInOrder[] = {Event::ExecFailed, Event::Exec, Event::Exit};
    for (const Event event : kInOrder) {
      if (!(events & static_cast<uint32_t>(event))) continue;
      // Register it again each time, because the newest exit handler runs first.
      if (event != Event::ExecFailed) atexit(wait_while_flushing);
      for (const Listener listener : listeners)
        if (listener) listener(event);
    }
    requests_done = requests;
    if (events & kStop) return nullptr;
  }
}

uint64_t now_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * uint64_t{1000} + now.tv_nsec / 1'000'000;
}

}  // namespace

void start_flush_thread() {
  if (has_flush_thread()) return;
  // quick_exit ends the process without a call that this library could replace.
  static bool sees_quick_exit;
  if (!sees_quick_exit) sees_quick_exit = at_quick_exit([] { notify(Event::Exit); }) == 0;

  const char* timeout = getenv("ROCP_PRELOAD_TIMEOUT_MS");
  timeout_ms = timeout ? strtoull(timeout, nullptr, 10) : kDefaultTimeoutMs;
  pending = 0;
  sem_init(&wake_up, 0, 0);

  pthread_attr_t attributes;
  size_t stack_bytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &stack_bytes);
  if (stack_bytes < kMinStackBytes) pthread_attr_setstacksize(&attributes, kMinStackBytes);
  // The thread inherits this mask, and so takes none of the program's signals.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_create(&thread, &attributes, run_flush_thread, nullptr) == 0)
    owner = getpid();
  else
    fputs("rocprof-rs: warning: no thread to save the last records at _exit or exec\n", stderr);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
}

void stop_flush_thread() {
  if (owner.exchange(0) != getpid()) return;
  pending |= kStop;
  sem_post(&wake_up);
  pthread_join(thread, nullptr);
}

bool has_flush_thread() {
  const pid_t process = owner;
  return process != 0 && process == getpid();
}

void notify(Event event) {
  if (!has_flush_thread() || pthread_equal(pthread_self(), thread)) return;
  const int error = errno;
  is_flushing = event != Event::ExecFailed;
  pending |= static_cast<uint32_t>(event);
  const uint64_t request = ++requests_made, start = now_ms();
  sem_post(&wake_up);
  while (requests_done < request && has_flush_thread() && now_ms() - start < timeout_ms) {
    // The C library's sleep is a cancellation point, which `_exit` and `exec` are not.
    const timespec pause{0, 1'000'000};
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &pause, nullptr);
  }
  errno = error;
}

}  // namespace rocprof::preload

void rocprof_preload_start_flush_thread() { rocprof::preload::start_flush_thread(); }

void rocprof_preload_add_listener(rocprof::preload::Listener listener) {
  for (auto& slot : rocprof::preload::listeners) {
    rocprof::preload::Listener known = nullptr;
    if (slot.compare_exchange_strong(known, listener) || known == listener) return;
  }
}
