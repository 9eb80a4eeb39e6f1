//! rocprof v1's names that the sdk lacks for some GPUs, and what they mean in the sdk's counters.

/// Each is a name, its formula and its description. One applies where the sdk lacks the name but has
/// the formula's counters. A GPU of several dies reports each one's cycles, so those are not added up.
pub const METRICS: &[(&str, &str, &str)] = &[
    (
        "GPUBusy",
        "100*reduce(GRBM_GUI_ACTIVE,max)/reduce(GRBM_COUNT,max)",
        "The percentage of the time in which the GPU was busy.",
    ),
    (
        "CU_UTILIZATION",
        "reduce(GRBM_GUI_ACTIVE,max)/reduce(GRBM_COUNT,max)",
        "The fraction of the time in which the GPU was busy.",
    ),
    ("ACTIVE_CYCLES", "reduce(GRBM_GUI_ACTIVE,avr)", "The cycles in which the GPU was busy."),
    ("ELAPSED_CYCLES", "reduce(GRBM_COUNT,avr)", "The cycles that have passed."),
    ("Wavefronts", "SQ_WAVES", "The wavefronts that were launched."),
    ("ACTIVE_WAVES", "SQ_WAVES", "The wavefronts that were launched."),
    ("VALUInsts", "SQ_INSTS_VALU/SQ_WAVES", "Vector ALU instructions for each wavefront."),
    ("SALUInsts", "SQ_INSTS_SALU/SQ_WAVES", "Scalar ALU instructions for each wavefront."),
    ("SFetchInsts", "SQ_INSTS_SMEM/SQ_WAVES", "Scalar memory instructions for each wavefront."),
    ("GDSInsts", "SQ_INSTS_GDS/SQ_WAVES", "Global data share instructions for each wavefront."),
    ("FetchSize", "FETCH_SIZE", "The kilobytes that were read from video memory."),
    ("WriteSize", "WRITE_SIZE", "The kilobytes that were written to video memory."),
    (
        "L2CacheHit",
        "100*TCC_HIT/(TCC_HIT+TCC_MISS)",
        "The percentage of requests that hit the L2 cache.",
    ),
    (
        "MemUnitBusy",
        "100*reduce(TA_TA_BUSY,max)/reduce(GRBM_GUI_ACTIVE,max)",
        "The percentage of the GPU's time in which the busiest memory unit was active.",
    ),
    (
        "WriteUnitStalled",
        "100*TCC_WRREQ_STALL_max/reduce(GRBM_GUI_ACTIVE,max)",
        "The percentage of the GPU's time in which the write unit was stalled.",
    ),
    (
        "ALUStalledByLDS",
        "400*SQ_WAIT_INST_LDS/SQ_WAVES/reduce(GRBM_GUI_ACTIVE,max)",
        "The percentage of the GPU's time in which a wavefront waited for local data share.",
    ),
    (
        "TCC_TAG_STALL_PERCENT",
        "100*TCC_TAG_STALL/TCC_CYCLE",
        "The percentage of the L2 cache's cycles in which its tag lookup was stalled.",
    ),
    (
        "TCP_TCR_TCP_STALL_CYCLES_PERCENT",
        "100*TCP_TCR_TCP_STALL_CYCLES/TCP_GATE_EN1",
        "The percentage of the L1 cache's cycles in which it was stalled by its requests to L2.",
    ),
    ("XCC_NUM", "num_xcc", "The number of dies."),
];

/// The name that a counter had before MI300, if it had another.
pub fn former_name(name: &str) -> Option<String> {
    name.strip_prefix("TCC_EA0_").map(|rest| format!("TCC_EA_{rest}"))
}
