// Lets a program use roctracer itself, as PyTorch's and JAX's profilers do, while it is traced.
#pragma once

#include <cstddef>
#include <cstdint>

#include "functions.h"

namespace rocprof::preload {

// How the file name of roctracer's tool begins. It is the client that makes the run's trace.
constexpr char kTracerTool[] = "libroctracer_tool";

// roctracer's numbers for its domains.
constexpr uint32_t kHipOperations = 2, kHipCalls = 3, kRoctxCalls = 6;

// The function through which HIP reports to roctracer, and its answer for "do not trace this".
using TracerCallback = int (*)(uint32_t domain, uint32_t operation, void* data);
constexpr int kNotTraced = -1;

// Carries out a call of one of CLIENT_FUNCTIONS.
Word handle_client_call(const Call&);

// Whether the program has asked any roctracer for records of its own.
bool is_program_a_client();

// Whether the program and the tool are clients of the same roctracer.
bool is_roctracer_shared();

// Notes the program's `roctracer_start` or `roctracer_stop`, for the records that it gets.
void set_program_stopped(bool is_stopped);

// Passes one of HIP's reports to a shared roctracer, for the clients that want it.
int report_to_clients(TracerCallback roctracer, uint32_t domain, uint32_t operation, void* data,
                      bool is_for_tool);

}  // namespace rocprof::preload

// Gives the size of hip_api_data_t, which only the plugin knows. It looks this up with dlsym.
extern "C" void rocprof_preload_set_hip_call_size(size_t bytes);
