// What rust/plugin does to the traced process, besides taking its records: it calls HIP and
// roctracer's tool. It names nothing of ROCm's, so that cargo can build without it.
#pragma once

#include <cstdint>

namespace rocprof::plugin {

// Finds the libraries, at each initialisation. The other functions then do not take the
// loader's lock, and do nothing where their library is missing.
void bind_process();
void release_process();

bool is_called_by_hip();
bool has_tracer_tool();
// Ends the tool's tracing, after it has delivered all that it holds.
void unload_tracer_tool();
// It is async-signal-safe, and only for a forked child.
void disable_tracer_tool();

bool traces_gpu_work();
void flush_gpu_work();
int32_t hip_device_count();
void synchronize(int32_t device);
// Makes one harmless call of each API that roctracer can trace.
void make_traced_calls(bool with_hip);

}  // namespace rocprof::plugin
