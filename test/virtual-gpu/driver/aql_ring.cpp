// Consumes AQL packets strictly in order. A kernel only takes time; its code is never run.
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../counter_packet.h"
#include "events.h"
#include "machine.h"
#include "ring.h"

namespace vgpu {
namespace {

union Packet {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;  // barrier-or has the same layout
  hsa_amd_barrier_value_packet_t barrier_value;
  CounterPacket counter;

  Packet() : dispatch{} {}
};

unsigned type_of(uint16_t header) { return header & 0xff; }

amd_signal_t* signal_of(hsa_signal_t signal) {
  return reinterpret_cast<amd_signal_t*>(signal.handle);
}

bool is_zero(hsa_signal_t s) { return s.handle && load_acquire(&signal_of(s)->value) == 0; }

bool is_satisfied(const hsa_amd_barrier_value_packet_t& p) {
  if (!p.signal.handle) return true;
  const hsa_signal_value_t value = load_acquire(&signal_of(p.signal)->value) & p.mask;
  switch (p.cond) {
    case HSA_SIGNAL_CONDITION_EQ:
      return value == p.value;
    case HSA_SIGNAL_CONDITION_NE:
      return value != p.value;
    case HSA_SIGNAL_CONDITION_LT:
      return value < p.value;
    default:
      return value >= p.value;
  }
}

uint64_t wavefronts(const hsa_kernel_dispatch_packet_t& p) {
  return (uint64_t(p.grid_size_x) * p.grid_size_y * p.grid_size_z + 63) / 64;
}

uint64_t repeats(const hsa_kernel_dispatch_packet_t& p) {
  return p.reserved2 >> 32 == kRepeatsTag ? uint32_t(p.reserved2) : 1;
}

class AqlRing final : public Ring {
 public:
  AqlRing(void* base, uint64_t bytes, HsaQueueResource& resource)
      : slots_(static_cast<Packet*>(base)),
        slot_count_(bytes / sizeof(Packet)),
        queue_(reinterpret_cast<amd_queue_t*>(resource.QueueRptrValue -
                                              offsetof(amd_queue_t, read_dispatch_id))) {
    resource.Queue_DoorBell_aql = &doorbell_;
  }

  bool step() override {
    if (!running_ && !fetch()) return false;
    if (!try_finish()) return false;
    running_ = false;
    signal_completion();
    return true;
  }

  void ring_doorbell() override { store_release(&doorbell_, 0); }

 private:
  // Takes the next packet out of the ring and hands its slot back to the producer.
  bool fetch() {
    if (load_acquire(&doorbell_) == kNeverRung) return false;
    const uint64_t index = queue_->read_dispatch_id;
    if (index >= load_acquire(&queue_->write_dispatch_id)) return false;
    Packet& slot = slots_[index % slot_count_];
    if (type_of(load_acquire(&slot.dispatch.header)) == HSA_PACKET_TYPE_INVALID) return false;

    memcpy(static_cast<void*>(&packet_), &slot, sizeof slot);
    store_release(&slot.dispatch.header, HSA_PACKET_TYPE_INVALID);
    store_release(&queue_->read_dispatch_id, index + 1);
    start_ns_ = now_ns();
    return running_ = true;
  }

  bool try_finish() {
    const auto& deps = packet_.barrier.dep_signal;
    end_ns_ = now_ns();
    switch (type_of(packet_.dispatch.header)) {
      case HSA_PACKET_TYPE_KERNEL_DISPATCH:
        return try_finish_kernel(packet_.dispatch);
      case HSA_PACKET_TYPE_BARRIER_AND:
        return std::all_of(deps, deps + 5, [](hsa_signal_t s) { return !s.handle || is_zero(s); });
      case HSA_PACKET_TYPE_BARRIER_OR:
        return std::any_of(deps, deps + 5, is_zero);
      case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        return try_finish_vendor();
      default:
        fprintf(stderr, "vgpu: bad AQL header %#x\n", packet_.dispatch.header);
        abort();
    }
  }

  bool try_finish_kernel(const hsa_kernel_dispatch_packet_t& kernel) {
    const uint64_t due_ns = start_ns_ + machine().kernel_ns * repeats(kernel);
    if (end_ns_ < due_ns) return false;
    end_ns_ = due_ns;
    const uint64_t counted = wavefronts(kernel) + (machine().fault == Fault::wrong_counters);
    totals_.wavefronts += counted;
    totals_.work += counted * repeats(kernel);
    return true;
  }

  bool try_finish_vendor() {
    if (packet_.counter.format == HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
      return is_satisfied(packet_.barrier_value);
    if (packet_.counter.format == CounterPacket::kFormat) {
      if (packet_.counter.destination) store_totals(*packet_.counter.destination);
      if (packet_.counter.trace_begin) *packet_.counter.trace_begin = totals_.wavefronts;
      if (packet_.counter.trace) packet_.counter.trace->record(totals_.wavefronts);
    }
    return true;  // PM4 buffers, such as cache flushes, have no visible effect
  }

  void store_totals(Reading& reading) const {
    if (reading.is_taken && machine().fault == Fault::stale_counters) return;
    reading = {totals_, true};
  }

  void signal_completion() {
    amd_signal_t* signal = signal_of(packet_.dispatch.completion_signal);
    if (!signal) return;
    if (queue_->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING) {
      signal->start_ts = start_ns_;
      signal->end_ts = end_ns_;
    }
    // The host may destroy the signal as soon as its value drops.
    const uint32_t event = signal->event_mailbox_ptr ? signal->event_id : 0;
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
    if (event) raise_event(event);
  }

  static constexpr uint64_t kNeverRung = ~0ull;

  Packet* const slots_;
  const uint64_t slot_count_;
  amd_queue_t* const queue_;
  HSAuint64 doorbell_ = kNeverRung;
  Packet packet_;
  bool running_ = false;
  uint64_t start_ns_ = 0, end_ns_ = 0;
  Totals totals_ = {};
};

}  // namespace

std::unique_ptr<Ring> make_aql_ring(void* base, uint64_t bytes, HsaQueueResource& resource) {
  return std::make_unique<AqlRing>(base, bytes, resource);
}

}  // namespace vgpu
