#pragma once

namespace rocprof::plugin {

// Call this once the trace is open, and before roctracer delivers a record.
void write_early_ranges();

}  // namespace rocprof::plugin
