// Turns off a loaded library in a forked child, by making each of its functions return at once.
//
// This is for a library whose exit handlers and destructors wait for threads and locks that a child
// does not have. The C library cannot unregister or skip a handler.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "loaded_object.h"

namespace rocprof {

// It has no destructor, because a child may be forked until the process is gone.
class StubbedCode {
 public:
  // Copies the library's code, and leaves the library as it is. It does nothing if the system
  // forbids new code, or if the library's list of functions has an unknown format.
  void prepare(const LoadedObject& library) {
    release();
#ifdef __x86_64__
    constexpr uint8_t kReturn = 0xc3;
    // The linker's code for lazy binding begins like this. It is jumped to, so it cannot return.
    constexpr uint8_t kLazyBinder[] = {0xff, 0x35};
    // Version 1, with a 32-bit count and 32-bit offsets from the index, as every linker writes it.
    constexpr uint8_t kFormat[] = {1, 0x1b, 0x03, 0x3b};
    const uint8_t* index = library.unwind_index;
    if (!index || memcmp(index, kFormat, sizeof kFormat) != 0) return;

    const uintptr_t page = getpagesize();
    begin_ = library.code.begin / page * page;
    size_ = (library.code.end - begin_ + page - 1) / page * page;
    void* copy = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return;
    copy_ = static_cast<uint8_t*>(memcpy(copy, reinterpret_cast<void*>(begin_), size_));

    const auto* count = reinterpret_cast<const int32_t*>(index + 8);
    // A pair for each function follows the count: its first instruction, and its unwind data.
    for (int32_t entry = 0; entry < *count; ++entry) {
      const auto function = reinterpret_cast<uintptr_t>(index) + count[1 + 2 * entry];
      if (!library.code.contains(function)) continue;
      uint8_t* first = copy_ + (function - begin_);
      if (memcmp(first, kLazyBinder, sizeof kLazyBinder) != 0) *first = kReturn;
    }
    if (mprotect(copy_, size_, PROT_READ | PROT_EXEC) != 0) release();
#endif
  }

  // Moves the copy over the library's code, with one system call.
  void install() {
    if (copy_) mremap(copy_, size_, size_, MREMAP_MAYMOVE | MREMAP_FIXED, begin_);
    copy_ = nullptr;
  }

  void release() {
    if (uint8_t* copy = std::exchange(copy_, nullptr)) munmap(copy, size_);
  }

 private:
  uint8_t* copy_ = nullptr;
  uintptr_t begin_ = 0;
  size_t size_ = 0;
};

}  // namespace rocprof
