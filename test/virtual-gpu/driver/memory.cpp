// All memory is anonymous host memory, and a GPU address equals the CPU address.
#include <hsakmt/hsakmt.h>
#include <sys/mman.h>

#include <map>
#include <mutex>
#include <vector>

#include "machine.h"
#include "stats.h"

using vgpu::Call;

namespace {

struct Block {
  HSA_POINTER_TYPE type;
  uint32_t node;
  uint64_t size;
  HsaMemFlags flags;
  unsigned registrations = 0;
  void* user_data = nullptr;
  std::vector<uint32_t> mapped_nodes = {};
};

struct AddressSpace {
  std::mutex mutex;
  std::map<const void*, Block> blocks;

  auto* containing(const void* address) {
    auto next = blocks.upper_bound(address);
    auto* entry = next == blocks.begin() ? nullptr : &*--next;
    const bool inside = entry && uintptr_t(address) - uintptr_t(entry->first) < entry->second.size;
    return inside ? entry : nullptr;
  }
};

// It is never destroyed: ROCr frees memory from exit handlers.
AddressSpace& space() {
  static auto* s = new AddressSpace;
  return *s;
}

}  // namespace

HSAKMT_STATUS hsaKmtAllocMemory(HSAuint32 node, HSAuint64 size, HsaMemFlags flags, void** out) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  vgpu::count(Call::alloc);
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) return HSAKMT_STATUS_NO_MEMORY;
  madvise(address, size, MADV_DONTFORK);  // as the real thunk does: a child that touches it faults

  std::lock_guard lock(space().mutex);
  space().blocks.insert_or_assign(address, Block{HSA_POINTER_ALLOCATED, node, size, flags});
  *out = address;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtFreeMemory(void* address, HSAuint64) {
  if (vgpu::forked()) return HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
  vgpu::count(Call::free);
  std::unique_lock lock(space().mutex);
  auto entry = space().blocks.extract(address);
  lock.unlock();
  if (!entry) return HSAKMT_STATUS_MEMORY_NOT_REGISTERED;
  munmap(address, entry.mapped().size);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtRegisterMemoryWithFlags(void* address, HSAuint64 size, HsaMemFlags flags) {
  std::lock_guard lock(space().mutex);
  auto entry =
      space().blocks.try_emplace(address, Block{HSA_POINTER_REGISTERED_USER, 0, size, flags});
  ++entry.first->second.registrations;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDeregisterMemory(void* address) {
  std::lock_guard lock(space().mutex);
  auto entry = space().blocks.find(address);
  if (entry != space().blocks.end() && entry->second.type == HSA_POINTER_REGISTERED_USER &&
      --entry->second.registrations == 0)
    space().blocks.erase(entry);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtMapMemoryToGPUNodes(void* address, HSAuint64, HSAuint64* gpu_address,
                                        HsaMemMapFlags, HSAuint64 count, HSAuint32* nodes) {
  vgpu::count(Call::map);
  if (gpu_address) *gpu_address = uintptr_t(address);
  std::lock_guard lock(space().mutex);
  if (auto* entry = space().containing(address))
    entry->second.mapped_nodes.assign(nodes, nodes + count);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtMapMemoryToGPU(void* address, HSAuint64 size, HSAuint64* gpu_address) {
  return hsaKmtMapMemoryToGPUNodes(address, size, gpu_address, {}, 0, nullptr);
}

HSAKMT_STATUS hsaKmtUnmapMemoryToGPU(void*) {
  vgpu::count(Call::unmap);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtQueryPointerInfo(const void* address, HsaPointerInfo* info) {
  *info = {};
  std::lock_guard lock(space().mutex);
  auto* entry = space().containing(address);
  if (!entry) return HSAKMT_STATUS_ERROR;
  const auto& [base, block] = *entry;
  info->Type = block.type;
  info->Node = block.node;
  info->MemFlags = block.flags;
  info->CPUAddress = const_cast<void*>(base);
  info->GPUAddress = uintptr_t(base);
  info->SizeInBytes = block.size;
  info->NMappedNodes = block.mapped_nodes.size();
  info->MappedNodes = block.mapped_nodes.data();
  info->UserData = block.user_data;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtSetMemoryUserData(const void* address, void* user_data) {
  std::lock_guard lock(space().mutex);
  auto* entry = space().containing(address);
  if (!entry) return HSAKMT_STATUS_ERROR;
  entry->second.user_data = user_data;
  return HSAKMT_STATUS_SUCCESS;
}
