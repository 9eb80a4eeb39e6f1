//! A bad file is skipped with a warning, and the others are decoded.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{BARE_WAVE, Case, FIRST, assert_has, walk};

#[test]
fn a_decoder_failure_or_crash_loses_one_trace() {
    let case = Case::new();
    let failures = [
        ("", "it is empty"),
        ("nonsense", "the decoder says: Invalid shader data"),
        ("fail 77", "the decoder says: code 77"),
        ("crash", "decoding, the library crashed (signal: "),
        ("throw", "decoding, the library crashed (signal: 6"),
        ("exit", "decoding, the library crashed (exit status: 0)"),
        ("wild", "decoding, the library crashed (signal: 6"),
    ];
    (0..).zip(failures).for_each(|(engine, (script, _))| case.trace(engine, 1, script));
    case.trace(8, 1, &format!("{BARE_WAVE} crash"));
    case.trace(9, 1, &format!("print chatter {BARE_WAVE}"));
    for interface in ["OLDER", "CURRENT"] {
        let finished = case.decode_with(interface, &[]);
        for (engine, (_, cause)) in failures.iter().enumerate() {
            assert_has(&finished.stderr, &format!("in/41_7_shader_engine_{engine}_1.att: {cause}"));
        }
        assert_has(&finished.stderr, "bad token");
        assert_has(&finished.stderr, "waves kept from before that: 1");
        assert_has(&finished.stdout, &format!("{FIRST}: 8 of 9 traces failed"));
        assert!(!finished.stdout.contains("chatter"));
        assert_eq!(
            Vec::from_iter(case.json("filenames")["wave_filenames"].as_object().unwrap().keys()),
            ["8", "9"]
        );
    }
}

#[test]
fn a_hanging_decoder_times_out() {
    let case = Case::new();
    case.trace(0, 1, "await nothing");
    case.trace(0, 2, "babble");
    let finished = case.attempt("CURRENT", &["--timeout", "1"]);
    for dispatch in [1, 2] {
        assert_has(
            &finished.stderr,
            &format!("_0_{dispatch}.att: decoding, the library did not finish in 1 s"),
        );
    }
    assert_eq!(finished.status, 1);
}

fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "never: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_hanging_decoder_does_not_outlive_the_command() {
    let case = Case::new();
    case.trace(0, 1, "mark pid await nothing");
    let mut command = case.decode_command("CURRENT", &[]).stdout(Stdio::null()).spawn().unwrap();
    let helper: u32 =
        eventually("it starts", || fs::read_to_string(case.path("pid")).ok()?.parse().ok());
    command.kill().unwrap();
    command.wait().unwrap();
    let status = || fs::read_to_string(format!("/proc/{helper}/status"));
    eventually("it ends", || status().map_or(true, |text| text.contains("zombie")).then_some(()));
}

#[test]
fn files_that_cannot_be_traces_are_skipped() {
    let case = Case::new();
    case.trace(0, 1, BARE_WAVE);
    case.write("in/renamed.att", BARE_WAVE);
    symlink("nowhere", case.path("in/41_7_shader_engine_1_1.att")).unwrap();
    symlink("/dev/zero", case.path("in/41_7_shader_engine_2_1.att")).unwrap();
    let finished = case.decode(&[]);
    assert_has(
        &finished.stderr,
        "in/renamed.att: skipped, as its name is not *_<engine>_<dispatch>.att",
    );
    assert_has(&finished.stderr, "engine_1_1.att: No such file");
    assert_has(&finished.stderr, "engine_2_1.att: not a regular file");
    assert_eq!(case.json("se0_sm0_sl0_wv0")["num_insts"], 1);
}

#[test]
fn a_broken_code_object_loses_only_its_disassembly() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    let whole = fs::read(case.object_path(1)).unwrap();
    fs::write(case.object_path(2), "not ELF").unwrap();
    fs::write(case.object_path(3), &whole[..whole.len() / 2]).unwrap();
    symlink(env!("CARGO_BIN_EXE_rocprof-rs"), case.object_path(4)).unwrap();
    case.assemble(5, "s_endpgm", ".section .debug_info\n.long 99, 99");
    let instructions: String =
        (1..=6).map(|id| format!("instruction 6 1 4 0 4096 {id} ")).collect();
    case.trace(0, 1, &format!("gfx 9 wave 0 0 0 0 0 9 {instructions} send 1 1"));
    let finished = case.decode(&[]);
    assert_has(&finished.stderr, "id_2.out: code object 2: not a 64-bit ELF file");
    assert_has(&finished.stderr, "id_3.out: a broken ELF file");
    assert_has(&finished.stderr, "id_4.out: code object 4: an ELF file, but not for an AMD GPU");
    assert_has(&finished.stderr, "id_5.out: its source lines cannot be read");
    assert_has(&finished.stderr, "ran in code object 2 and others, which is missing or unusable");
    assert_has(&finished.stdout, "instructions without code: 4");
    assert_eq!(case.column(0), ["; k", "s_endpgm", "", "", "", "; k", "s_endpgm", ""]);
    assert_eq!(case.column(6), [0, 1, 1, 1, 1, 0, 1, 1]);
}

/// AMD's decoder gives no address to any instruction of a wave whose code it was refused.
#[test]
fn missing_code_that_the_decoder_requested_is_reported() {
    let case = Case::new();
    case.assemble(1, "s_endpgm", "");
    let warnings = |script: &str| {
        case.trace(0, 1, script);
        case.decode(&[]).stderr
    };
    let missing = warnings(&format!("status 4096 5 3 {BARE_WAVE}"));
    assert_has(&missing, "ran in code object 5, which is missing or unusable");
    let unloaded = warnings(&format!("status 99999 0 3 {BARE_WAVE}"));
    assert_has(&unloaded, "--code-object gives load addresses");
    // It also looks past the end of each function, and at code that no wave needs.
    assert_eq!(warnings(&format!("status 4100 1 3 {BARE_WAVE}")), "");
    assert_eq!(warnings(&format!("status 99999 0 3 {}", walk(4096, 1))), "");
}

#[test]
fn damaged_code_objects_never_stop_the_command() {
    let case = Case::new();
    let object = case.compile();
    let (whole, entry) = (fs::read(&object.path).unwrap(), object.function("scale").start);
    let mut state = 8_u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize
    };
    let mut script = String::new();
    for id in 2..200 {
        let mut bytes = whole.clone();
        (0..40).for_each(|_| bytes[64 + random() % (whole.len() - 64)] = random() as u8);
        fs::write(case.object_path(id), bytes).unwrap();
        script += &walk(entry, id);
    }
    case.trace(0, 1, &(script + &walk(entry, 1)));
    assert_has(&case.decode(&[]).stderr, "warning");
    assert_eq!(case.column(4).last(), Some(&json!(1)));
}

#[test]
fn extreme_times_do_not_overflow() {
    let case = Case::new();
    let (least, most) = (i64::MIN, i64::MAX);
    let instructions =
        format!("instruction 255 16777215 -5 {most} -1 -1 instruction 0 0 9 {most} -1 -1");
    case.trace(
        0,
        1,
        &format!("gfx 9 wave 255 255 255 0 {least} {most} state 1 -9 {instructions} send 1 2"),
    );
    case.decode(&[]);
    assert_eq!(case.column(9), [most]);
}

#[test]
fn nothing_decoded_is_a_failure() {
    let case = Case::new();
    let fails_with = |cause: &str| {
        let finished = case.attempt("CURRENT", &[]);
        assert_eq!((finished.status, &*finished.stdout), (1, ""));
        assert_has(&finished.stderr, cause);
    };
    fails_with("in holds no thread trace");
    for script in ["crash", "gfx 9"] {
        case.trace(0, 1, script);
        fails_with("error: nothing was decoded from in");
    }
    assert_eq!(case.names_in("out"), [""; 0]);
    // Such records come before the first wave.
    case.trace(0, 1, "gfx 9 launches 40 4096 1 throw");
    fails_with("error: nothing was decoded from in");
    fs::remove_dir_all(case.path("in")).unwrap();
    fails_with("error: in: No such file");
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let case = Case::new();
    case.trace(0, 1, BARE_WAVE);
    let full = fs::File::create("/dev/full").unwrap();
    let printing = case.decode_command("CURRENT", &[]).stdout(full).output().unwrap();
    assert_eq!(printing.status.code(), Some(1));
    assert_has(
        &String::from_utf8_lossy(&printing.stderr),
        "error: cannot write to standard output: No space left",
    );

    fs::remove_file(case.path(&format!("out/stats_{FIRST}.csv"))).unwrap();
    symlink("/dev/full", case.path(&format!("out/stats_{FIRST}.csv"))).unwrap();
    let finished = case.attempt("CURRENT", &[]);
    assert_eq!(finished.status, 1);
    assert_has(&finished.stderr, &format!("error: out/stats_{FIRST}.csv: No space left"));
}
