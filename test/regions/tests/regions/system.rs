//! `BACKEND=system` and `all`. Every socket is in a folder of the test's own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rocprof_regions_tests::{Outcome, Program, Slice, Trace, prefix};
use rocprof_test_support::{repository, skip};
use tempfile::TempDir;

const NO_SESSION: &str =
    "warning: no session of traced records track_event; events are dropped until one does";

fn has_relay() -> bool {
    prefix().join("libexec/rocprof-tool/rocprof-traced-relay").exists()
}

fn perfetto_folder() -> PathBuf {
    repository().join("build/perfetto/bin")
}

fn signal(name: &str, pid: u32) {
    let mut kill = Command::new("sh");
    assert!(kill.args(["-c", "kill -s $0 $1", name, &pid.to_string()]).status().unwrap().success());
}

fn await_that(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "{what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Killed when a test fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

struct Daemon {
    process: Running,
    folder: TempDir,
}

fn perfetto_command(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(perfetto_folder().join(name));
    command.current_dir(folder).stderr(Stdio::null());
    command.env("PERFETTO_PRODUCER_SOCK_NAME", folder.join("producer"));
    command.env("PERFETTO_CONSUMER_SOCK_NAME", folder.join("consumer"));
    command
}

impl Daemon {
    fn start() -> Option<Self> {
        if !perfetto_folder().exists() || !has_relay() {
            skip("it needs scripts/setup-perfetto, and ROCPROF_SYSTEM_BACKEND in build/");
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let process = Running(perfetto_command("traced", folder.path()).spawn().unwrap());
        let daemon = Self { process, folder };
        await_that("traced answers", || !daemon.state().is_empty());
        Some(daemon)
    }

    fn perfetto(&self) -> Command {
        perfetto_command("perfetto", self.folder.path())
    }

    fn state(&self) -> String {
        String::from_utf8(self.perfetto().arg("--query").output().unwrap().stdout).unwrap()
    }

    /// Starts a session, with this in its `track_event_config`.
    fn record(&self, categories: &str) -> Running {
        let config = format!(
            "buffers {{ size_kb: 65536 }} data_sources {{ config {{ name: \"track_event\" \
             track_event_config {{ {categories} }} }} }}"
        );
        fs::write(self.folder.path().join("config"), config).unwrap();
        let session = self.perfetto().args(["--txt", "-c", "config", "-o", "trace"]).spawn();
        let session = Running(session.unwrap());
        await_that("the session starts", || self.state().contains("STARTED"));
        session
    }

    fn stop(&self, mut session: Running) -> Trace {
        signal("TERM", session.0.id());
        session.0.wait().unwrap();
        Trace::read(&self.folder.path().join("trace"))
    }

    fn script(&self, backend: &str, words: &str) -> Program {
        let program = Program::script(words).set(&format!("BACKEND={backend}"));
        program.variable("PERFETTO_PRODUCER_SOCK_NAME", self.folder.path().join("producer"))
    }

    /// Waits until a relay has joined, and returns its pid.
    fn relay(&self) -> u32 {
        await_that("the relay joins", || self.state().contains("track_event"));
        let state = self.state();
        let row = state.lines().find(|line| line.contains("rocprof-traced-relay")).unwrap();
        row.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    /// Words that make a script wait for [`Self::release`].
    fn pause(&self) -> String {
        format!("await {} go", self.folder.path().join("gate").display())
    }

    fn release(&self) {
        fs::write(self.folder.path().join("gate"), "go").unwrap();
    }
}

fn sorted(mut trace: Trace) -> Vec<Slice> {
    trace.0.sort();
    trace.0
}

#[test]
fn without_a_relay_or_a_daemon_it_says_so_and_writes_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let cause = if has_relay() { "no traced listens at" } else { "-DROCPROF_SYSTEM_BACKEND=ON" };
    for setting in ["BACKEND=system", "PERFETTO_BACKEND=all", "BACKEND_SYSTEM=on"] {
        let program = Program::script("push a pop a").set(setting);
        let outcome =
            program.variable("PERFETTO_PRODUCER_SOCK_NAME", folder.path().join("none")).run();
        let [message] = outcome.messages()[..] else { panic!("{}", outcome.stderr) };
        assert!(message.contains(cause) && message.ends_with("goes to a file only"), "{message}");
        assert_eq!(outcome.trace().names(), ["a"]);
    }
}

/// Runs a script with a copy of the library, whose relay is this shell script, or is missing.
fn with_relay(relay: Option<&str>, words: &str) -> Outcome {
    let (folder, name) = (tempfile::tempdir_in(prefix()).unwrap(), "librocprof-regions.so.1");
    let lib = folder.path().join("lib");
    fs::create_dir(&lib).unwrap();
    fs::hard_link(prefix().join("lib").join(name), lib.join(name)).unwrap();
    if let Some(script) = relay {
        // Another process writes the file. A child of ours could inherit it while open, and keep it
        // from running.
        let mut write = Command::new("sh");
        write.args(["-c", r#"echo "$0" >"$1" && chmod +x "$1""#, &format!("#!/bin/sh\n{script}")]);
        assert!(write.arg(lib.join("rocprof-traced-relay")).status().unwrap().success());
    }
    // This path leads nowhere once the script has changed its folder.
    let to_root = "../".repeat(env::temp_dir().components().count());
    let library = format!("{to_root}{}/{name}", lib.display());
    Program::script(words).set("BACKEND=all").variable("LD_PRELOAD", library).run()
}

#[test]
fn a_missing_or_failing_relay_is_named_and_the_file_is_whole() {
    let cases = [
        (None, "-DROCPROF_SYSTEM_BACKEND=ON"),
        (Some("exit"), "rocprof-traced-relay has ended; the trace goes to a file only"),
        (Some("echo ready 1 >&0; echo its last words >&0"), "warning: its last words"),
        (Some(r#"echo ready 1 >&0; while [ -e "$0" ]; do sleep 1; done"#), "not answered for 10s"),
    ];
    for (relay, message) in cases {
        let outcome = with_relay(relay, "repeat 20000 { push a pop a }");
        assert!(outcome.stderr.contains(message), "{}", outcome.stderr);
        assert_eq!(outcome.trace().0.len(), 20000);
    }
}

#[test]
fn the_relay_is_not_a_child_of_the_program() {
    let relay = "echo ready 1 >&0; cat >/dev/null; echo done >&0";
    let elsewhere = tempfile::tempdir().unwrap();
    let deeper = elsewhere.path().join("a/b");
    fs::create_dir_all(&deeper).unwrap();
    let words = format!("watch-children chdir {} push a check-childless pop a", deeper.display());
    let outcome = with_relay(Some(relay), &words);
    assert_eq!((&*outcome.stdout, outcome.messages()), ("", vec![]));
}

#[test]
fn the_daemon_gets_what_the_file_holds() {
    let Some(daemon) = Daemon::start() else { return };
    let session = daemon.record("");
    let words = "push a push b thread { repeat 3000 { push t%d pop t%d } } \
                 repeat 20000 { push c pop c } pop a progress p burn 300 pop b join \
                 track-begin gpu 1 queue k 100 track-begin gpu 1 queue l 100 \
                 track-end gpu 1 queue l 150 track-end gpu 1 queue k 200";
    let settings = "USE_SAMPLING=on SAMPLING_FREQ=100 CRITICAL_TRACE=on SHMEM_SIZE_HINT_KB=250";
    let outcome = daemon.script("all", words).set(settings).run();
    assert_eq!(outcome.messages(), [""; 0]);
    let (delivered, written) = (sorted(daemon.stop(session)), sorted(outcome.trace()));
    assert!(written.iter().any(|slice| slice.category == "timer_sampling"));
    assert!(written.iter().any(|slice| slice.track.ends_with("/overlapping")));
    assert_eq!(delivered.len(), written.len());
    delivered.iter().zip(&written).for_each(|(delivered, written)| assert_eq!(delivered, written));
}

#[test]
fn children_deliver_too_in_the_categories_of_the_session() {
    let Some(daemon) = Daemon::start() else { return };
    let session = daemon.record("disabled_categories: \"*\" enabled_categories: \"user\"");
    let words =
        "push a pop a push-host h pop-host h fork { push b pop b } push c pop c leave-thread";
    let outcome = daemon.script("system", words).run();
    assert_eq!((outcome.messages(), outcome.files(".proto")), (vec![], vec![]));
    assert_eq!(daemon.stop(session).names(), ["a", "b", "c"]);
}

#[test]
fn a_session_may_start_and_end_while_the_program_runs() {
    let Some(daemon) = Daemon::start() else { return };
    let program = daemon.script("system", &format!("push long {} pop long", daemon.pause()));
    let program = program.set("SHMEM_SIZE_HINT_KB=510");
    let running = thread::spawn(|| program.run());
    daemon.relay();
    let session = daemon.record("");
    let maps = format!("/proc/{}/maps", daemon.process.0.id());
    let size = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some(u64::from_str_radix(end, 16).ok()? - u64::from_str_radix(start, 16).ok()?)
    };
    await_that("the hint is followed", || {
        let maps = fs::read_to_string(&maps).unwrap();
        maps.lines().any(|line| line.contains("perfetto_shmem") && size(line) == Some(512 << 10))
    });
    let trace = daemon.stop(session);
    daemon.release();
    assert_eq!((trace.names(), trace.0[0].end_ns), (vec!["long"], None));
    let message =
        "warning: traced lacks 2 of 2 events, which came while no session recorded track_event";
    assert_eq!(running.join().unwrap().messages(), [NO_SESSION, message]);
}

#[test]
fn the_program_outlives_its_daemon_and_its_socket() {
    let Some(mut daemon) = Daemon::start() else { return };
    let _session = daemon.record("");
    let outcome = daemon.script("all", "push a close-all create own pop a").run();
    assert!(outcome.stderr.contains("closed the library's socket"), "{}", outcome.stderr);
    assert_eq!(fs::read(outcome.folder().join("own")).unwrap(), b"");
    assert_eq!(outcome.trace().names(), ["a"]);

    await_that("the first relay leaves", || !daemon.state().contains("track_event"));
    let program = daemon.script("all", &format!("push a {} pop a", daemon.pause()));
    let running = thread::spawn(|| program.run());
    daemon.relay();
    daemon.process.0.kill().unwrap();
    daemon.process.0.wait().unwrap();
    daemon.release();
    let outcome = running.join().unwrap();
    assert!(outcome.stderr.contains("warning: traced has ended"), "{}", outcome.stderr);
    assert_eq!(outcome.trace().names(), ["a"]);
}

#[test]
fn the_relay_outlasts_the_signals_that_a_whole_job_gets() {
    let Some(daemon) = Daemon::start() else { return };
    let session = daemon.record("");
    let program = daemon.script("system", &format!("push a {} pop a", daemon.pause()));
    let running = thread::spawn(|| program.run());
    let relay = daemon.relay();
    ["TERM", "USR1", "INT", "HUP"].into_iter().for_each(|name| signal(name, relay));
    daemon.release();
    assert_eq!(running.join().unwrap().messages(), [""; 0]);
    assert!(daemon.stop(session).slice("a").end_ns.is_some());
}

#[test]
fn the_lack_of_a_session_is_reported_while_the_program_runs() {
    let Some(daemon) = Daemon::start() else { return };
    // More than the socket holds, so the relay has read and answered before the end.
    let outcome = daemon.script("system", "repeat 100000 { push a pop a } _exit").run();
    assert_eq!(outcome.messages(), [NO_SESSION]);
}
