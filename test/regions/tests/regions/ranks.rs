//! `COLLAPSE_PROCESSES`. A rank never waits for another, so most tests run them one by one.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, thread};

use rocprof_regions_tests::{Outcome, Profile, Program, compile, recover};
use rocprof_test_support::{files_ending, skip};
use tempfile::TempDir;

const PAIR: &str = "push a pop a";

/// The folder that the ranks share.
struct Job(TempDir);

impl Job {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn share(&self, program: Program) -> Program {
        let program = program.set("COLLAPSE_PROCESSES=on TRACE=off");
        program.variable("OMNITRACE_OUTPUT_PATH", self.0.path())
    }

    /// A rank with the variables that `srun` would set.
    fn rank(&self, step: u32, (rank, size): (u32, u32), words: &str) -> Program {
        let variables =
            [("JOB_ID", 7), ("STEP_ID", step), ("PROCID", rank), ("STEP_NUM_TASKS", size)];
        let program = self.share(Program::script("")).variable("WORDS", words);
        variables.into_iter().fold(program, |to, (name, value)| {
            to.variable(&format!("SLURM_{name}"), value.to_string())
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn merged(&self) -> Option<Vec<String>> {
        let path = self.path("wall_clock-all.json");
        path.exists().then(|| Profile::read(&path).outline())
    }

    fn part(&self, rank: u32) -> PathBuf {
        files_ending(&self.path(".ranks"), &format!("{rank}.json")).remove(0)
    }
}

fn wrote_merged(outcome: &Outcome) -> bool {
    outcome.stderr.contains("wall_clock-all.txt")
}

#[test]
fn equal_paths_become_one_row_and_each_rank_keeps_its_own() {
    let job = Job::new();
    let scripts = [
        "push main push a pop a thread { push t pop t } join pop main",
        "push main push b push a pop a pop b repeat 2 { push a pop a } pop main",
        "push main thread { push t pop t } join fork { push child pop child } pop main",
    ];
    let runs = [2, 0, 1].map(|rank| job.rank(0, (rank, 3), scripts[rank as usize]).run());
    assert_eq!(runs.each_ref().map(wrote_merged), [false, false, true]);
    let rows = ["|0>>> main x3", "|0>>> |_a x3", "|1>>> |_t x2", "|0>>> |_b x1", "|0>>>   |_a x1"];
    assert_eq!(job.merged().unwrap(), rows);

    let profile = |id: &str| Profile::read(&job.path(&format!("wall_clock-{id}.json")));
    let mut own = ["0", "1", "2"].map(|rank| profile(rank).rows[0].total);
    own.sort();
    let all = profile("all");
    let seconds = |key| all.json["ranks"][0]["graph"][0]["stats"][key].as_f64().unwrap();
    let extremes = ["min", "max"].map(|key| (seconds(key) * 1e9).round() as u64);
    assert_eq!((all.rows[0].total, extremes), (own.iter().sum(), [own[0], own[2]]));
    assert_eq!(all.json["process_count"], 3);
}

#[test]
fn of_many_ranks_that_end_at_once_exactly_one_merges() {
    let job = Job::new();
    let start = |rank| {
        let program = job.rank(0, (rank, 21), "push a thread { push t pop t } join pop a");
        thread::spawn(|| program.set("COLLAPSE_THREADS=on").run())
    };
    let ranks: Vec<_> = (0..21).map(start).collect();
    let outcomes = ranks.into_iter().map(|rank| rank.join().unwrap());
    assert_eq!(outcomes.filter(wrote_merged).count(), 1);
    assert_eq!(job.merged().unwrap(), [">>> a x21", ">>> |_t x21"]);
}

#[test]
fn ranks_that_are_killed_are_merged_when_they_are_recovered() {
    let job = Job::new();
    for (rank, ending) in (0..).zip(["kill", "exit", "kill"]) {
        let words = format!("push a pop a push b await-saved {ending}");
        // `await-saved` looks for the journal in `out`.
        let program = job.rank(0, (rank, 3), &format!("chdir {} {words}", job.0.path().display()));
        let program = program.variable("OMNITRACE_OUTPUT_PATH", job.path("out"));
        program.run_to_status(if ending == "kill" { 137 } else { 0 });
    }
    assert!(!job.path("out/wall_clock-all.json").exists());
    assert_eq!(recover(job.0.path()), [""; 0]);
    let merged = Profile::read(&job.path("out/wall_clock-all.json"));
    assert_eq!(merged.outline(), ["|0>>> a x3", "|0>>> b x3"]);
}

#[test]
fn no_other_run_fills_in_for_a_rank_that_is_killed_or_missing() {
    let job = Job::new();
    (0..2).for_each(|rank| drop(job.rank(0, (rank, 2), PAIR).run()));
    assert!(job.merged().is_some());

    // The first step lacks rank 0, and the second rank 1.
    let alone = job.rank(1, (1, 2), "push old pop old").run();
    assert!(alone.stderr.contains("-all.*, unless one records nothing"), "{}", alone.stderr);
    job.rank(2, (0, 2), PAIR).run();
    assert_eq!(job.merged(), None);

    // Rank 0 alone runs another command first.
    job.rank(4, (0, 2), "").arguments(["push", "set-up", "pop", "set-up"]).run();
    job.rank(4, (1, 2), PAIR).run();
    assert_eq!(job.merged(), None);

    // Each rank's script runs the program twice.
    job.rank(3, (0, 2), "push first _exit").run();
    job.rank(3, (0, 2), "push second pop second").run();
    job.rank(3, (1, 2), "push first pop first").run();
    assert_eq!(job.merged(), None);
    job.rank(3, (1, 2), "push second pop second").run();
    assert_eq!(job.merged().unwrap(), ["|0>>> second x2"]);
}

#[test]
fn a_part_of_version_1_opens_and_one_that_cannot_be_used_is_named() {
    let statistics = r#"{"count":5,"sum":5,"min":1,"max":1,"last":1,"squares":5}"#;
    let part = |version: u32, end_seconds: u64| {
        format!(
            r#"{{"version":{version},"end_seconds":{end_seconds},"tables":{{"wall_clock":{{"rows":[
            {{"name":"a","depth":0,"thread":0,"measure":{{"inclusive":{statistics},"exclusive":{statistics}}}}}],
            "thread_count":1,"process_count":1,"is_timeline":false,"thread_digits":1}}}}}}"#
        )
    };
    let cases = [
        (part(1, u64::MAX), "wrote", 6),
        (part(2, u64::MAX), "0.json: it has version 2", 1),
        (part(1, 1000), "0.json: it was written long before", 1),
        (String::new(), "error: the merged profiles lack 1 of 2 ranks", 1),
    ];
    for (text, message, count) in cases {
        let job = Job::new();
        job.rank(0, (0, 2), PAIR).run();
        fs::write(job.part(0), text).unwrap();
        let last = job.rank(0, (1, 2), PAIR).run();
        assert!(last.stderr.contains(message), "{}", last.stderr);
        assert_eq!(job.merged().unwrap(), [format!("|0>>> a x{count}")]);
    }
}

#[test]
fn ranks_with_folders_of_their_own_are_merged_above_them() {
    for (folder, prefix) in [("%rank%/x", ""), ("", "%pid%/"), ("at-%launch_time%/%rank%", "")] {
        let job = Job::new();
        for rank in 0..2 {
            let program = job.rank(0, (rank, 2), PAIR).set(&format!("OUTPUT_PREFIX={prefix}"));
            program.variable("OMNITRACE_OUTPUT_PATH", job.path(folder)).run();
        }
        assert_eq!(job.merged().unwrap(), ["|0>>> a x2"], "{folder}");
    }
}

#[test]
fn shares_of_samples_stay_shares() {
    let job = Job::new();
    let settings = "USE_SAMPLING=on SAMPLING_FREQ=200 SAMPLING_DELAY=0.001 FLAT_SAMPLING=on";
    (0..2).for_each(|rank| drop(job.rank(0, (rank, 2), "burn 200").set(settings).run()));
    let percent = Profile::read(&job.path("sampling_percent-all.json")).json;
    let share = percent["ranks"][0]["graph"][0]["stats"]["sum"].as_f64().unwrap();
    assert!((50.0..100.1).contains(&share) && percent["process_count"] == 2, "{share}");
}

#[test]
fn what_cannot_be_merged_is_reported() {
    let job = Job::new();
    let plain = || job.share(Program::script(PAIR));
    let cases = [
        (plain(), "not one of several ranks"),
        (plain().variable("PMI_RANK", "0"), "how many ranks"),
        (plain().variable("PMI_RANK", "0").variable("PMI_SIZE", "2"), "ROCP_LAUNCH_ID"),
        (job.rank(0, (0, 2), PAIR).set("FILE_OUTPUT=off"), "no profile is written"),
        (job.rank(0, (0, 2), PAIR).set("PROFILE=off TRACE=on"), "no profile is written"),
    ];
    for (program, message) in cases {
        let outcome = program.run();
        assert!(
            matches!(outcome.messages()[..], [only] if only.contains(message)),
            "{}",
            outcome.stderr
        );
        assert_eq!(job.merged(), None);
    }
    let timelines =
        [0, 1].map(|rank| job.rank(1, (rank, 2), PAIR).set("TIMELINE_PROFILE=on").run());
    assert!(timelines[0].stderr.contains("a timeline has no equal rows") && job.merged().is_none());
    for rank in ["0", "1"] {
        let program = plain().variable("PMI_RANK", rank).variable("PMI_SIZE", "2");
        program.arguments(["print", rank]).variable("ROCP_LAUNCH_ID", "mine").run();
    }
    assert_eq!(job.merged().unwrap(), ["|0>>> a x2"]);
}

fn launch_twice(launcher: &str, options: &str) {
    if Command::new(launcher).arg("--version").output().is_err() {
        return skip(&format!("there is no {launcher}"));
    }
    let program = compile("script.c", &format!("ranks/{launcher}"), &["-lomnitrace-user", "-ldl"]);
    let job = Job::new();
    let launch = |script: &str| {
        let words = options.split_whitespace().chain(["-n", "3", "sh", "-c", script]);
        // Open MPI's processes race to make and remove a folder there.
        let launcher = job.share(Program::new(launcher)).variable("TMPDIR", job.path(""));
        let launcher = launcher.arguments(words);
        launcher.arguments([&program]).variable("PATH", std::env::var("PATH").unwrap()).run()
    };
    launch(r#"[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 1 ] || WORDS="push old pop old" "$0""#);
    assert_eq!(job.merged(), None);
    launch(r#"WORDS="push a pop a" "$0"; true"#);
    assert_eq!(job.merged().unwrap(), ["|0>>> a x3"]);
}

#[test]
fn open_mpi_tells_its_launches_apart() {
    launch_twice(
        "mpirun.openmpi",
        "--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo",
    );
}

#[test]
fn mpich_tells_its_launches_apart() {
    launch_twice("mpiexec.hydra", "-launcher fork -localhost 127.0.0.1");
}
