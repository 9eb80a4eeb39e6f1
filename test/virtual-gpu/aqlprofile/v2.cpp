// aqlprofile's second interface, which rocprofiler-sdk uses. It counts the same values as the
// first.
#include <aqlprofile-sdk/aql_profile_v2.h>

#include <cstring>
#include <iterator>
#include <map>
#include <memory>
#include <vector>

#include "window.h"

namespace {

using Event = aqlprofile_pmc_event_t;

// A dimension's id is its position here, as in AMD's library.
constexpr const char* kDimensions[] = {"XCD", "AID", "SE", "SA", "WGP", "INSTANCE"};
constexpr int kShaderEngine = 2, kInstance = 5;

// What a handle points to.
struct Profile {
  std::vector<Event> events;
  aqlprofile_memory_dealloc_callback_t free;
  void* allocator_data;
  void* commands = nullptr;
  void* output = nullptr;  // unused, but allocated so that a profile costs what it does with AMD's

  vgpu::Window& window() const { return *static_cast<vgpu::Window*>(commands); }

  ~Profile() {
    for (void* buffer : {commands, output})
      if (buffer) free(buffer, allocator_data);
  }
};

Profile* profile_of(aqlprofile_handle_t handle) {
  return reinterpret_cast<Profile*>(handle.handle);
}

bool is_valid(const Event& event) {
  const vgpu::Block* block = vgpu::find_block(event.block_name);
  return block && event.block_index < block->instances;
}

bool fits_hardware(const std::vector<Event>& events) {
  std::map<std::pair<unsigned, uint32_t>, uint32_t> used;
  for (const Event& event : events) {
    if (!is_valid(event)) return false;
    if (++used[{event.block_name, event.block_index}] >
        vgpu::find_block(event.block_name)->counters)
      return false;
  }
  return true;
}

aqlprofile_buffer_desc_flags_t shared_memory(aqlprofile_memory_hint_t hint) {
  aqlprofile_buffer_desc_flags_t flags{};
  flags.host_access = flags.device_access = 1;
  flags.memory_hint = hint;
  return flags;
}

void build_packet(hsa_ext_amd_aql_pm4_packet_t& out, vgpu::Reading* destination) {
  vgpu::CounterPacket packet;
  packet.destination = destination;
  memcpy(&out, &packet, sizeof packet);
}

}  // namespace

// Every agent has the same blocks, so one handle serves for all.
hsa_status_t aqlprofile_register_agent(aqlprofile_agent_handle_t* agent,
                                       const aqlprofile_agent_info_t*) {
  agent->handle = 0;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t aqlprofile_get_pmc_info(const aqlprofile_pmc_profile_t* profile,
                                     aqlprofile_pmc_info_type_t what, void* value) {
  if (what == AQLPROFILE_INFO_BLOCK_ID)
    return hsa_ven_amd_aqlprofile_get_info(nullptr, HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID, value);
  if (what != AQLPROFILE_INFO_BLOCK_COUNTERS) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const vgpu::Block* block = vgpu::find_block(profile->events[0].block_name);
  if (!block) return HSA_STATUS_ERROR;
  *static_cast<uint32_t*>(value) = block->counters;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t aqlprofile_validate_pmc_event(aqlprofile_agent_handle_t, const Event* event,
                                           bool* valid) {
  *valid = is_valid(*event);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t aqlprofile_iterate_event_ids(aqlprofile_eventname_callback_t callback, void* data) {
  for (size_t id = 0; id < std::size(kDimensions); ++id) {
    const hsa_status_t status = callback(id, kDimensions[id], data);
    if (status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

// An event's samples are numbered through the shader engines of one instance after another.
hsa_status_t aqlprofile_iterate_event_coord(aqlprofile_agent_handle_t, Event event, uint64_t sample,
                                            aqlprofile_coordinate_callback_t callback, void* data) {
  const vgpu::Block* block = vgpu::find_block(event.block_name);
  if (!block) return HSA_STATUS_ERROR;
  callback(0, kInstance, block->instances, sample / block->samples, kDimensions[kInstance], data);
  if (block->samples > 1)
    callback(1, kShaderEngine, block->samples, sample % block->samples, kDimensions[kShaderEngine],
             data);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t aqlprofile_pmc_create_packets(aqlprofile_handle_t* handle,
                                           aqlprofile_pmc_aql_packets_t* packets,
                                           aqlprofile_pmc_profile_t request,
                                           aqlprofile_memory_alloc_callback_t allocate,
                                           aqlprofile_memory_dealloc_callback_t free,
                                           aqlprofile_memory_copy_t, void* data) {
  std::unique_ptr<Profile> profile(
      new Profile{{request.events, request.events + request.event_count}, free, data});
  if (!fits_hardware(profile->events)) return HSA_STATUS_ERROR;

  size_t output_bytes = 0;
  for (const Event& event : profile->events)
    output_bytes += vgpu::find_block(event.block_name)->samples * sizeof(uint64_t);
  hsa_status_t status = allocate(&profile->output, output_bytes,
                                 shared_memory(AQLPROFILE_MEMORY_HINT_DEVICE_UNCACHED), data);
  if (status != HSA_STATUS_SUCCESS) return status;
  status = allocate(&profile->commands, vgpu::kCommandBufferBytes,
                    shared_memory(AQLPROFILE_MEMORY_HINT_DEVICE_NONCOHERENT), data);
  if (status != HSA_STATUS_SUCCESS) return status;

  vgpu::Window& window = profile->window() = {};
  build_packet(packets->start_packet, &window.begin);
  build_packet(packets->read_packet, &window.end);
  build_packet(packets->stop_packet, nullptr);
  handle->handle = reinterpret_cast<uint64_t>(profile.release());
  return HSA_STATUS_SUCCESS;
}

void aqlprofile_pmc_delete_packets(aqlprofile_handle_t handle) { delete profile_of(handle); }

hsa_status_t aqlprofile_pmc_iterate_data(aqlprofile_handle_t handle,
                                         aqlprofile_pmc_data_callback_t callback, void* data) {
  const Profile* profile = profile_of(handle);
  if (!profile) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  for (const Event& event : profile->events) {
    const vgpu::Block& block = *vgpu::find_block(event.block_name);
    const uint64_t total =
        profile->window().count({event.block_name, event.block_index, event.event_id});
    for (uint32_t s = 0; s < block.samples; ++s) {
      const hsa_status_t status =
          callback(event, event.block_index * block.samples + s, block.share(total, s), data);
      if (status == HSA_STATUS_INFO_BREAK) return HSA_STATUS_SUCCESS;
      if (status != HSA_STATUS_SUCCESS) return status;
    }
  }
  return HSA_STATUS_SUCCESS;
}

// The sdk imports the functions for thread traces, which only the first interface emulates.
hsa_status_t aqlprofile_att_create_packets(aqlprofile_handle_t*,
                                           aqlprofile_att_control_aql_packets_t*,
                                           aqlprofile_att_profile_t,
                                           aqlprofile_memory_alloc_callback_t,
                                           aqlprofile_memory_dealloc_callback_t,
                                           aqlprofile_memory_copy_t, void*) {
  return HSA_STATUS_ERROR;
}

hsa_status_t aqlprofile_att_codeobj_marker(hsa_ext_amd_aql_pm4_packet_t*, aqlprofile_handle_t*,
                                           aqlprofile_att_codeobj_data_t,
                                           aqlprofile_memory_alloc_callback_t,
                                           aqlprofile_memory_dealloc_callback_t, void*) {
  return HSA_STATUS_ERROR;
}

hsa_status_t aqlprofile_att_iterate_data(aqlprofile_handle_t, aqlprofile_att_data_callback_t,
                                         void*) {
  return HSA_STATUS_ERROR;
}

void aqlprofile_att_delete_packets(aqlprofile_handle_t) {}
