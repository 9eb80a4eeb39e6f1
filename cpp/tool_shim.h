// What the shim offers to Rust; rust/tool/src/bridge.rs is the other half. No ROCm type appears
// here, so cargo can compile the generated bridge without ROCm's headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

#include "rocprof-collect/src/bridge.rs.h"
#include "rust/cxx.h"

namespace rust::behavior {
// cxx's own version lets through whatever is not a std::exception, which would abort the program.
template <typename Try, typename Fail>
static void trycatch(Try&& call, Fail&& fail) noexcept try {
  call();
} catch (const std::exception& error) {
  fail(error.what());
} catch (...) {
  fail("unknown exception");
}
}  // namespace rust::behavior

namespace rocprof {

// Defined by the generated bridge.
struct DispatchTimes;
struct HostLibrary;
struct HostSettings;
struct KernelTicks;
struct MetricInfo;
struct QueueIndexes;
struct Reading;
struct TraceBuffer;

// Opaque stand-ins for ROCm's structs, which Rust only hands back.
struct DispatchRecord {};
struct Settings {};
struct Submission {};

// A profiling context with the features that it points into. Destroying it closes it.
class Context {
 public:
  virtual ~Context() = default;
};

HostLibrary find_host();
bool bind_host();
HostSettings read_settings(const Settings& settings);
void write_settings(Settings& settings, const HostSettings& values);

rust::Vec<AgentInfo> agents();
void list_metrics(uint64_t agent, rust::Vec<MetricInfo>& listed);
void set_callbacks();
void pause_callbacks();
void resume_callbacks();
void remove_callbacks();
void intercept_hsa_calls();
rust::Vec<uint8_t> kernel_symbol(uint64_t agent, uint64_t kernel_object);
QueueIndexes queue_indexes(size_t queue);
bool packet_is_valid(size_t queue, uint64_t index);
void probe_handler_thread();

void enable_times(size_t queue);
void watch_packets(size_t queue);
uint64_t ticks_per_second();
uint64_t ticks_now();
KernelTicks kernel_ticks(uint64_t agent, uint64_t signal);
uint64_t create_signal(uint64_t consumer);
void destroy_signal(uint64_t signal);
int64_t signal_value(uint64_t signal);
void rearm_signal(uint64_t signal);
void fire_signal(uint64_t signal);
void wait_for_any_signal(rust::Slice<const uint64_t> signals);
void forward_signal(uint64_t from, uint64_t to);
void replace_signal(Submission& submission, uint64_t signal);

std::unique_ptr<Context> new_context();
void add_counter(Context& context, rust::Str name);
void add_trace(Context& context, rust::Str name, bool host_copies);
void add_trace_parameter(Context& context, uint32_t id, uint32_t value);
void open_context(Context& context, uint64_t agent, size_t token);
void attach(const Context& context, Submission& submission);
void read_context(Context& context);
Reading counter_reading(const Context& context, size_t counter);
size_t hardware_counters(const Context& context);
rust::Slice<const uint8_t> hardware_name(const Context& context, size_t counter);
Reading hardware_reading(const Context& context, size_t counter);
rust::Vec<TraceBuffer> trace_buffers(const Context& context);
rust::Slice<const uint8_t> trace_copy(const Context& context);

DispatchTimes record_times(const DispatchRecord* record);
void free_record(const DispatchRecord* record);

}  // namespace rocprof
