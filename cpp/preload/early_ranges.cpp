// Stands in for roctracer as roctx's listener, until roctracer is loaded and takes its place.
#include "early_ranges.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace rocprof::preload {
namespace {

// A process may never use a GPU, so its memory is bounded. The limit applies to the open ranges and
// to the finished ones separately: an open range may hold the whole run.
constexpr size_t kMaxRanges = 1 << 15;

// The layout of roctx_api_data_t.
struct RoctxData {
  const char* message;
  uint64_t id;
};

// A call, with its place among all calls.
struct Numbered {
  uint64_t number;
  EarlyCall call;
};

// Its message follows it in memory. Only a finished range that is not a mark has an `end`.
struct Range {
  Range* older;
  Numbered begin, end;
};

struct List {
  Range* newest;
  size_t length;
};

// It checks for errors, so that a signal handler which has interrupted its holder does not hang.
pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
List open_ranges, finished_ranges;
uint64_t call_count, dropped;
bool is_taken, is_locked_for_fork;
uint32_t forking_thread;

uint32_t thread_id() { return syscall(SYS_gettid); }

uint64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

void add(List& list, Range* range) {
  if (range && list.length < kMaxRanges) {
    range->older = list.newest;
    list = {range, list.length + 1};
  } else {
    free(range);
    ++dropped;
  }
}

Range* new_range(Numbered begin, const char* message) {
  if (!message) message = "";
  auto* range = static_cast<Range*>(malloc(sizeof(Range) + strlen(message) + 1));
  if (!range) return nullptr;
  begin.call.message = strcpy(reinterpret_cast<char*>(range + 1), message);
  *range = {nullptr, begin, {}};
  return range;
}

void finish_range(const Numbered& end) {
  for (Range** link = &open_ranges.newest; *link; link = &(*link)->older) {
    Range* range = *link;
    const EarlyCall& begin = range->begin.call;
    if (end.call.call == RoctxCall::Pop
            ? begin.call == RoctxCall::Push && begin.thread == end.call.thread
            : begin.call == RoctxCall::Start && begin.id == end.call.id) {
      *link = range->older;
      --open_ranges.length;
      range->end = end;
      return add(finished_ranges, range);
    }
  }
}

void record(RoctxCall call, const RoctxData& data) {
  const Numbered now{++call_count, {call, thread_id(), now_ns(), data.id, nullptr}};
  switch (call) {
    case RoctxCall::Mark:
      return add(finished_ranges, new_range(now, data.message));
    case RoctxCall::Push:
    case RoctxCall::Start:
      return add(open_ranges, new_range(now, data.message));
    case RoctxCall::Pop:
    case RoctxCall::Stop:
      return finish_range(now);
  }
}

int on_roctx_call(int /*domain*/, uint32_t operation, void* data) {
  const int error = errno;
  if (data && pthread_mutex_lock(&mutex) == 0) {
    if (!is_taken) record(static_cast<RoctxCall>(operation), *static_cast<RoctxData*>(data));
    pthread_mutex_unlock(&mutex);
  }
  errno = error;
  return 0;
}

void clear(List& list) {
  while (Range* range = list.newest) {
    list.newest = range->older;
    free(range);
  }
  list.length = 0;
}

void before_fork() {
  if (pthread_mutex_lock(&mutex) != 0) return;
  is_locked_for_fork = true;
  forking_thread = thread_id();
}

void after_fork_in_parent() {
  if (!is_locked_for_fork) return;
  is_locked_for_fork = false;
  pthread_mutex_unlock(&mutex);
}

// The child is inside the ranges that its thread has pushed. All others are the parent's.
void after_fork_in_child() {
  if (!is_locked_for_fork) return;
  is_locked_for_fork = false;
  mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  // Freeing the parent's ranges would copy their pages, for a child that may only call `exec`.
  finished_ranges = {};
  dropped = 0;
  for (Range** link = &open_ranges.newest; *link;) {
    EarlyCall& begin = (*link)->begin.call;
    if (begin.call == RoctxCall::Push && begin.thread == forking_thread) {
      begin.thread = thread_id();
      link = &(*link)->older;
    } else {
      *link = (*link)->older;
      --open_ranges.length;
    }
  }
}

void follow_forks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once,
               [] { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); });
}

[[gnu::constructor]] void listen_to_roctx() {
  const char* domains = getenv("ROCTRACER_DOMAIN");
  if (!domains || !strstr(domains, "roctx")) return;
  // If the user has preloaded roctracer's tool, that is listening already.
  const char* preloaded = getenv("LD_PRELOAD");
  if (preloaded && strstr(preloaded, "libroctracer_tool")) return;
  using Register = void(decltype(on_roctx_call)*);
  if (void* function = dlsym(RTLD_DEFAULT, "roctxRegisterTracerCallback")) {
    follow_forks();
    reinterpret_cast<Register*>(function)(on_roctx_call);
  }
  dlerror();
}

void visit_in_order(EarlyCallVisitor visit, void* context) {
  const size_t max_calls = open_ranges.length + 2 * finished_ranges.length;
  auto* calls = static_cast<Numbered*>(malloc(max_calls * sizeof(Numbered)));
  if (!calls) {
    dropped += open_ranges.length + finished_ranges.length;
    return;
  }
  size_t count = 0;
  const List lists[] = {open_ranges, finished_ranges};
  for (const List& list : lists) {
    for (const Range* range = list.newest; range; range = range->older) {
      calls[count++] = range->begin;
      if (range->end.number != 0) calls[count++] = range->end;
    }
  }
  qsort(calls, count, sizeof *calls, [](const void* left, const void* right) {
    const auto number = [](const void* call) { return static_cast<const Numbered*>(call)->number; };
    return (number(left) > number(right)) - (number(left) < number(right));
  });
  for (size_t index = 0; index < count; ++index) visit(calls[index].call, context);
  free(calls);
}

}  // namespace
}  // namespace rocprof::preload

void rocprof_preload_keep_early_call(rocprof::preload::RoctxCall call, const char* message,
                                     uint64_t id) {
  using namespace rocprof::preload;
  follow_forks();
  RoctxData data{message, id};
  on_roctx_call(0, static_cast<uint32_t>(call), &data);
}

void rocprof_preload_take_early_ranges(rocprof::preload::EarlyCallVisitor visit, void* context) {
  using namespace rocprof::preload;
  if (pthread_mutex_lock(&mutex) != 0) return;
  const bool was_taken = is_taken;
  is_taken = true;
  pthread_mutex_unlock(&mutex);
  if (was_taken) return;

  visit_in_order(visit, context);
  if (dropped > 0)
    fprintf(stderr,
            "rocprof-rs: warning: %llu ranges and marks from before the first HIP call are lost; "
            "only %zu are kept\n",
            static_cast<unsigned long long>(dropped), kMaxRanges);
  pthread_mutex_lock(&mutex);
  clear(open_ranges);
  clear(finished_ranges);
  pthread_mutex_unlock(&mutex);
}
