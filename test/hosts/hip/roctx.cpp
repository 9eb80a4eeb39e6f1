// Stands in for roctx.
#include "stand_in.h"

namespace {

uint64_t tell(uint32_t function, const char* message, uint64_t id = 0) {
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
void roctxMarkA(const char* message) { tell(0, message); }
int roctxRangePushA(const char* message) { return tell(1, message); }
int roctxRangePop() { return tell(2, nullptr); }
uint64_t roctxRangeStartA(const char* message) { return tell(3, message, ++ranges); }
void roctxRangeStop(uint64_t id) { tell(4, nullptr, id); }
}
