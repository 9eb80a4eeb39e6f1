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
  mov (%rsp), %rdx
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

std::atomic<Dlsym> found_libc_dlsym, found_next_dlsym;

// Another library may replace `dlsym` too. It would then be the caller, and RTLD_NEXT would search
// from there. So our own lookups use the C library's function.
Dlsym libc_dlsym() {
#if defined(__x86_64__)
  void* function = found_libc_dlsym ? nullptr : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
#else
  void* function = found_libc_dlsym ? nullptr : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#endif
  if (function) found_libc_dlsym = reinterpret_cast<Dlsym>(function);
  return found_libc_dlsym.load() ?: dlsym;
}

// The result is volatile, because a tail call would make our caller the C library's.
void* look_up(void* handle, const char* name) {
  void* volatile address = libc_dlsym()(handle, name);
  return address;
}

link_map* object_at(const void* address) {
  Dl_info info;
  link_map* object = nullptr;
  const bool is_known = dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return is_known ? object : nullptr;
}

bool starts_with(const char* path, const char* prefix) {
  return strncmp(basename(path), prefix, strlen(prefix)) == 0;
}

// The definition in the loaded library at `path`, or in one that it needs.
void* find_below(const char* path, const char* name) {
  void* library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (!library) return nullptr;
  void* address = look_up(library, name);
  dlclose(library);
  return is_in_this_library(address) ? nullptr : address;
}

// Whether `user` names `library` as one that it needs.
bool needs(const link_map* user, const link_map* library) {
  uintptr_t strings = 0;
  for (const auto* entry = user->l_ld; entry && entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
  // The loader leaves the address as it is in the file if the section is read-only.
  if (strings < user->l_addr) strings += user->l_addr;
  for (const auto* entry = user->l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != DT_NEEDED) continue;
    const auto* needed = reinterpret_cast<const char*>(strings + entry->d_un.d_val);
    if (strcmp(basename(needed), basename(library->l_name)) == 0) return true;
  }
  return false;
}

// Copies the path of the first library that needs `library`, and so has brought it in.
const link_map* find_user(const link_map* library, char (&path)[PATH_MAX]) {
  struct Search {
    const link_map *library, *user;
    char* path;
  } search{library, nullptr, path};
  // The loader does not change its list while this runs.
  const auto walk = [](dl_phdr_info*, size_t, void* data) {
    auto& search = *static_cast<Search*>(data);
    for (const link_map* object = search.library->l_prev; object; object = object->l_prev)
      if (needs(object, search.library)) search.user = object;
    if (search.user) snprintf(search.path, PATH_MAX, "%s", search.user->l_name);
    return 1;
  };
  dl_iterate_phdr(walk, &search);
  return search.user;
}

}  // namespace

Dlsym next_dlsym() {
  if (!found_next_dlsym) found_next_dlsym = reinterpret_cast<Dlsym>(find_next("dlsym"));
  return found_next_dlsym.load() ?: libc_dlsym();
}

void* find_global(const char* name) { return look_up(RTLD_DEFAULT, name); }

void* find_next(const char* name) { return look_up(RTLD_NEXT, name); }

// Only the program and the libraries that are preloaded before this one can be the caller.
bool is_next_in_this_library(const void* caller, const char* name) {
  const link_map* from = object_at(caller);
  for (const link_map* object = object_at(&found_next_dlsym)->l_prev; object;
       object = object->l_prev) {
    if (object == from) return true;
    if (object_at(find_below(object->l_name, name)) == object) return false;
  }
  return false;
}

bool is_in_this_library(const void* address) {
  Dl_info self, other;
  return dladdr(&found_next_dlsym, &self) && dladdr(address, &other) &&
         self.dli_fbase == other.dli_fbase;
}

bool is_in_library(const void* address, const char* prefix) {
  Dl_info info;
  return dladdr(address, &info) && starts_with(info.dli_fname, prefix);
}

// glibc's handles are its link maps.
bool is_handle_of(void* handle, const char* prefix) {
  return handle != RTLD_DEFAULT && handle != RTLD_NEXT &&
         starts_with(static_cast<link_map*>(handle)->l_name, prefix);
}

std::pair<uintptr_t, uintptr_t> code_around(const void* address) {
  struct Search {
    uintptr_t address;
    std::pair<uintptr_t, uintptr_t> range;
  } search{reinterpret_cast<uintptr_t>(address), {}};
  const auto visit = [](dl_phdr_info* object, size_t, void* data) {
    auto& search = *static_cast<Search*>(data);
    for (const auto* part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         ++part) {
      const uintptr_t begin = object->dlpi_addr + part->p_vaddr;
      if (part->p_type != PT_LOAD || search.address - begin >= part->p_memsz) continue;
      search.range = {begin, begin + part->p_memsz};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.range;
}

void* find_for(const void* caller, const char* name) {
  if (void* global = find_next(name)) return global;
  // Python loads its modules, and so PyTorch's ROCm, outside the global scope. A library then sees
  // everything that the same `dlopen` has brought in.
  const link_map* object = caller ? object_at(caller) : nullptr;
  void* address = object ? find_below(object->l_name, name) : nullptr;
  char path[PATH_MAX];
  while (!address && object && (object = find_user(object, path))) address = find_below(path, name);
  return address;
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
