//! Listing and searching the counters.

use crate::harness::job;

fn found(arguments: &str) -> String {
    job(&format!("rocprof-rs counters {arguments}")).ends_with(0).finished.stdout.clone()
}

#[test]
fn the_search_looks_at_names_descriptions_blocks_and_formulas() {
    for (arguments, names) in [
        ("sq_waves", "SQ_WAVES VALUInsts Wavefronts"),
        ("--basic sq", "SQ_INSTS_VALU SQ_WAVES"),
        ("--derived grbm", "GPUBusy"),
        ("figure valu", "VALUInsts"),
    ] {
        assert_eq!(found(&format!("--names {arguments}")).trim().replace('\n', " "), names);
    }
    job("rocprof-rs counters GPUBuzy").ends_with(1).prints("the nearest is 'GPUBusy'");
}

#[test]
fn an_entry_has_its_block_or_formula() {
    let all = found("");
    assert!(
        all.contains("\nTCC_HIT[0-15]  (block TCC, 4 in one pass)\n    The stand-in's"),
        "{all}"
    );
    assert!(all.contains("\nGPUBusy = 100*GRBM_GUI_ACTIVE/GRBM_COUNT\n"), "{all}");
}

#[test]
fn each_kind_of_gpu_is_listed_once() {
    let machine =
        "printf 'gpu gfx90a\\ngpu gfx90a\\ngpu gfx942\\ncounter New only=gfx942\\n' > machine.sim";
    let job = job(&format!("{machine}; rocprof-rs counters"));
    assert_eq!(
        ["gfx90a: 9 of 9", "gfx942: 10 of 10", "\nNew "].map(|t| job.times_printed(t)),
        [1; 3]
    );
}

#[test]
fn every_listed_name_can_be_collected() {
    let job = job("rocprof-rs counters --names > names; run --pmc $(cat names) -- app");
    let collected = job.ends_with(0).counters("results.csv");
    assert_eq!(
        (collected.split(' ').count(), job.starts()),
        (job.read("names").lines().count(), 6)
    );
}

#[test]
fn list_basic_and_list_derived_use_rocprofs_layout() {
    job("run --list-basic")
        .ends_with(0)
        .prints("Basic HW counters:")
        .prints("block SQ has 8 counters");
    job("run --list-derived").ends_with(0).prints("VALUInsts = SQ_INSTS_VALU/SQ_WAVES");
}
