// Describes HSA's agents, for a bridge that has a struct with these fields.
#pragma once

#include "loaded_library.h"
#include "rocm_headers.h"

namespace rocprof {

// `get_info` is hsa_agent_get_info.
template <class AgentInfo, class GetInfo>
AgentInfo describe_agent(hsa_agent_t agent, GetInfo get_info) {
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

}  // namespace rocprof
