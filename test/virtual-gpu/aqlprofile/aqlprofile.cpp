// Stand-in for libhsa-amd-aqlprofile64.so. Every counter reads as its weight times the wavefronts
// that ran on the queue between the start packet and the stop packet. thread_trace.h describes what
// a trace holds.
#include <algorithm>
#include <cstring>

#include "../counter_packet.h"
#include "../thread_trace.h"
#include "blocks.h"
#include "window.h"

namespace {

using Profile = hsa_ven_amd_aqlprofile_profile_t;
using Parameter = hsa_ven_amd_aqlprofile_parameter_t;
using vgpu::kCommandBufferBytes;
using vgpu::ThreadTrace;
using vgpu::Window;
using Packet = hsa_ext_amd_aql_pm4_packet_t;

thread_local const char* last_error = "";

hsa_status_t fail(const char* reason) {
  last_error = reason;
  return HSA_STATUS_ERROR;
}

Window& window(const Profile* p) { return *static_cast<Window*>(p->command_buffer.ptr); }

hsa_status_t build_packet(void* out, vgpu::Reading* destination, ThreadTrace* trace = nullptr,
                          uint64_t* trace_begin = nullptr) {
  vgpu::CounterPacket packet;
  packet.destination = destination;
  packet.trace = trace;
  packet.trace_begin = trace_begin;
  memcpy(out, &packet, sizeof packet);
  return HSA_STATUS_SUCCESS;
}

bool is_concurrent(const Profile* p) {
  for (uint32_t i = 0; i < p->parameter_count; ++i)
    if (p->parameters[i].parameter_name == HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_K_CONCURRENT)
      return true;
  return false;
}

bool is_trace(const Profile* p) { return p->type == HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_TRACE; }

ThreadTrace& trace(const Profile* p) { return *static_cast<ThreadTrace*>(p->command_buffer.ptr); }

// The last SE_MASK counts. Without one, every engine is traced.
uint32_t engine_mask(const Profile* p) {
  uint32_t mask = ~0u;
  for (uint32_t i = 0; i < p->parameter_count; ++i)
    if (p->parameters[i].parameter_name == HSA_VEN_AMD_AQLPROFILE_PARAMETER_NAME_SE_MASK)
      mask = p->parameters[i].value;
  return mask;
}

// The caller chooses the size of a trace's output buffer.
hsa_status_t start_trace(Profile* p, Packet* packet) {
  if (p->event_count) return fail("SPM is not emulated");
  if (!packet) {
    p->command_buffer.size = sizeof(ThreadTrace) + p->parameter_count * sizeof(Parameter);
    return HSA_STATUS_SUCCESS;
  }

  ThreadTrace& t = trace(p) = {};
  auto* parameters = reinterpret_cast<Parameter*>(&t + 1);
  std::copy_n(p->parameters, p->parameter_count, parameters);
  t.parameters = parameters;
  t.parameter_count = p->parameter_count;

  auto* words = static_cast<uint16_t*>(p->output_buffer.ptr);
  const uint32_t capacity = p->output_buffer.size / sizeof *words / ThreadTrace::kEngines;
  const uint32_t mask = engine_mask(p);
  for (unsigned n = 0; n < ThreadTrace::kEngines; ++n)
    if (mask >> n & 1) t.engines[n] = {words + n * capacity, capacity, 0};
  return build_packet(packet, nullptr, nullptr, &t.begin);
}

// Like AMD's library, makes no call for an engine that SE_MASK leaves out.
hsa_status_t iterate_trace(const Profile* p, hsa_ven_amd_aqlprofile_data_callback_t callback,
                           void* data) {
  if (p->event_count) return fail("PC sampling is not emulated");
  for (unsigned n = 0; n < ThreadTrace::kEngines; ++n) {
    const ThreadTrace::Engine& engine = trace(p).engines[n];
    if (!engine.words) continue;
    hsa_ven_amd_aqlprofile_info_data_t sample{};
    sample.sample_id = n;
    sample.trace_data.ptr = engine.words;
    sample.trace_data.size = engine.length * sizeof *engine.words;
    const hsa_status_t status = callback(HSA_VEN_AMD_AQLPROFILE_INFO_TRACE_DATA, &sample, data);
    if (status == HSA_STATUS_INFO_BREAK) break;
    if (status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

}  // namespace

uint32_t hsa_ven_amd_aqlprofile_version_major() { return HSA_AQLPROFILE_VERSION_MAJOR; }
uint32_t hsa_ven_amd_aqlprofile_version_minor() { return HSA_AQLPROFILE_VERSION_MINOR; }

hsa_status_t hsa_ven_amd_aqlprofile_error_string(const char** text) {
  *text = last_error;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_aqlprofile_validate_event(hsa_agent_t,
                                                   const hsa_ven_amd_aqlprofile_event_t* event,
                                                   bool* valid) {
  const vgpu::Block* block = vgpu::find_block(event->block_name);
  *valid = block && event->block_index < block->instances;
  return HSA_STATUS_SUCCESS;
}

// Without a packet, this only reports the buffer sizes.
hsa_status_t hsa_ven_amd_aqlprofile_start(Profile* p, Packet* packet) {
  if (is_trace(p)) return start_trace(p, packet);
  if (packet) {
    window(p) = {};
    return build_packet(packet, &window(p).begin);
  }
  p->command_buffer.size = kCommandBufferBytes;
  p->output_buffer.size = 0;
  for (uint32_t i = 0; i < p->event_count; ++i) {
    const vgpu::Block* block = vgpu::find_block(p->events[i].block_name);
    if (!block) return fail("unknown block");
    p->output_buffer.size += block->samples * sizeof(uint64_t);
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_aqlprofile_stop(const Profile* p, Packet* packet) {
  if (is_trace(p)) return build_packet(packet, nullptr, &trace(p));
  return build_packet(packet, &window(p).end);
}

// In concurrent mode the host builds two reads, for before and after the kernel.
hsa_status_t hsa_ven_amd_aqlprofile_read(const Profile* p, Packet* packet) {
  if (is_trace(p)) return fail("a trace has no read packet");
  Window& w = window(p);
  return build_packet(packet, is_concurrent(p) && w.reads_built++ == 0 ? &w.begin : &w.end);
}

hsa_status_t hsa_ven_amd_aqlprofile_legacy_get_pm4(const Packet*, void*) {
  return fail("gfx8 is not emulated");
}

hsa_status_t hsa_ven_amd_aqlprofile_get_info(const Profile* p,
                                             hsa_ven_amd_aqlprofile_info_type_t what, void* value) {
  switch (what) {
    case HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID: {
      auto* query = static_cast<hsa_ven_amd_aqlprofile_id_query_t*>(value);
      const vgpu::Block* block = vgpu::find_block(query->name);
      if (!block) return fail("unknown block");
      query->id = block->id;
      query->instance_count = block->instances;
      return HSA_STATUS_SUCCESS;
    }
    case HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS: {
      const vgpu::Block* block = vgpu::find_block(p->events[0].block_name);
      if (!block) return fail("unknown block");
      *static_cast<uint32_t*>(value) = block->counters;
      return HSA_STATUS_SUCCESS;
    }
    case HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD:
    case HSA_VEN_AMD_AQLPROFILE_INFO_DISABLE_CMD:
      if (value) return build_packet(value, nullptr);
      const_cast<Profile*>(p)->command_buffer.size =
          kCommandBufferBytes;  // the size query's protocol
      return HSA_STATUS_SUCCESS;
    default:
      return fail("attribute is not emulated");
  }
}

hsa_status_t hsa_ven_amd_aqlprofile_iterate_data(const Profile* p,
                                                 hsa_ven_amd_aqlprofile_data_callback_t callback,
                                                 void* data) {
  if (is_trace(p)) return iterate_trace(p, callback, data);
  for (uint32_t i = 0; i < p->event_count; ++i) {
    const vgpu::Block& block = *vgpu::find_block(p->events[i].block_name);
    const uint64_t total = window(p).count(p->events[i]);
    for (uint32_t s = 0; s < block.samples; ++s) {
      hsa_ven_amd_aqlprofile_info_data_t sample{};
      sample.sample_id = s;
      sample.pmc_data.event = p->events[i];
      sample.pmc_data.result = block.share(total, s);
      const hsa_status_t status = callback(HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA, &sample, data);
      if (status == HSA_STATUS_INFO_BREAK) return HSA_STATUS_SUCCESS;
      if (status != HSA_STATUS_SUCCESS) return status;
    }
  }
  return HSA_STATUS_SUCCESS;
}
