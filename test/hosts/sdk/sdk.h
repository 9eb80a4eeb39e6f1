// What the parts of the stand-in for the sdk share.
#pragma once

#include "runtime.h"

namespace stand_in {

using Kind = rocprofiler_callback_tracing_kind_t;
using Status = rocprofiler_status_t;

// The sdk's numbers.
constexpr Status kOk{0}, kNoContext{2}, kNoOperation{5}, kNoAgent{7}, kNoCounter{8}, kConflict{12},
    kAlreadyConfigured{15}, kLocked{16}, kNotImplemented{17}, kNotForAgent{20}, kBadFormula{25},
    kExceedsLimit{38};

// An agent's id is not its node, and not its handle in ROCr.
constexpr uint64_t kFirstAgent = 7000;

struct Argument {
  std::string name;
  const char* type;
  size_t offset;
  int32_t indirections;
  std::string (*text)(const char* value);
};

struct Function {
  Kind kind;
  const char* name;
  std::vector<Argument> arguments;
  int32_t operation = 0;

  // These are the sizes in sdk 1.0.
  size_t payload_bytes() const;
  size_t result_bytes() const;
};

const Function& function_named(const char* name);

struct CounterConfig;

// It outlives rocprofiler_destroy_counter_config while a dispatch has it.
std::shared_ptr<CounterConfig> find_config(rocprofiler_counter_config_id_t);
std::vector<rocprofiler_counter_record_t> read_counters(CounterConfig&,
                                                        const rocprofiler_kernel_dispatch_info_t&);

}  // namespace stand_in
