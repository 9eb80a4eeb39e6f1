// What a plugin calls in roctracer and HSA. The program exports these, so they also take the place
// of the real ones under AMD's plugin.
#include <roctracer_hsa.h>
#include <roctracer_plugin.h>

#include <chrono>
#include <cstdlib>

namespace {
constexpr uint64_t kCpu = 0xc0, kGpu = 0x55d0a1b2;
}

const char* roctracer_op_string(uint32_t domain, uint32_t op, uint32_t kind) {
  if (domain == ACTIVITY_DOMAIN_HSA_OPS) return op == HSA_OP_ID_RESERVED1 ? "PCSAMPLE" : "COPY";
  if (domain == ACTIVITY_DOMAIN_HIP_API) return "hipNewCall";
  const char* const kinds[] = {"KernelExecution", "CopyHostToDevice", "Marker"};
  return domain == ACTIVITY_DOMAIN_HIP_OPS && kind < 3 ? kinds[kind] : nullptr;
}

roctracer_status_t roctracer_get_timestamp(roctracer_timestamp_t* timestamp) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch() + std::chrono::hours(1);
  *timestamp = getenv("STAND_IN_CLOCK") ? std::chrono::nanoseconds(now).count() : 999;
  return ROCTRACER_STATUS_SUCCESS;
}

roctracer_status_t roctracer_next_record(const roctracer_record_t* record,
                                         const roctracer_record_t** next) {
  *next = record + 1;
  return ROCTRACER_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) {
  if (getenv("STAND_IN_NO_AGENTS")) return HSA_STATUS_ERROR;
  visit({kCpu}, data);
  return visit({kGpu}, data);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t, void* value) {
  *static_cast<hsa_device_type_t*>(value) =
      agent.handle == kCpu ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU;
  return HSA_STATUS_SUCCESS;
}
