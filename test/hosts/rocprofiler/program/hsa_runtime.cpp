// libhsa-runtime64.so.1, as far as rocprof-rs needs it to look at the machine before a run.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <set>

#include "definitions.h"

namespace {

constexpr auto kOutOfResources = static_cast<hsa_status_t>(0x1008);

sim::World world;
std::set<std::string> other_verbs;

}  // namespace

extern "C" hsa_status_t hsa_init() {
  sim::add_standard_counters(world);
  if (const char* script = getenv("SIM_MACHINE"))
    for (sim::Command& command : sim::read_script(script))
      if (!sim::define(world, command)) other_verbs.insert(command.verb());
  if (other_verbs.count("abort")) abort();
  if (other_verbs.count("no_driver")) return kOutOfResources;
  if (world.gpus.empty() && !other_verbs.count("no_gpu"))
    world.gpus.push_back({"gfx90a", "Stand-in GPU", world.cpus, world.cpus});

  const char* tools = getenv("HSA_TOOLS_LIB");
  if (!tools) return HSA_STATUS_SUCCESS;
  void* host = dlopen(tools, RTLD_NOW);
  if (!host) {
    fprintf(stderr, "Tool lib \"%s\" failed to load.\n", tools);
    return HSA_STATUS_SUCCESS;
  }
  reinterpret_cast<decltype(&sim_init)>(dlsym(host, "sim_init"))(&world);
  return HSA_STATUS_SUCCESS;
}

// rocprof-rs asks only for aqlprofile's table, to see whether that library is installed.
extern "C" hsa_status_t hsa_system_get_major_extension_table(uint16_t, uint16_t, size_t, void*) {
  return other_verbs.count("no_aqlprofile") ? HSA_STATUS_ERROR : HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) {
  for (uint64_t place = 0; place < world.cpus + world.gpus.size(); ++place)
    if (const hsa_status_t status = visit({place}, data)) return status;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t what, void* value) {
  if (what != HSA_AGENT_INFO_DEVICE) return HSA_STATUS_ERROR;
  *static_cast<uint32_t*>(value) =
      agent.handle < world.cpus ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU;
  return HSA_STATUS_SUCCESS;
}
