//! The recorder and the trace output, driven with no host.

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, process, thread};

use rocprof_control::{Request, Switch};
use rocprof_guest::lock;
use rocprof_input::{FilterKind, Filters};
use rocprof_records::file_name;
use rocprof_records::process_info::ProcessInfo;
use rocprof_records::results::Launch;
use rocprof_records::run_info::{Counts, RunInfo};
use rocprof_settings::tool::{Schedule, ToolSettings};
use tempfile::TempDir;

use super::*;

fn read(folder: &Path, kind: &str) -> String {
    fs::read_to_string(folder.join(file_name::numbered(process::id().into(), kind))).unwrap()
}

/// A back end whose kernels finish only when the test says so.
struct Fixture {
    recorder: &'static Recorder,
    running: Mutex<Vec<(Queue, Selected)>>,
    folder: TempDir,
}

impl Backend for Fixture {
    fn in_flight(&self, queue: Option<Queue>) -> usize {
        lock(&self.running).iter().filter(|(own, _)| own.matches(queue)).count()
    }

    fn give_up(&self, queue: Option<Queue>) -> Vec<DispatchLabel> {
        let mut running = lock(&self.running);
        let unfinished = running.extract_if(.., |(own, _)| own.matches(queue));
        unfinished
            .map(|(_, dispatch)| (dispatch.launch.index, dispatch.kernel.name.clone()))
            .collect()
    }
}

fn open(folder: &Path, previous: Option<&Recorder>, adjust: fn(&mut Options)) -> &'static Recorder {
    let gpu = Gpu { agent: Agent(1), node_id: 1, target: "gfx90a".into(), ..Gpu::default() };
    let mut options = Options::new(&ToolSettings::default(), Filters::default(), vec![gpu]);
    options.folder = Some(folder.into());
    options.switch = Switch::detached();
    adjust(&mut options);
    Box::leak(Box::new(Recorder::open(options, previous).unwrap()))
}

impl Fixture {
    fn new(adjust: fn(&mut Options)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { recorder: open(folder.path(), None, adjust), running: Mutex::default(), folder }
    }

    /// Returns whether the dispatch was selected.
    fn launch(&self, queue: usize, name: &str) -> bool {
        let dispatch = Dispatch {
            agent: Agent(1),
            queue: Queue(queue),
            launch: Launch::default(),
            kernel_object: 0x1000,
            kernel_name: name.as_bytes(),
            kernel_code: KernelCode(&[0; KernelCode::MIN_BYTES]),
        };
        let Some(selected) = self.recorder.select(self, &dispatch) else { return false };
        lock(&self.running).push((Queue(queue), selected));
        true
    }

    fn finish_kernels(&self) {
        for (_, selected) in lock(&self.running).drain(..) {
            let mut record = Vec::new();
            selected.write_line(&mut record, None);
            self.recorder.write_batched(&record);
        }
    }

    fn end(&self, ending: Ending) -> Option<Counts> {
        self.recorder.end(self, ending)
    }

    fn recorded(&self) -> Vec<u64> {
        let index = |line: &str| line.split(['[', ']']).nth(1).unwrap().parse().unwrap();
        read(self.folder.path(), file_name::RESULTS).lines().map(index).collect()
    }

    /// Whether `run.json` says finished, and its seen, filtered, written and lost dispatches.
    fn stored(&self) -> (bool, [u64; 4]) {
        let text = read(self.folder.path(), file_name::RUN_INFO);
        let info: RunInfo = serde_json::from_str(&text).unwrap();
        let Counts { seen, filtered, written, lost } = info.dispatches;
        (info.finished, [seen, filtered, written, lost])
    }
}

#[test]
fn with_start_off_dispatches_get_no_index_until_the_program_starts_collecting() {
    let run = Fixture::new(|options| options.schedule = Some(Schedule::StartOff));
    assert!(!run.launch(0, "k"));
    for is_on in [true, false, true] {
        run.recorder.options().switch.request(if is_on {
            Request::Start
        } else {
            Request::RoctxPause
        });
        assert_eq!(run.launch(0, "k"), is_on);
    }
    run.finish_kernels();
    run.end(Ending::Exit);
    assert_eq!((run.recorded(), run.stored()), (vec![0, 1], (true, [4, 2, 2, 0])));
}

#[test]
fn each_kernels_calls_are_counted_by_name_even_at_one_address() {
    let run = Fixture::new(|options| options.filters.set(FilterKind::Calls, "1").unwrap());
    let selected = ["a", "b", "a", "a", "b"].map(|name| run.launch(0, name));
    assert_eq!(selected, [false, false, true, false, true]);
}

#[test]
fn indexes_go_past_32_bits() {
    let run = Fixture::new(|options| {
        options.filters.set(FilterKind::Range, "0:2,4294967295:4294967297").unwrap();
    });
    lock(&run.recorder.selector).history.next_index = u64::from(u32::MAX) - 1;
    (0..6).for_each(|_| _ = run.launch(0, "k"));
    run.finish_kernels();
    assert_eq!(run.end(Ending::RuntimeShutdown).unwrap().lost, 0);
    assert_eq!(run.recorded(), [4294967295, 4294967296]);
}

#[test]
fn an_exit_waits_for_the_kernels_and_refuses_those_of_other_threads() {
    let run = Fixture::new(|options| options.kernel_timeout = Duration::MAX);
    run.launch(0, "before");
    thread::scope(|scope| {
        scope.spawn(|| {
            while run.launch(1, "other") {
                thread::sleep(Duration::from_millis(1));
            }
            run.finish_kernels();
        });
        run.end(Ending::Exit);
    });
    let (finished, [seen, _, written, lost]) = run.stored();
    assert_eq!((finished, written, lost), (true, seen - 1, 1));
}

#[test]
fn every_ending_counts_a_kernel_that_never_finishes_as_lost() {
    for ending in [Ending::Exit, Ending::ImmediateExit, Ending::Exec, Ending::RuntimeShutdown] {
        let run = Fixture::new(|options| options.kernel_timeout = Duration::from_millis(1));
        run.launch(0, "finishes");
        run.finish_kernels();
        run.launch(0, "hangs");
        assert_eq!(run.end(ending).is_some(), ending != Ending::Exec);
        assert_eq!((run.recorded(), run.stored()), (vec![0], (true, [2, 0, 1, 1])), "{ending:?}");
    }
}

#[test]
fn a_run_goes_on_after_a_failed_exec() {
    let run = Fixture::new(|_| {});
    run.end(Ending::Exec);
    run.end(Ending::ExecFailed);
    assert!(!run.stored().0 && run.launch(0, "k"));
    run.finish_kernels();
    assert_eq!(run.end(Ending::Exit).unwrap().written, 1);
    assert_eq!(run.end(Ending::Exit), None);
}

#[test]
fn destroying_a_queue_gives_up_only_its_kernels() {
    let run = Fixture::new(|options| options.kernel_timeout = Duration::from_millis(1));
    (0..2).for_each(|queue| _ = run.launch(queue, "k"));
    run.recorder.drain_queue(&run, Queue(0));
    run.finish_kernels();
    run.end(Ending::Exit);
    assert_eq!((run.recorded(), run.stored()), (vec![1], (true, [2, 0, 1, 1])));
}

#[test]
fn a_second_run_continues_the_files_and_the_numbering() {
    let mut run = Fixture::new(|_| {});
    for _ in 0..2 {
        run.launch(0, "k");
        run.finish_kernels();
        run.end(Ending::RuntimeShutdown);
        run.recorder = open(run.folder.path(), Some(run.recorder), |_| {});
    }
    assert_eq!((run.recorded(), run.stored()), (vec![0, 1], (false, [2, 0, 2, 0])));
}

#[test]
fn a_trace_takes_back_its_undelivered_records_when_it_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let stored = || {
        let text = read(folder.path(), file_name::PROCESS_INFO);
        let info: ProcessInfo = serde_json::from_str(&text).unwrap();
        (info.finished, info.records.written, info.records.lost)
    };
    let mut output = TraceOutput::open(Some(folder.path().into()), None);
    output.write_begin_time(5);
    assert!(output.write(Stream::Roctx, |out| out.extend_from_slice(b"line\n")));
    output.count_undelivered(3);
    output.finish();
    assert_eq!(stored(), (true, 1, 3));
    output.resume();
    assert_eq!(stored(), (false, 1, 0));
    assert_eq!(read(folder.path(), file_name::BEGIN_TIME), "5\n");
    assert_eq!(read(folder.path(), file_name::ROCTX), "line\n");
}
