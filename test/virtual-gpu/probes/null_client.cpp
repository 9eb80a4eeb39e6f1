// A rocprofiler-sdk client that subscribes and writes nothing: the floor under any real client's
// cost. Its settings are described in the README.
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#define CHECK(call) check(call, #call)

namespace {

// It is never destroyed: the sdk calls back during exit.
struct State {
  std::vector<std::string> counters;
  std::map<uint64_t, rocprofiler_counter_config_id_t> configs;  // by agent
  bool is_declining = getenv("NULL_CLIENT_OFF");
  rocprofiler_buffer_id_t buffer{};
  std::atomic<unsigned long> completed{0}, wrong{0};
}& state = *new State;

void check(rocprofiler_status_t status, const char* call) {
  if (status == ROCPROFILER_STATUS_SUCCESS) return;
  fprintf(stderr, "null_client: %s: %s\n", call, rocprofiler_get_status_string(status));
  abort();
}

rocprofiler_counter_config_id_t create_config(rocprofiler_agent_id_t agent) {
  using Ids = std::map<std::string, rocprofiler_counter_id_t>;
  Ids supported;
  CHECK(rocprofiler_iterate_agent_supported_counters(
      agent,
      [](rocprofiler_agent_id_t, rocprofiler_counter_id_t* ids, size_t count, void* data) {
        for (size_t i = 0; i < count; ++i) {
          rocprofiler_counter_info_v0_t info;
          CHECK(rocprofiler_query_counter_info(ids[i], ROCPROFILER_COUNTER_INFO_VERSION_0, &info));
          static_cast<Ids*>(data)->emplace(info.name, ids[i]);
        }
        return ROCPROFILER_STATUS_SUCCESS;
      },
      &supported));

  std::vector<rocprofiler_counter_id_t> ids;
  for (const std::string& name : state.counters) {
    if (!supported.count(name)) check(ROCPROFILER_STATUS_ERROR_COUNTER_NOT_FOUND, name.c_str());
    ids.push_back(supported[name]);
  }
  rocprofiler_counter_config_id_t config{};
  CHECK(rocprofiler_create_counter_config(agent, ids.data(), ids.size(), &config));
  return config;
}

rocprofiler_status_t create_configs(rocprofiler_agent_version_t, const void** agents, size_t count,
                                    void*) {
  for (size_t i = 0; i < count; ++i) {
    const auto& agent = *static_cast<const rocprofiler_agent_v0_t*>(agents[i]);
    if (agent.type == ROCPROFILER_AGENT_TYPE_GPU)
      state.configs[agent.id.handle] = create_config(agent.id);
  }
  return ROCPROFILER_STATUS_SUCCESS;
}

void choose_config(rocprofiler_dispatch_counting_service_data_t dispatch,
                   rocprofiler_counter_config_id_t* config, rocprofiler_user_data_t*, void*) {
  if (!state.is_declining) *config = state.configs.at(dispatch.dispatch_info.agent_id.handle);
}

// The records follow the order of the counters, so those of the first one come first.
double first_counter(const rocprofiler_counter_record_t* records, size_t count) {
  double total = 0;
  rocprofiler_counter_id_t first{}, id{};
  for (size_t i = 0; i < count; ++i) {
    CHECK(rocprofiler_query_record_counter_id(records[i].id, &id));
    if (i == 0) first = id;
    if (id.handle != first.handle) break;
    total += records[i].counter_value;
  }
  return total;
}

void on_counters(rocprofiler_dispatch_counting_service_data_t dispatch,
                 rocprofiler_counter_record_t* records, size_t count, rocprofiler_user_data_t,
                 void*) {
  const rocprofiler_dim3_t& grid = dispatch.dispatch_info.grid_size;
  const uint64_t wavefronts = (uint64_t(grid.x) * grid.y * grid.z + 63) / 64;
  if (state.counters[0] == "SQ_WAVES" && first_counter(records, count) != wavefronts) ++state.wrong;
  ++state.completed;
}

void subscribe_to_counters(rocprofiler_context_id_t context) {
  CHECK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, create_configs,
                                           sizeof(rocprofiler_agent_v0_t), nullptr));
  CHECK(rocprofiler_configure_callback_dispatch_counting_service(context, choose_config, nullptr,
                                                                 on_counters, nullptr));
}

void subscribe_to_callbacks(rocprofiler_context_id_t context) {
  const rocprofiler_tracing_operation_t complete = ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
  CHECK(rocprofiler_configure_callback_tracing_service(
      context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, &complete, 1,
      [](rocprofiler_callback_tracing_record_t, rocprofiler_user_data_t*, void*) {
        ++state.completed;
      },
      nullptr));
}

void subscribe_to_hip(rocprofiler_context_id_t context) {
  for (const auto kind :
       {ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, ROCPROFILER_CALLBACK_TRACING_HIP_COMPILER_API,
        ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY})
    CHECK(rocprofiler_configure_callback_tracing_service(
        context, kind, nullptr, 0,
        [](rocprofiler_callback_tracing_record_t, rocprofiler_user_data_t*, void*) {}, nullptr));
}

void subscribe_to_buffer(rocprofiler_context_id_t context) {
  constexpr size_t kBytes = 1 << 16;
  CHECK(rocprofiler_create_buffer(
      context, kBytes, kBytes * 7 / 8, ROCPROFILER_BUFFER_POLICY_LOSSLESS,
      [](rocprofiler_context_id_t, rocprofiler_buffer_id_t, rocprofiler_record_header_t**,
         size_t count, void*, uint64_t) { state.completed += count; },
      nullptr, &state.buffer));
  CHECK(rocprofiler_configure_buffer_tracing_service(
      context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, nullptr, 0, state.buffer));
}

int initialize(rocprofiler_client_finalize_t, void*) {
  const char* counters = getenv("NULL_CLIENT_COUNTERS");
  std::istringstream list(counters ? counters : "");
  for (std::string name; std::getline(list, name, ',');) state.counters.push_back(name);

  rocprofiler_context_id_t context{};
  CHECK(rocprofiler_create_context(&context));
  if (!state.counters.empty()) {
    subscribe_to_counters(context);
  } else if (getenv("NULL_CLIENT_BUFFER")) {
    subscribe_to_buffer(context);
  } else {
    subscribe_to_callbacks(context);
  }
  if (getenv("NULL_CLIENT_HIP")) subscribe_to_hip(context);
  // Tracing cannot decline a dispatch, so its context stays stopped instead.
  if (!state.counters.empty() || !state.is_declining) CHECK(rocprofiler_start_context(context));
  return 0;
}

void finalize(void*) {
  if (state.buffer.handle) CHECK(rocprofiler_flush_buffer(state.buffer));
  printf("null_client: completed=%lu wrong=%lu\n", state.completed.load(), state.wrong.load());
}

}  // namespace

extern "C" rocprofiler_tool_configure_result_t* rocprofiler_configure(uint32_t, const char*,
                                                                      uint32_t,
                                                                      rocprofiler_client_id_t* id) {
  id->name = "null_client";
  static rocprofiler_tool_configure_result_t result{sizeof result, initialize, finalize, nullptr};
  return &result;
}
