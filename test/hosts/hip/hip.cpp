// Stands in for HIP. Every kernel takes VGPU_KERNEL_NS, as on the virtual GPU. As in HIP, work is
// reported only once something has waited for it.
#include <algorithm>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <vector>

#include "stand_in.h"

using namespace stand_in;

namespace {

constexpr uint32_t kDispatch = 0, kCopy = 1;
constexpr uint64_t kCopyNs = 200'000;

// A stream or an event.
struct Timeline {
  uint64_t queue = 0;
  uint64_t done_ns = 0;
};

std::mutex mutex;
auto& streams = *new std::deque<Timeline>(2);
auto& unreported = *new std::vector<Record>;
thread_local uint32_t device = 0;

uint64_t word(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

struct HipCall : Call {
  HipCall(const char* function, std::initializer_list<uint64_t> arguments = {})
      : Call((hsa_init(), hip_calls), function, arguments) {}
};

Timeline& or_default(Timeline* stream) { return stream ? *stream : streams[device]; }

uint64_t all_done_ns() {
  uint64_t done_ns = 0;
  for (const Timeline& stream : streams) done_ns = std::max(done_ns, stream.done_ns);
  return done_ns;
}

Record enqueue(const Call& call, Timeline* stream, uint32_t operation, uint64_t length_ns,
               uint64_t detail) {
  const std::lock_guard lock(mutex);
  Timeline& to = or_default(stream);
  const uint64_t ready_ns = operation == kCopy ? all_done_ns() : to.done_ns;
  const uint64_t begin_ns = std::max(now_ns(), ready_ns) + 2000;
  to.done_ns = begin_ns + length_ns;
  return unreported.emplace_back(Record{hip_operations, operation, operation, call.correlation(),
                                        begin_ns, to.done_ns, device + 1, to.queue, detail});
}

template <class Time>
int wait_until(Time time) {
  std::unique_lock lock(mutex);
  const uint64_t done_ns = time();
  lock.unlock();
  sleep_until(done_ns + 2000);
  lock.lock();
  const auto is_done = [&](const Record& record) { return record.end_ns <= done_ns; };
  const auto rest = std::stable_partition(unreported.begin(), unreported.end(), is_done);
  for (auto record = unreported.begin(); record != rest; ++record)
    if (const Report to = report) to(hip_operations, record->operation, &*record);
  unreported.erase(unreported.begin(), rest);
  return 0;
}

}  // namespace

extern "C" {

int hipSetDevice(int id) {
  const HipCall call(__func__, {0xdead'0000'0000u | id});
  return id < 2 ? (device = id, 0) : 101;
}

int hipMalloc(void** pointer, size_t) { return HipCall(__func__), *pointer = &mutex, 0; }

int hipModuleLoad(void** module, const char*) { return HipCall(__func__), *module = &mutex, 0; }

int hipModuleGetFunction(const char** function, void*, const char*) {
  return HipCall(__func__), *function = "_Z5emptyPf", 0;
}

int hipModuleLaunchKernel(const char* function, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, unsigned, Timeline* stream, void**, void**) {
  const HipCall call(__func__, {word(function), 1, 1, 1, 1, word(stream)});
  enqueue(call, stream, kDispatch, atoll(getenv("VGPU_KERNEL_NS")), word(function));
  return 0;
}

int hipMemcpy(void*, const void*, size_t bytes, int) {
  const HipCall call(__func__);
  const Record copy = enqueue(call, nullptr, kCopy, kCopyNs, bytes);
  hsa_amd_memory_async_copy();
  return wait_until([&] { return copy.end_ns; });
}

int hipStreamCreate(Timeline** stream) {
  const HipCall call(__func__, {word(stream)});
  const std::lock_guard lock(mutex);
  return *stream = &streams.emplace_back(Timeline{streams.size(), 0}), 0;
}

int hipEventCreate(Timeline** event) { return HipCall(__func__), *event = new Timeline, 0; }

int hipEventRecord(Timeline* event, Timeline* stream) {
  const HipCall call(__func__, {word(event), word(stream)});
  const std::lock_guard lock(mutex);
  return *event = or_default(stream), 0;
}

int hipEventRecordWithFlags(Timeline* event, Timeline* stream, unsigned flags) {
  const HipCall call(__func__, {word(event), word(stream), flags});
  const std::lock_guard lock(mutex);
  return *event = or_default(stream), 0;
}

int hipStreamWaitEvent(Timeline* stream, Timeline* event, unsigned) {
  const HipCall call(__func__, {word(stream), word(event)});
  const std::lock_guard lock(mutex);
  return or_default(stream).done_ns = std::max(or_default(stream).done_ns, event->done_ns), 0;
}

int hipStreamSynchronize(Timeline* stream) {
  const HipCall call(__func__, {word(stream)});
  return wait_until([&] { return or_default(stream).done_ns; });
}

int hipDeviceSynchronize() {
  const HipCall call(__func__);
  return wait_until([] {
    uint64_t done_ns = 0;
    for (const Record& record : unreported)
      if (record.device == device + 1) done_ns = std::max(done_ns, record.end_ns);
    return done_ns;
  });
}
}
