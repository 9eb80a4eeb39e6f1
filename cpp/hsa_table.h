// Finds ROCr's internal table of its functions.
//
// Each exported HSA function jumps through a table that roctracer patches, so our calls would show
// in an HSA trace as the program's. Tools that ROCr loads are handed that table, and copy it before
// roctracer's turn. A tool library is not, so it looks for the table in ROCr's data.
#pragma once

#include <cstdint>
#include <cstring>

#include "loaded_object.h"

// Each function's table and its offset there, which ROCr never changes. abi_check.cpp checks them.
#define HSA_TABLE_FUNCTIONS(X)                               \
  X(CoreApiTable, 32, hsa_system_get_info)                   \
  X(CoreApiTable, 104, hsa_queue_load_read_index_scacquire)  \
  X(CoreApiTable, 120, hsa_queue_load_write_index_scacquire) \
  X(CoreApiTable, 312, hsa_signal_create)                    \
  X(CoreApiTable, 320, hsa_signal_destroy)                   \
  X(CoreApiTable, 336, hsa_signal_load_scacquire)            \
  X(CoreApiTable, 352, hsa_signal_store_screlease)           \
  X(CoreApiTable, 552, hsa_signal_subtract_screlease)        \
  X(CoreApiTable, 832, hsa_signal_silent_store_relaxed)      \
  X(AmdExtTable, 32, hsa_amd_profiling_set_profiler_enabled) \
  X(AmdExtTable, 48, hsa_amd_profiling_get_dispatch_time)    \
  X(AmdExtTable, 80, hsa_amd_async_function)                 \
  X(AmdExtTable, 88, hsa_amd_signal_wait_any)

// These only give kernels' mangled names, so a table need not have them.
#define HSA_LOADER_FUNCTIONS(X)                              \
  X(CoreApiTable, 760, hsa_executable_symbol_get_info)       \
  X(CoreApiTable, 800, hsa_system_get_major_extension_table) \
  X(CoreApiTable, 1000, hsa_executable_iterate_agent_symbols)

namespace rocprof::hsa_table {

// The offset of hsa_amd_queue_intercept_register in AmdExtTable. It is the only one of ours that
// has moved, when ROCm 5.6 put two functions before it.
template <class Exports>
constexpr size_t interceptor_offset(Exports exports) {
  return 304 + sizeof(void*) * (exports("hsa_amd_memory_async_copy_on_engine") +
                                exports("hsa_amd_memory_copy_engine_status"));
}

// How every table begins.
struct Version {
  uint32_t major, bytes, step, reserved;
};

// How HsaApiTable begins. The fields are named after their types.
struct Root {
  Version version;
  uintptr_t CoreApiTable, AmdExtTable;
};

template <class T>
T load(uintptr_t address) {
  T value;
  memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

struct LoaderFunctions {
#define DECLARE(table, offset, name) uintptr_t name;
  HSA_LOADER_FUNCTIONS(DECLARE)
#undef DECLARE
};

// These are bound again at each load. Either all are 0, or none is.
inline LoaderFunctions loader_functions;

inline void bind_loader_functions(const Root* root) {
  bool has_all = root;
#define BIND(table, offset, name)                                                    \
  has_all = has_all && load<Version>(root->table).bytes >= offset + sizeof(void*) && \
            (loader_functions.name = load<uintptr_t>(root->table + offset));
  HSA_LOADER_FUNCTIONS(BIND)
#undef BIND
  if (!has_all) loader_functions = {};
}

// Whether there is a table of at least `bytes` at this address.
inline bool is_table(const AddressRange& data, uintptr_t address, size_t bytes) {
  if (!data.contains(address, bytes)) return false;
  const auto version = load<Version>(address);
  return version.major >= 1 && version.major < 16 && version.bytes >= bytes &&
         version.bytes < 4096 && version.reserved == 0;
}

// The table of the library that has `function`, if it has one in which all of HSA_TABLE_FUNCTIONS
// are code of that library. Otherwise null.
inline const Root* find(void* function) {
  const auto library = find_loaded_if([=](const LoadedObject& object) {
    return object.code.contains(reinterpret_cast<uintptr_t>(function));
  });
  if (!library) return nullptr;
  const AddressRange code = library->code, data = library->data;
  const auto has = [&](uintptr_t table, size_t offset) {
    return is_table(data, table, offset + sizeof(void*)) &&
           code.contains(load<uintptr_t>(table + offset));
  };
  // Search from the end, where the variables are, so that the constants are not paged in.
  for (uintptr_t at = data.end & -alignof(Root); at > data.begin; at -= alignof(Root)) {
    if (!is_table(data, at, sizeof(Root))) continue;
    const auto root = load<Root>(at);
#define HAS(table, offset, name) has(root.table, offset)&&
    if (HSA_TABLE_FUNCTIONS(HAS) true) return reinterpret_cast<const Root*>(at);
#undef HAS
  }
  return nullptr;
}

}  // namespace rocprof::hsa_table
