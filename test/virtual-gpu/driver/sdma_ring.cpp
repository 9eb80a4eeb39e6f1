// The gfx9 copy engine, limited to the commands that ROCr emits for linear copies and fills.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "events.h"
#include "machine.h"
#include "ring.h"

namespace vgpu {
namespace {

// Opcode in the low byte of a command's first word, sub-opcode in the next.
enum Opcode : uint16_t {
  kNop = 0,
  kCopyLinear = 1,
  kFence = 5,
  kTrap = 6,
  kPoll = 8,
  kAtomicAdd = 10,
  kFill = 11,
  kGlobalTimestamp = 13 | 2 << 8,
};
constexpr uint32_t kPollsMemory = 1u << 31;
constexpr uint32_t kCountMask = (1u << 30) - 1;

uint64_t join(const uint32_t* words) { return words[0] | uint64_t(words[1]) << 32; }

template <class T>
T* address(const uint32_t* words) {
  return reinterpret_cast<T*>(join(words));
}

// Returns the command's length in words, or 0 while it has to wait.
unsigned execute(const uint32_t* w) {
  switch (uint16_t(w[0])) {
    case kNop:
      return 1;
    case kCopyLinear:
      memmove(address<void>(w + 5), address<void>(w + 3), (w[1] & kCountMask) + 1);
      return 7;
    case kFence:
      store_release(address<uint32_t>(w + 1), w[3]);
      return 4;
    case kTrap:
      raise_event(w[1]);
      return 2;
    case kPoll:
      if ((w[0] & kPollsMemory) && (load_acquire(address<uint32_t>(w + 1)) & w[4]) != w[3])
        return 0;
      return 6;
    case kAtomicAdd:
      __atomic_fetch_add(address<uint64_t>(w + 1), join(w + 3), __ATOMIC_SEQ_CST);
      return 8;
    case kFill:
      std::fill_n(address<uint32_t>(w + 1), (w[4] & kCountMask) / 4 + 1, w[3]);
      return 5;
    case kGlobalTimestamp:
      store_release(address<uint64_t>(w + 1), now_ns());
      return 3;
    default:
      fprintf(stderr, "vgpu: unsupported SDMA command %#x\n", w[0]);
      abort();
  }
}

class SdmaRing final : public Ring {
 public:
  SdmaRing(void* base, uint64_t bytes, HsaQueueResource& resource)
      : words_(static_cast<uint32_t*>(base)), bytes_(bytes) {
    resource.Queue_DoorBell_aql = &doorbell_;
    resource.Queue_write_ptr_aql = &write_offset_;
    resource.Queue_read_ptr_aql = &read_offset_;
  }

  bool step() override {
    if (read_offset_ >= load_acquire(&doorbell_)) return false;
    const unsigned length = execute(words_ + read_offset_ % bytes_ / 4);
    store_release(&read_offset_, read_offset_ + 4 * length);
    return length != 0;
  }

  void ring_doorbell() override { store_release(&doorbell_, load_acquire(&write_offset_)); }

 private:
  const uint32_t* const words_;
  const uint64_t bytes_;
  HSAuint64 doorbell_ = 0, write_offset_ = 0, read_offset_ = 0;  // byte offsets that never wrap
};

}  // namespace

std::unique_ptr<Ring> make_sdma_ring(void* base, uint64_t bytes, HsaQueueResource& resource) {
  return std::make_unique<SdmaRing>(base, bytes, resource);
}

}  // namespace vgpu
