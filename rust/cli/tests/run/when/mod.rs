//! Starting and stopping: each source against each collector, on the stand-in hosts.

mod control;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use rocprof_test_hosts::roctracer;
use rocprof_test_support::{build_target, files_ending, read_records, repository, run};

use crate::harness::{Job, job_with, prefix};

/// Runs a script in which `$L` is the folder with the programs of this module, and `$TRACER` is the
/// stand-in for roctracer with its plugin loaded.
fn job(files: &[(&str, &[u8])], script: &str) -> Job {
    static FOLDER: OnceLock<String> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| {
        let build = build_target("regions", None);
        for name in ["libomnitrace-user.so.1.11", "librocprof-regions.so.1"] {
            // Another module may have installed the region library already.
            let _ = symlink(build.join(name), prefix().join("lib").join(name));
        }
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("when");
        fs::create_dir_all(&folder).unwrap();
        let build = "c++ -shared -fPIC $0/sources.cpp -o libsources.so
            linked=\"-L. -lsources -Wl,-rpath,$PWD -ldl\"
            c++ -shared -fPIC $0/linked.cpp -o liblinked.so $linked
            c++ -std=c++17 -pthread -I$1 $0/cpu_program.cpp -o cpu_program $linked";
        let sources =
            ["rust/cli/tests/run/when", "test/hosts/common"].map(|it| repository().join(it));
        let built = run(Command::new("sh").args(["-ec", build]).args(sources).current_dir(&folder));
        assert_eq!(built.status, 0, "{built:?}");
        folder.display().to_string()
    });
    let hosts = roctracer::built().display();
    let variables = format!(
        "export L='{folder}' STAND_IN_CLOCK=1 LD_LIBRARY_PATH='{folder}:{hosts}/hip/lib'
         TRACER='{hosts}/stand-in-roctracer load {hosts}/libfile_plugin.so initialize'"
    );
    job_with(files, &format!("{variables}\n{script}"))
}

fn raw_text(job: &Job, ending: &str) -> String {
    let texts = files_ending(&job.path("raw"), ending).into_iter().map(|it| fs::read(it).unwrap());
    texts.map(|text| String::from_utf8_lossy(&text).into_owned()).collect()
}

fn grids(job: &Job) -> Vec<u64> {
    let mut grids: Vec<_> =
        read_records(&job.path("raw")).iter().map(|it| it.number("grd")).collect();
    grids.sort();
    grids
}

/// Options of `run`, the actions before each of three phases, and which phases are collected.
struct Case {
    options: &'static str,
    actions: [&'static [&'static str]; 3],
    collected: [bool; 3],
}

const fn middle(options: &'static str, actions: [&'static [&'static str]; 3]) -> Case {
    Case { options, actions, collected: [false, true, false] }
}

const fn timed(options: &'static str, is_collected: bool) -> Case {
    Case { options, actions: [&["sh:sleep 0.1"], &[], &[]], collected: [is_collected; 3] }
}

macro_rules! call {
    ($function:literal) => {
        concat!("libsources.so:", $function)
    };
}

const OFF: &str = "--trace-start off";
const START: &str = "sh:rocprof-rs control $PPID start";
const STOP: &str = "sh:rocprof-rs control $PPID stop";
const PUSH: &str = call!("roctxRangePushA:x");
const CLIENT: &str = call!("roctracer_enable_domain_callback");
const POP: &str = call!("roctxRangePop");

const CASES: [Case; 19] = [
    middle(OFF, [&[], &[call!("roctracer_start")], &[call!("roctracer_stop")]]),
    middle(
        "",
        [&[call!("roctracer_stop")], &[call!("hipProfilerStart")], &[call!("hipProfilerStop")]],
    ),
    middle(
        "",
        [
            &[call!("roctxProfilerPause")],
            &[call!("roctxProfilerResume")],
            &[call!("roctxProfilerPause")],
        ],
    ),
    middle(
        "--regions",
        [
            &[":omnitrace_user_stop_trace"],
            &[":rocprofsys_user_start_trace"],
            &[":omnitrace_user_stop_trace"],
        ],
    ),
    middle(OFF, [&[], &[START], &[STOP]]),
    middle(OFF, [&[], &["liblinked.so:start"], &["liblinked.so:stop"]]),
    middle(
        "--in-range x",
        [&["liblinked.so:push:xy"], &["liblinked.so:push:x[3]", PUSH, POP], &["liblinked.so:pop"]],
    ),
    middle(
        "--in-range x",
        [&[], &[call!("roctxRangeStartA:x")], &[call!("roctxRangeStop:1099511627776")]],
    ),
    middle(
        "--regions --in-range x",
        [&[], &[":omnitrace_user_push_region:x"], &[":omnitrace_user_pop_region:x"]],
    ),
    // A program's own profiler stops only itself, unless collection has been waiting for its start.
    Case {
        options: "",
        actions: [&[CLIENT, call!("roctracer_start")], &[call!("roctracer_stop")], &[]],
        collected: [true; 3],
    },
    middle(OFF, [&[CLIENT], &[call!("roctracer_start")], &[call!("roctracer_stop")]]),
    // A start does not open a range, and a range does not undo a stop.
    middle("--in-range x", [&[START], &[PUSH], &[STOP, PUSH]]),
    timed("--delay 1h", false),
    timed("--duration 1ms", false),
    timed("--delay 1ms --duration 1h", true),
    timed("OMNITRACE_TRACE_DELAY=3600", false),
    timed("ROCPROFSYS_TRACE_DURATION=0.001", false),
    timed("OMNITRACE_TRACE_DELAY=3600 --delay 0", true),
    timed("--trace-period 60m:1s:2s", false),
];

impl Case {
    /// `run` with its variables and options.
    fn command(&self) -> String {
        let (variables, options): (Vec<_>, Vec<_>) =
            self.options.split(' ').partition(|word| word.contains('='));
        format!("{} run -d raw {}", variables.join(" "), options.join(" "))
    }

    /// The actions and the phases in turn.
    fn steps(&self, action: fn(&str) -> String, phases: [&str; 3]) -> String {
        let steps = self.actions.iter().zip(phases).flat_map(|(actions, phase)| {
            actions.iter().map(move |it| action(it)).chain([phase.to_owned()])
        });
        steps.collect()
    }

    fn expected<T>(&self, values: [T; 3]) -> Vec<T> {
        values.into_iter().zip(self.collected).filter_map(|(it, on)| on.then_some(it)).collect()
    }

    #[track_caller]
    fn has_names(&self, job: &Job, ending: &str, stem: &str) {
        let text = raw_text(job, ending);
        let found = ["early", "middle", "late"].map(|name| text.contains(&format!("{stem}{name}")));
        assert_eq!(found, self.collected, "{stem} in {ending}: {}", job.text());
    }
}

#[test]
fn each_source_switches_the_dispatches_and_their_counters() {
    let phases =
        ["dispatch k grid=64,1,1\n", "dispatch k grid=128,1,1\n", "dispatch k grid=192,1,1\n"];
    for case in CASES {
        let steps = case.steps(|action| format!("do \"{action}\"\n"), phases);
        let script = format!("include machine.sim\nkernel k k\ninit\nqueue\n{steps}");
        let job =
            job(&[("s", script.as_bytes())], &format!("{} --pmc C0 -- $SIM s", case.command()));
        assert_eq!(grids(job.ends_with(0)), case.expected([64, 128, 192]), "{}", job.text());
        if case.collected == [false; 3] {
            job.prints("the result is empty, because collection was off");
        } else {
            assert_eq!(job.column("results.csv", "C0"), case.expected(["1", "2", "3"]));
        }
    }
}

#[test]
fn each_source_switches_the_traces() {
    let phases = ["early", "middle", "late"].map(|name| {
        format!(
            "roctx 0 0 mark_{name} roctx 1 0 range_{name} roctx 2 0 null launch call_{name} \
             kernel after_{name} ahead kernel before_{name} launch null "
        )
    });
    for case in CASES {
        let steps =
            case.steps(|action| format!("do '{action}' "), phases.each_ref().map(|it| &**it));
        let job = job(&[], &format!("{} --no-report $TRACER {steps}", case.command()));
        case.has_names(job.ends_with(0), "hip_api_trace.txt", "call_");
        ["mark_", "range_"].iter().for_each(|stem| case.has_names(&job, "roctx_trace.txt", stem));
        ["after_", "before_"].iter().for_each(|stem| case.has_names(&job, "ops_trace.txt", stem));
    }
}

#[test]
fn each_source_switches_the_regions_the_samples_and_the_mpi_calls() {
    for case in CASES {
        let steps = case.steps(|action| format!("'{action}' "), ["early ", "middle ", "late "]);
        let command = format!("OMNITRACE_SAMPLING_DELAY=0 {}", case.command());
        let job = job(&[], &format!("{command} --sample --mpi $L/cpu_program {steps}"));
        ["region_", "spin_"]
            .iter()
            .for_each(|stem| case.has_names(job.ends_with(0), ".proto", stem));
        let row = job.finished.stdout.lines().find(|line| line.ends_with("  MPI_Barrier"));
        let calls = row.map_or(0, |row| row.split_whitespace().next().unwrap().parse().unwrap());
        assert_eq!(calls, case.expected([1, 2, 4]).iter().sum::<u32>(), "{}", job.text());
        if case.collected == [false; 3] {
            job.prints("the result is empty, because collection was off");
        }
    }
}

#[test]
fn work_counts_by_its_launch_and_a_range_if_it_reaches_into_the_collection() {
    let steps = format!(
        "roctx 1 0 outer roctx 3 7 started roctx 1 0 over roctx 2 0 null launch null do {PUSH} \
         kernel launched_before launch null do {POP} kernel launched_inside roctx 4 7 null \
         roctx 1 0 later"
    );
    let job = job(&[], &format!("run -d raw --no-report --in-range x $TRACER {steps}"));
    let work = raw_text(job.ends_with(0), "ops_trace.txt");
    assert!(work.lines().count() == 1 && work.contains("launched_inside"), "{work}");
    let ranges = raw_text(&job, "roctx_trace.txt");
    let ranges: Vec<_> = ranges.lines().map(|line| line.rsplit(' ').next().unwrap()).collect();
    assert_eq!(ranges, ["3:7:\"started\"", "4:7:\"\"", "1:0:\"outer\""]);
}

#[test]
fn a_packet_that_waits_behind_a_full_queue_keeps_the_state_of_its_launch() {
    let script = format!(
        "include machine.sim\nkernel k k\ninit\nqueue size=8\nhold\ndispatch k grid=64,1,1 count=10\n\
         do {PUSH}\ndispatch k grid=128,1,1 count=2\ndo {POP}\ndispatch k grid=192,1,1 count=2\n\
         release\nsettle"
    );
    let job = job(&[("s", script.as_bytes())], "run -d raw --in-range x --pmc C0 -- $SIM s");
    assert_eq!(grids(job.ends_with(0)), [128, 128], "{}", job.text());
}

#[test]
fn the_program_gets_the_results_and_the_symbols_that_it_gets_without_us() {
    let script = "do liblinked.so:print_results";
    let job = job(&[("s", script.as_bytes())], "$SIM s && run $SIM s && run --in-range x $SIM s");
    let expected = "results 802 801 21 12 120 -1 1099511627776 23 1 0 0 1\n";
    assert_eq!(job.ends_with(0).times_printed(expected), 3, "{}", job.text());
}

#[test]
fn the_time_in_which_collection_was_off_is_not_idle() {
    // Two bursts, each with a gap of 1 ms, are an hour apart.
    let kernel = |begin_ms: u64| {
        let (begin, end) = (begin_ms * 1_000_000, (begin_ms + 2) * 1_000_000);
        format!("dispatch k times={begin},{begin},{end},{end}\n")
    };
    let kernels = [1000, 1003, 3_601_000, 3_601_003].map(kernel).concat();
    let script = format!("include machine.sim\nkernel k k\ninit\nqueue\n{kernels}");
    let periods = "periods 1\noff 0 x\non 1000000000\noff 1005000000 x\non 3601000000000\n";
    let job = job(
        &[("s", script.as_bytes()), ("periods", periods.as_bytes())],
        "run -d raw --no-report --parallel-kernels $SIM s > log; results=$(echo raw/*/*/*_results.txt)
         gpu() { rocprof-rs report raw -o r | grep '  GPU 1$'; }; gpu > whole
         cp periods ${results%_results.txt}_dispatch_periods.txt; gpu > collected
         echo 'on x' >> ${results%_results.txt}_dispatch_periods.txt; gpu > damaged",
    );
    job.ends_with(0).prints("_dispatch_periods.txt: ignored, so time in which collection was off");
    let words = |name| job.read(name).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words("collected").starts_with("4 10.0 ms 8.00 ms 2.00 ms 80.0%"),
        "{}",
        words("collected")
    );
    assert!(words("whole").contains(" 0.0%") && words("damaged") == words("whole"));
}

#[test]
fn wrong_times_and_names_are_refused() {
    let job = job(
        &[],
        "run --duration 0 app; run --delay soon app; run --in-range '' app
         OMNITRACE_TRACE_DELAY=soon run app",
    );
    job.ends_with(1).prints("nothing would be collected").prints("the name is empty");
    job.prints("invalid value 'soon'").prints("OMNITRACE_TRACE_DELAY is \"soon\"");
    assert_eq!(job.starts(), 0);
}
