#include "events.h"

#include <hsakmt/hsakmt.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "machine.h"
#include "stats.h"

using vgpu::Call;

namespace {

// KFD's limit. Signals created beyond it have no event, and ROCr then busy-waits on them.
constexpr uint32_t kEventLimit = 4096;

struct Event {
  HsaEvent handle;
  uint64_t mailbox;
  uint64_t age;  // 1 at creation, plus one for each time it was raised
  unsigned waiters;
};

struct EventTable {
  std::mutex mutex;
  std::condition_variable raised;
  Event events[kEventLimit] = {};
  std::vector<uint32_t> free_ids;

  EventTable() {
    for (uint32_t id = kEventLimit - 1; id > 0; --id) free_ids.push_back(id);
  }
  Event& of(const HsaEvent* handle) { return events[handle->EventId]; }
};

// It is never destroyed: ROCr's event thread still waits on it while the process exits.
EventTable& table() {
  static auto* t = new EventTable;
  return *t;
}

}  // namespace

void vgpu::raise_event(uint32_t id) {
  std::unique_lock lock(table().mutex);
  Event& event = table().events[id % kEventLimit];
  ++event.age;
  const bool awaited = event.waiters != 0;
  lock.unlock();
  if (awaited) table().raised.notify_all();
}

HSAKMT_STATUS hsaKmtCreateEvent(HsaEventDescriptor* descriptor, bool, bool, HsaEvent** out) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  vgpu::count(Call::event_create);
  std::lock_guard lock(table().mutex);
  if (table().free_ids.empty()) return HSAKMT_STATUS_ERROR;
  const uint32_t id = table().free_ids.back();
  table().free_ids.pop_back();

  Event& event = table().events[id];
  event.age = 1;
  event.handle = {};
  event.handle.EventId = id;
  event.handle.EventData.EventType = descriptor->EventType;
  event.handle.EventData.HWData2 = uintptr_t(&event.mailbox);
  *out = &event.handle;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDestroyEvent(HsaEvent* handle) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  if (!handle) return HSAKMT_STATUS_INVALID_HANDLE;
  std::lock_guard lock(table().mutex);
  table().free_ids.push_back(handle->EventId);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtSetEvent(HsaEvent* handle) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  if (!handle) return HSAKMT_STATUS_INVALID_HANDLE;
  vgpu::count(Call::event_set);
  vgpu::raise_event(handle->EventId);
  return HSAKMT_STATUS_SUCCESS;
}

// Returns once any event's age differs from the caller's. ROCr never waits for all of them.
HSAKMT_STATUS hsaKmtWaitOnMultipleEvents_Ext(HsaEvent* handles[], HSAuint32 count, bool,
                                             HSAuint32 timeout_ms, uint64_t* ages) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  if (count == 0 || !handles[0]) return HSAKMT_STATUS_INVALID_HANDLE;
  vgpu::count(Call::event_wait);
  auto any_raised = [&] {
    bool raised = false;
    for (uint32_t i = 0; i < count; ++i) {
      const uint64_t age = table().of(handles[i]).age;
      raised |= age != ages[i];
      ages[i] = age;
    }
    return raised;
  };

  std::unique_lock lock(table().mutex);
  for (uint32_t i = 0; i < count; ++i) ++table().of(handles[i]).waiters;
  const bool raised =
      table().raised.wait_for(lock, std::chrono::milliseconds(timeout_ms), any_raised);
  for (uint32_t i = 0; i < count; ++i) --table().of(handles[i]).waiters;
  return raised ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_WAIT_TIMEOUT;
}

HSAKMT_STATUS hsaKmtWaitOnEvent_Ext(HsaEvent* handle, HSAuint32 timeout_ms, uint64_t* age) {
  return hsaKmtWaitOnMultipleEvents_Ext(&handle, 1, false, timeout_ms, age);
}
