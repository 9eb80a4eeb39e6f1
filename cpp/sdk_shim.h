// What rust/sdk/src/bridge.rs calls. That file describes each function.
#pragma once

#include <cstddef>
#include <cstdint>

#include "rocprof-collect/src/bridge.rs.h"
#include "rust/cxx.h"

namespace rocprof::sdk {

enum class Api : uint8_t;
struct CounterInfo;
struct Dimension;
struct Function;
struct Parameter;
struct SdkAgent;

// These are in sdk_shim.cpp.
rust::Vec<uint8_t> bind_sdk();
uint64_t timestamp();
uint64_t create_context();
void start_context(uint64_t context);
void stop_context(uint64_t context);
void follow_runtimes(uint64_t context);
void follow_markers(uint64_t context);
void follow_dispatches(uint64_t context);
void follow_copies(uint64_t context);
void follow_hsa_calls(uint64_t context, Api api, rust::Slice<const int32_t> functions);
void follow_calls(uint64_t context, Api api, rust::Slice<const int32_t> functions);
rust::Vec<Function> functions(Api api);
rust::Vec<Parameter> parameters(Api api, int32_t function, rust::Slice<const uint8_t> payload);
rust::Vec<SdkAgent> sdk_agents();
bool is_finalizing();

// These are in sdk_counters.cpp.
void follow_counters(uint64_t context);
rust::Vec<CounterInfo> counters(uint64_t agent);
Dimension instance_dimension(uint64_t counter);
void add_definitions(rust::Str yaml);
uint64_t create_config(uint64_t agent, rust::Slice<const uint64_t> counters);
void destroy_config(uint64_t config);
uint64_t counter_of(uint64_t record);
size_t position_of(uint64_t record, uint64_t dimension);

// These are in sdk_process.cpp.
void bind_process();
rust::Vec<AgentInfo> hsa_agents();
rust::Vec<uint8_t> kernel_descriptor(uint64_t kernel_object);
rust::Vec<uint8_t> demangle(rust::Slice<const uint8_t> symbol);
void report_exit_status();
size_t runtime_function(rust::Str name);
void start_flush_thread();
void disable_sdk();
bool forget_copies(int64_t count);
bool keep_early_marker(uint32_t kind, uint64_t id, rust::Slice<const uint8_t> message);
void take_early_markers();

}  // namespace rocprof::sdk
