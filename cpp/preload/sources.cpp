// Follows the calls with which a program starts and stops collection, and passes them on.
#include "sources.h"

#include <dlfcn.h>

#include <cstring>
#include <ctime>

#include "clients.h"
#include "collection.h"
#include "lookup.h"

namespace rocprof::preload {
namespace {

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

std::atomic<TracerCallback> tracer_callback;

// HIP asks before each call, and then before each command, whether it is traced. A command that is
// traced is reported whenever it ends, which would not be so if roctracer were stopped instead.
int gated_tracer_callback(uint32_t domain, uint32_t operation, void* data) {
  bool is_traced = true;
  if (const auto is_on = hip_gate.load(std::memory_order_relaxed)) {
    if (domain == kHipCalls) {
      this_thread.admission = is_on() ? Admission::Admitted : Admission::Skipped;
      this_thread.admission_time = time(nullptr);
    }
    const bool is_question = domain == kHipCalls || (domain == kHipOperations && !data);
    is_traced = !is_question || this_thread.admission != Admission::Skipped;
  }
  const TracerCallback roctracer = tracer_callback.load(std::memory_order_relaxed);
  if (is_roctracer_shared())
    return report_to_clients(roctracer, domain, operation, data, is_traced);
  return is_traced ? roctracer(domain, operation, data) : kNotTraced;
}

Word register_tracer(const Call& call) {
  if (!call.arguments[0]) return call.pass_on();
  tracer_callback = reinterpret_cast<TracerCallback>(call.arguments[0]);
  collection().is_hip_gated = true;
  return call.real(reinterpret_cast<Word>(gated_tracer_callback), 0, 0, 0);
}

// A program that is a client of roctracer starts and stops its own profile, and not ours. Ours
// follows only if it has been waiting for a start.
bool is_meant_for_collection(bool is_start) {
  static std::atomic<bool> follows_client;
  if (!is_program_a_client() || follows_client) return true;
  const Request last = collection().last_request;
  if (is_start && last == Request::StartOff) return follows_client = true;
  // The program may have stopped roctracer before it became a client.
  return is_start && last == Request::RoctracerStop;
}

Word switch_roctracer(const Call& call) {
  const bool is_start = call.id == kRoctracerStart;
  // roctracer's tool calls these for ROCP_CTRL_RATE, which the collectors follow by themselves.
  if (!is_in_library(call.caller, kTracerTool)) {
    set_program_stopped(!is_start);
    if (is_meant_for_collection(is_start))
      collection().request(is_start ? Request::Start : Request::RoctracerStop);
    if (is_roctracer_shared() && !is_start) return 0;
    if (is_program_a_client() && !is_roctracer_shared()) return call.pass_on();
  }
  if (!is_start && hip_gate) return 0;
  stopped_by = is_start ? nullptr : call.real;
  return call.pass_on();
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

Word start_range(const Call& call) {
  if (!enter_range(call.arguments[0])) return call.pass_on();
  const Word id = call.pass_on();
  if (replace_started(0, id + 1))
    ++started_count;
  else
    collection().leave_range();
  return id;
}

}  // namespace

// Collection starts before the call is passed on and stops after it, so the call itself is
// recorded.
Word handle_source_call(const Call& call) {
  const FunctionId source = call.id;
  const Word argument = call.arguments[0];
  switch (source) {
    case kRoctracerStart:
    case kRoctracerStop:
      return switch_roctracer(call);
    case kRegisterTracer:
      return register_tracer(call);
    case kRangeStart:
      return start_range(call);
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
  const Word result = call.pass_on();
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

void resume_roctracer() {
  const Function stop = stopped_by.exchange(nullptr);
  if (!stop) return;
  // A library that has been unloaded since gives no function.
  void* start = find_for(reinterpret_cast<void*>(stop), name_of(kRoctracerStart));
  dlerror();
  if (start) reinterpret_cast<Function>(start)(0, 0, 0, 0);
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

}  // namespace rocprof::preload
