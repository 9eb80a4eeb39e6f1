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
struct Argument;
struct Signature;

// An opaque stand-in for hip_api_data_t, hsa_api_data_t or roctx_api_data_t.
struct CallData {};

// The unread part of a batch of activity records.
struct Batch {
  const activity_record_s* next;
  const activity_record_s* end;
};

rust::Vec<uint8_t> bind_host();
rust::Vec<Agent> agents();
uint64_t timestamp();
Activity next_activity(Batch& batch);
Bytes call_name(uint32_t domain, uint32_t operation);

Signature hip_signature(uint32_t call, const CallData& data);
void hip_arguments(uint32_t call, const CallData& data, std::array<Argument, 14>& arguments);

// The formatters in ROCm's headers. Each text lasts until the next call.
class HeaderFormatter {
 public:
  HeaderFormatter();
  Bytes hsa(uint32_t call, const CallData& data);
  Bytes hip(uint32_t call, const CallData& data);

 private:
  struct Buffer : std::stringbuf {
    using std::stringbuf::pbase;
    using std::stringbuf::pptr;
  } hsa_text_;
  std::ostream hsa_stream_{&hsa_text_};
  std::unique_ptr<char, void (*)(void*)> hip_text_;
};

std::unique_ptr<HeaderFormatter> new_header_formatter();

}  // namespace rocprof::plugin
