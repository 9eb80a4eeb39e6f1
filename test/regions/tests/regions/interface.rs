//! Each function, from C, C++ and Rust.

use rocprof_regions_tests::{Program, Slice, compile};

const TYPED: &str = "text='a\u{fffd}' size=2 i64=-3 u64=18446744073709551615 f64=0.5 pointer=0x60 \
                     i32=-7 u32=4294967295 f32=0.25 i16=-10 u16=65535 result=-7";

/// The caller's annotations.
fn own(slice: &Slice) -> String {
    let own = slice.annotations.iter().filter(|one| !one.contains("_ns="));
    own.cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_user_api_under_both_prefixes() {
    for (product, define) in [("omnitrace", "-DOMNITRACE"), ("rocprof-sys", "-DROCPROFSYS")] {
        let program = compile(
            "user_api.c",
            &format!("{product}/api"),
            &[define, &format!("-l{product}-user")],
        );
        let run = Program::new(&program).run();
        let expected = format!(
            "null name: 2 Invalid value was provided\n\
             union: 0 Success\nhooked push: 0 Success\nown pop: 0 Success\n\
             failing hook: 4 An unknown error occurred within {product} library\n\
             intersect: 0 Success\npush without entry: 1 Function pointer not assigned\n\
             entry kept: 0 Success\nbad mode: 3 Invalid user binding category\n\
             replace: 0 Success\nrestored push: 0 Success\n"
        );
        assert_eq!(run.stdout, expected);
        let trace = run.trace();
        assert_eq!(trace.names(), ["typed", "tick", "causal", "named", "hooked", "restored"]);
        assert_eq!(
            trace.0.iter().map(own).collect::<Vec<_>>(),
            [TYPED, "size=2", "", "", "hooked='yes'", ""]
        );
        assert!(matches!(run.messages()[..], [only] if only.contains("'odd' has type 99")));

        let plain = Program::new(&program).set("PERFETTO_ANNOTATIONS=off").run().trace();
        assert_eq!(plain.0.iter().map(|slice| slice.annotations.len()).collect::<Vec<_>>(), [0; 6]);
    }
}

#[test]
fn the_runtime_functions_under_both_prefixes() {
    let words = "init trace push-host main push-region a pop-region a push-number 1 py pop-number 1 py \
                 push-number 20 b pop-number 20 b push-number 0 c pop-host main finalize push late pop late";
    let sys = compile("script.c", "rocprof-sys/script", &["-DROCPROFSYS", "-lrocprof-sys-user"]);
    for program in [Program::script(words), Program::new(sys).arguments(words.split_whitespace())] {
        let run = program.run();
        assert_eq!(
            run.trace().outline(),
            [
                "script: host/main",
                "script: .user/a",
                "script: .python/py",
                "script: .category_20/b"
            ]
        );
        assert_eq!((&*run.stdout, run.messages()), ("status -1\n", vec![]));
        run.assert_outputs_agree();
    }
}

#[test]
fn plain_regions_repeat_their_times_as_annotations() {
    let trace = Program::script("push a pop a").run().trace();
    let slice = trace.slice("a");
    let expected =
        [format!("begin_ns={}", slice.begin_ns), format!("end_ns={}", slice.end_ns.unwrap())];
    assert_eq!(slice.annotations, expected);
}

#[test]
fn a_threads_switch_holds_back_instrumented_functions_only() {
    let run = Program::script(
        "push-host f stop-thread push-host f push a pop a pop-host f push-region no start-thread \
         pop-region no push-host g stop-thread pop-host g thread { push-host on pop-host on } join \
         stop thread { push-host no pop-host no start-thread push-host own pop-host own } join \
         start thread { push-host again pop-host again } join pop-host f",
    )
    .run();
    assert_eq!(run.trace().names(), ["f", "a", "g", "on", "own", "again"]);
    assert_eq!(run.trace().slice("g").depth, 1);
    assert_eq!(run.messages(), [""; 0]);
}

#[test]
fn a_category_that_is_switched_off_still_closes_its_regions() {
    let run = Program::script(
        "begin io f off io state io begin io f end io f thread { begin io no end io no } join \
         push a pop a end io f state io begin io no end io no on io state io begin io g end io g counts io",
    )
    .run();
    assert_eq!(run.trace().outline(), ["script: io/f", "script: .user/a", "script: io/g"]);
    assert_eq!((&*run.stdout, run.messages()), ("closing\noff\non\n2 2 0\n", vec![]));
    run.assert_outputs_agree();
}

fn times(slice: &Slice) -> String {
    format!("{} {} {}-{}", slice.track, slice.name, slice.begin_ns, slice.end_ns.unwrap())
}

#[test]
fn explicit_times_reach_the_trace_only() {
    let run = Program::script(
        "begin-at io a 100 begin-at io b 110 end-at io b 120 end-at io a 200 \
         push plain begin-at io past 150 end-at io past 250 begin-at io wrong 400 end-at io wrong 300 pop plain",
    )
    .run();
    let trace = run.trace();
    assert_eq!(
        trace.0[..4].iter().map(times).collect::<Vec<_>>(),
        [
            "script a 100-200",
            "script b 110-120",
            "script/overlapping past 150-250",
            "script/overlapping wrong 400-400"
        ]
    );
    assert!(trace.0[..4].iter().all(|slice| slice.annotations.is_empty()));
    assert_eq!(run.profile("wall_clock").outline(), ["|0>>> plain x1"]);
    assert!(matches!(run.messages()[..], [only] if only.ends_with("were corrected: 1 ('wrong')")));
}

#[test]
fn tracks_are_found_by_category_and_keys_from_any_thread() {
    let run = Program::script(
        "off gpu track-begin gpu 0 Q0 a 100 thread { track-end gpu 0 Q0 a 200 } join \
         track-begin gpu 0 Q0 b 150 track-end gpu 0 Other b 250 \
         track-begin gpu 1 Q1 c 160 track-end gpu 1 Q1 c 170 track-end gpu 1 Q1 c 180 \
         track-begin copy 0 DMA d 300 track-end copy 0 DMA d 310",
    )
    .run();
    let slices: Vec<_> = run.trace().0.iter().map(times).collect();
    assert_eq!(slices, ["Q0 a 100-200", "Q0 b 150-250", "Q1 c 160-170", "DMA d 300-310"]);
    assert_eq!(
        run.messages(),
        [
            "warning: track 'Other' has the keys of 'Q0', so they are one track",
            "warning: pops that matched no open region were ignored: 1 ('c')"
        ]
    );
}

#[test]
fn threads_are_numbered_named_and_timed() {
    let run = Program::script(
        "on-thread hook thread { index print-name thread { index print-name } join } join index print-name \
         thread { name mine push a pop a print-name } join",
    )
    .set("VERBOSE=1")
    .run();
    let expected = "hook start 1\n1\nThread 1\nhook start 2\n2\nThread 2\nhook stop 2\nhook stop 1\n\
                    hook start 0\n0\nscript\nhook start 3\nmine\nhook stop 3\n";
    assert_eq!(run.stdout, expected);
    assert_eq!(
        run.trace().outline(),
        ["Thread 2: user/stop", "Thread 1: user/stop", "mine: user/a", "mine: user/stop"]
    );
    let metadata = run.metadata();
    assert_eq!(metadata["totals"]["threads"][3]["name"], "mine");
    assert!(
        run.stderr.contains(&format!("omnitrace/process/{}/thread/3: ", metadata["info"]["pid"]))
    );
}

#[test]
fn finalisation_functions_run_once_in_order_and_may_close_regions() {
    for ending in ["", "finalize finalize"] {
        let script = "push main on-finalize { print one on-finalize { print three } } on-finalize { print two pop main }";
        let run = Program::script(&format!("{script} {ending}")).run();
        assert_eq!((&*run.stdout, run.messages()), ("one\ntwo\nthree\n", vec![]));
        assert_eq!(run.trace().names(), ["main"]);
    }
}

#[test]
fn counts_cover_threads_that_run_and_that_have_ended() {
    let run = Program::script(
        "thread { push-host a pop-host a pop-host a } join push-host b push u counts host counts user \
         pop u pop-host b finalize counts host index",
    )
    .run();
    assert_eq!(run.stdout, "2 1 1\n1 0 0\n2 2 1\n-1\n");
    let counts = &run.metadata()["totals"]["counts"];
    assert_eq!(counts["host"], serde_json::json!({ "pushes": 2, "pops": 2, "surplus_pops": 1 }));
}

#[test]
fn guards_in_cpp() {
    let program = compile("guards.cpp", "guards", &["-lomnitrace-user", "-lrocprof-regions"]);
    let run = Program::new(program).run();
    let trace = run.trace();
    assert_eq!(
        trace.outline(),
        [
            "guards: user/main",
            "guards: .io/step 1",
            "guards: .user/caught",
            "Thread 1: user/work",
            "Thread 1: user/thread-local destructor",
            "guards: user/static destructor"
        ]
    );
    assert_eq!(
        own(trace.slice("step 1")),
        "n=-4 size=4 x=1.5 short=-2 file='a.h5' mode='w' ok='true'"
    );
    assert_eq!(run.messages(), [""; 0]);
    run.assert_outputs_agree();
}

#[test]
fn guards_in_rust() {
    let run = Program::new(env!("CARGO_BIN_EXE_rust-regions")).run();
    let trace = run.trace();
    assert_eq!(
        trace.outline(),
        [
            "GPU 0, queue 1: io/gemm",
            "rust-regions/overlapping: io/earlier",
            "rust-regions: user/main",
            "rust-regions: .io/write",
            "rust-regions: .io/flushed",
            "Thread 1: user/unwinds",
            "rust-regions: user/finalizer"
        ]
    );
    assert_eq!(own(trace.slice("write")), "bytes=8 file='a.h5'");
    assert_eq!(
        run.stdout,
        "start 0\nstart 1\nstop 1\nCounts { pushes: 3, pops: 3, surplus_pops: 0 }\n"
    );
    assert_eq!(run.messages(), [""; 0]);
}
