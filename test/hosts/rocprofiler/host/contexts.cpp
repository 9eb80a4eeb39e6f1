// Opening, reading and closing contexts.
#include "contexts.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <set>

#include "catalogue.h"
#include "host.h"
#include "signals.h"

namespace sim {
namespace {

constexpr uint32_t kEngineMaskParameter = 5;
constexpr uint32_t kEngines = 4;

Context& of(const rocprofiler_t* handle) {
  return *static_cast<Context*>(const_cast<void*>(handle));
}

rocprofiler_feature_t* find_hardware(const Context& context, const std::string& name) {
  for (rocprofiler_feature_t* feature : context.hardware)
    if (feature->name == name) return feature;
  return nullptr;
}

void add_trace(World& world, Context& context, rocprofiler_feature_t& feature) {
  if (!feature.parameters) die("the trace's parameters are null");
  uint32_t engine_mask = 0b11;
  for (uint32_t i = 0; i < feature.parameter_count; ++i) {
    const auto [name, value] = feature.parameters[i];
    world.statistics.trace_parameters.at(name) = value;
    if (name == kEngineMaskParameter) engine_mask = value;
  }
  for (uint32_t engine = 0; engine < kEngines; ++engine)
    if (engine_mask >> engine & 1) context.trace_by_engine[engine];
  context.hardware.push_back(context.trace = &feature);
}

void add_features(World& world, Context& context, rocprofiler_feature_t* features, uint32_t count) {
  const Gpu& gpu = gpu_of(world, context.agent);
  std::set<std::string> named;
  for (uint32_t i = 0; i < count; ++i)
    if (!named.insert(features[i].name).second) die(std::string(features[i].name) + " is repeated");

  std::map<std::string, uint32_t> in_use;
  const auto add_counter = [&](rocprofiler_feature_t& feature) {
    const std::string name = feature.name;
    const Counter* counter = find_counter(world, gpu, name);
    if (!counter) die(gpu.target + " has no " + name);
    const std::string instance = name.substr(std::min(name.find('['), name.size()));
    if (++in_use[counter->block + instance] > counter->block_limit)
      die("too many counters for block " + counter->block);
    context.hardware.push_back(&feature);
  };

  for (rocprofiler_feature_t* feature = features; feature < features + count; ++feature) {
    if (feature->kind == ROCPROFILER_FEATURE_KIND_TRACE) {
      add_trace(world, context, *feature);
    } else if (const Metric* metric = find_metric(world, gpu, feature->name)) {
      context.derived.push_back(feature);
      for (const std::string& operand : operands(*metric)) {
        if (!named.insert(operand).second) continue;
        auto& [name, added] = context.added.emplace_back(operand, rocprofiler_feature_t{});
        added.name = name.c_str();
        add_counter(added);
      }
    } else {
      add_counter(*feature);
    }
  }
}

// The value that the script gave this dispatch, if it gave one.
const char* scripted_value(const Context& context, const char* name) {
  const auto& values = context.packet.launch->values;
  const auto found = values.find(name);
  return found == values.end() ? nullptr : found->second.c_str();
}

// Engine e gives 3 + e words, so that half of the sizes need padding in a copy.
void record_trace(Context& context) {
  for (auto& [engine, words] : context.trace_by_engine) {
    words.resize(3 + engine);
    for (size_t i = 0; i < words.size(); ++i)
      words[i] = context.packet.waves() << 8 | engine << 4 | i;
  }
}

// For each engine a 32-bit size, then its data padded to 4 bytes. The tool frees the copy.
void copy_trace(World& world, Context& context) {
  if (!context.trace_by_engine.count(0)) die("a trace without engine 0 is copied to null");
  auto& result = context.trace->data.result_bytes;
  result.size = world.settings.trace_size;
  result.ptr = malloc(result.size);
  ++world.statistics.trace_copies;
  char* next = static_cast<char*>(result.ptr);
  for (const auto& [engine, words] : context.trace_by_engine) {
    const uint32_t size = words.size() * sizeof words[0];
    memcpy(next, &size, sizeof size);
    memcpy(next + sizeof size, words.data(), size);
    next += sizeof size + (size + 3) / 4 * 4;
    result.instance_count = engine + 1;
  }
}

}  // namespace
}  // namespace sim

using namespace sim;

hsa_status_t rocprofiler_open(hsa_agent_t agent, rocprofiler_feature_t* features, uint32_t count,
                              rocprofiler_t** handle, uint32_t,
                              rocprofiler_properties_t* properties) {
  Host& host = live_host(__func__);
  Faults& faults = host.world.faults;
  if (faults.open_signal.triggers()) raise(SIGUSR1);
  if (faults.open_lock.triggers()) return fail("\nA profiling instance already exists!\n");
  if (faults.open.triggers()) return fail("no memory for the context");

  const std::lock_guard lock(host.context_mutex);
  Context& context = host.contexts.emplace_front();
  context.place = host.contexts.begin();
  context.agent = agent;
  context.properties = *properties;
  add_features(host.world, context, features, count);
  ++host.world.statistics.opens;
  *handle = &context;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_close(rocprofiler_t* handle) {
  Host& host = live_host(__func__);
  if (of(handle).stage == Context::Stage::kInFlight) die("a context in flight is closed");
  const std::lock_guard lock(host.context_mutex);
  host.contexts.erase(of(handle).place);
  ++host.world.statistics.closes;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_get_group(rocprofiler_t* handle, uint32_t index,
                                   rocprofiler_group_t* group) {
  live_host(__func__);
  if (index != 0) die("a context has one group");
  *group = of(handle).group();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_group_get_data(rocprofiler_group_t* group) {
  live_host(__func__);
  Context& context = of(group->context);
  wait_for([&] { return context.stage == Context::Stage::kHasData; });
  context.stage = Context::Stage::kEmpty;
  World& world = live_host("the end of a wait in get_data").world;
  if (world.faults.get_data.triggers()) return fail("the counters cannot be read");

  const Gpu& gpu = gpu_of(world, context.agent);
  for (rocprofiler_feature_t* feature : context.hardware) {
    if (feature == context.trace) {
      feature->data.kind = ROCPROFILER_DATA_KIND_BYTES;
      record_trace(context);
      if (feature->data.result_bytes.copy) copy_trace(world, context);
      continue;
    }
    const char* scripted = scripted_value(context, feature->name);
    feature->data.kind = ROCPROFILER_DATA_KIND_INT64;
    feature->data.result_int64 =
        scripted ? strtoull(scripted, nullptr, 10)
                 : find_counter(world, gpu, feature->name)->per_wave * context.packet.waves();
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_get_metrics(const rocprofiler_t* handle) {
  const World& world = live_host(__func__).world;
  const Context& context = of(handle);
  const auto count = [&](const std::string& name) -> double {
    return name.empty() ? 1 : find_hardware(context, name)->data.result_int64;
  };
  for (rocprofiler_feature_t* feature : context.derived) {
    const Metric& metric = world.metrics.at(feature->name);
    const char* scripted = scripted_value(context, feature->name);
    feature->data.kind = ROCPROFILER_DATA_KIND_DOUBLE;
    feature->data.result_double =
        scripted ? strtod(scripted, nullptr)
                 : metric.scale * count(metric.numerator) / count(metric.denominator);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_iterate_trace_data(
    rocprofiler_t* handle,
    hsa_status_t (*visit)(hsa_ven_amd_aqlprofile_info_type_t, hsa_ven_amd_aqlprofile_info_data_t*,
                          void*),
    void* data) {
  const bool in_gpu_memory = live_host(__func__).world.settings.trace_local;
  void* const unmapped = reinterpret_cast<void*>(0x1000);
  for (auto& [engine, words] : of(handle).trace_by_engine) {
    hsa_ven_amd_aqlprofile_info_data_t info{};
    info.sample_id = engine;
    info.trace_data.ptr = in_gpu_memory ? unmapped : words.data();
    info.trace_data.size = words.size() * sizeof words[0];
    if (visit(HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA, &info, data))
      return fail("the trace callback failed");
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_free(void* address) {
  ++live_host(__func__).world.statistics.trace_copies_freed;
  free(address);
  return HSA_STATUS_SUCCESS;
}
