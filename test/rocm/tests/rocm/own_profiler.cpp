// A profiler inside the program, which uses roctracer as PyTorch's and JAX's do. It prints what it
// got.
#include <hip/hip_runtime_api.h>
#include <roctracer_ext.h>
#include <roctracer_hip.h>
#include <roctracer_roctx.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace {

std::atomic<int> launches, kernels, marks;
roctracer_pool_t* pool;

void check(int status) {
  if (status != 0) abort();
}

void on_call(uint32_t domain, uint32_t operation, const void* data, void* argument) {
  check(argument != &launches);
  if (domain == ACTIVITY_DOMAIN_ROCTX) return void(++marks);
  const auto* call = static_cast<const hip_api_data_t*>(data);
  if (call->phase == ACTIVITY_API_PHASE_ENTER) return void(*call->phase_data = 42);
  check(*call->phase_data != 42);
  launches += operation == HIP_API_ID_hipLaunchKernel;
}

void on_work(const char* begin, const char* end, void*) {
  for (auto* record = (const roctracer_record_t*)begin; (const char*)record < end; ++record)
    kernels += record->op == HIP_OP_ID_DISPATCH;
}

}  // namespace

// PyTorch's profiler opens a pool of its own, and JAX's the default one.
extern "C" void enable(uintptr_t has_own_pool) {
  check(roctracer_enable_domain_callback(ACTIVITY_DOMAIN_HIP_API, on_call, &launches));
  check(roctracer_disable_op_callback(ACTIVITY_DOMAIN_HIP_API, HIP_API_ID_hipMemcpy));
  roctracer_properties_t properties{};
  properties.buffer_size = 0x4000;
  properties.buffer_callback_fun = on_work;
  check(roctracer_open_pool_expl(&properties, has_own_pool ? &pool : nullptr));
  check(roctracer_enable_domain_activity_expl(ACTIVITY_DOMAIN_HIP_OPS, pool));
}

extern "C" void enable_marks() {
  check(roctracer_enable_op_callback(ACTIVITY_DOMAIN_ROCTX, ROCTX_API_ID_roctxMarkA, on_call,
                                     &launches));
}

extern "C" void start() { roctracer_start(); }

extern "C" void stop() {
  check(hipDeviceSynchronize());
  roctracer_stop();
}

extern "C" void disable() {
  check(roctracer_disable_domain_callback(ACTIVITY_DOMAIN_HIP_API));
  check(roctracer_disable_domain_activity(ACTIVITY_DOMAIN_HIP_OPS));
  check(roctracer_flush_activity_expl(pool));
  check(roctracer_close_pool_expl(pool));
  printf("own profile: %d launches, %d kernels, %d marks\n", +launches, +kernels, +marks);
}
