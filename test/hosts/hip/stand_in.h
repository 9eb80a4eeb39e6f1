// What the stand-in libraries share. The state lives in the stand-in for ROCr.
#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>

namespace stand_in {

enum Domain : uint32_t { hsa_calls = 0, hsa_operations, hip_operations, hip_calls, roctx = 6 };

struct Record {
  uint32_t domain, kind, operation;
  uint64_t correlation, begin_ns, end_ns;
  uint32_t device;
  uint64_t queue;
  uint64_t detail;
};

struct CallData {
  uint64_t correlation;
  uint32_t phase;
  uint64_t arguments[16];
};

// roctracer's entry point. It is null until a tool has enabled a callback.
using Report = void (*)(Domain, uint32_t id, void* data);
extern std::atomic<Report> report;
// Whether roctracer's OnLoad has wrapped HSA.
extern std::atomic<bool> is_hsa_wrapped;

// Ids are given out on first use, so a tool that assumes ROCm's ids fails.
uint32_t id_of(const char* function);
const char* name_of(uint32_t id);

// This clock is ahead of the CPU's and runs faster. It reads 0 before hsa_init.
uint64_t now_ns();
void sleep_until(uint64_t time_ns);

// Reports a call's entry and its return.
class Call {
 public:
  Call(Domain domain, const char* function, std::initializer_list<uint64_t> arguments = {});
  ~Call();
  uint64_t correlation() const { return data_.correlation; }

 private:
  void report_call();
  Domain domain_;
  uint32_t id_;
  CallData data_{};
};

}  // namespace stand_in

extern "C" int hsa_init();
extern "C" int hsa_amd_memory_async_copy();
