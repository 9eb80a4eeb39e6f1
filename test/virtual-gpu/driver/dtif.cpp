// What ROCr 7 needs from libdtif.so beyond an older thunk's functions, and rocprofiler-sdk from
// libdrm.
#include <fcntl.h>
#include <hsakmt/hsakmt.h>
#include <unistd.h>

#include <cerrno>

extern "C" {
#include <libdrm/amdgpu.h>
}

extern "C" {

// ROCr only checks that the instance is not null.
void* DtifCreate(const char*) {
  static char instance;
  return &instance;
}

void DtifDestroy() {}

// The sdk names a GPU only if it can open its render node.
int drmOpenRender(int) { return open("/dev/null", O_RDWR | O_CLOEXEC); }
int drmClose(int file) { return close(file); }
int drmCommandWriteRead(int, unsigned long, void*, unsigned long) { return -ENOSYS; }

}  // extern "C"

int amdgpu_device_initialize(int, uint32_t* major, uint32_t* minor, amdgpu_device_handle* device) {
  *major = 3;
  *minor = 0;
  hsaKmtGetAMDGPUDeviceHandle(0, reinterpret_cast<HsaAMDGPUDeviceHandle*>(device));
  return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle) { return 0; }
int amdgpu_device_get_fd(amdgpu_device_handle) { return -1; }
const char* amdgpu_get_marketing_name(amdgpu_device_handle) { return "Virtual GPU"; }
int amdgpu_bo_query_info(amdgpu_bo_handle, amdgpu_bo_info*) { return -ENOSYS; }
int amdgpu_bo_set_metadata(amdgpu_bo_handle, amdgpu_bo_metadata*) { return -ENOSYS; }

// Memory is aligned to a page only, which is enough because no kernel ever runs.
HSAKMT_STATUS hsaKmtAllocMemoryAlign(HSAuint32 node, HSAuint64 size, HSAuint64, HsaMemFlags flags,
                                     void** out) {
  return hsaKmtAllocMemory(node, size, flags, out);
}

// Every copy queue has an engine of its own here, so the choice of engine changes nothing.
HSAKMT_STATUS hsaKmtCreateQueueExt(HSAuint32 node, HSA_QUEUE_TYPE type, HSAuint32 percentage,
                                   HSA_QUEUE_PRIORITY priority, HSAuint32, void* base,
                                   HSAuint64 bytes, HsaEvent* event, HsaQueueResource* resource) {
  if (type == HSA_QUEUE_SDMA_BY_ENG_ID) type = HSA_QUEUE_SDMA;
  return hsaKmtCreateQueue(node, type, percentage, priority, base, bytes, event, resource);
}

HSAKMT_STATUS hsaKmtGetQueueInfo(HSA_QUEUEID, HsaQueueInfo* info) {
  *info = {};
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtModelEnabled(bool* enabled) {
  *enabled = false;
  return HSAKMT_STATUS_SUCCESS;
}
