// Stands in for roctx.
#include "stand_in.h"

namespace {

uint64_t report_call(uint32_t function, const char* message, uint64_t id = 0) {
  struct {
    const char* message;
    uint64_t id;
  } data{message, id};
  if (const stand_in::Report to = stand_in::report) to(stand_in::roctx, function, &data);
  return id;
}

std::atomic<uint64_t> ranges;

}  // namespace

extern "C" {
void roctxMarkA(const char* message) { report_call(0, message); }
int roctxRangePushA(const char* message) { return report_call(1, message); }
int roctxRangePop() { return report_call(2, nullptr); }
uint64_t roctxRangeStartA(const char* message) { return report_call(3, message, ++ranges); }
void roctxRangeStop(uint64_t id) { report_call(4, nullptr, id); }
}
