// Hears the calls with which a program starts and stops collection, and passes them on.
//
// A linked call reaches the function of the same name here. A program that asks `dlsym`, as ctypes
// does, gets a wrapper around the function that it would have got.
#include <dlfcn.h>

#include <array>
#include <cstring>
#include <ctime>
#include <utility>

#include "collection.h"
#include "lookup.h"

namespace rocprof::preload {
namespace {

// Each function takes at most one integer or pointer, and returns at most one.
using Word = uintptr_t;
using Function = Word (*)(Word);

enum Source {
  kRoctracerStart,
  kRoctracerStop,
  kHipProfilerStart,
  kHipProfilerStop,
  kRoctxResume,
  kRoctxPause,
  kRegisterTracer,
  // The rest matter only with `--in-range`.
  kRangePush,
  kRangePop,
  kRangeStart,
  kRangeStop,
  kSourceCount
};

constexpr const char* kNames[kSourceCount] = {
    "roctracer_start",           "roctracer_stop",      "hipProfilerStart",
    "hipProfilerStop",           "roctxProfilerResume", "roctxProfilerPause",
    "hipRegisterTracerCallback", "roctxRangePushA",     "roctxRangePop",
    "roctxRangeStartA",          "roctxRangeStop"};

// Other models of thread-local storage would need the loader as a library.
[[gnu::tls_model("initial-exec")]] thread_local struct {
  // How many pushed ranges are open, and how many were once the outermost wanted one had opened.
  uint32_t depth, wanted_depth;
  // The decision on the latest HIP call, and the second in which that call began.
  Admission admission;
  time_t admission_time;
} this_thread;

// roctracer

// The function that stopped roctracer, while it is stopped.
std::atomic<Function> stopped_by;
std::atomic<bool (*)()> hip_gate;

using TracerCallback = int (*)(uint32_t domain, uint32_t operation, void* data);
std::atomic<TracerCallback> tracer_callback;

// HIP asks before each call, and then before each command, whether it is traced. A command that is
// traced is reported whenever it ends, which would not be so if roctracer were stopped instead.
int gated_tracer_callback(uint32_t domain, uint32_t operation, void* data) {
  constexpr uint32_t kHipOperations = 2, kHipCalls = 3;
  constexpr int kNotTraced = -1;
  if (const auto is_on = hip_gate.load(std::memory_order_relaxed)) {
    if (domain == kHipCalls) {
      this_thread.admission = is_on() ? Admission::Admitted : Admission::Skipped;
      this_thread.admission_time = time(nullptr);
    }
    const bool is_question = domain == kHipCalls || (domain == kHipOperations && !data);
    if (is_question && this_thread.admission == Admission::Skipped) return kNotTraced;
  }
  return tracer_callback.load(std::memory_order_relaxed)(domain, operation, data);
}

Word register_tracer(Function real, Word callback) {
  if (!callback) return real(0);
  tracer_callback = reinterpret_cast<TracerCallback>(callback);
  collection().is_hip_gated = true;
  return real(reinterpret_cast<Word>(gated_tracer_callback));
}

Word switch_roctracer(bool is_start, Function real, const void* caller) {
  // roctracer's tool calls these for ROCP_CTRL_RATE, which the collectors follow by themselves.
  if (!is_in_library(caller, "libroctracer_tool"))
    collection().request(is_start ? Request::Start : Request::RoctracerStop);
  if (!is_start && hip_gate) return 0;
  stopped_by = is_start ? nullptr : real;
  return real(0);
}

// roctx

// The ids, plus one, of the wanted ranges that were started and not yet stopped.
std::atomic<Word> started_ranges[1024];
std::atomic<uint32_t> started_count;

bool enter_range(Word message) {
  const auto* name = reinterpret_cast<const char*>(message);
  return name && collection().enter_range(name, strlen(name));
}

bool replace_started(Word known, Word replacement) {
  for (auto& slot : started_ranges)
    if (Word expected = known; slot == known && slot.compare_exchange_strong(expected, replacement))
      return true;
  return false;
}

Word start_range(Function real, Word message) {
  if (!enter_range(message)) return real(message);
  const Word id = real(message);
  if (replace_started(0, id + 1))
    ++started_count;
  else
    collection().leave_range();
  return id;
}

// Collection starts before the call is passed on and stops after it, so the call itself is
// recorded.
Word hear(Source source, Function real, Word argument, const void* caller) {
  if (source >= kRangePush && !collection().has_range_name) return real(argument);
  switch (source) {
    case kRoctracerStart:
    case kRoctracerStop:
      return switch_roctracer(source == kRoctracerStart, real, caller);
    case kRegisterTracer:
      return register_tracer(real, argument);
    case kRangeStart:
      return start_range(real, argument);
    case kHipProfilerStart:
    case kRoctxResume:
      collection().request(Request::Start);
      break;
    case kRangePush:
      ++this_thread.depth;
      if (!this_thread.wanted_depth && enter_range(argument))
        this_thread.wanted_depth = this_thread.depth;
      break;
    default:
      break;
  }
  const Word result = real(argument);
  if (source == kHipProfilerStop) collection().request(Request::HipProfilerStop);
  if (source == kRoctxPause) collection().request(Request::RoctxPause);
  if (source == kRangePop && this_thread.depth && this_thread.depth-- == this_thread.wanted_depth) {
    this_thread.wanted_depth = 0;
    collection().leave_range();
  }
  if (source == kRangeStop && started_count && argument + 1 && replace_started(argument + 1, 0)) {
    --started_count;
    collection().leave_range();
  }
  return result;
}

// Linked calls

std::atomic<Function> linked[kSourceCount];
// The load count at which a function was last found to be missing.
std::atomic<unsigned long long> missing_at[kSourceCount];

// A weak reference finds our function even if no library has the real one.
Function linked_function(Source source, const void* caller) {
  if (const Function known = linked[source]) return known;
  if (const auto count = load_count(); missing_at[source] != count) {
    void* address = find_for(caller, kNames[source]);
    if (!address) address = find_anywhere(kNames[source]);
    if (address) pin(address);
    // The program must not find our failed lookups in dlerror.
    dlerror();
    if (address) return linked[source] = reinterpret_cast<Function>(address);
    missing_at[source] = count;
  }
  return [](Word) { return Word{0}; };
}

// Calls through dlsym

// A process may have several libraries with the same function, such as two kinds of roctx.
constexpr size_t kCopies = 4, kWrapperCount = kSourceCount * kCopies;
std::atomic<Function> wrapped[kWrapperCount];

template <size_t index>
Word wrapper(Word argument) {
  return hear(Source(index / kCopies), wrapped[index], argument, __builtin_return_address(0));
}

template <size_t... indexes>
constexpr std::array<Function, kWrapperCount> make_wrappers(std::index_sequence<indexes...>) {
  return {wrapper<indexes>...};
}
constexpr auto kWrappers = make_wrappers(std::make_index_sequence<kWrapperCount>());

Source source_named(const char* name) {
  int source = 0;
  while (source < kSourceCount && strcmp(name, kNames[source]) != 0) ++source;
  return Source(source);
}

bool is_unloaded(Function function) {
  Dl_info info;
  return !dladdr(reinterpret_cast<void*>(function), &info);
}

void* wrapping_dlsym(void* handle, const char* name) {
  void* address = real_dlsym()(handle, name);
  if (is_in_this_library(address)) {
    // A program that tests for a function must get the answer that it would get without us.
    address = find_for(handle == RTLD_DEFAULT ? __builtin_return_address(0) : nullptr, name);
    if (!address) address = real_dlsym()(RTLD_NEXT, name);
  } else if (!address && handle == RTLD_DEFAULT) {
    address = find_for(__builtin_return_address(0), name);
    if (!address) address = real_dlsym()(handle, name);
  }
  const Source source = source_named(name);
  if (!address || (source >= kRangePush && !collection().has_range_name)) return address;
  const auto real = reinterpret_cast<Function>(address);
  for (size_t index = source * kCopies; index < (source + 1) * kCopies; ++index) {
    Function known = wrapped[index];
    const bool is_free = !known || is_unloaded(known);
    if ((is_free && wrapped[index].compare_exchange_strong(known, real)) || known == real)
      return reinterpret_cast<void*>(kWrappers[index]);
  }
  return address;
}

}  // namespace

Dlsym rocprof_choose_dlsym(void* handle, const char* name) {
  // This may run before a sanitizer is ready for calls of strcmp, and its lookups use RTLD_NEXT.
  const bool is_heard = handle != RTLD_NEXT && source_named(name) != kSourceCount;
  return is_heard ? wrapping_dlsym : real_dlsym();
}

void resume_roctracer() {
  const Function stop = stopped_by.exchange(nullptr);
  if (!stop) return;
  // A library that has been unloaded since gives no function.
  void* start = find_for(reinterpret_cast<void*>(stop), kNames[kRoctracerStart]);
  dlerror();
  if (start) reinterpret_cast<Function>(start)(0);
}

void gate_hip(bool (*is_on)()) {
  hip_gate = is_on;
  resume_roctracer();
}

// We do not see a call return, and the thread may have gone on to write packets by itself.
Admission hip_admission() {
  const bool is_recent = this_thread.admission != Admission::Unknown &&
                         time(nullptr) <= this_thread.admission_time + 1;
  return is_recent ? this_thread.admission : Admission::Unknown;
}

void forget_hip_admission() { this_thread.admission = Admission::Unknown; }

bool is_interposed() {
  const auto is_ours = [](const char* name) {
    return is_in_this_library(real_dlsym()(RTLD_DEFAULT, name));
  };
  // The C library has the first, and comes before us unless we were preloaded.
  return is_ours("fexecve") && is_ours(kNames[kRoctracerStart]);
}

}  // namespace rocprof::preload

using namespace rocprof::preload;

#define EXPORT(name, source)                                                \
  extern "C" Word name(Word argument) {                                     \
    const void* caller = __builtin_return_address(0);                       \
    return hear(source, linked_function(source, caller), argument, caller); \
  }

EXPORT(roctracer_start, kRoctracerStart)
EXPORT(roctracer_stop, kRoctracerStop)
EXPORT(hipProfilerStart, kHipProfilerStart)
EXPORT(hipProfilerStop, kHipProfilerStop)
EXPORT(roctxProfilerResume, kRoctxResume)
EXPORT(roctxProfilerPause, kRoctxPause)
EXPORT(roctxRangePushA, kRangePush)
EXPORT(roctxRangePop, kRangePop)
EXPORT(roctxRangeStartA, kRangeStart)
EXPORT(roctxRangeStop, kRangeStop)
