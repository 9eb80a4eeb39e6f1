//! `rocprof-rs settings`, run as a user runs it.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// A home folder, which is also the working folder.
struct Home(TempDir);

struct Outcome {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    fn run(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
        let output = Command::new(env!("CARGO_BIN_EXE_rocprof-rs"))
            .arg("settings")
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", ".")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Outcome { succeeded: output.status.success(), stdout, stderr }
    }
}

impl Outcome {
    /// The rows of all tables, with one space between words.
    fn rows(&self) -> Vec<String> {
        assert!(self.succeeded, "{}", self.stderr);
        let rows = self.stdout.lines().filter(|line| line.starts_with("  ") && line.contains('_'));
        rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    fn error(&self) -> &str {
        assert!(!self.succeeded);
        self.stderr.lines().last().unwrap().strip_prefix("rocprof-rs: error: ").unwrap()
    }
}

#[test]
fn every_library_is_listed_with_values_and_origins() {
    let home = Home::with(&[
        ("rpl_rc.xml", "<defaults\n ctx-limit=64 ></defaults>"),
        (".omnitrace.cfg", "# mine\nOMNITRACE_USE_PERFETTO = off\nuse_mpip = y\n"),
    ]);
    let outcome = home.run(&[("ROCP_TRUNCATE_NAMES", "1")], &["--changed"]);
    let expected = [
        "ROCP_TRUNCATE_NAMES on ROCP_TRUNCATE_NAMES",
        "ROCP_OUTSTANDING_MAX 64 ./rpl_rc.xml:2",
        "ROCP_TRUNCATE_NAMES on ROCP_TRUNCATE_NAMES",
        "OMNITRACE_TRACE off ./.omnitrace.cfg:2",
        "OMNITRACE_PROFILE on follows TRACE",
        "OMNITRACE_USE_MPIP on ./.omnitrace.cfg:3",
    ];
    assert_eq!(outcome.rows(), expected);
    assert!(home.run(&[], &[]).rows().contains(&"ROCP_LAYOUT auto default".into()));
}

#[test]
fn filters_combine() {
    let home = Home::with(&[]);
    let names = |arguments: &[&str]| {
        let rows = home.run(&[], arguments).rows();
        rows.iter().map(|row| row.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(names(&["-c", "Thread-Trace"]), "ROCP_TRACE_SIZE ROCP_TRACE_LOCAL");
    assert_eq!(names(&["-l", "plugin", "names$"]), "ROCP_TRUNCATE_NAMES ROCP_MANGLED_NAMES");
    assert_eq!(names(&["-c", "format,io", "^precision|sqtt"]), "OMNITRACE_PRECISION");
    assert_eq!(names(&["--rocprof-sys", "omnitrace_use_timemory"]), "ROCPROFSYS_PROFILE");
    assert_eq!(names(&["-d", "hatchet"]), "OMNITRACE_TREE_OUTPUT");
    assert_eq!(home.run(&[], &["--list-categories", "use_pid"]).stdout, "io\n");
}

#[test]
fn a_filter_that_cannot_match_is_an_error() {
    let home = Home::with(&[]);
    for (arguments, expected) in [
        (&["-c", "perfeto"][..], "'perfeto' is not a category; the nearest is 'perfetto'"),
        (&["hatchet"], "no setting matches"),
        (&["a("], "the pattern is not a regular expression: unclosed group"),
    ] {
        assert_eq!(home.run(&[], arguments).error(), expected);
    }
}

#[test]
fn a_value_stays_text_in_a_terminal_and_in_markdown() {
    let home = Home::with(&[]);
    let variables = [("ROCP_INPUT", "a|<b>\x1b[2J")];
    let expected = r"ROCP_INPUT a|<b>\u{1b}[2J ROCP_INPUT The input file.";
    assert_eq!(home.run(&variables, &["-d", "rocp_input"]).rows(), [expected]);
    let markdown = home.run(&variables, &["-M", "rocp_input"]).stdout;
    let expected = "|---|---|---|\n| `ROCP_INPUT` | `a\\|<b>\\u{1b}[2J` | `ROCP_INPUT` |\n";
    assert!(markdown.ends_with(expected), "{markdown}");
}

#[test]
fn config_replaces_only_the_librarys_own_variables() {
    let home = Home::with(&[("mine", "OUTPUT_PREFIX = $env:APP_CONFIG_FILE")]);
    let variables = [
        ("APP_CONFIG_FILE", "large"),
        ("ROCPROFSYS_CONFIG_FILE", "missing"),
        ("OMNITRACE_SUPPRESS_CONFIG", "on"),
    ];
    let outcome = home.run(&variables, &["--config", "mine", "OUTPUT_PREFIX"]);
    assert_eq!(outcome.rows(), ["OMNITRACE_OUTPUT_PREFIX large mine:1"]);
}

#[test]
fn check_fails_on_errors_but_not_on_notes() {
    let home = Home::with(&[("good", "USE_KOKKOSP = on"), ("bad", "\nUSE_PID = maybe")]);
    let good = home.run(&[], &["--check", "--config", "good"]);
    assert!(good.succeeded && good.stdout.is_empty());
    assert!(good.stderr.starts_with("rocprof-rs: note: good:1: USE_KOKKOSP: not implemented"));

    let variables = [("ROCP_TRUNCATE_NAMES", "2x"), ("ROCP_LAYUOT", "5.2"), ("ROCP_TOOL_LIB", "x")];
    let bad = home.run(&variables, &["--check", "--config", "bad"]);
    assert!(!bad.succeeded);
    let expected = [
        "ROCP_TRUNCATE_NAMES: expected on, off, 1 or 0, found '2x'",
        "ROCP_LAYUOT: no such setting; the nearest is 'ROCP_LAYOUT'",
        "bad:2: USE_PID: expected on, off, 1 or 0, found 'maybe'",
    ];
    assert_eq!(bad.stderr, expected.map(|line| format!("rocprof-rs: warning: {line}\n")).concat());
}

#[test]
fn written_files_load_back() {
    let variables = [
        ("ROCP_SQTT_SIZE", "2048K"),
        ("ROCP_OUTSTANDING_MON", "250ms"),
        ("ROCPROFSYS_PROFILE", "1"),
        ("OMNITRACE_OUTPUT_PATH", "it's #1"),
    ];
    for (file, expected) in [
        ("rpl_rc.xml", "ROCP_OUTSTANDING_MON 0.25,ROCP_TRACE_SIZE 2M"),
        (
            ".omnitrace.cfg",
            "OMNITRACE_TRACE off,OMNITRACE_PROFILE on,OMNITRACE_OUTPUT_PATH it's #1",
        ),
        (
            ".omnitrace.json",
            "OMNITRACE_TRACE off,OMNITRACE_PROFILE on,OMNITRACE_OUTPUT_PATH it's #1",
        ),
    ] {
        let home = Home::with(&[]);
        assert!(home.run(&variables, &["--write", file]).succeeded);
        let loaded = home.run(&[], &["--changed"]);
        let rows = loaded.rows();
        let values: Vec<_> = rows.iter().map(|row| row.split(" ./").next().unwrap()).collect();
        assert_eq!((values.join(",").as_str(), loaded.stderr.as_str()), (expected, ""));
    }
}

#[test]
fn a_users_file_is_not_replaced_by_accident() {
    let home = Home::with(&[("mine.cfg", "USE_PDI = off")]);
    let content = || fs::read_to_string(home.0.path().join("mine.cfg")).unwrap();
    assert_eq!(home.run(&[], &["-G", "mine.cfg"]).error(), "mine.cfg exists; --force replaces it");
    let invalid = home.run(&[], &["--config", "mine.cfg", "-G", "mine.cfg", "--force"]);
    assert_eq!(invalid.error(), "mine.cfg is not written; fix the settings first");
    let other = home.run(&[], &["-l", "tool", "-G", "mine.cfg", "--force"]);
    assert!(other.error().ends_with("none of its settings is chosen"));
    assert_eq!(content(), "USE_PDI = off");
    assert!(home.run(&[], &["-G", "mine.cfg", "--force", "use_pid"]).succeeded);
    assert!(content().ends_with("process id.\n# OMNITRACE_USE_PID = on\n"));
}
