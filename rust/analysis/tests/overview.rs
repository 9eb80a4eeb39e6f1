//! What must hold for the overview of any run, however damaged, whole or narrowed.

use proptest::collection::vec;
use proptest::prelude::*;
use rocprof_analysis::findings::{Findings, MAX_FINDINGS};
use rocprof_analysis::overview::Overview;
use rocprof_analysis::selection::Request;
use rocprof_model::{Api, Builder, Call, Operation, Range, RangeKind, Role, Run, Span, Work};

const FUNCTIONS: [&str; 6] = [
    "hipLaunchKernel",
    "hipMemcpyAsync",
    "hipDeviceSynchronize",
    "hipFree",
    "hipModuleLoad",
    "MPI_Barrier",
];
const NAMES: [&str; 4] = ["step", "barrier", "ncclKernel", "Cijk_"];

/// A call with a range around it, and perhaps with work: its process, thread and GPU, the indexes of
/// its function and its name, and the lengths of the pause, the call, the latency and the work.
type Step = ([u32; 3], usize, usize, [u64; 4]);

fn step() -> impl Strategy<Value = Step> {
    let length = prop_oneof![30 => 0..20_000_u64, 30 => 0..20_000_000_u64, 1 => any::<u64>()];
    (
        [0..3_u32, 0..2_u32, 0..2_u32],
        0..FUNCTIONS.len(),
        0..NAMES.len(),
        prop::array::uniform4(length),
    )
}

fn run_of(steps: &[Step]) -> Run {
    let (mut run, mut now) = (Builder::default(), [1_u64; 3]);
    let source = run.source("test".into(), Some(0));
    for (correlation, &([pid, thread, gpu], function, name, lengths)) in (1..).zip(steps) {
        let (process, text) = (run.process(source, pid, 0), FUNCTIONS[function]);
        let mut time = now[pid as usize];
        let [begin, end, started, done] = lengths.map(|length| {
            time = time.wrapping_add(length);
            time
        });
        let api = if text.starts_with("MPI") { Api::Mpi } else { Api::Hip };
        let call = Call::new(api, run.name(text), process, thread, Span { begin, end });
        run.call(Call { correlation, role: Role::of(text), ..call });
        let name = run.name(NAMES[name]);
        let span = Span {
            begin: std::mem::replace(&mut now[pid as usize], end),
            end: end.saturating_add(1),
        };
        run.range(Range::new(RangeKind::Pushed, name, process, thread, span));
        let works = [Work::Kernel(Default::default()), Work::Copy(Default::default())];
        if let Some(&work) = works.get(function) {
            let work = Operation::new(work, name, process, Span { begin: started, end: done });
            run.operation(Operation { correlation, gpu: Some(gpu), ..work });
        }
    }
    run.finish()
}

/// From a GPU's first operation to its last.
fn extent_ns(run: &Run, name: &str) -> u64 {
    let own =
        run.gpu_work().filter(|work| work.gpu.is_some_and(|gpu| name == format!("GPU {gpu}")));
    own.map(|work| work.span).reduce(Span::union).unwrap().nanoseconds()
}

proptest! {
    #![proptest_config(rocprof_test_support::seeded(400))]

    #[test]
    fn every_idle_nanosecond_has_one_cause(steps in vec(step(), 1..40), from in 0..50_000_000_u64, how in 0..4) {
        let mut run = run_of(&steps);
        let time = (how & 1 == 1).then_some(Span { begin: from, end: 2 * from + 1 });
        let request = Request { range: (how & 2 == 2).then(|| "step".into()), time };
        let is_narrowed = request.apply(&mut run).is_ok() && !request.is_empty();
        let overview = Overview::of(&run);
        for gpu in &overview.gpus {
            let extent_ns = extent_ns(&run, &gpu.name);
            prop_assert!(gpu.span_ns() == extent_ns || is_narrowed && gpu.span_ns() < extent_ns);
            let busy = gpu.busy;
            prop_assert_eq!(busy.compute_ns + busy.exposed_communication_ns + busy.exposed_copy_ns, busy.busy_ns);
            prop_assert!(gpu.idle.longest.is_sorted_by_key(|gap| u64::MAX - gap.span.nanoseconds()));
        }
        let findings = Findings::of(&run, &overview, 0, &[]);
        prop_assert!(findings.list.len() <= MAX_FINDINGS);
        prop_assert!(findings.list.iter().all(|finding| finding.saving_ns <= findings.whole_ns));
    }
}
