// The segments of a library that the program has loaded.
#pragma once

#include <link.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

namespace rocprof {

struct AddressRange {
  uintptr_t begin = 0, end = 0;
  bool contains(uintptr_t address) const { return begin <= address && address < end; }
  bool contains(uintptr_t address, size_t bytes) const {
    return contains(address) && bytes <= end - address;
  }
};

struct LoadedObject {
  std::string path;
  AddressRange code;
  // Its last writable segment, which has its variables.
  AddressRange data;
  // Its .eh_frame_hdr, or null.
  const uint8_t* unwind_index = nullptr;
};

inline LoadedObject describe(const dl_phdr_info& info) {
  LoadedObject object;
  object.path = info.dlpi_name;
  for (int index = 0; index < info.dlpi_phnum; ++index) {
    const auto& segment = info.dlpi_phdr[index];
    const uintptr_t begin = info.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
      object.code = {begin, begin + segment.p_memsz};
    if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
      object.data = {begin, begin + segment.p_memsz};
    if (segment.p_type == PT_GNU_EH_FRAME)
      object.unwind_index = reinterpret_cast<const uint8_t*>(begin);
  }
  return object;
}

// The first library that satisfies `is_wanted`.
template <class Predicate>
std::optional<LoadedObject> find_loaded_if(Predicate is_wanted) {
  struct Search {
    Predicate is_wanted;
    std::optional<LoadedObject> found;
  } search{is_wanted, {}};
  const auto visit = [](dl_phdr_info* info, size_t, void* data) {
    auto& [is_wanted, found] = *static_cast<Search*>(data);
    const LoadedObject object = describe(*info);
    if (!is_wanted(object)) return 0;
    found = object;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

// The first library whose file name begins with `prefix`, which is how roctracer finds HIP.
inline std::optional<LoadedObject> find_loaded(const char* prefix) {
  return find_loaded_if([=](const LoadedObject& object) {
    return strncmp(basename(object.path.c_str()), prefix, strlen(prefix)) == 0;
  });
}

}  // namespace rocprof
