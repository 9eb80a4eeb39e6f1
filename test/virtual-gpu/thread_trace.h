// A thread trace, as the aqlprofile stand-in describes it and the command processor records it.
//
// Shader engine n owns quarter n of the output buffer. Its data is little-endian 16-bit words, cut
// to the whole words that fit:
//
//   n, wavefronts, parameter count,
//   name, low half of the value, high half of the value    for each parameter
//   0, 1, 2, ...                                           (n + 1) * wavefronts words
#pragma once

#include <hsa/hsa_ven_amd_aqlprofile.h>

#include <cstdint>

namespace vgpu {

// Lives in the profile's command buffer, as do its parameters.
struct ThreadTrace {
  static constexpr unsigned kEngines = 4;

  struct Engine {
    uint16_t* words;  // null: left out by SE_MASK
    uint32_t capacity;
    uint32_t length;  // set by the stop packet
  };

  Engine engines[kEngines];
  const hsa_ven_amd_aqlprofile_parameter_t* parameters;
  uint32_t parameter_count;
  uint64_t begin;  // the queue's wavefront count, set by the start packet

  // Writes every engine's data, given the queue's wavefront count at the stop packet.
  void record(uint64_t end) {
    for (unsigned n = 0; n < kEngines; ++n)
      if (engines[n].words) record_engine(n, end - begin);
  }

 private:
  void record_engine(unsigned n, uint64_t wavefronts) {
    Engine& engine = engines[n];
    engine.length = 0;
    auto put = [&engine](uint16_t word) {
      if (engine.length < engine.capacity) engine.words[engine.length++] = word;
    };
    put(n);
    put(wavefronts);
    put(parameter_count);
    for (uint32_t i = 0; i < parameter_count; ++i) {
      put(parameters[i].parameter_name);
      put(parameters[i].value);
      put(parameters[i].value >> 16);
    }
    for (uint64_t i = 0; i < (n + 1) * wavefronts && engine.length < engine.capacity; ++i) put(i);
  }
};

}  // namespace vgpu
