// Stands in for the sdk's roctx, which loads the sdk at its first call.
#include <atomic>

#include "runtime.h"

using namespace stand_in;

namespace {

thread_local int depth = 0;
std::atomic<uint64_t> ranges;

Interceptor* sdk() {
  static Table table;
  [[maybe_unused]] static const bool is_registered = register_table("roctx", table);
  return table;
}

}  // namespace

extern "C" {

void roctxMarkA(const char* message) { Call(sdk(), __func__, message); }
int roctxRangePushA(const char* message) { return Call(sdk(), __func__, message).returns(depth++); }
int roctxRangePop() { return Call(sdk(), __func__).returns(depth ? --depth : -1); }
uint64_t roctxRangeStartA(const char* text) {
  return Call(sdk(), __func__, text).returns(++ranges);
}
void roctxRangeStop(uint64_t id) { Call(sdk(), __func__, id); }
int roctxProfilerPause(uint64_t) { return sdk(), 0; }
int roctxProfilerResume(uint64_t) { return sdk(), 0; }
}
