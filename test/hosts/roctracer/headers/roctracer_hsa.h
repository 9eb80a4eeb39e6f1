// A stand-in; see roctracer_plugin.h. Like the real one, it leaves a stream in hexadecimal, and
// aborts at a call that it does not know.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <ostream>
#include <utility>

enum hsa_status_t { HSA_STATUS_SUCCESS, HSA_STATUS_ERROR = 0x1000 };
enum hsa_device_type_t { HSA_DEVICE_TYPE_CPU, HSA_DEVICE_TYPE_GPU };
enum hsa_agent_info_t { HSA_AGENT_INFO_DEVICE = 17 };
enum hsa_op_id_t { HSA_OP_ID_DISPATCH, HSA_OP_ID_COPY, HSA_OP_ID_BARRIER, HSA_OP_ID_RESERVED1 };
enum hsa_evt_id_t { HSA_EVT_ID_ALLOCATE };
enum hsa_api_id_t {
  HSA_API_ID_hsa_init,
  HSA_API_ID_hsa_shut_down,
  HSA_API_ID_hsa_isa_from_name,
  HSA_API_ID_hsa_signal_load_relaxed,
  HSA_API_ID_DISPATCH,
};

struct hsa_agent_t {
  uint64_t handle;
};

struct hsa_api_data_t {
  uint64_t correlation_id;
  uint64_t uint64_t_retval;
  struct {
    uint64_t word;
  } args;
};
using hsa_api_data_pair_t = std::pair<uint32_t, hsa_api_data_t>;

inline std::ostream& operator<<(std::ostream& out, const hsa_api_data_pair_t& pair) {
  const auto& [call, data] = pair;
  if (call >= HSA_API_ID_DISPATCH) abort();
  if (call == HSA_API_ID_hsa_init) out << "hsa_init(";
  if (call == HSA_API_ID_hsa_shut_down) out << "hsa_shut_down(";
  if (call == HSA_API_ID_hsa_isa_from_name)
    out << "hsa_isa_from_name(0x" << std::hex << data.args.word;
  if (call == HSA_API_ID_hsa_signal_load_relaxed)
    out << "hsa_signal_load_relaxed({handle=" << data.args.word << "}";
  return out << ") = " << data.uint64_t_retval;
}

extern "C" {
hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data);
hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value);
}
