//! The right stacks get the right times.

use crate::{Sampled, compile, library, plugin, sampled, stacks};

/// Both the work and the timer go by the thread's CPU time, so other load does not matter.
#[test]
fn seventy_percent_of_the_work_gets_seventy_percent_of_the_samples() {
    let outcome = stacks("split").set("SAMPLING_FREQ=300").run();
    let (counts, percent, cpu) =
        (outcome.tree("trip_count"), outcome.tree("sampling_percent"), outcome.cpu());
    let all = counts.sum(&["split"]);
    assert!(all >= 100.0, "{all} samples");
    for (function, share) in [("seventy", 70.0), ("thirty", 30.0)] {
        let path = ["split", function];
        let by_time = 100.0 * cpu.sum(&path) / cpu.sum(&["split"]);
        for found in [100.0 * counts.sum(&path) / all, percent.sum(&path), by_time] {
            assert!((found - share).abs() <= 5.0, "{function} has {found} %");
        }
    }
    assert!((cpu.sum(&["split"]) - 4.0).abs() < 0.3, "{cpu:?}");
    assert_eq!(cpu.row(&["split"]).path[0], "_start");
}

#[test]
fn every_thread_is_sampled_and_the_sampler_is_not() {
    let cpu = stacks("threads").run().cpu();
    for (function, seconds) in [("threads", 0.2), ("early_thread", 0.5), ("late_thread", 0.3)] {
        cpu.assert_time(&[function], seconds);
    }
    let thread = |function| cpu.row(&[function]).thread;
    assert_eq!(thread("threads"), 0);
    assert_eq!(thread("early_thread") + thread("late_thread"), 1 + 2);
    assert!(cpu.0.iter().all(|row| row.thread <= 2 && row.path[0] != "[unknown callers]"));
}

#[test]
fn threads_older_than_the_library_are_sampled() {
    let launch = stacks("load_late").arguments([library("libomnitrace-user.so")]);
    assert!(launch.variable("LD_PRELOAD", "").run().cpu().sum(&["early_thread"]) > 0.1);
}

#[test]
fn a_stack_is_followed_through_huge_realigned_and_signal_frames() {
    let cpu = stacks("odd_frames").run().cpu();
    let inner = ["on_signal", "realigned_frame", "huge_frame", "leaf"];
    cpu.assert_time(&inner, 0.3);
    // The first samples too, for which a copy of the stack would be too short.
    assert_eq!(cpu.sum(&["[unknown callers]", "huge_frame"]), 0.0, "{cpu:?}");
    let path = &cpu.row(&inner).path;
    assert!(path[0] == "_start" && path.contains(&"odd_frames".into()), "{path:?}");
}

#[test]
fn a_stack_that_is_too_deep_keeps_its_innermost_frames() {
    let cpu = stacks("recursion").arguments(["200"]).run().cpu();
    let path = &cpu.row(&["leaf"]).path;
    assert_eq!(path[0], "_start");
    assert_eq!(path.iter().filter(|name| *name == "recurse").count(), 200);

    let cpu = stacks("recursion").arguments(["5000"]).run().cpu();
    let path = &cpu.row(&["leaf"]).path;
    assert_eq!((path[0].as_str(), path.len()), ("[unknown callers]", 1 + 256));
}

#[test]
fn libraries_that_take_each_others_place_keep_their_names() {
    let [first, other] = ["first", "other"].map(|name| plugin(name, &[]));
    let outcome = stacks("plugins").arguments([&first, &other, &first]).run();
    let cpu = outcome.cpu();
    cpu.assert_time(&["plugins", "plugin_entry", "first"], 0.5);
    cpu.assert_time(&["plugins", "plugin_entry", "other"], 0.25);
}

#[test]
fn generated_code_is_unwound_by_its_frame_pointer() {
    let cpu = stacks("generated_code").run().cpu();
    cpu.assert_time(&["generated_code", "[unknown code]"], 0.3);
}

#[test]
fn a_wait_has_wall_time_and_no_cpu_time() {
    // With frame pointers, the stack of a waiting thread needs a register that the kernel hides.
    for flag in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let program = compile("stacks", &format!("stacks{flag}"), &[flag]);
        let outcome = sampled(&program, "waits").run();
        let seconds = outcome.stdout.split_whitespace().map(|it| it.parse().unwrap());
        let [waited, worked] = seconds.collect::<Vec<f64>>()[..] else { panic!() };
        let (wall, cpu) = (outcome.tree("sampling_wall_clock"), outcome.cpu());
        wall.assert_time(&["waits", "wait_for_input"], waited);
        wall.assert_time(&["waits", "leaf"], worked);
        wall.assert_time(&["send_late"], 0.6);
        assert_eq!(wall.row(&["wait_for_input"]).path[0], "_start");
        assert!(cpu.sum(&["wait_for_input"]) < 0.05);
        cpu.assert_time(&["waits", "leaf"], 0.3);
    }
}
