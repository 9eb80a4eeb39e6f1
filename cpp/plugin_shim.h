// What rust/plugin calls. It names nothing of ROCm's, so that cargo can build without it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <ostream>
#include <sstream>
#include <string>

#include "rust/cxx.h"

struct activity_record_s;

namespace rocprof::plugin {

using Bytes = rust::Slice<const uint8_t>;

struct Agent;
struct Activity;

// Stands for hip_api_data_t, hsa_api_data_t or roctx_api_data_t.
struct CallData {};

// The records that remain of those that roctracer delivered together.
struct Batch {
  const activity_record_s* next;
  const activity_record_s* end;
};

rust::Vec<uint8_t> bind_host();
rust::Vec<Agent> agents();
uint64_t timestamp();
Activity next_activity(Batch& batch);
Bytes call_name(uint32_t domain, uint32_t operation);

// The text of a call, which lasts until the next one.
class CallText {
 public:
  CallText();
  Bytes hsa(uint32_t call, const CallData& data);
  Bytes hip(uint32_t call, const CallData& data);
  Bytes quick_hip(uint32_t call, const CallData& data);

 private:
  struct Buffer : std::stringbuf {
    using std::stringbuf::pbase;
    using std::stringbuf::pptr;
  } hsa_text_;
  std::ostream hsa_stream_{&hsa_text_};
  std::unique_ptr<char, void (*)(void*)> hip_text_;
  std::array<char, 1024> quick_text_;
};

std::unique_ptr<CallText> new_call_text();

}  // namespace rocprof::plugin
