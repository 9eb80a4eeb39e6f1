// Stands in for roctracer's header where there is no ROCm. Its layouts are not ROCm's, so a plugin
// that is built against it serves only the stand-in host.
#pragma once

#include <cstdint>

#define ROCTRACER_VERSION_MAJOR 4
#define ROCTRACER_VERSION_MINOR 1
#define ROCTRACER_EXPORT __attribute__((visibility("default")))

enum activity_domain_t {
  ACTIVITY_DOMAIN_HSA_API,
  ACTIVITY_DOMAIN_HSA_OPS,
  ACTIVITY_DOMAIN_HIP_OPS,
  ACTIVITY_DOMAIN_HIP_API,
  ACTIVITY_DOMAIN_ROCTX = 6,
  ACTIVITY_DOMAIN_HSA_EVT,
  ACTIVITY_DOMAIN_NUMBER,
};
enum roctracer_status_t { ROCTRACER_STATUS_SUCCESS, ROCTRACER_STATUS_ERROR = -1 };
using roctracer_timestamp_t = uint64_t;

struct activity_record_s {
  uint32_t domain, kind, op, process_id, thread_id;
  int device_id;
  uint64_t queue_id, correlation_id, begin_ns, end_ns;
  const char* kernel_name;
  uint64_t bytes;
  struct {
    uint32_t se;
    uint64_t cycle, pc;
  } pc_sample;
};
using roctracer_record_t = activity_record_s;

extern "C" {
const char* roctracer_op_string(uint32_t domain, uint32_t op, uint32_t kind);
roctracer_status_t roctracer_get_timestamp(roctracer_timestamp_t* timestamp);
roctracer_status_t roctracer_next_record(const roctracer_record_t*, const roctracer_record_t**);

int roctracer_plugin_initialize(uint32_t major, uint32_t minor);
void roctracer_plugin_finalize();
int roctracer_plugin_write_callback_record(const roctracer_record_t* record, const void* data);
int roctracer_plugin_write_activity_records(const roctracer_record_t*, const roctracer_record_t*);
}
