//! Exit statuses, crashes and signals.

use crate::harness::job;

/// Starts a run in a process group of its own, as a terminal would, and waits for its dispatches.
fn in_background(options: &str, program: &str) -> String {
    format!("set -m; rocprof-rs run {options} sh -c '{program}' & set +m; until_there ready")
}

#[test]
fn we_exit_with_the_programs_status() {
    let job = job("run app exit 7");
    assert_eq!(
        job.ends_with(7).prints("the raw files stay").column("results.csv", "Index").len(),
        4
    );
    self::job("trap '' CHLD; exec rocprof-rs run app exit 7").ends_with(7);
}

#[test]
fn a_failure_in_an_earlier_pass_is_not_hidden() {
    let job = job("run --pmc C0 C1 C2 -- sh -c 'if [ -e starts ]; then app; else app exit 3; fi'");
    job.ends_with(3).prints("exit status: 3 in pass 1");
    assert_eq!((job.counters("results.csv"), job.raw_results("tmp")), ("C0 C1 C2".into(), 2));
}

#[test]
fn a_program_that_fails_before_any_gpu_work_runs_once() {
    let job = job("run --pmc C0 C1 C2 -- sh -c 'echo >> starts; exit 2'");
    assert_eq!(job.ends_with(2).prints("stopped after 1 of 2 passes").starts(), 1);
}

#[test]
fn a_crash_is_reported_with_what_was_collected() {
    for (action, status) in [("abort", 134), ("raise 11", 139), ("raise 9", 137)] {
        let job = job(&format!("run --pmc C0 C1 C2 -- app {action}"));
        job.ends_with(status).prints("stopped after 1 of 2 passes").prints("the raw files stay");
        assert_eq!(job.column("results.csv", "C1"), ["2", "4", "2", "2"]);
    }
}

#[test]
fn signals_reach_the_program_and_end_the_run() {
    for (kill, status) in [("-INT -$!", 130), ("-INT $!", 130), ("-TERM $!", 143), ("-HUP $!", 129)]
    {
        let start = in_background("--pmc C0 C1 C2 --", "app; echo $$ > ready; exec sleep 200");
        let job = job(&format!("{start}; kill {kill}; wait $!"));
        job.ends_with(status).prints("stopped after 1 of 2 passes").prints("the raw files stay");
        assert_eq!((job.column("results.csv", "C0").len(), job.starts()), (4, 1));
    }
}

#[test]
fn a_program_that_exits_cleanly_on_a_signal_is_not_restarted() {
    let program = "app; trap \"exit 0\" TERM; touch ready; while :; do sleep 0.02; done";
    let job = job(&format!("{}; kill $!; wait $!", in_background("--pmc C0 C1 C2 --", program)));
    assert_eq!(job.ends_with(143).starts(), 1);
    let job = self::job(&format!("{}; kill $!; wait $!", in_background("", program)));
    job.ends_with(0).prints("the raw files stay");
}

#[test]
fn a_signal_to_the_whole_group_arrives_once() {
    // We pass signals on in order, so a second USR1 would come before the USR2.
    let program = "trap \"echo 1 >> got\" USR1; trap \"echo 2 >> got; app; exit\" USR2; \
                   touch ready; while :; do sleep 0.01; done";
    let start = in_background("", program);
    let job = job(&format!(
        "{start}; kill -USR1 -$!; until_there got; sleep 0.2; kill -USR2 $!; wait $!"
    ));
    assert_eq!(job.ends_with(0).read("got"), "1\n2\n");
    assert_eq!(job.raw_results("tmp"), 0, "a notice is no failure");
}

#[test]
fn a_signal_to_the_group_at_the_programs_very_start_arrives_once() {
    // The program gets ahead of us on a busy machine. Here, each `fork` of ours is slow.
    let slow =
        "#include <pthread.h>\n#include <unistd.h>\nstatic void wait(void) { usleep(200000); }
                __attribute__((constructor)) void slow(void) { pthread_atfork(wait, 0, 0); }";
    let program = "trap \"echo 1 >> got\" USR1; trap exit USR2; kill -USR1 -$PPID; sleep 0.3
                   kill -USR2 $PPID; while :; do sleep 0.01; done";
    let job = job(&format!(
        "echo '{slow}' | cc -shared -fPIC -pthread -xc - -o slow.so; set -m
         LD_PRELOAD=./slow.so rocprof-rs run --no-check env -u LD_PRELOAD sh -c '{program}' & wait $!"
    ));
    assert_eq!(job.read("got"), "1\n");
}

#[test]
fn a_signal_that_the_caller_ignores_stops_nothing() {
    let start = in_background("--pmc C0 C1 C2 --", "app; touch ready; until_there go");
    let job = job(&format!("trap '' HUP; {start}; kill -HUP $!; touch go; wait $!"));
    assert_eq!(job.ends_with(0).starts(), 2);
}

#[test]
fn the_program_does_not_outlive_us() {
    let start = in_background("", "app; touch ready; exec flock -F held sleep 200");
    let job = job(&format!(
        "echo Index,KernelName > results.csv; {start}; while flock -n held true; do sleep 0.02; done
         kill -KILL $!; flock -w 100 held true"
    ));
    assert!(!job.ends_with(0).prints("raw files: /").path("results.csv").exists());
}

#[test]
fn a_signal_overrides_an_earlier_exit_status() {
    job("run --pmc C0 C1 C2 -- sh -c '[ -e starts ] && exec app raise 15; app exit 3'")
        .ends_with(143);
}

#[test]
fn a_missing_interpreter_has_the_shells_status() {
    job("echo '#!/none' > s; chmod +x s; run ./s").ends_with(127).prints("or its interpreter");
}

#[test]
fn a_process_that_outlives_the_program_keeps_its_raw_files() {
    let job =
        job("run sh -c '{ until_there go; app; touch ended; } & app'; touch go; until_there ended");
    assert_eq!(job.ends_with(0).prints("left processes running").raw_results("tmp"), 2);
    assert_eq!(self::job("run sh -c 'app & app; wait'").times_printed("warning"), 0);
}
