//! The two formats as people write them, variables, includes and limits.

use super::*;

const CLEAN: &str = "OUTPUT_PATH=my runs/é#1 USE_PID=off";

#[test]
fn text_is_read_as_people_type_it() {
    for file in [
        "OMNITRACE_OUTPUT_PATH = my runs/é#1\nOMNITRACE_USE_PID = OFF",
        "\u{feff}# a\r\n\r\n\toutput_path\t=\tmy runs/é#1 \r\n\u{feff}Use-Pid n\r\n",
        "CONFIG_FILE =\rOUTPUT_PATH: my runs/é#1;\rUSE_PID,0,\rVERBOSE = # nothing",
        "export OMNITRACE_OUTPUT_PATH=\"my runs/é#1\" # quoted\nexport ROCPROFSYS_USE_PID='f';",
        "OUTPUT_PATH my runs/é#1 # all of this, on\nUSE_PID\u{a0}=\u{a0}false #is a comment",
        "OUTPUT_PATH = “my runs/é#1”\nUSE_PID = ‘off’",
    ] {
        assert_loaded(&from_file(file, &[]), CLEAN, &[]);
        let text = format!("\u{feff}{file}");
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_loaded(&from_file(utf16, &[]), CLEAN, &[]);
    }
}

#[test]
fn another_encoding_matters_only_in_a_value() {
    let loaded = from_file(b"# caf\xe9\nCI = on\nOUTPUT_PATH = caf\xe9", &[]);
    assert_loaded(&loaded, "CI=on", &["f:3: OUTPUT_PATH: the value is not UTF-8"]);
}

#[test]
fn json_is_read_in_each_of_its_shapes() {
    let full = r#"{"OMNITRACE_OUTPUT_PATH": {"count": 1, "value": "my runs/\u00e9#1"},
                   "cereal_class_version": 2, "environment": ["A=1"], "use_pid": {"value": false}}"#;
    for file in [
        format!(r#"{{"omnitrace": {{"settings": {full}}}}}"#),
        format!(
            r#"{{"rocprofiler-systems": {{"metadata": {{"info": {{}}, "settings": {full}}}}}}}"#
        ),
        format!("\u{feff}\r\n{{\"settings\": {full}}}"),
        r#"{"output_path": "my runs/é#1", "ROCPROFSYS_USE_PID": 0, "verbose": null}"#.into(),
    ] {
        assert_loaded(&from_file(file, &[]), CLEAN, &[]);
    }
    let list = from_file(r#"{"DISABLE_CATEGORIES": {"value": ["host", "mpi"]}}"#, &[]);
    assert_loaded(&list, "DISABLE_CATEGORIES=host,mpi", &[]);
}

#[test]
fn mistakes_in_json_have_their_lines() {
    let file = "{\"settings\": {\n\"VERBOSE\": {\"valeu\": 1},\n\"CI\": true,\n\"USE_PDI\": 1}}";
    let expected_notices = [
        r#"f:2: VERBOSE: expected {"value": ...} with text, a number or a boolean"#,
        "f:4: USE_PDI: no such setting; the nearest is 'USE_PID'",
    ];
    assert_loaded(&from_file(file, &[]), "CI=on", &expected_notices);
    let expected_notices = "f:3: the file is not read: trailing comma at line 3 column 1";
    assert_loaded(&from_file("{\n\"CI\": true,\n}", &[]), "", &[expected_notices]);
    let deep = "{\"a\":".repeat(50_000) + "1" + &"}".repeat(50_000);
    assert_loaded(&from_file(deep, &[]), "", &["f:1: expected an object named \"settings\""]);
}

#[test]
fn variables_are_replaced_once() {
    let start = "$RUN = a\n$RUN = b\n$RUNS = '$RUN'\n$env:OMNITRACE_USE_PID = 0\nVERBOSE = 2\n";
    for (value, expected) in [
        ("$RUN/${RUN}x/$RUN_1/$RUNS", "a/ax/a_1/$RUN"),
        ("$env:USER/$USER/${env:USER}x/$env:UNSET.", "me/me/mex/."),
        ("\"${OMNITRACE_VERBOSE} $env:OMNITRACE_USE_PID\"", "2 0"),
        ("$env{USER}/5$", "$env{USER}/5$"),
    ] {
        let loaded = from_file(format!("{start}OUTPUT_PATH = {value}"), &[("USER", "me")]);
        assert_loaded(&loaded, &format!("OUTPUT_PATH={expected} USE_PID=off VERBOSE=2"), &[]);
    }
    let expected_notices = ["f:2: CI: $ENABEL is not defined; the nearest is 'ENABLE'"];
    assert_loaded(&from_file("$ENABLE = on\nCI = $ENABEL", &[]), "", &expected_notices);
}

#[test]
fn an_exported_variable_neither_overrides_nor_changes_the_environment() {
    let file = "$env:ROCPROFSYS_VERBOSE = 1\n$env:SITE = a\n$env:USER = b\n\
                OUTPUT_PATH = /%env{SITE}%/%env{USER}%\nTIME_OUTPUT = off";
    let loaded = from_file(file, &[("OMNITRACE_VERBOSE", "2"), ("USER", "me")]);
    assert_eq!(loaded.output_path("x", "txt").as_os_str(), "/a/me/x-41.txt");
    assert_eq!(loaded.settings.verbose.value, 2);
    let expected_notices =
        "f:2: SITE is set for the configuration alone; the program does not see it";
    assert_eq!(notices(&loaded)[0], expected_notices);
    assert_eq!(std::env::var_os("ROCPROFSYS_VERBOSE"), None);
}

#[test]
fn includes_apply_in_place_and_cycles_are_cut() {
    let files = [
        ("a", "VERBOSE=1\nCONFIG_FILE = b, c:with blank;missing\nMAX_DEPTH=1"),
        ("b", "VERBOSE=2\nMAX_DEPTH=2\nCONFIG_FILE = ~/./a ~/b"),
        ("c", r#"{"CI": true, "CONFIG_FILE": "~/a"}"#),
        ("with blank", "PRECISION=4"),
    ];
    let loaded = load(&files, &[("OMNITRACE_CONFIG_FILE", "~/a")]);
    let expected_notices = ["a:2: cannot read missing: No such file or directory (os error 2)"];
    assert_loaded(&loaded, "MAX_DEPTH=1 PRECISION=4 VERBOSE=2 CI=on", &expected_notices);
    assert_eq!(loaded.files.len(), 4);
}

#[test]
fn files_that_are_not_configurations_are_rejected() {
    for (content, cause) in [
        ("<?xml version=\"1.0\"?>", "XML is not read; write it as KEY = value lines or as JSON"),
        ("C\0I\0", "it is not UTF-8 text"),
        (&" ".repeat(5 << 20), "the input is larger than the limit of 4 MiB"),
    ] {
        let expected_notices = format!("OMNITRACE_CONFIG_FILE: cannot read f: {cause}");
        assert_loaded(&from_file(content, &[]), "", &[&expected_notices]);
    }
    let expected_notices = ["f:1: cannot read /dev/zero: it is not a regular file"];
    assert_loaded(&from_file("CONFIG_FILE = /dev/zero\nCI = 1", &[]), "CI=on", &expected_notices);
}

#[test]
fn includes_and_variables_are_limited() {
    let chain = |times| {
        let include = |next| format!("CONFIG_FILE = {next}\n").repeat(times) + "CI = on";
        let files: Vec<_> = (0..20).map(|n| (n.to_string(), include(n + 1))).collect();
        let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text)).collect();
        load(&files, &[("OMNITRACE_CONFIG_FILE", "~/0")])
    };
    let expected_notices = ["16:1: cannot read 17: includes nest deeper than the limit of 16"];
    assert_loaded(&chain(1), "CI=on", &expected_notices);
    let wide = chain(2);
    assert!(wide.files.len() <= 256 && wide.settings.ci.value);

    let many = load(
        &[("a", "CONFIG_FILE = b\n".repeat(300)), ("b", "".into())],
        &[("OMNITRACE_CONFIG_FILE", "~/a")],
    );
    assert_eq!(notices(&many), ["a:256: cannot read b: the limit is 256 files"]);

    let doubling: String = (0..60).map(|n| format!("$V{} = ${{V{n}}}${{V{n}}}\n", n + 1)).collect();
    let loaded = from_file(format!("$V0 = x\n{doubling}CI = on"), &[]);
    assert_eq!(notices(&loaded)[0], "f:16: $V15: the value is longer than the limit of 16 KiB");
    assert!(loaded.settings.ci.value);
    let copies = format!("$A = {}\n$B = {}\nCI = on", "x".repeat(10_000), "$A".repeat(1000));
    let expected_notices = ["f:2: $B: variables take the files past the limit of 4 MiB"];
    assert_loaded(&from_file(copies, &[]), "CI=on", &expected_notices);
}
