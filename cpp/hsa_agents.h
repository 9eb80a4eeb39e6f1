// Lists HSA's agents, for the tool library and the sdk client.
#pragma once

#include "loaded_library.h"
#include "rocm_headers.h"
#include "rocprof-collect/src/bridge.rs.h"

namespace rocprof {

using GetAgentInfo = decltype(&::hsa_agent_get_info);

inline AgentInfo describe_agent(hsa_agent_t agent, GetAgentInfo get_info) {
  const auto get = [&](uint32_t what, void* value) {
    get_info(agent, static_cast<hsa_agent_info_t>(what), value);
  };
  uint32_t type = ~0u, node_id = 0, cus = 0, clock_mhz = 0;
  char target[65] = {}, name[65] = {};
  get(HSA_AGENT_INFO_DEVICE, &type);
  get(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID, &node_id);
  get(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, &cus);
  get(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY, &clock_mhz);
  get(HSA_AGENT_INFO_NAME, target);
  get(HSA_AMD_AGENT_INFO_PRODUCT_NAME, name);
  return {agent.handle,
          type == HSA_DEVICE_TYPE_CPU,
          type == HSA_DEVICE_TYPE_GPU,
          node_id,
          cus,
          clock_mhz,
          lossy(target),
          lossy(name)};
}

inline rust::Vec<AgentInfo> list_agents(decltype(&::hsa_iterate_agents) iterate,
                                        GetAgentInfo get_info) {
  struct Search {
    GetAgentInfo get_info;
    rust::Vec<AgentInfo> found;
  } search{get_info, {}};
  const auto visit = [](hsa_agent_t agent, void* data) {
    auto& [get_info, found] = *static_cast<Search*>(data);
    found.push_back(describe_agent(agent, get_info));
    return HSA_STATUS_SUCCESS;
  };
  if (const hsa_status_t status = iterate(visit, &search); status != HSA_STATUS_SUCCESS)
    throw std::runtime_error("hsa_iterate_agents returned " + std::to_string(status));
  return std::move(search.found);
}

}  // namespace rocprof
