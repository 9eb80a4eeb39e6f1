// Writes the roctx calls that librocprof-preload.so has kept from before roctracer was loaded.
#include "plugin_early_ranges.h"

#include <dlfcn.h>
#include <roctracer_plugin.h>
#include <roctracer_roctx.h>
#include <unistd.h>

#include <ctime>

#include "plugin_shim.h"
#include "preload/early_ranges.h"

namespace rocprof::plugin {
namespace {

// `context` points to the difference between HSA's clock and CLOCK_BOOTTIME.
void write_call(const preload::EarlyCall& call, void* context) {
  roctracer_record_t record{};
  record.domain = ACTIVITY_DOMAIN_ROCTX;
  record.op = static_cast<uint32_t>(call.call);
  record.begin_ns = record.end_ns = call.time_ns + *static_cast<uint64_t*>(context);
  record.process_id = getpid();
  record.thread_id = call.thread;
  roctx_api_data_t data{};
  data.args.message = call.message;
  data.args.id = call.id;
  roctracer_plugin_write_callback_record(&record, &data);
}

}  // namespace

void write_early_ranges() try {
  const auto take = reinterpret_cast<decltype(&rocprof_preload_take_early_ranges)>(
      dlsym(RTLD_DEFAULT, "rocprof_preload_take_early_ranges"));
  if (!take) return void(dlerror());
  // HSA's clock is read first, so that an early call never seems later than one that follows.
  uint64_t offset = timestamp();
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  offset -= now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
  take(write_call, &offset);
} catch (const std::exception&) {
  // The plugin has already warned that it has no clock.
}

}  // namespace rocprof::plugin
