// The decoder's records as a C compiler lays them out, bit fields included.
#pragma once

#include <cstdint>

struct Pc {
  uint64_t address, code_object_id;
};

struct Occupancy {
  Pc pc;
  uint64_t time;
  uint8_t reserved, cu, simd, slot;
  uint32_t start : 1, me : 3, pipe : 4, has_workgroup : 1, workgroup : 7, cluster : 5;
};

struct CounterSample {
  int64_t time;
  uint16_t counts[4];
  uint8_t cu, bank;
};

struct State {
  int32_t kind, duration;
};

struct Instruction {
  uint32_t category : 8, stall : 24;
  int32_t duration;
  int64_t time;
  Pc pc;
};

struct Wave {
  uint8_t cu, simd, slot, context_switches;
  uint8_t dispatcher, workgroup, cluster, reserved;
  uint64_t size;
  int64_t begin, end;
  uint64_t state_count, instruction_count;
  State* states;
  Instruction* instructions;
};

struct Event {
  uint64_t size;
  int64_t time;
  int32_t kind;
  uint8_t me, pipe;
  uint16_t flags;
  uint64_t payload, byte_offset;
};

struct ShaderData {
  int64_t time;
  uint64_t value;
  uint8_t cu, simd, slot, flags;
  uint32_t reserved;
};

struct Realtime {
  int64_t shader_clock;
  uint64_t realtime_clock, reserved;
};

struct OtherSimd {
  uint64_t size;
  int64_t time;
  uint16_t cycles;
  uint8_t wgp, category;
};

struct Launch {
  uint64_t size;
  int64_t time;
  uint8_t me, pipe;
  uint16_t user_sgprs;
  int32_t flags;
  uint32_t vgprs, sgprs, lds_size, threads[3];
  uint64_t packet_address, byte_offset;
  Pc entry;
};
