// The functions of the host and of HSA that the tool library's shim calls.
#pragma once

#include <atomic>
#include <cstdint>

#include "hsa_table.h"
#include "rocm_headers.h"

namespace rocprof {

#define HOST_FUNCTIONS(X)               \
  X(rocprofiler_error_string)           \
  X(rocprofiler_open)                   \
  X(rocprofiler_close)                  \
  X(rocprofiler_get_group)              \
  X(rocprofiler_group_get_data)         \
  X(rocprofiler_get_metrics)            \
  X(rocprofiler_iterate_trace_data)     \
  X(rocprofiler_iterate_info)           \
  X(rocprofiler_set_queue_callbacks)    \
  X(rocprofiler_start_queue_callbacks)  \
  X(rocprofiler_stop_queue_callbacks)   \
  X(rocprofiler_remove_queue_callbacks) \
  X(rocprofiler_set_hsa_callbacks)      \
  X(hsa_iterate_agents)                 \
  X(hsa_agent_get_info)                 \
  X(hsa_memory_free)

// The types of hsa_amd_queue_intercept_register, which ROCr does not export.
using PacketWriter = void (*)(const void* packets, uint64_t count);
using Interceptor = void (*)(const void* packets, uint64_t count, uint64_t index, void* data,
                             PacketWriter write);
using RegisterInterceptor = hsa_status_t (*)(hsa_queue_t*, Interceptor, void* data);

struct HostFunctions {
  RegisterInterceptor register_interceptor;
#define DECLARE(name) decltype(&::name) name;
#define DECLARE_FROM_TABLE(table, offset, name) DECLARE(name)
  HOST_FUNCTIONS(DECLARE)
  HSA_TABLE_FUNCTIONS(DECLARE_FROM_TABLE)
#undef DECLARE_FROM_TABLE
#undef DECLARE
};

// These are bound again at each load.
inline HostFunctions host;

// Whether the host has been told to make no more dispatch callbacks.
inline std::atomic<bool> callbacks_are_removed;

[[noreturn]] void throw_status(hsa_status_t status, const char* call);
// Uses the host's message, if it has one.
[[noreturn]] void throw_host_error(hsa_status_t status, const char* call);

#define CALL_OR(on_failure, name, ...)                                                    \
  do {                                                                                    \
    if (const hsa_status_t status = host.name(__VA_ARGS__); status != HSA_STATUS_SUCCESS) \
      on_failure(status, #name);                                                          \
  } while (false)
#define CALL_HSA(...) CALL_OR(throw_status, __VA_ARGS__)
#define CALL_HOST(...) CALL_OR(throw_host_error, __VA_ARGS__)

}  // namespace rocprof
