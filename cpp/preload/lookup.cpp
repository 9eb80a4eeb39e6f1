#include "lookup.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>

#ifdef __x86_64__
// `dlsym` searches relative to its caller, whom it knows by the return address. So this jumps to
// the function that is chosen, and leaves no frame of its own, which C++ cannot promise.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  call rocprof_choose_dlsym
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
#endif

namespace rocprof::preload {
namespace {

std::atomic<Dlsym> found_dlsym;

// The definition in the loaded library at `path`, or in one that it needs.
void* find_below(const char* path, const char* name) {
  void* library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (!library) return nullptr;
  void* address = real_dlsym()(library, name);
  dlclose(library);
  return is_in_this_library(address) ? nullptr : address;
}

}  // namespace

Dlsym real_dlsym() {
#ifdef __x86_64__
  if (!found_dlsym)
    found_dlsym = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
#else
  found_dlsym = dlsym;
#endif
  return found_dlsym;
}

bool is_in_this_library(const void* address) {
  Dl_info self, other;
  return dladdr(&found_dlsym, &self) && dladdr(address, &other) &&
         self.dli_fbase == other.dli_fbase;
}

bool is_in_library(const void* address, const char* prefix) {
  Dl_info info;
  return dladdr(address, &info) && strncmp(basename(info.dli_fname), prefix, strlen(prefix)) == 0;
}

void* find_for(const void* caller, const char* name) {
  if (void* global = real_dlsym()(RTLD_NEXT, name)) return global;
  // Python loads its modules, and so PyTorch's ROCm, outside the global scope.
  Dl_info info;
  link_map* object = nullptr;
  const bool is_known = dladdr1(caller, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return is_known ? find_below(object->l_name, name) : nullptr;
}

void* find_anywhere(const char* name) {
  struct Search {
    int to_skip;
    char path[PATH_MAX];
  } search;
  // The path is copied out, because a `dlopen` inside the callback could deadlock.
  const auto copy_path = [](dl_phdr_info* object, size_t, void* data) {
    auto& search = *static_cast<Search*>(data);
    if (search.to_skip-- > 0) return 0;
    snprintf(search.path, sizeof search.path, "%s", object->dlpi_name);
    return 1;
  };
  for (int index = 0; search.to_skip = index, dl_iterate_phdr(copy_path, &search); ++index)
    if (void* address = find_below(search.path, name)) return address;
  return nullptr;
}

unsigned long long load_count() {
  unsigned long long count = 0;
  const auto read = [](dl_phdr_info* object, size_t, void* count) {
    *static_cast<unsigned long long*>(count) = object->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return count;
}

void pin(const void* address) {
  Dl_info info;
  if (dladdr(address, &info)) dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace rocprof::preload
