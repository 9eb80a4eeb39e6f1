//! Which dispatches get a record, and the warning when none does.

use crate::harness::{Mode, Sim};

/// Dispatches 0 to 11: `plain`, `scale` and `tile` by turns, the last six on a second GPU.
fn twelve() -> String {
    let dispatch = |index: usize| {
        let (kernel, grid) = (["plain", "scale", "tile"][index % 3], 64 * (index + 1));
        format!("; dispatch {kernel} grid={grid} queue={}", index / 6)
    };
    let dispatches: String = (0..12).map(dispatch).collect();
    format!("gpu gfx90a; gpu gfx90a; init; queue; queue gpu=1{dispatches}")
}

fn assert_selects(sim: Sim, expected: &[u64]) {
    let outcome = sim.script(&twelve()).clean();
    outcome.assert_recorded(expected.iter().copied());
    let grids: Vec<_> = expected.iter().map(|index| 64 * (index + 1)).collect();
    assert_eq!(outcome.column("grd"), grids);
    let written = expected.len() as u64;
    outcome.assert_counts([12, 12 - written, written, 0]);
}

#[test]
fn each_attribute() {
    for (attributes, expected) in [
        ("range=\"1 : 4\"", &[1, 2, 3][..]),
        ("range=3", &[3]),
        ("range=9:", &[9, 10, 11]),
        ("range=1,4294967298", &[1]),
        ("gpu_index=1", &[6, 7, 8, 9, 10, 11]),
        ("kernel=plain_c,reverse", &[0, 2, 3, 5, 6, 8, 9, 11]),
        ("kernel=\"\"scale(float*,float)\"\"", &[1, 4, 7, 10]),
        ("kernel=\"tile<float, 200>\"", &[2, 5, 8, 11]),
        ("kernel_include=\"^(plain|void)\"", &[0, 2, 3, 5, 6, 8, 9, 11]),
        ("kernel_exclude=\"fl.at\"", &[0, 3, 6, 9]),
        ("kernel_calls=1:3", &[3, 4, 5, 6, 7, 8]),
    ] {
        assert_selects(Sim::in_mode(Mode::Counters).filters(attributes), expected);
    }
}

#[test]
fn each_variable_overrides_its_attribute() {
    for (attribute, variable, value, expected) in [
        ("kernel_include=plain", "ROCP_KERNEL_INCLUDE", r"<\w+, \d+>", &[2, 5, 8, 11][..]),
        ("kernel_exclude=plain", "ROCP_KERNEL_EXCLUDE", r"\]$", &[0, 3, 6, 9]),
        ("kernel_calls=0", "ROCP_KERNEL_CALLS", "3", &[9, 10, 11]),
    ] {
        assert_selects(Sim::new().filters(attribute).env(variable, value), expected);
    }
}

#[test]
fn filters_combine_in_every_mode() {
    for mode in Mode::ALL {
        let sim = Sim::in_mode(mode).filters("range=0:11 gpu_index=1 kernel=float");
        assert_selects(sim.env("ROCP_KERNEL_CALLS", "2:"), &[7, 8, 10]);
    }
}

#[test]
fn filters_see_the_whole_name_even_with_basenames() {
    let sim = Sim::new().filters("kernel=linalg").env("ROCP_TRUNCATE_NAMES", "1");
    assert_selects(sim, &[2, 5, 8, 11]);
}

#[test]
fn range_and_calls_are_exact_with_many_threads() {
    let threads =
        (0..8).map(|queue| format!("thread dispatch plain queue={queue} count=250 step=64; "));
    let script = "queue; ".repeat(7) + &threads.collect::<String>() + "join";
    for (mode, filter) in
        [(Mode::Plain, "range"), (Mode::Counters, "range"), (Mode::Times, "kernel_calls")]
    {
        let outcome =
            Sim::in_mode(mode).filters(&format!("{filter}=700:1300")).run(&script).clean();
        outcome.assert_recorded(700..1300);
        outcome.assert_counts([2000, 1400, 600, 0]);
    }
}

#[test]
fn gpus_count_from_0_whatever_their_node() {
    for (machine, nodes) in [
        ("cpus 4; gpu gfx90a; gpu gfx90a", [4, 5]),
        // As with ROCR_VISIBLE_DEVICES=1,3 and with 1,0.
        ("cpus 2; gpu gfx90a node=3; gpu gfx90a node=5", [3, 5]),
        ("gpu gfx90a node=2; gpu gfx90a node=1", [2, 1]),
        // As ROCm 5.2 numbers them.
        ("cpus 2; gpu gfx90a id=0; gpu gfx90a id=1", [0, 1]),
    ] {
        for gpu in [0, 1] {
            let outcome =
                Sim::in_mode(Mode::Counters).filters(&format!("gpu_index={gpu}")).script(&format!(
                    "{machine}; init; queue; queue gpu=1; dispatch plain; dispatch plain queue=1"
                ));
            let outcome = outcome.clean();
            outcome.assert_recorded([gpu as u64]);
            assert_eq!(outcome.column("gpu-id"), [nodes[gpu]]);
        }
    }
}

#[test]
fn a_program_without_dispatches_gets_a_warning() {
    let outcome = Sim::new().run("").warns(&["recorded nothing: no kernel dispatch was seen"]);
    outcome.assert_prints("ROCPRofiler: 0 contexts collected");
    outcome.assert_counts([0; 4]);
}

#[test]
fn the_sample_range_of_rocprofs_help_is_explained() {
    Sim::new().filters("range=\"1 : 4\"").run("dispatch scale").warns(&[
        "of 1 dispatches seen,\n  \
        1 removed by range = 1 : 4 (counted from 0, the end excluded)\n  \
        kernels that ran:\n    scale(float*, float) [clone .kd]\n",
    ]);
}

#[test]
fn each_filter_says_how_many_it_removed() {
    let sim = Sim::new().filters("range=2: gpu_index=1 kernel=float kernel_calls=9");
    let outcome = sim.env("ROCP_KERNEL_EXCLUDE", "tile").script(&twelve());
    let outcome = outcome.warns(&["of 12 dispatches seen"]);
    for line in [
        "2 removed by range = 2:",
        "4 removed by gpu_index = 1",
        "2 removed by kernel = float",
        "2 removed by kernel_exclude = tile",
        "2 removed by kernel_calls = 9",
        "plain_c.kd",
    ] {
        assert!(outcome.stderr.contains(&format!("  {line}")), "{line}");
    }
}

#[test]
fn a_filter_that_can_select_nothing_is_reported_at_load() {
    for (filter, warning) in
        [("gpu_index=1", "selects none of the 1 GPUs"), ("range=2:2", "range selects nothing")]
    {
        Sim::new().filters(filter).script("init; _exit 0").warns(&[warning]);
    }
}
