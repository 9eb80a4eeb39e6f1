#include "catalogue.h"

#include "host.h"

namespace sim {
namespace {

bool has(const Gpu& gpu, const Counter& counter) {
  return counter.only_target.empty() || counter.only_target == gpu.target;
}

std::string formula(const Metric& metric) {
  const std::string scale = metric.scale == 1 ? "" : std::to_string(metric.scale) + "*";
  return scale + metric.numerator + (metric.denominator.empty() ? "" : "/" + metric.denominator);
}

using Visitor = hsa_status_t (*)(rocprofiler_info_data_t, void*);

void list(const World& world, uint32_t agent_index, const Gpu& gpu, Visitor visit, void* data) {
  rocprofiler_info_data_t info{agent_index, ROCPROFILER_INFO_KIND_METRIC, {}};
  for (const auto& [name, counter] : world.counters) {
    // These strings are freed after the callback, so a tool must copy them.
    const std::string description = "The stand-in's count of " + name, block = counter.block;
    info.metric = {name.c_str(),        counter.instances, nullptr,
                   description.c_str(), block.c_str(),     counter.block_limit};
    if (has(gpu, counter)) visit(info, data);
  }
  for (const auto& [name, metric] : world.metrics) {
    const std::string description = "The stand-in's figure for " + name, text = formula(metric);
    info.metric = {name.c_str(), 1, text.c_str(), description.c_str(), nullptr, 0};
    if (find_metric(world, gpu, name)) visit(info, data);
  }
}

}  // namespace

const Counter* find_counter(const World& world, const Gpu& gpu, const std::string& name) {
  const size_t bracket = name.find('[');
  const auto found = world.counters.find(name.substr(0, bracket));
  if (found == world.counters.end() || !has(gpu, found->second)) return nullptr;
  const uint32_t instances = found->second.instances;
  const bool exists = bracket == std::string::npos
                          ? instances == 1
                          : instances > 1 && std::stoul(name.substr(bracket + 1)) < instances;
  return exists ? &found->second : nullptr;
}

const Metric* find_metric(const World& world, const Gpu& gpu, const std::string& name) {
  const auto found = world.metrics.find(name);
  if (found == world.metrics.end()) return nullptr;
  for (const std::string& operand : operands(found->second))
    if (!find_counter(world, gpu, operand)) return nullptr;
  return &found->second;
}

std::vector<std::string> operands(const Metric& metric) {
  if (metric.denominator.empty()) return {metric.numerator};
  return {metric.numerator, metric.denominator};
}

}  // namespace sim

using namespace sim;

hsa_status_t rocprofiler_iterate_info(const hsa_agent_t* agent, rocprofiler_info_kind_t,
                                      Visitor visit, void* data) {
  World& world = live_host(__func__).world;
  if (world.faults.iterate_info.triggers()) return fail("the metrics cannot be listed");
  // As in the real host, a node id is used as an index among the visible agents. With hidden
  // GPUs, asking for one agent therefore lists another, or none.
  const uint32_t first = agent ? gpu_of(world, *agent).node : world.cpus;
  for (uint32_t node = first; node - world.cpus < world.gpus.size(); ++node) {
    list(world, node, world.gpus[node - world.cpus], visit, data);
    if (agent) break;
  }
  return HSA_STATUS_SUCCESS;
}
