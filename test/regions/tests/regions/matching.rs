//! Names, and pops that come out of order, too often or never.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use rocprof_regions_tests::Program;

#[test]
fn names_are_copied_and_written_once() {
    let run = Program::script("repeat 50 { repeat 3 { push region-%d pop region-%d } }").run();
    let outline = run.profile("wall_clock").outline();
    assert_eq!(outline, ["|0>>> region-0 x50", "|0>>> region-1 x50", "|0>>> region-2 x50"]);
    let file = fs::read(run.file("", ".proto")).unwrap();
    assert_eq!(file.windows(7).filter(|bytes| bytes == b"region-").count(), 3);
    run.assert_outputs_agree();
}

#[test]
fn any_bytes_make_a_name() {
    let long = "x".repeat(100_000);
    let names = [&b"a\"b\\\n\x1b[2J"[..], b"\xff\xfe", b"", "größe".as_bytes(), long.as_bytes()];
    let words = names.map(|name| [b"push", name, b"pop", name].map(OsStr::from_bytes));
    let run = Program::script("").arguments(words.as_flattened()).run();
    let shown = names.map(String::from_utf8_lossy);
    assert_eq!(run.trace().names(), shown);
    let nodes = run.profile("wall_clock").json["graph"][0][0]["children"].take();
    assert_eq!(
        (0..5).map(|index| &nodes[index]["node"]["prefix"]).collect::<Vec<_>>(),
        shown.each_ref().map(|name| &**name)
    );
    let text = fs::read_to_string(run.file("wall_clock", ".txt")).unwrap();
    assert_eq!(text.lines().count(), 6 + names.len());
    assert!(text.contains(r#"| |0>>> a"b\\n\u{1b}[2J "#));
}

#[test]
fn a_pop_out_of_order_ends_its_own_region_wherever_its_begin_event_is_stored() {
    // Buffers of about twenty regions: the beginning is in the buffer, the outbox or the file.
    let cases = (0..60).step_by(4).map(|filler| {
        format!("push A push B repeat {filler} {{ push x pop x }} pop A push C pop C pop B ")
    });
    let run = Program::script(&cases.collect::<String>()).set("BUFFER_SIZE_KB=1").run();
    run.assert_outputs_agree();
    assert_eq!(
        run.trace().outline()[..3],
        ["script/overlapping: user/A", "script: user/B", "script: .user/C"]
    );
    assert_eq!(
        run.profile("wall_clock").outline(),
        ["|0>>> A x15", "|0>>> |_B x15", "|0>>>   |_C x15", "|0>>>   |_x x420"]
    );
    assert_eq!(run.messages(), [""; 0]);
}

#[test]
fn the_outputs_agree_on_random_pushes_and_pops() {
    let mut state = 1_u64;
    let mut below = |bound: u64| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    };
    for layout in ["FLAT_PROFILE=on", "TREE_OUTPUT=off"] {
        let mut step = |_| format!("{} n{} ", if below(5) < 2 { "push" } else { "pop" }, below(6));
        let steps: String = (0..4000).map(&mut step).collect();
        let script = format!("thread {{ {steps} }} {steps} join");
        Program::script(&script)
            .set("BUFFER_SIZE_KB=16 PERFETTO_FLUSH_PERIOD_MS=1")
            .set(layout)
            .run()
            .assert_outputs_agree();
    }
}

#[test]
fn regions_that_each_overlap_the_next_make_a_small_profile() {
    let run = Program::script("push a repeat 3000 { push b pop a push a pop b } pop a").run();
    assert!(run.profile("wall_clock").rows.len() < 30);
    run.assert_outputs_agree();
}

#[test]
fn a_pop_takes_the_newest_region_of_its_name() {
    let run = Program::script("push f push f pop f push g pop g pop f").run();
    assert_eq!(run.trace().outline(), ["script: user/f", "script: .user/f", "script: .user/g"]);
}

#[test]
fn a_pop_prefers_its_own_category_and_takes_no_other_while_that_is_off() {
    let counts =
        |script: &str| Program::script(&format!("{script} counts user counts io")).run().stdout;
    assert_eq!(counts("push a begin io a pop a"), "1 1 0\n1 0 0\n");
    assert_eq!(counts("push a end io a"), "1 1 0\n0 0 0\n");
    let closing =
        "begin io held off io thread { push a begin io a end io a counts user pop a } join";
    assert_eq!(counts(closing), "1 0 0\n1 1 0\n1 0 0\n");
}

#[test]
fn surplus_pops_and_open_regions_are_reported_and_cost_nothing() {
    let run = Program::script("pop early push main push a pop a pop a thread { pop main push left } join repeat 9 { pop n%d }").run();
    assert_eq!(
        run.messages(),
        [
            "warning: pops that matched no open region were ignored: 12 ('main', 'early', 'a', 'n0', 'n1', ...)",
            "warning: regions still open at the end were closed: 2 ('left', 'main')"
        ]
    );
    assert_eq!(
        run.profile("wall_clock").outline(),
        ["|0>>> main x1", "|0>>> |_a x1", "|1>>> |_left x1"]
    );
    run.assert_outputs_agree();
}

#[test]
fn regions_past_the_limit_of_depth_are_counted() {
    let run = Program::script("repeat 5000 { push f } repeat 5000 { pop f } push g pop g")
        .set("TEXT_OUTPUT=off JSON_OUTPUT=off")
        .run();
    let trace = run.trace();
    assert_eq!((trace.0.len(), trace.0[4095].depth, trace.slice("g").depth), (4097, 4095, 0));
    assert!(run.messages()[0].ends_with("is a pop missing?"));
    assert_eq!(
        run.messages()[1..],
        ["warning: regions inside 4096 open ones were not recorded: 904 ('f')"]
    );
}
