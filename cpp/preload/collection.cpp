#include "collection.h"

#include <pthread.h>
#include <signal.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "process_lock.h"

namespace rocprof::preload {
namespace {

// The tool library, the plugin and the region library, and one that is linked into the program.
std::atomic<CollectionListener> listeners[4];
// A copy of ROCP_IN_RANGE, because a program that sets its title overwrites its environment.
char range_name[1024];
size_t range_name_length;
uint32_t open_ranges;

ProcessLock change_lock;

uint64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

// Calls every listener, and returns false if any of them returns false.
bool notify(CollectionEvent event, uint64_t time_ns = 0) {
  bool is_done = true;
  for (const CollectionListener listener : listeners)
    if (listener) is_done &= listener(event, time_ns);
  return is_done;
}

// Runs `work` with the lock held, and tells the listeners if it returns true.
template <class Work>
void change(Work work) {
  const int error = errno;
  // A signal handler may start or stop collection too.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  change_lock.lock();
  forget_hip_admission();
  if (const uint64_t time_ns = now_ns(); work()) notify(CollectionEvent::Changed, time_ns);
  change_lock.unlock();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
}

// Returns whether the bit has changed.
bool set_off(uint32_t bit, bool is_set) {
  auto& off = collection().off;
  if (is_set == bool(off & bit)) return false;
  notify(CollectionEvent::Changing);
  off ^= bit;
  return true;
}

void request(Request request) {
  const bool is_start = static_cast<uint32_t>(request) & 1;
  if (is_start) resume_roctracer();
  change([&] {
    if (request == Request::None) return true;
    if (request == Request::StartOff && collection().last_request != Request::None) return false;
    if (is_start) notify(CollectionEvent::Starting);
    collection().last_request = request;
    if (request != Request::StartOff) collection().last_request_ns = now_ns();
    return set_off(kStopped, !is_start);
  });
}

// Whether the name is the wanted one, with or without a number, as in `step 1` and `step[2]`. The
// rule is that of `unnumbered` in rust/analysis/src/ranges.rs.
bool is_wanted(const char* name, size_t length) {
  if (length < range_name_length || memcmp(name, range_name, range_name_length) != 0) return false;
  if (length == range_name_length) return true;
  const auto trim = [&](const char* characters) {
    const size_t before = length;
    while (length > 0 && strchr(characters, name[length - 1])) --length;
    return length < before;
  };
  trim(")]");
  if (!trim("0123456789")) return false;
  trim(" #_-:=([");
  return length == range_name_length;
}

bool enter_range(const char* name, size_t length) {
  if (!collection().has_range_name || !is_wanted(name, length)) return false;
  change([] { return ++open_ranges == 1 && set_off(kOutsideRange, false); });
  return true;
}

void leave_range() {
  change([] { return open_ranges > 0 && --open_ranges == 0 && set_off(kOutsideRange, true); });
}

void add_listener(CollectionListener listener) {
  for (auto& slot : listeners) {
    CollectionListener known = nullptr;
    if (slot.compare_exchange_strong(known, listener) || known == listener) return;
  }
}

bool flush() { return notify(CollectionEvent::Flush); }

Collection state{{0},          {Request::None}, {0},      {},           {0},
                 {false},      false,           request,  enter_range,  leave_range,
                 add_listener, flush,           gate_hip, hip_admission};
bool is_configured;

// Another library's constructor may need the state before this runs as ours.
[[gnu::constructor]] void configure() {
  if (is_configured) return;
  is_configured = true;
  const char* name = getenv("ROCP_IN_RANGE");
  if (!name || !*name) return;
  range_name_length = strnlen(name, sizeof range_name);
  memcpy(range_name, name, range_name_length);
  state.has_range_name = true;
  state.off |= kOutsideRange;
}

}  // namespace

Collection& collection() {
  configure();
  return state;
}

}  // namespace rocprof::preload

rocprof::preload::Collection* rocprof_preload_collection() {
  return rocprof::preload::is_interposed() ? &rocprof::preload::collection() : nullptr;
}
