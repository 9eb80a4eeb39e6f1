// Asks ROCr's loader for a kernel's symbol, because the host gives only the demangled name.
#include <string>

#include "hsa_table.h"
#include "loaded_library.h"
#include "tool_shim.h"

namespace rocprof {
namespace {

// ROCr's handles are 64-bit numbers, and its statuses and attributes 32-bit ones.
using Handle = uint64_t;
using Status = uint32_t;
constexpr Status kSuccess = 0, kBreak = 1;
constexpr uint32_t kNameLength = 1, kName = 2, kKernelObject = 22;
constexpr uint16_t kLoaderExtension = 513;

// Version 1.0 of hsa_ven_amd_loader_pfn_t.
struct Loader {
  void *query_host_address, *query_segment_descriptors;
  Status (*query_executable)(const void* address, Handle* executable);
};

struct Search {
  Status (*get_info)(Handle symbol, uint32_t attribute, void* value);
  uint64_t kernel_object;
  std::string name;
};

Status visit(Handle, Handle, Handle symbol, void* data) {
  Search& search = *static_cast<Search*>(data);
  uint64_t object = 0;
  uint32_t length = 0;
  if (search.get_info(symbol, kKernelObject, &object) != kSuccess) return kSuccess;
  if (object != search.kernel_object) return kSuccess;
  if (search.get_info(symbol, kNameLength, &length) != kSuccess) return kBreak;
  search.name.resize(length);
  if (search.get_info(symbol, kName, search.name.data()) != kSuccess) search.name.clear();
  return kBreak;
}

}  // namespace

rust::Vec<uint8_t> kernel_symbol(uint64_t agent, uint64_t kernel_object) {
  const hsa_table::LoaderFunctions functions = hsa_table::loader_functions;
  if (!functions.hsa_executable_iterate_agent_symbols) return {};
  const auto get_table = reinterpret_cast<Status (*)(uint16_t, uint16_t, size_t, void*)>(
      functions.hsa_system_get_major_extension_table);
  const auto iterate = reinterpret_cast<Status (*)(Handle, Handle, decltype(&visit), void*)>(
      functions.hsa_executable_iterate_agent_symbols);
  Search search{
      reinterpret_cast<decltype(Search::get_info)>(functions.hsa_executable_symbol_get_info),
      kernel_object,
      {}};
  Loader loader{};
  Handle executable = 0;
  if (get_table(kLoaderExtension, 1, sizeof loader, &loader) == kSuccess &&
      loader.query_executable(reinterpret_cast<void*>(kernel_object), &executable) == kSuccess)
    iterate(executable, agent, visit, &search);
  return owned_bytes(bytes(search.name.c_str()));
}

}  // namespace rocprof
