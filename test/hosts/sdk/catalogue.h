// Some of the sdk's counters for gfx90a. The blocks and the values are the virtual GPU's.
#pragma once

#include <cstdint>

namespace stand_in {

struct Block {
  const char* name;
  // aqlprofile's number for the block.
  uint32_t id;
  uint32_t instances, shader_engines;
  // How many events it counts at once.
  uint32_t limit;
  // Pairs of a name, without the block's, and an event.
  const char* events;
};

inline constexpr Block kBlocks[] = {
    {"GRBM", 3, 1, 1, 2, "COUNT 0 GUI_ACTIVE 2 CP_BUSY 3"},
    {"SQ", 6, 1, 8, 8,
     "BUSY_CYCLES 3 WAVES 4 LEVEL_WAVES 5 BUSY_CU_CYCLES 13 INSTS 25 INSTS_VALU 26 INSTS_MFMA 52 "
     "INSTS_VALU_ADD_F32 31 INSTS_VALU_MUL_F32 32 INSTS_VALU_FMA_F32 33 INSTS_VMEM_WR 53 "
     "INSTS_VMEM_RD 54 INSTS_VMEM 55 INSTS_SALU 56 INSTS_SMEM 57 INSTS_FLAT 58 INSTS_LDS 60 "
     "INSTS_GDS 61 INST_LEVEL_VMEM 67 WAVE_CYCLES 74 ACTIVE_INST_VALU 99 ACCUM_PREV_HIRES 185"},
    {"TA", 10, 16, 8, 2, "TA_BUSY 15 TOTAL_WAVEFRONTS 32"},
    {"TCC", 12, 32, 1, 4,
     "REQ 3 READ 12 WRITE 13 HIT 17 MISS 19 EA_WRREQ 26 EA_WRREQ_64B 27 EA_RDREQ 38 "
     "EA_RDREQ_32B 39"},
};

struct Derived {
  const char *name, *formula;
  // The sdk has it for gfx90a, but not for gfx942 or gfx950.
  bool is_old = false;
};

// Each TA and TCC counter also has a NAME_sum.
inline constexpr Derived kDerived[] = {
    {"CU_NUM", "simd_count/simd_per_cu"},
    {"SE_NUM", "array_count/simd_arrays_per_engine"},
    {"MAX_WAVE_SIZE", "wave_front_size"},
    {"TA_BUSY_avr", "reduce(TA_TA_BUSY,avr)"},
    {"TA_BUSY_max", "reduce(TA_TA_BUSY,max)"},
    {"FETCH_SIZE", "(TCC_EA_RDREQ_32B_sum*32+(TCC_EA_RDREQ_sum-TCC_EA_RDREQ_32B_sum)*64)/1024"},
    {"FetchSize", "FETCH_SIZE"},
    {"VALUBusy", "100*reduce(SQ_ACTIVE_INST_VALU,sum)/CU_NUM/reduce(GRBM_GUI_ACTIVE,max)"},
    {"GPUBusy", "100*reduce(GRBM_GUI_ACTIVE,max)/reduce(GRBM_COUNT,max)", true},
    {"Wavefronts", "reduce(SQ_WAVES,sum)", true},
    {"VALUInsts", "reduce(SQ_INSTS_VALU,sum)/reduce(SQ_WAVES,sum)", true},
    {"L2CacheHit", "100*reduce(TCC_HIT,sum)/(reduce(TCC_HIT,sum)+reduce(TCC_MISS,sum))", true},
};

struct Constant {
  const char* name;
  double value;
};

inline constexpr Constant kConstants[] = {
    {"simd_count", 416},           {"simd_per_cu", 4}, {"array_count", 8}, {"wave_front_size", 64},
    {"simd_arrays_per_engine", 1}, {"num_xcc", 1}};

}  // namespace stand_in
