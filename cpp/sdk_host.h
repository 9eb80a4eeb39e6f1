// The sdk's functions, bound at run time, for the files of the sdk client's shim.
#pragma once

#include <stdexcept>
#include <string>

#include "loaded_library.h"
#include "rocprof-sdk/src/entry_points.rs.h"
#include "rocprof-tool/sdk_abi.h"

#define SDK_FUNCTIONS(X)                                      \
  X(rocprofiler_get_status_string)                            \
  X(rocprofiler_get_timestamp)                                \
  X(rocprofiler_is_finalized)                                 \
  X(rocprofiler_create_context)                               \
  X(rocprofiler_start_context)                                \
  X(rocprofiler_stop_context)                                 \
  X(rocprofiler_query_available_agents)                       \
  X(rocprofiler_configure_callback_tracing_service)           \
  X(rocprofiler_iterate_callback_tracing_kind_operations)     \
  X(rocprofiler_query_callback_tracing_kind_operation_name)   \
  X(rocprofiler_iterate_callback_tracing_kind_operation_args) \
  X(rocprofiler_iterate_agent_supported_counters)             \
  X(rocprofiler_query_counter_info)                           \
  X(rocprofiler_load_counter_definition)                      \
  X(rocprofiler_create_counter_config)                        \
  X(rocprofiler_destroy_counter_config)                       \
  X(rocprofiler_configure_callback_dispatch_counting_service) \
  X(rocprofiler_query_record_counter_id)                      \
  X(rocprofiler_query_record_dimension_position)

namespace rocprof::sdk {

struct Host {
  // An address in the sdk's code.
  const void* code;
#define DECLARE(name) decltype(&::name) name;
  SDK_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern Host host;

inline void check(rocprofiler_status_t status, const char* function) {
  if (status == ROCPROFILER_STATUS_SUCCESS) return;
  const char* text = host.rocprofiler_get_status_string(status);
  throw std::runtime_error(std::string(function) + ": " + (text ? text : "an unknown error"));
}
#define CALL_SDK(name, ...) check(host.name(__VA_ARGS__), #name)

}  // namespace rocprof::sdk
