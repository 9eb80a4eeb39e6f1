//! `rocprof-rs control` on a server with workers.

use rocprof_test_support::skip;

use super::{grids, job, raw_text};

/// `worker NAME GRID` launches a kernel, waits for the file NAME.go, and launches a larger one.
const WORKER: &str = r#"
worker() {
  printf '%s\n' 'include machine.sim' 'kernel k k' init queue "dispatch k grid=$2,1,1" \
    "do \"sh:echo \$PPID > $1.new; mv $1.new $1.pid; until_there $1.go\"" \
    "dispatch k grid=$(($2 + 64)),1,1" > $1.sim
  "$SIM" $1.sim
}
export -f worker
control() { rocprof-rs control "$@"; }
"#;

#[test]
fn a_command_reaches_the_workers_below_its_process_and_those_that_start_later() {
    let server =
        "(echo $BASHPID > parent.pid; worker a 1024 & until_there c.go; worker c 3072; wait) &
                  worker b 2048; wait";
    let job = job(
        &[("server", server.as_bytes())],
        &format!(
            "{WORKER} rocprof-rs run -d raw --trace-start off --pmc C0 -- bash server &
             until_there a.pid; until_there b.pid; control $(cat parent.pid) start
             touch a.go b.go c.go; wait $!"
        ),
    );
    job.ends_with(0).prints("collection is on in 1 process\n");
    assert_eq!(grids(&job), [1088, 3072, 3136], "{}", job.text());
}

#[test]
fn the_pid_of_run_reaches_a_worker_whose_parent_has_ended() {
    let server =
        "(worker a 1024 && touch a.done &); worker b 2048; until_there a.done; worker c 3072";
    let job = job(
        &[("server", server.as_bytes())],
        &format!(
            "{WORKER} rocprof-rs run -d raw --pmc C0 -- bash server &
             until_there a.pid; until_there b.pid; control $! stop; touch a.go b.go c.go; wait $!"
        ),
    );
    job.ends_with(0).prints("collection is off in 2 processes\n");
    assert_eq!(grids(&job), [1024, 2048], "{}", job.text());
}

#[test]
fn a_flush_waits_for_the_kernels_and_reports_those_that_never_end() {
    let script = "include machine.sim\nkernel k k\ninit\nqueue\nhold\ndispatch k count=3\nthread include later\n\
        do \"sh:rocprof-rs control $PPID flush && rocprof-rs report raw -o live -f csv\"\n\
        join\ndispatch k never\ndo \"sh:! rocprof-rs control $PPID flush\"";
    let files = [("s", script.as_bytes()), ("later", b"sleep 200\nrelease")];
    let job = job(&files, "run -d raw --kernel-timeout 2s --ctx-wait off --pmc C0 -- $SIM s");
    job.ends_with(0).prints("flushed 1 process\n").prints("may hold more records");
    assert_eq!(job.column("live.csv", "C0").len(), 3);
}

#[test]
fn after_a_flush_a_report_has_the_regions_and_samples_and_the_last_one_has_them_once() {
    let job = job(
        &[],
        "OMNITRACE_SAMPLING_DELAY=0 run -d raw --sample --mpi $L/cpu_program early \
           'sh:rocprof-rs control $PPID flush && rocprof-rs report raw -o r --top 99 > live' late > last",
    );
    let (live, last) = (job.ends_with(0).read("live"), job.read("last"));
    for name in ["region_early", "spin_early"] {
        assert!(live.contains(name) && last.contains(name), "{name}: {live}\n{}", job.text());
    }
    assert!(last.contains("spin_late") && last.contains("region_late"), "{last}");
    let barriers = last.lines().find(|line| line.ends_with("  MPI_Barrier")).unwrap();
    assert!(barriers.trim_start().starts_with("5 "), "{last}");
}

#[test]
fn a_forked_child_inherits_the_state_and_is_controlled_by_itself() {
    for option in ["--regions", "--sample"] {
        let job = job(
            &[],
            &format!(
                "run -d raw {option} $L/cpu_program early libsources.so:hipProfilerStop fork middle \
                   'sh:rocprof-rs control $PPID start' late"
            ),
        );
        let trace = raw_text(job.ends_with(0), ".proto");
        let found = ["region_early", "region_middle", "region_late"].map(|it| trace.contains(it));
        assert_eq!(found, [true, false, true], "{}", job.text());
    }
}

#[test]
fn the_listener_does_not_keep_a_process_alive() {
    job(&[], "timeout 60 rocprof-rs run --regions $L/cpu_program early pthread_exit").ends_with(0);
}

#[test]
fn nothing_listens_after_a_kill() {
    let job = job(
        &[],
        &format!(
            "{WORKER} rocprof-rs run -d raw bash -c 'worker a 64' & until_there a.pid
             sockets() {{ grep -c -e \"@rocprof-rs/1/$!/\" -e \"@rocprof-rs/1/$(cat a.pid)/\" /proc/net/unix; }}
             echo before $(sockets); kill -KILL $! $(cat a.pid); touch a.go; wait
             until [ $(sockets) = 0 ]; do sleep 0.02; done; control $! stop"
        ),
    );
    job.ends_with(1).prints("before 2\n").prints("there is no process");
}

#[test]
fn a_process_that_is_not_profiled_or_is_suspended_gives_an_error() {
    let job = job(
        &[],
        &format!(
            "{WORKER} control $$ start
             rocprof-rs run bash -c 'worker a 64' & until_there a.pid; kill -STOP $(cat a.pid)
             control $! stop --timeout 500ms; status=$?
             kill -CONT $(cat a.pid); touch a.go; wait $!; exit $status"
        ),
    );
    job.ends_with(1)
        .prints("is not running under 'rocprof-rs run'")
        .prints("has not answered within");
}

#[test]
fn another_user_is_refused() {
    // The second request goes to this test's own worker without `control`, which checks first.
    let client = r#"
use Socket;
$SIG{PIPE} = 'IGNORE';
my $ticks = (split ' ', `cat /proc/$ARGV[0]/stat`)[21];
socket(my $socket, AF_UNIX, SOCK_STREAM, 0);
connect($socket, substr(pack_sockaddr_un("\0$_"), 0, 3 + length)) or die $!
  for "rocprof-rs/1/$ARGV[0]/$ticks";
syswrite($socket, qq({"Act":"Stop"}\n));
print defined(<$socket>) ? "answered\n" : "no answer\n";
"#;
    let job = job(
        &[("client.pl", client.as_bytes())],
        &format!(
            "{WORKER} other='setpriv --reuid 65534 --regid 65534 --clear-groups'; $other true || exit 77
             cp \"$(command -v rocprof-rs)\" .; chmod a+rx . client.pl rocprof-rs
             rocprof-rs run -d raw bash -c 'worker a 64' & until_there a.pid
             $other ./rocprof-rs control $(cat a.pid) stop; $other perl client.pl $(cat a.pid)
             touch a.go; wait $!"
        ),
    );
    if job.finished.status == 77 {
        return skip("only root can act as another user");
    }
    job.ends_with(0).prints("belongs to another user").prints("no answer");
    assert_eq!(grids(&job), [64, 128]);
}
