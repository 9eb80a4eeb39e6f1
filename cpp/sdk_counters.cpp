// The sdk client's use of the sdk's counters. It copies fields and decides nothing.
#include <vector>

#include "sdk_host.h"
#include "sdk_shim.h"

namespace rocprof::sdk {
namespace {

using Dispatch = rocprofiler_dispatch_counting_service_data_t;

// A dispatch has thousands of records on a large GPU, so Rust reads them in place.
static_assert(sizeof(CounterRecord) == sizeof(rocprofiler_counter_record_t) &&
              offsetof(CounterRecord, id) == offsetof(rocprofiler_counter_record_t, id) &&
              offsetof(CounterRecord, value) ==
                  offsetof(rocprofiler_counter_record_t, counter_value));

void choose_callback(Dispatch dispatch, rocprofiler_counter_config_id_t* config,
                     rocprofiler_user_data_t*, void*) {
  *config = counters_for(dispatch.dispatch_info.dispatch_id);
}

void records_callback(Dispatch dispatch, rocprofiler_counter_record_t* records, size_t count,
                      rocprofiler_user_data_t, void*) {
  on_counters(dispatch.dispatch_info.dispatch_id, dispatch.start_timestamp, dispatch.end_timestamp,
              {reinterpret_cast<const CounterRecord*>(records), count});
}

}  // namespace

void follow_counters(uint64_t context) {
  CALL_SDK(rocprofiler_configure_callback_dispatch_counting_service, context, choose_callback,
           nullptr, records_callback, nullptr);
}

rust::Vec<CounterInfo> counters(uint64_t agent) {
  using Ids = std::vector<rocprofiler_counter_id_t>;
  const auto visit = [](rocprofiler_agent_id_t, rocprofiler_counter_id_t* ids, size_t count,
                        void* found) {
    static_cast<Ids*>(found)->assign(ids, ids + count);
    return ROCPROFILER_STATUS_SUCCESS;
  };
  Ids ids;
  CALL_SDK(rocprofiler_iterate_agent_supported_counters, agent, visit, &ids);
  rust::Vec<CounterInfo> found;
  for (const auto id : ids) {
    rocprofiler_counter_info_v0_t info{};
    CALL_SDK(rocprofiler_query_counter_info, id, ROCPROFILER_COUNTER_INFO_VERSION_0, &info);
    found.push_back({id, lossy(info.name), lossy(info.description), lossy(info.block),
                     lossy(info.expression), info.is_constant != 0});
  }
  return found;
}

Dimension instance_dimension(uint64_t counter) {
  // A later sdk may fill in more fields.
  struct {
    rocprofiler_counter_info_v1_t info;
    uint64_t spare[32];
  } padded{};
  const auto& info = padded.info;
  CALL_SDK(rocprofiler_query_counter_info, counter, ROCPROFILER_COUNTER_INFO_VERSION_1, &padded);
  for (uint64_t index = 0; index < info.dimensions_count; ++index) {
    const auto& dimension = *info.dimensions[index];
    if (strcmp(dimension.name, "DIMENSION_INSTANCE") == 0)
      return {dimension.id, uint32_t(dimension.instance_size)};
  }
  return {0, 0};
}

void add_definitions(rust::Str yaml) {
  CALL_SDK(rocprofiler_load_counter_definition, yaml.data(), yaml.size(),
           ROCPROFILER_COUNTER_FLAG_APPEND_DEFINITION);
}

uint64_t create_config(uint64_t agent, rust::Slice<const uint64_t> counters) {
  std::vector<rocprofiler_counter_id_t> ids(counters.begin(), counters.end());
  rocprofiler_counter_config_id_t config = 0;
  const auto status =
      host.rocprofiler_create_counter_config(agent, ids.data(), ids.size(), &config);
  if (status == ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT) return 0;
  check(status, "rocprofiler_create_counter_config");
  return config;
}

void destroy_config(uint64_t config) { host.rocprofiler_destroy_counter_config(config); }

uint64_t counter_of(uint64_t record) {
  rocprofiler_counter_id_t counter = 0;
  CALL_SDK(rocprofiler_query_record_counter_id, record, &counter);
  return counter;
}

size_t position_of(uint64_t record, uint64_t dimension) {
  size_t position = 0;
  CALL_SDK(rocprofiler_query_record_dimension_position, record, dimension, &position);
  return position;
}

}  // namespace rocprof::sdk
