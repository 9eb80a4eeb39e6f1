//! The effect of each setting that no other test shows.

use std::fs;

use rocprof_regions_tests::{Program, compile};
use rocprof_test_support::{files_ending, outside_data};

const PAIR: &str = "push a pop a";

#[test]
fn by_default_there_is_a_trace_in_a_folder_named_after_the_program_and_the_time() {
    let defaults = "OUTPUT_PATH TIME_OUTPUT TRACE PROFILE";
    let folder = "omnitrace-script-output/N-N-N_N.N";
    let run = Program::script(PAIR).set(defaults).run();
    assert_eq!(
        run.listing(),
        [format!("{folder}/metadata-N.json"), format!("{folder}/perfetto-trace-N.proto")]
    );
    assert!(run.stderr.contains(&format!("wrote {}\n", run.file("", ".proto").display())));

    let sys = compile("linked.c", "defaults/app", &["-lrocprof-sys-user"]);
    assert!(
        Program::new(sys).set(defaults).run().listing()[0].starts_with("rocprofsys-app-output/")
    );
}

#[test]
fn which_files_are_written() {
    let listing = |settings| {
        Program::script(PAIR)
            .set("USE_PID=off")
            .set(settings)
            .run()
            .listing()
            .join(" ")
            .replace("out/", "")
    };
    assert_eq!(listing(""), "metadata.json perfetto-trace.proto wall_clock.json wall_clock.txt");
    assert_eq!(
        listing("TRACE PROFILE USE_TIMEMORY=on TEXT_OUTPUT=off"),
        "metadata.json wall_clock.json"
    );
    assert_eq!(
        listing("TRACE=off JSON_OUTPUT=off TREE_OUTPUT=off"),
        "metadata.json wall_clock.txt"
    );
    assert_eq!(
        listing("FILE_OUTPUT=off OUTPUT_PREFIX=x"),
        "x-metadata.json x-perfetto-trace.proto"
    );
    assert_eq!(
        listing("PROFILE=off OUTPUT_FILE=./t/%tag%.pftrace"),
        "metadata.json t/script.pftrace"
    );
    assert_eq!(listing("TRACE PROFILE USE_PERFETTO=off"), listing("TRACE=off"));
    assert_eq!(listing("TRACE=off PROFILE=off"), "");
    assert_eq!(listing("ENABLED=off"), "");
}

#[test]
fn a_program_that_marks_nothing_leaves_nothing() {
    let run = Program::script("finalize push a pop a").run();
    assert_eq!((run.listing(), &*run.stderr), (vec![], ""));
}

#[test]
fn each_view_of_the_json_has_its_switch() {
    let views = |settings| {
        let json = Program::script(PAIR).set(settings).run().profile("wall_clock").json;
        ["ranks", "graph"].map(|key| json.get(key).is_some())
    };
    assert_eq!(
        [views(""), views("JSON_OUTPUT=off"), views("TREE_OUTPUT=off")],
        [[true, true], [false, true], [true, false]]
    );
}

#[test]
fn the_table_can_go_to_standard_output() {
    let run = Program::script("push a print first pop a").set("COUT_OUTPUT=on").run();
    let table = fs::read_to_string(run.file("wall_clock", ".txt")).unwrap();
    assert_eq!(run.stdout, format!("first\n{table}"));
}

#[test]
fn categories_start_as_the_settings_say() {
    let script = "push u pop u push-host h pop-host h begin solver s end solver s on user push again pop again";
    let names = |settings| Program::script(script).set(settings).run().trace().names().join(" ");
    assert_eq!(names("DISABLE_CATEGORIES=user,solver"), "h again");
    assert_eq!(names("ENABLE_CATEGORIES=solver"), "s again");
    assert_eq!(names("INIT_ENABLED=off"), "u s again");
}

#[test]
fn the_interval_keeps_every_nth_push_of_a_thread() {
    let run = Program::script(
        "push outer repeat 7 { push n%d pop n%d } thread { push t pop t } join pop outer",
    )
    .set("INSTRUMENTATION_INTERVAL=3")
    .run();
    assert_eq!((run.trace().names(), run.messages()), (vec!["outer", "n2", "n5", "t"], vec![]));
    run.assert_outputs_agree();
}

#[test]
fn the_debug_switches_print_calls() {
    let calls = |settings| {
        let run = Program::script("push-host h push u pop u pop-host h").set(settings).run();
        let calls = run.stderr.lines().filter(|line| line.contains("][tid "));
        calls.map(|line| line.rsplit_once("] ").unwrap().1).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(calls(""), "");
    assert_eq!(calls("DEBUG_PUSH=on"), "push 'h', push 'u'");
    assert_eq!(calls("DEBUG_POP=on"), "pop 'u', pop 'h'");
    assert_eq!(calls("DEBUG_USER_REGIONS=on"), "push 'u', pop 'u'");
    assert_eq!(calls("DEBUG=on"), "push 'h', push 'u', pop 'u', pop 'h'");
}

#[test]
fn verbosity_adds_the_table_of_settings_and_never_hides_a_warning() {
    assert!(
        Program::script(PAIR).set("VERBOSE=1").run().stderr.contains("# OMNITRACE_OUTPUT_PATH ")
    );
    let quiet = Program::script("push a").set("VERBOSE=-1").run();
    assert!(
        matches!(quiet.stderr.lines().collect::<Vec<_>>()[..], [only] if only.contains("still open"))
    );
}

#[test]
fn the_table_of_settings_can_have_descriptions_or_be_markdown() {
    let row = |settings| {
        let stderr = Program::script(PAIR).set(settings).run().stderr;
        stderr.lines().find(|line| line.contains("OMNITRACE_USE_PID")).unwrap().to_owned()
    };
    assert!(!row("VERBOSE=1").contains("[ End each file's name"));
    assert!(row("SETTINGS_DESC=on").contains("[ End each file's name"));
    assert!(row("SETTINGS_DESC_MARKDOWN=on").starts_with("| `OMNITRACE_USE_PID`"));
}

#[test]
fn the_timeline_of_samples_has_its_own_switch() {
    let rows = |settings| {
        let sampled = Program::script("burn 300").set("USE_SAMPLING=on SAMPLING_FREQ=200");
        let rows = sampled.set(settings).run().profile("sampling_cpu_clock").rows;
        rows.iter().filter(|row| row.label.ends_with("main")).count()
    };
    let (timeline, tree) =
        (rows("TIMELINE_SAMPLING=on"), rows("TIMELINE_PROFILE=on TIMELINE_SAMPLING=off"));
    assert!(tree <= 3 && timeline > 10, "{tree} {timeline}");
}

#[test]
fn under_ci_an_open_region_fails_the_process_after_the_files_are_written() {
    Program::script(PAIR).set("CI=on").run();
    Program::script("push a").set("CI=on").run_to_status(1).assert_outputs_agree();
}

#[test]
fn settings_come_from_the_environment_the_program_and_files() {
    let run = Program::script("set OMNITRACE_OUTPUT_PATH no set OMNITRACE_OUTPUT_PREFIX set push a set OMNITRACE_TRACE off pop a")
        .file(".omnitrace.cfg", "OMNITRACE_OUTPUT_PREFIX = no\nuse_pid = off\nOMNITRACE_FLAT_PROFLE = on\n")
        .variable("ROCPROFSYS_TEXT_OUTPUT", "off")
        .run();
    assert_eq!(
        run.listing()[1..],
        ["out/set-metadata.json", "out/set-perfetto-trace.proto", "out/set-wall_clock.json"]
    );
    let messages = run.messages();
    assert!(
        messages
            .iter()
            .any(|text| text.contains(".omnitrace.cfg:3") && text.contains("FLAT_PROFILE")),
        "{messages:?}"
    );
    assert!(
        messages.last().unwrap().contains("OMNITRACE_TRACE was set after the library had started")
    );
}

#[test]
fn the_metadata_has_version_1_and_loads_back_as_settings() {
    let first = Program::script(PAIR).set("OUTPUT_PREFIX=again").variable("PMI_RANK", "3").run();
    let metadata: serde_json::Value =
        serde_json::from_slice(&fs::read(first.file("again-meta", "-3.json")).unwrap()).unwrap();
    let metadata = &metadata["omnitrace"]["metadata"];
    assert_eq!((&metadata["version"], &metadata["info"]["rank"]), (&1.into(), &3.into()));
    let second = Program::script(PAIR)
        .variable("OMNITRACE_CONFIG_FILE", first.file("again-meta", ".json"))
        .run();
    assert_eq!((&*second.listing()[0], second.messages()), ("out/again-metadata-N.json", vec![]));
}

#[test]
fn a_region_is_traced_under_each_collected_config_file() {
    let Some(folder) = outside_data("corpus/configs") else { return };
    let configs = files_ending(&folder, ".cfg");
    assert!(!configs.is_empty());
    for config in configs {
        let run = Program::script(PAIR).variable("OMNITRACE_CONFIG_FILE", &config).run();
        assert_eq!(run.trace().slice("a").depth, 0, "{config:?}");
        assert!(!run.stderr.contains("error"), "{}", run.stderr);
    }
}
