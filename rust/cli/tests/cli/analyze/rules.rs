//! Each verdict, rule and doubt, where it must fire and where it must not.

use super::{Dispatch, analysis, assert_near, each};

type Changes = &'static [(&'static str, f64)];

/// With these the memory is 20% busy, so that nothing bounds the kernel.
const IDLE: Changes = &[("FETCH_SIZE", 160_000.0), ("WRITE_SIZE", 160_000.0)];

fn kernel(changes: &[Changes]) -> Dispatch {
    Dispatch::healthy("k").with(&changes.concat())
}

#[test]
fn each_bound() {
    let cases: [(&[Changes], &str); 11] = [
        (&[], "hbm"),
        (&[IDLE, &[("TCP_TCC_READ_REQ_sum", 8e7), ("TCP_TCC_WRITE_REQ_sum", 0.0)]], "l2"),
        (&[IDLE, &[("TCP_TOTAL_CACHE_ACCESSES_sum", 15e7)]], "l1"),
        (&[IDLE, &[("SQ_LDS_IDX_ACTIVE", 15e7)]], "lds"),
        (&[IDLE, &[("VALUBusy", 85.0)]], "valu"),
        (&[IDLE, &[("SQ_VALU_MFMA_BUSY_CYCLES", 6e8)]], "mfma"),
        (&[IDLE], "latency"),
        (&[IDLE, &[("arch_vgpr", 256.0), ("SQ_VALU_MFMA_BUSY_CYCLES", 0.0)]], "occupancy"),
        (&[IDLE, &[("grd", 2560.0), ("SQ_WAVES", 40.0)]], "too_little_work"),
        // The matrix cores may be busy, and were not measured.
        (&[IDLE, &[("arch_vgpr", 256.0)]], "unknown"),
        (&[&[("SQ_WAVES", 0.0)]], "unknown"),
    ];
    for (changes, bound) in cases {
        assert_eq!(analysis(&[kernel(changes)])["kernels"][0]["bound"], bound, "{changes:?}");
    }
    let without_valu = kernel(&[IDLE]).without("VALUBusy");
    assert_eq!(analysis(&[without_valu])["kernels"][0]["bound"], "unknown");
}

#[test]
fn each_rule_fires_with_its_saving() {
    const BUSY_VALU: Changes = &[("VALUBusy", 80.0)];
    let cases: [(&[Changes], &str, f64); 8] = [
        (&[&[("scr", 256.0)]], "scratch", 0.9),
        (&[IDLE, &[("lds", 32768.0)]], "low_occupancy", 0.75),
        (&[IDLE, &[("grd", 11_264.0), ("SQ_WAVES", 176.0)]], "small_grid", 0.6),
        (
            &[
                IDLE,
                BUSY_VALU,
                &[("wgr", 32.0), ("SQ_WAVES", 524_288.0), ("VALUUtilization", 50.0)],
            ],
            "partial_waves",
            0.5,
        ),
        (&[IDLE, BUSY_VALU, &[("VALUUtilization", 25.0)]], "divergence", 0.6),
        (
            &[IDLE, &[("SQ_LDS_IDX_ACTIVE", 15e7), ("LDSBankConflict", 40.0)]],
            "lds_bank_conflicts",
            0.4,
        ),
        (
            &[IDLE, &[("SQ_INSTS_VMEM", 2e6), ("TCP_TOTAL_CACHE_ACCESSES_sum", 128e6)]],
            "uncoalesced",
            0.75,
        ),
        (&[IDLE], "latency", 0.8),
    ];
    for (changes, kind, share) in cases {
        let findings = &analysis(&[kernel(changes)])["findings"];
        assert_eq!(each(findings, "kind"), [kind]);
        assert_near(&findings[0]["saving_ns"], share * 1e6);
    }
}

#[test]
fn no_rule_fires_without_cause() {
    let cases: [&[Changes]; 8] = [
        &[],
        &[&[("scr", 16.0)]],
        // The scratch is never touched.
        &[&[("scr", 256.0), ("TA_BUFFER_WAVEFRONTS_sum", 0.0), ("TA_TOTAL_WAVEFRONTS_sum", 1e6)]],
        // Few waves are enough to saturate the memory.
        &[&[("arch_vgpr", 256.0)]],
        &[&[("wgr", 60.0), ("SQ_WAVES", 279_621.0)]],
        // The VALU has time to spare.
        &[&[("VALUUtilization", 25.0)]],
        &[&[("LDSBankConflict", 3.0)]],
        // The accesses are scattered, but few.
        &[&[("SQ_INSTS_VMEM", 25e4)]],
    ];
    for changes in cases {
        assert_eq!(each(&analysis(&[kernel(changes)])["findings"], "kind"), [""; 0], "{changes:?}");
    }
}

#[test]
fn a_small_grid_is_no_fault_in_a_collective_or_a_short_kernel() {
    let small: Changes = &[("grd", 2560.0), ("SQ_WAVES", 40.0)];
    let collective = Dispatch::healthy("ncclDevKernel_Generic").with(IDLE).with(small);
    let found = analysis(&[collective.with(&[("scr", 520.0)])]);
    assert_eq!(found["kernels"][0]["bound"], "unknown");
    assert_eq!(each(&found["findings"], "kind"), [""; 0]);

    let counters =
        [("FETCH_SIZE", 1.0), ("WRITE_SIZE", 1.0), ("TCP_TOTAL_CACHE_ACCESSES_sum", 9.0)];
    let short = kernel(&[small]).with(&counters).with(&[("EndNs", 1_004_000.0)]);
    assert_eq!(each(&analysis(&[short])["findings"], "kind"), ["too_short"]);
}

#[test]
fn overfetch_needs_a_kernel_that_does_with_less() {
    let traffic = |name, read, written| {
        Dispatch::healthy(name).with(&[
            ("FETCH_SIZE", read),
            ("WRITE_SIZE", written),
            ("VALUBusy", 1.0),
        ])
    };
    let overfetches = |kernels: &[Dispatch]| {
        let found = analysis(kernels);
        let findings = found["findings"].as_array().unwrap().iter();
        Vec::from_iter(findings.filter(|it| it["kind"] == "overfetch").cloned())
    };
    let (strided, tiled) = (traffic("strided", 112e4, 16e4), traffic("tiled", 16e4, 16e4));
    let found = overfetches(&[strided.clone(), tiled.clone()]);
    assert_eq!((found.len(), &found[0]["kernel"]), (1, &"strided".into()));
    assert_near(&found[0]["saving_ns"], 0.75e6);

    assert_eq!(overfetches(&[strided, traffic("fill", 1.0, 16e4)]).len(), 0);
    assert_eq!(overfetches(&[traffic("triad", 32e4, 16e4), tiled.clone()]).len(), 0);
    assert_eq!(overfetches(&[traffic("reduce", 128e4, 1.0), tiled]).len(), 0);
}

#[test]
fn advice_is_ranked_by_the_whole_run() {
    let spills = |name| Dispatch::healthy(name).with(&[("scr", 256.0)]);
    let kernels = [spills("once").with(&[("EndNs", 2.5e6)]), spills("twice"), spills("twice")];
    assert_eq!(each(&analysis(&kernels)["findings"], "kernel"), ["twice", "once"]);
}

/// Each case would otherwise get advice on its bank conflicts.
#[test]
fn doubtful_counters_give_no_verdict_and_no_advice() {
    let cases: [(Changes, &str); 6] = [
        (&[("GRBM_GUI_ACTIVE", 0.0)], "counters_zero"),
        (&[("FETCH_SIZE", 3e6)], "counters_above_peak"),
        (&[("SQ_WAVES", 400_000.0)], "waves_disagree"),
        (&[("SQ_WAVES", 32_768.0)], "waves_disagree"),
        (&[("GRBM_GUI_ACTIVE_in_SQ_LEVEL_WAVES", 9e6)], "passes_disagree"),
        (
            &[
                ("EndNs", 1_005_000.0),
                ("FETCH_SIZE", 9.0),
                ("WRITE_SIZE", 9.0),
                ("TCP_TOTAL_CACHE_ACCESSES_sum", 9.0),
            ],
            "too_short",
        ),
    ];
    for (changes, kind) in cases {
        let found = analysis(&[kernel(&[&[("LDSBankConflict", 40.0)], changes])]);
        assert_eq!(each(&found["findings"], "kind"), [kind]);
        assert_eq!(found["kernels"][0]["bound"], "unknown");
    }
    let believed = analysis(&[kernel(&[&[("LDSBankConflict", 40.0)]])]);
    assert_eq!(each(&believed["findings"], "kind"), ["lds_bank_conflicts"]);
}

#[test]
fn a_run_whose_counters_are_all_zero() {
    let zero = Dispatch(vec![("KernelName", "k".into()), ("FETCH_SIZE", "0".into())]);
    let found = analysis(std::slice::from_ref(&zero));
    assert!(each(&found["findings"], "text")[0].starts_with("Every counter is zero"));
    let other = Dispatch(vec![("KernelName", "other".into()), ("FETCH_SIZE", "5".into())]);
    assert_eq!(each(&analysis(&[zero, other])["findings"], "kind"), [""; 0]);
}

#[test]
fn no_value_is_too_odd() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut dispatch = |number: usize| {
        let mut dispatch = Dispatch::healthy(&format!("k{}", number / 2)).with(&[("vgpr", 8.0)]);
        for (column, value) in &mut dispatch.0[1..] {
            let odd = ["", "0", "1", "33", "18446744073709551615", "-7", "1e300", "nan"];
            let choices = if column.contains(char::is_lowercase) { &odd[..5] } else { &odd };
            if !column.ends_with("Ns") && (*column == "vgpr" || random.u8(..4) == 0) {
                *value = choices[random.usize(..choices.len())].into();
            }
        }
        dispatch
    };
    let dispatches = Vec::from_iter((0..1000).map(&mut dispatch));
    for gpu in ["MI250X", "MI50", "R9700"] {
        let text = super::printed(&dispatches, &format!("--top 500 --gpu {gpu}"));
        assert_eq!(text.matches("  Bound by").count(), 500);
    }
}
