//! Counters are checked at load, because the host would abort at the first dispatch.

use crate::harness::Sim;

const ON_BOTH_GPUS: &str = "counter MFMA only=gfx90a; init; queue; queue gpu=1; \
    dispatch plain; dispatch plain queue=1 grid=128";

fn counting(names: &str) -> Sim {
    Sim::new().input(format!("\n<metric name=\"{names}\" />"))
}

#[test]
fn every_unknown_counter_is_named_with_its_nearest_match() {
    let outcome = counting("SQ_WAVS,GRBM_COUNT,VALUInst,TCC_HIT").run("print working").refused(
        "in.xml:2: gfx90a has no counter 'SQ_WAVS'; the nearest is 'SQ_WAVES'\n  \
         in.xml:2: gfx90a has no counter 'VALUInst'; the nearest is 'VALUInsts'\n  \
         in.xml:2: gfx90a has no counter 'TCC_HIT'; write it as 'TCC_HIT[0]' to 'TCC_HIT[15]'\n",
    );
    assert!(!outcome.stdout.contains("working"));
}

#[test]
fn a_set_over_a_blocks_limit_gets_a_split_that_the_host_accepts() {
    let wanted = ["GPUBusy", "GRBM_CP_BUSY", "SQ_WAVES"];
    let outcome = counting(&wanted.join(",")).run("").refused("block GRBM has 2 and would need 3");
    let passes = outcome.stderr.lines().filter_map(|line| line.strip_prefix("    pmc: "));
    let passes: Vec<_> = passes.collect();
    assert_eq!(passes.len(), 2);
    let collect = |pass| counting(pass).run("dispatch plain").clean().records().remove(0).counters;
    let mut collected: Vec<_> =
        passes.into_iter().flat_map(collect).map(|(name, _)| name).collect();
    collected.sort();
    assert_eq!(collected, wanted);
}

#[test]
fn shared_counters_and_instances_and_sets_count_as_the_host_counts_them() {
    let names = "GRBM_COUNT,GPUBusy,TCC_HIT[0],TCC_HIT[1],TCC_HIT[2],TCC_HIT[3],TCC_HIT[15]";
    assert_eq!(counting(names).run("dispatch plain").clean().column("TCC_HIT[15]"), [7]);
    let sim = Sim::new().input("<metric set=1 name=GPUBusy,GRBM_CP_BUSY />");
    assert_eq!(sim.run("dispatch plain count=2").clean().records()[1].number("GRBM_CP_BUSY"), 3);
}

#[test]
fn a_repeated_counter_is_collected_once() {
    let outcome = counting("SQ_WAVES,,sq_waves,").run("dispatch plain");
    let outcome = outcome.warns(&["in.xml:2: 'SQ_WAVES' is listed again"]);
    assert_eq!(outcome.records()[0].counters, [("SQ_WAVES".into(), "1".into())]);
}

#[test]
fn a_gpu_that_lacks_the_counters_is_skipped_when_another_has_them() {
    // With hidden GPUs, the host lists the wrong one when asked by agent.
    for gpus in ["gpu gfx1100; gpu gfx90a", "gpu gfx1100 node=2; gpu gfx90a node=4"] {
        let outcome = counting("MFMA").script(&format!("{gpus}; {ON_BOTH_GPUS}"));
        let outcome =
            outcome.warns(&["GPU 0 are not profiled:\n  in.xml:2: gfx1100 has no counter 'MFMA'"]);
        assert_eq!(outcome.column("MFMA"), [2]);
        outcome.assert_counts([2, 1, 1, 0]);
    }
}

#[test]
fn only_the_selected_gpus_are_checked() {
    let script = format!("gpu gfx1100; gpu gfx90a; {ON_BOTH_GPUS}");
    let on_gpu =
        |gpu| Sim::new().input(format!("<metric name=MFMA gpu_index={gpu} />")).script(&script);
    assert_eq!(on_gpu(1).clean().column("MFMA"), [2]);
    on_gpu(0).refused("gfx1100 has no counter 'MFMA'");
}

#[test]
fn a_gpu_that_the_metrics_file_leaves_out_is_skipped() {
    let sim = counting("SQ_WAVES")
        .file("metrics.xml", "<gfx9></gfx9>")
        .env("ROCP_METRICS", "metrics.xml");
    let outcome = sim.script(&format!("gpu gfx1100; gpu gfx90a; {ON_BOTH_GPUS}"));
    assert_eq!(outcome.warns(&["defines nothing for gfx1100"]).column("SQ_WAVES"), [2]);
}

#[test]
fn a_run_only_on_a_skipped_gpu_says_why_it_recorded_nothing() {
    let script = "gpu gfx1100; gpu gfx90a; counter MFMA only=gfx90a; init; queue; dispatch plain";
    let reason = "1 removed because their GPU lacks the counters";
    counting("MFMA").script(script).warns(&["GPU 0 are not profiled", reason]);
}
