// The host's errors, agents and registered callbacks.
#include "host.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>

namespace sim {
namespace {

using namespace std::string_literals;

std::atomic<bool> finalised{false};
thread_local const char* last_error = "";

__attribute__((destructor)) void finalise() { finalised = true; }

}  // namespace

Host* current = nullptr;

Host& live_host(const char* use) {
  if (finalised) die(std::string(use) + " after the host's destructor");
  return *current;
}

void die(const std::string& reason) {
  fprintf(stderr, "stand-in host: %s\n", reason.c_str());
  abort();
}

hsa_status_t fail(const char* message) {
  last_error = message;
  // The rocprof script discards the run's data when it finds this file.
  if (const char* session = getenv("ROCPROFILER_SESS")) std::ofstream(session + "/error"s);
  ++current->world.statistics.failed_calls;
  return HSA_STATUS_ERROR;
}

const Gpu& gpu_of(const World& world, hsa_agent_t agent) {
  const uint64_t place = agent.handle - agent_of(world, 0).handle;
  if (place >= world.gpus.size()) die("the agent is not a GPU");
  return world.gpus[place];
}

}  // namespace sim

using namespace sim;

uint32_t rocprofiler_version_major() { return current->world.api_major; }
uint32_t rocprofiler_version_minor() { return 0; }

hsa_status_t rocprofiler_error_string(const char** text) {
  live_host(__func__);
  *text = last_error;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_set_queue_callbacks(rocprofiler_queue_callbacks_t callbacks, void* data) {
  Host& host = live_host(__func__);
  const std::lock_guard lock(host.queue_mutex);
  if (host.callback_data) die("the queue callbacks are set twice");
  host.callbacks = callbacks;
  host.callback_data = data;
  host.dispatch_callback = callbacks.dispatch;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_start_queue_callbacks() {
  Host& host = live_host(__func__);
  host.dispatch_callback = host.callbacks.dispatch;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_stop_queue_callbacks() {
  live_host(__func__).dispatch_callback = nullptr;
  return HSA_STATUS_SUCCESS;
}

// Only this call is safe after the destructor, because the real one just clears static variables.
hsa_status_t rocprofiler_remove_queue_callbacks() {
  const std::lock_guard lock(current->queue_mutex);
  current->callbacks = {};
  current->dispatch_callback = nullptr;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t rocprofiler_set_hsa_callbacks(rocprofiler_hsa_callbacks_t callbacks, void* data) {
  Host& host = live_host(__func__);
  host.hsa_callbacks = callbacks;
  host.hsa_callback_data = data;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) {
  const World& world = live_host(__func__).world;
  for (uint64_t place = 0; place < world.cpus + world.gpus.size(); ++place)
    if (const hsa_status_t status = visit({kFirstAgent + place}, data)) return status;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t what, void* value) {
  const World& world = live_host(__func__).world;
  const uint32_t place = agent.handle - kFirstAgent;
  const bool is_cpu = place < world.cpus;
  const Gpu described = is_cpu ? Gpu{"CPU", "CPU", place, place} : gpu_of(world, agent);
  constexpr size_t kNameBytes = 64;
  switch (static_cast<uint32_t>(what)) {
    case HSA_AGENT_INFO_DEVICE:
      *static_cast<uint32_t*>(value) = is_cpu ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU;
      break;
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID:
      *static_cast<uint32_t*>(value) = described.node;
      break;
    case HSA_AGENT_INFO_NAME:
      snprintf(static_cast<char*>(value), kNameBytes, "%s", described.target.c_str());
      break;
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
      snprintf(static_cast<char*>(value), kNameBytes, "%s", described.product.c_str());
      break;
    default:
      return HSA_STATUS_ERROR;
  }
  return HSA_STATUS_SUCCESS;
}
