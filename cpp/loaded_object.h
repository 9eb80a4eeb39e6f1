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
};

struct LoadedObject {
  std::string path;
  AddressRange code;
  // Its last writable segment, which has its variables.
  AddressRange data;
  // Its .eh_frame_hdr, or null.
  const uint8_t* unwind_index = nullptr;
};

// The first library whose file name begins with `prefix`, which is how roctracer finds HIP.
inline std::optional<LoadedObject> find_loaded(const char* prefix) {
  struct Search {
    const char* prefix;
    std::optional<LoadedObject> found;
  } search{prefix, {}};
  const auto visit = [](dl_phdr_info* info, size_t, void* data) {
    auto& [prefix, found] = *static_cast<Search*>(data);
    if (strncmp(basename(info->dlpi_name), prefix, strlen(prefix)) != 0) return 0;
    found.emplace().path = info->dlpi_name;
    for (int index = 0; index < info->dlpi_phnum; ++index) {
      const auto& segment = info->dlpi_phdr[index];
      const uintptr_t begin = info->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
        found->code = {begin, begin + segment.p_memsz};
      if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
        found->data = {begin, begin + segment.p_memsz};
      if (segment.p_type == PT_GNU_EH_FRAME)
        found->unwind_index = reinterpret_cast<const uint8_t*>(begin);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

}  // namespace rocprof
