//! The settings, and the files that they lead to.

use std::fs;

use rocprof_regions_tests::Slice;
use rocprof_sampling_tests::Tree;

use crate::{Sampled, compile, library, sampled, stacks};

#[test]
fn a_process_that_recorded_nothing_leaves_nothing() {
    let before_the_delay = stacks("plain").set("SAMPLING_DELAY=1000");
    let without_sampling = stacks("nothing").set("USE_SAMPLING");
    let switched_off = stacks("plain").set("ENABLED=off");
    for launch in [before_the_delay, without_sampling, switched_off] {
        let outcome = launch.set("TRACE=on").run();
        assert_eq!(fs::read_dir(outcome.folder()).unwrap().count(), 0);
        assert!(!outcome.stderr.contains("[rocprof-regions]"), "{:?}", outcome.stderr);
    }
}

#[test]
fn sampling_mode_takes_samples_and_nothing_else() {
    let launch = stacks("regions").set("TRACE PROFILE USE_SAMPLING=off");
    let outcome = launch.set("MODE=sampling").run();
    let mut expected = vec!["out/metadata-N.json".to_owned()];
    for name in ["cpu_clock", "lines", "percent", "wall_clock"] {
        expected.extend(["json", "txt"].map(|kind| format!("out/sampling_{name}-N.{kind}")));
    }
    expected.extend(["json", "txt"].map(|kind| format!("out/trip_count-N.{kind}")));
    assert_eq!(outcome.listing(), expected);
    assert!(!outcome.stderr.contains("no effect"), "{:?}", outcome.stderr);
    let text = fs::read_to_string(outcome.file("sampling_cpu_clock", ".txt")).unwrap();
    assert!(text.contains("CPU TIME, BY SAMPLING") && text.contains("|_marked_thread"), "{text}");

    stacks("nothing").set("MODE=causal").run().assert_says("this mode is not implemented");
}

#[test]
fn either_name_of_the_library_can_be_preloaded() {
    let outcome = stacks("plain")
        .set("USE_SAMPLING SAMPLING_FREQ SAMPLING_DELAY OUTPUT_PATH")
        .variable("LD_PRELOAD", library("librocprof-sys-user.so"))
        .variable("ROCPROFSYS_USE_SAMPLING", "on")
        .run();
    assert!(outcome.cpu().sum(&["plain", "leaf"]) > 0.0);
    assert!(outcome.folder().join("rocprofsys-stacks-output").is_dir());
}

#[test]
fn a_linked_program_needs_no_preloading() {
    let program = compile("stacks", "linked", &["-Wl,--no-as-needed", "-lomnitrace-user"]);
    let outcome = sampled(&program, "plain").variable("LD_PRELOAD", "").run();
    outcome.cpu().assert_time(&["plain", "leaf"], 0.3);
}

#[test]
fn the_frequency_sets_the_number_of_samples() {
    let count = |hertz| {
        let outcome = stacks("threads").set(&format!("SAMPLING_FREQ={hertz}")).run();
        outcome.tree("trip_count").sum(&["early_thread"])
    };
    // The thread works for half a second.
    let (slow, fast) = (count("20"), count("100"));
    assert!((5.0..=12.0).contains(&slow) && (25.0..=55.0).contains(&fast), "{slow}, {fast}");
    let too_fast = stacks("plain").set("SAMPLING_FREQ=1e6").run();
    too_fast.assert_says("samples a second, not 1000000");
    too_fast.cpu().assert_time(&["leaf"], 0.3);
    stacks("plain").set("SAMPLING_FREQ=1e-300").run();
}

#[test]
fn nothing_before_the_delay_is_counted() {
    // The program sleeps for 0.1 s, and then waits for 0.6 s or more.
    let outcome = stacks("waits").set("SAMPLING_DELAY=0.4").run();
    let waited: f64 = outcome.stdout.split(' ').next().unwrap().parse().unwrap();
    let wall = outcome.tree("sampling_wall_clock");
    assert!(wall.sum(&["wait_for_input"]) < waited - 0.1, "{wall:?}");
    assert!(wall.sum(&["leaf"]) > 0.1);
}

#[test]
fn the_trace_has_no_samples_for_the_time_in_which_collection_was_off() {
    let outcome = stacks("waits").set("TRACE=on TRACE_DELAY=0.5").run();
    let (trace, wall) = (outcome.trace(), outcome.tree("sampling_wall_clock"));
    let of_main = |slice: &&Slice| slice.depth == 0 && slice.track.contains("of thread 0 (");
    let lengths = trace.0.iter().filter(of_main).map(|it| it.end_ns.unwrap() - it.begin_ns);
    let traced = lengths.sum::<u64>() as f64 / 1e9;
    let roots = wall.0.iter().filter(|row| row.thread == 0 && row.path.len() == 1);
    let profiled: f64 = roots.map(|row| row.sum).sum();
    assert!(profiled > 0.2 && (traced - profiled).abs() < 0.15, "{traced} s, not {profiled}");
}

#[test]
fn a_flat_profile_counts_a_recursive_function_once() {
    let outcome = stacks("recursion").arguments(["20"]).set("FLAT_SAMPLING=on").run();
    let cpu = outcome.cpu();
    assert!(cpu.0.iter().all(|row| row.path.len() == 1));
    cpu.assert_time(&["recurse"], 0.3);
    assert!(cpu.row(&["recurse"]).own < 0.05 && cpu.row(&["work(double)"]).own > 0.15);
    let percent = outcome.tree("sampling_percent");
    assert!((percent.0.iter().map(|row| row.own).sum::<f64>() - 100.0).abs() < 1e-3);
}

#[test]
fn a_timeline_has_rows_for_each_sample() {
    for (flat, is_flat) in [("off", false), ("on", true)] {
        // These two follow the layout of the regions' profile.
        let outcome =
            stacks("plain").set("TIMELINE_PROFILE=on").set(&format!("FLAT_PROFILE={flat}")).run();
        let (cpu, percent) = (outcome.cpu(), outcome.tree("sampling_percent"));
        assert_eq!(cpu.rows(&["leaf"]).count() as u64, percent.row(&["leaf"]).count);
        assert!(cpu.0.iter().all(|row| row.count == 1));
        assert_eq!(cpu.row(&["leaf"]).path.len() == 1, is_flat);
        cpu.assert_time(&["leaf"], 0.3);
    }
}

#[test]
fn collapsed_threads_share_a_hundred_percent() {
    let percent = stacks("threads").set("COLLAPSE_THREADS=on").run().tree("sampling_percent");
    let roots = percent.0.iter().filter(|row| row.path.len() == 1);
    assert!((roots.map(|row| row.sum).sum::<f64>() - 100.0).abs() < 1e-3);
    assert!((percent.sum(&["early_thread"]) - 50.0).abs() < 15.0, "{percent:?}");
}

#[test]
fn a_thread_has_the_same_index_as_in_the_profile_of_regions() {
    let outcome = stacks("regions").set("TRACE=on PROFILE=on").run();
    let (regions, wall) = (outcome.tree("wall_clock"), outcome.tree("sampling_wall_clock"));
    assert_eq!(regions.row(&["marked"]).thread, 1);
    assert_eq!(wall.row(&["marked_thread"]).thread, 1);
    assert_eq!(wall.row(&["late_thread"]).thread, 2);
    assert!(wall.0.iter().all(|row| row.thread <= 2), "the trace's writer is sampled");
}

#[test]
fn a_thread_has_the_name_that_it_was_given_last() {
    let trace = stacks("named_late").set("TRACE=on").run().trace();
    assert!(trace.0.iter().any(|slice| slice.track.contains("(sleeper, ")), "{:?}", trace.0);
}

#[test]
fn finalising_writes_the_samples() {
    stacks("finalize_early").run().cpu().assert_time(&["finalize_early", "leaf"], 0.3);
}

#[test]
fn a_forked_child_writes_its_own_samples() {
    let outcome = stacks("forks").run();
    let ending = format!("-{}.json", outcome.stdout.trim());
    let mut files = outcome.files(".json");
    files.retain(|path| path.to_string_lossy().contains("sampling_cpu_clock"));
    files.sort_by_key(|path| path.to_string_lossy().ends_with(&ending));
    let profiles: Vec<_> = files.iter().map(|it| Tree::read(it, "sampling_cpu_clock")).collect();
    let [parent, child] = &profiles[..] else { panic!("{files:?}") };
    parent.assert_time(&["forks", "leaf"], 0.3);
    child.assert_time(&["forks", "in_child"], 0.4);
    assert_eq!((parent.sum(&["in_child"]), child.sum(&["leaf"])), (0.0, 0.0));
}

#[test]
fn the_parent_writes_the_samples_of_a_child_that_left_by_exit() {
    let outcome = stacks("forks").arguments(["_exit"]).run();
    let name = "sampling_cpu_clock";
    let child = Tree::read(&outcome.file(name, &format!("-{}.json", outcome.stdout.trim())), name);
    assert!(child.sum(&["in_child"]) > 0.0, "{child:?}");
    assert!(!outcome.listing().iter().any(|name| name.contains("unfinished")));
}

#[test]
fn the_trace_has_a_track_of_samples_for_each_thread_on_the_clock_of_the_regions() {
    let outcome = stacks("regions").set("TRACE=on").run();
    let trace = outcome.trace();
    let (region, function) = (trace.slice("marked"), trace.slice("marked_thread"));
    assert!(function.track.contains("Samples of thread 1 ("), "{function:?}");
    assert!(trace.slice("late_thread").track.contains("Samples of thread 2 ("));
    assert!(trace.slice("main").track.contains("Samples of thread 0 (stacks, "));
    assert_eq!(function.category, "timer_sampling");
    let overlap_ns = |slice: &Slice| {
        slice.end_ns.min(region.end_ns).unwrap().saturating_sub(slice.begin_ns.max(region.begin_ns))
    };
    let slices = trace.0.iter().filter(|slice| slice.name == "marked_thread");
    assert!(slices.map(overlap_ns).sum::<u64>() > overlap_ns(region) / 3, "{:?}", trace.0);
    let notes = function.annotations.join(" ");
    assert!(notes.contains("stacks.cpp") && notes.contains("line="), "{notes}");
    assert!(trace.slice("work(double)").annotations.contains(&"inlined=1".into()));

    let outcome = stacks("regions").set("TRACE=on DISABLE_CATEGORIES=timer_sampling").run();
    assert_eq!(outcome.trace().names(), ["marked"]);
    assert!(outcome.cpu().sum(&["marked_thread"]) > 0.0);
}
