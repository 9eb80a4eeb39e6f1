//! Counters and metrics, whose values the virtual GPU and the stand-in make known.

use serde_json::Value;

use crate::host::Host;
use crate::job::Job;

on_both_hosts![
    counters_and_metrics_have_their_known_values,
    verbose_adds_each_instance_behind_a_metric,
    counters_that_do_not_fit_a_block_take_more_passes,
    each_line_of_an_input_file_is_a_pass,
    a_preset_gives_what_analyze_needs,
    a_single_run_rotates_the_passes,
    v1_names_that_the_sdk_lacks_are_translated,
    a_name_without_an_equivalent_is_refused_before_the_program_starts,
    an_accumulator_follows_the_counter_before_it,
    a_metrics_file_adds_formulas,
    contexts_are_reused_unless_that_is_switched_off,
    the_counters_command_lists_the_sdks,
];

const THREE_KERNELS: &str = "app say:start launch:k00:2:3 sync";
const WAVES: [f64; 3] = [2.0, 3.0, 4.0];

/// aqlprofile's numbers for the blocks.
const GRBM: u32 = 3;
const SQ: u32 = 6;
const TA: u32 = 10;
const TCC: u32 = 12;

/// What one wavefront adds to an instance of a counter. See `test/virtual-gpu/aqlprofile/blocks.h`.
fn weight(block: u32, event: u32, instance: u32) -> f64 {
    (2 + event + 3 * instance + 5 * block).into()
}

fn tcc_sum(event: u32) -> f64 {
    (0..32).map(|instance| weight(TCC, event, instance)).sum()
}

fn l2_hit_percent() -> f64 {
    100.0 * tcc_sum(17) / (tcc_sum(17) + tcc_sum(19))
}

#[track_caller]
fn has_values(job: &Job, file: &str, name: &str, expected: [f64; 3]) {
    let found = job.numbers(file, name);
    let is_near = found.iter().zip(expected).all(|(found, value)| (found - value).abs() < 1e-6);
    assert!(is_near && found.len() == 3, "{name} is {found:?}, not {expected:?}\n{}", job.text());
}

#[track_caller]
fn has_weight(job: &Job, name: &str, weight: f64) {
    has_values(job, "results.csv", name, WAVES.map(|waves| waves * weight));
}

fn passes(job: &Job) -> usize {
    job.moments("start").len()
}

fn counters_and_metrics_have_their_known_values(host: Host) {
    let job = host.clean(&format!(
        "run --pmc SQ_WAVES sq_insts_valu GRBM_COUNT 'TCC_HIT[3]' 'TCC_HIT[31]' TCC_MISS_sum \
         'TA_TA_BUSY[2]' VALUInsts L2CacheHit -- {THREE_KERNELS}"
    ));
    assert_eq!(passes(&job), 1);
    has_weight(&job, "SQ_WAVES", 1.0);
    has_weight(&job, "SQ_INSTS_VALU", weight(SQ, 26, 0));
    has_weight(&job, "GRBM_COUNT", weight(GRBM, 0, 0));
    has_weight(&job, "TCC_HIT[3]", weight(TCC, 17, 3));
    has_weight(&job, "TCC_HIT[31]", weight(TCC, 17, 31));
    has_weight(&job, "TCC_MISS_sum", tcc_sum(19));
    has_weight(&job, "TA_TA_BUSY[2]", weight(TA, 15, 2));
    has_values(&job, "results.csv", "VALUInsts", [weight(SQ, 26, 0); 3]);
    has_values(&job, "results.csv", "L2CacheHit", [l2_hit_percent(); 3]);
    // As in v1, a counter is an integer and a metric has ten decimals.
    let first = &job.records()[0];
    assert_eq!([first.field("SQ_WAVES"), first.field("VALUInsts")], ["2", "58.0000000000"]);
}

fn verbose_adds_each_instance_behind_a_metric(host: Host) {
    let job = host.clean(&format!("run --verbose --pmc VALUInsts TCC_HIT_sum -- {THREE_KERNELS}"));
    assert_eq!(job.records()[0].counters.len(), 2 + 32 + 2);
    has_weight(&job, "SQ_INSTS_VALU", weight(SQ, 26, 0));
    (0..32).for_each(|at| has_weight(&job, &format!("TCC_HIT[{at}]"), weight(TCC, 17, at)));
}

fn counters_that_do_not_fit_a_block_take_more_passes(host: Host) {
    let events = [("REQ", 3), ("READ", 12), ("WRITE", 13), ("HIT", 17), ("MISS", 19)];
    for (count, expected_passes) in [(4, 1), (5, 2)] {
        let names = events.map(|(name, _)| format!("TCC_{name}_sum"));
        let job = host.clean(&format!("run --pmc {} -- {THREE_KERNELS}", names[..count].join(" ")));
        assert_eq!(passes(&job), expected_passes);
        for (name, (_, event)) in names.iter().zip(events).take(count) {
            has_weight(&job, name, tcc_sum(event));
        }
    }
}

fn each_line_of_an_input_file_is_a_pass(host: Host) {
    for (option, expected_passes) in [("", 2), ("--pack", 1)] {
        let job = host.clean(&format!(
            r"printf 'pmc: SQ_WAVES\npmc: GRBM_GUI_ACTIVE' > results.txt
              run -i results.txt {option} {THREE_KERNELS}"
        ));
        assert_eq!(passes(&job), expected_passes);
        has_weight(&job, "SQ_WAVES", 1.0);
        has_weight(&job, "GRBM_GUI_ACTIVE", weight(GRBM, 2, 0));
    }
}

fn a_preset_gives_what_analyze_needs(host: Host) {
    let job = host.job(&format!(
        "run --preset memory {THREE_KERNELS} && rocprof-rs analyze results.csv -f json > analysis"
    ));
    let analysis: Value = serde_json::from_str(&job.ends_with(0).read("analysis")).unwrap();
    let found = analysis["kernels"][0]["metrics"]["l2_hit_percent"].as_f64().unwrap();
    assert!((found - l2_hit_percent()).abs() < 1e-3, "{found}");
    assert!(passes(&job) > 1);
    has_weight(&job, "TCC_EA_RDREQ_sum", tcc_sum(38));
}

fn a_single_run_rotates_the_passes(host: Host) {
    let job = host.clean(&format!(
        r"printf 'pmc: SQ_WAVES SQ_INSTS_VALU\npmc: SQ_WAVES SQ_INSTS_SALU' > in.txt
          run --single-run -i in.txt app say:start {} sync",
        "launch:k00:1:2 ".repeat(20)
    ));
    assert_eq!((passes(&job), job.counts()), (1, [40, 0, 40, 0]));
    let mut turns = [0, 0];
    for record in job.records() {
        let [_, (name, _)] = &record.counters[..] else { panic!("{record:?}") };
        let (turn, event) = if name == "SQ_INSTS_VALU" { (0, 26) } else { (1, 56) };
        assert_eq!(record.number(name), record.number("SQ_WAVES") * weight(SQ, event, 0) as u64);
        turns[turn] += 1;
    }
    assert_eq!(turns, [20, 20]);
}

fn v1_names_that_the_sdk_lacks_are_translated(host: Host) {
    let job = host.clean(&format!(
        "echo 'pmc: Wavefronts VALUInsts GPUBusy L2CacheHit TCC_EA_RDREQ_sum TCC_EA_WRREQ[5]' \
           > results.txt
         VGPU_TARGET=gfx942 run -i results.txt {THREE_KERNELS}"
    ));
    has_weight(&job, "Wavefronts", 1.0);
    has_weight(&job, "TCC_EA_RDREQ_sum", tcc_sum(38));
    has_weight(&job, "TCC_EA_WRREQ[5]", weight(TCC, 26, 5));
    let busy = 100.0 * weight(GRBM, 2, 0) / weight(GRBM, 0, 0);
    for (name, value) in
        [("VALUInsts", weight(SQ, 26, 0)), ("GPUBusy", busy), ("L2CacheHit", l2_hit_percent())]
    {
        has_values(&job, "results.csv", name, [value; 3]);
    }
}

fn a_name_without_an_equivalent_is_refused_before_the_program_starts(host: Host) {
    let job = host.job(&format!(
        r"printf 'pmc: SQ_WAVES FlatLDSInsts\npmc: SQ_WAVEZ SQ:4 TCC_HIT[32]' > in.txt
          VGPU_TARGET=gfx942 run -i in.txt {THREE_KERNELS}"
    ));
    assert_eq!(passes(job.ends_with(1)), 0);
    job.says("in.txt:1").says("'FlatLDSInsts'").says("in.txt:2").says("nearest is 'SQ_WAVES'");
    job.says("'SQ:4'").says("'TCC_HIT[32]'");
}

/// The virtual GPU counts an accumulated event like any other, so the value shows which one it was.
fn an_accumulator_follows_the_counter_before_it(host: Host) {
    for (level, event) in [("SQ_LEVEL_WAVES", 5), ("SQ_INST_LEVEL_VMEM", 67)] {
        let job = host
            .clean(&format!("run --pmc SQ_WAVES {level} SQ_ACCUM_PREV_HIRES -- {THREE_KERNELS}"));
        has_weight(&job, level, weight(SQ, event, 0));
        has_weight(&job, "SQ_ACCUM_PREV_HIRES", weight(SQ, event, 0));
    }
}

fn a_metrics_file_adds_formulas(host: Host) {
    let job = host.clean(&format!(
        r#"echo '<gfx9>
             <metric name=Twice expr=2*SQ_INSTS_VALU descr="Twice the instructions"></metric>
             <metric name=Hits expr=sum(TCC_HIT,4)+Twice ></metric>
             <metric name=Wavefronts expr=SQ_WAVES*CU_NUM ></metric>
           </gfx9>' > own.xml
           run -m own.xml --pmc Twice Hits Wavefronts -- {THREE_KERNELS}
           gpu rocprof-rs counters -m own.xml twice
           gpu rocprof-rs counters -m own.xml --names"#
    ));
    let twice = 2.0 * weight(SQ, 26, 0);
    has_weight(job.says("Twice the instructions").does_not_say("ROCPROF_RS"), "Twice", twice);
    has_weight(&job, "Hits", (0..4).map(|at| weight(TCC, 17, at)).sum::<f64>() + twice);
    has_weight(&job, "Wavefronts", 104.0);
}

/// With this fault, a context that is reused gives the values of its first dispatch again.
fn contexts_are_reused_unless_that_is_switched_off(host: Host) {
    for (reuse, expected) in [("on", [2.0; 3]), ("off", WAVES)] {
        let job = host.clean(&format!(
            "VGPU_FAULT=stale_counters run --ctx-reuse {reuse} --pmc SQ_WAVES -- app launch:k00:2 \
             await:results.txt:2 launch:k00:3 await:results.txt:4 launch:k00:4 sync"
        ));
        has_values(&job, "results.csv", "SQ_WAVES", expected);
    }
}

fn the_counters_command_lists_the_sdks(host: Host) {
    let job = host.clean(
        "export VGPU_TARGET=gfx942
         gpu rocprof-rs counters --names --basic > basic
         gpu rocprof-rs counters --names --derived > derived
         gpu rocprof-rs counters VALUBusy
         gpu rocprof-rs run --list-basic > listed",
    );
    let has = |file, name| job.read(file).lines().any(|line| line == name);
    assert!(has("basic", "SQ_WAVES") && has("basic", "TCC_EA0_RDREQ[31]"), "{}", job.read("basic"));
    assert!(has("derived", "FETCH_SIZE") && has("derived", "L2CacheHit"));
    assert!(!has("basic", "FETCH_SIZE") && !has("derived", "SQ_WAVES"));
    assert!(!has("basic", "simd_count") && !has("derived", "simd_count"));
    job.says("SQ_ACTIVE_INST_VALU");
    let listed = job.read("listed");
    assert!(listed.contains("TCC_HIT[0-31]") && listed.contains("block TCC has 4 counters"));
}
