//! The findings on start-up, on shutdown, and on iterations that stand out.

use rocprof_model::{Api, Call, Operation, ProcessId, Run, Span};
use rocprof_text::readable::counted;

use super::words::{self, time, time_option};
use super::{Context, Evidence, Finding};
use crate::idle::Cause;
use crate::overview::GpuTime;
use crate::statistics::sum;
use crate::times::runtime_api;

/// No runtime starts more quickly, so a trace with a shorter start-up began in the middle of a run.
const MIN_INITIALISATION_NS: u64 = 10_000_000;

/// The longest call of a phase, if it takes at least a quarter of it.
fn longest_call(Context { run, .. }: Context, process: ProcessId, phase: Span) -> Option<Call> {
    let runtime = runtime_api(run);
    let is_own =
        |call: &Call| call.process == process && (call.api != Api::Hsa || runtime == Api::Hsa);
    // A call that goes on for long after the phase waits for later work.
    let ends_in_time =
        |call: &Call| call.span.end.saturating_sub(phase.end) <= phase.nanoseconds() / 10;
    let inside = run
        .calls
        .iter()
        .filter(|call| is_own(call) && ends_in_time(call))
        .filter_map(|call| Some(Call { span: call.span.intersection(phase)?, ..call }));
    inside
        .max_by_key(|call| call.span.nanoseconds())
        .filter(|call| call.span.nanoseconds() >= phase.nanoseconds() / 4)
}

/// The work of a process that is on the timeline.
fn work_of(run: &Run, process: ProcessId) -> impl Iterator<Item = Operation> {
    run.gpu_work().filter(move |work| work.process == process && work.is_on_timeline())
}

/// A sentence on the one call or operation that takes much of start-up, with a space before it.
fn longest_of_startup(
    context @ Context { run, .. }: Context,
    process: ProcessId,
    phase: Span,
) -> Option<String> {
    let early = work_of(run, process).filter(|work| work.span.end <= phase.end);
    let longest = early.max_by_key(|work| work.span.nanoseconds());
    if let Some(work) = longest.filter(|work| work.span.nanoseconds() >= phase.nanoseconds() / 2) {
        return Some(format!(
            " {} of that is one {}.",
            time(work.span.nanoseconds()),
            words::name(&run.names[work.name])
        ));
    }
    let call = longest_call(context, process, phase)?;
    let (name, length_ns) = (words::name(&run.names[call.name]), call.span.nanoseconds());
    let earlier = work_of(run, process).filter(|work| work.span.begin < call.span.end);
    let initialises = call.api != Api::Mpi
        && length_ns >= MIN_INITIALISATION_NS
        && sum(earlier.map(|work| work.span.nanoseconds())) < length_ns / 10;
    let why = match initialises {
        true => ", which pays for initialising the runtime and loading code, not for its own work",
        false => "",
    };
    Some(format!(" {} of that is one early {name}{why}.", time(length_ns)))
}

pub fn startup<'a>(context @ Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let process = overview.critical_process.filter(|_| !overview.is_serialised)?;
    let (phase, gpu) = (overview.startups[process as usize].span, context.gpu());
    // Code that is loaded later, at a kernel's first launch, is start-up too.
    let later_ns = gpu.map_or(0, |(_, gpu)| gpu.idle.late_startup_ns);
    let recurring_ns = gpu.map_or(0, |(_, gpu)| gpu.idle.recurring_ns(&gpu.idle.before));
    let saving_ns = sum([overview.startup_ns.saturating_sub(recurring_ns), later_ns]);
    let saving_ns = Some(saving_ns).filter(|&ns| ns > 0)?;
    let warm_up =
        overview.main_loop().filter(|it| it.warm_up > 0 && it.spans.get(0).begin < phase.end);
    let is_whole = sum([phase.nanoseconds(), later_ns]) >= MIN_INITIALISATION_NS;
    let mut text = match warm_up {
        Some(it) => format!(
            "Start-up takes {}, with {} of warm-up.",
            time(saving_ns),
            counted(it.warm_up.into(), "iteration")
        ),
        None if is_whole || later_ns > overview.startup_ns => {
            format!("Start-up takes {}.", time(saving_ns))
        }
        None => format!("The first {} pass before the kernels begin.", time(saving_ns)),
    };
    text.extend(
        longest_of_startup(context, process, phase).filter(|_| overview.startup_ns >= later_ns),
    );
    let mut evidence = if warm_up.is_some() { Evidence::Iterations } else { Evidence::Calls };
    if let Some((at, GpuTime { name, idle, .. })) = gpu {
        if idle.before.length_ns >= saving_ns / 2 && run.selection.is_none() {
            text += &words::places_among(
                context,
                &idle.before.locations,
                Cause::Host,
                idle.before.length_ns.max(saving_ns),
            );
        }
        if idle.by_cause[Cause::Startup] >= saving_ns / 4 {
            text += &format!(" {name} idles for {} of it.", time(idle.by_cause[Cause::Startup]));
            text += &(words::places(context, Cause::Startup)
                + &words::longest_gaps(idle, Cause::Startup));
            evidence = Evidence::Idle(at, Cause::Startup);
        }
    }
    let steady =
        Span { begin: overview.extents.offset_ns(run, process, phase.end), end: Span::OPEN };
    text += &if later_ns > overview.startup_ns {
        " A kernel's first launch loads its code. Run each kernel once before measuring.".into()
    } else if is_whole || warm_up.is_some() {
        format!(
            " It is paid once: leave it out of a measurement with {}. To shorten it, initialise \
             and warm up libraries while the input is read, or do more work in each run.",
            time_option(steady)
        )
    } else {
        " If this is one step of many, prepare the next step while the GPU still runs.".into()
    };
    Some(Finding { kind: "startup", text, saving_ns, evidence })
}

fn is_narrowed(run: &Run) -> bool {
    run.selection.as_ref().is_some_and(|selection| !selection.windows.is_empty())
}

/// The ends of a selection lie in the middle of the run, so they are neither start-up nor shutdown.
pub fn ends_of_selection<'a>(
    context @ Context { run, overview }: Context<'a, '_>,
) -> Option<Finding<'a>> {
    let process = overview.critical_process.filter(|_| is_narrowed(run))?;
    let (idle, extent) = (&context.gpu()?.1.idle, overview.extents.processes[process as usize]?);
    let work = work_of(run, process).map(|work| work.span).reduce(Span::union)?;
    let before = Span { begin: overview.startups[process as usize].span.end, end: work.begin };
    let sides = [(before, &idle.before), (Span { begin: work.end, ..extent }, &idle.after)];
    let [before_ns, after_ns] = sides
        .map(|(span, side)| run.selected_ns(process, span).saturating_sub(idle.recurring_ns(side)));
    let (span, side) = sides[usize::from(after_ns > before_ns)];
    let call = longest_call(context, process, span)
        .map(|call| format!(", mostly in {}", words::name(&run.names[call.name])));
    let text = format!(
        "The selection has {} before its first GPU work and {} after its last{}.{} A selection \
         that holds the work on both sides of such a gap gives its cause.",
        time(before_ns),
        time(after_ns),
        call.unwrap_or_default(),
        words::places_among(context, &side.locations, Cause::Host, side.length_ns),
    );
    Some(Finding {
        kind: "no_gpu_work",
        text,
        saving_ns: sum([before_ns, after_ns]),
        evidence: Evidence::Calls,
    })
}

pub fn shutdown<'a>(context @ Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let (process, idle) = (overview.critical_process?, &context.gpu()?.1.idle);
    let after = Some(&idle.after).filter(|_| !is_narrowed(run))?;
    let end = overview.extents.processes[process as usize]?.end;
    let phase = Span { begin: work_of(run, process).map(|work| work.span.end).max()?, end };
    let saving_ns = run.selected_ns(process, phase).saturating_sub(idle.recurring_ns(after));
    let call = longest_call(context, process, phase).map(|call| {
        format!(
            ", {} of them in {}",
            time(call.span.nanoseconds()),
            words::name(&run.names[call.name])
        )
    });
    let begin = overview.extents.offset_ns(run, process, phase.begin);
    let text = format!(
        "The last {} come after all GPU work{}.{} Check and write results while the GPU still \
         runs; {} shows what the host does then.",
        time(saving_ns),
        call.unwrap_or_default(),
        words::places_among(context, &after.locations, Cause::Host, after.length_ns),
        time_option(Span { begin, end: Span::OPEN }),
    );
    Some(Finding { kind: "shutdown", text, saving_ns, evidence: Evidence::Calls })
}

pub fn outliers<'a>(Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let own = overview.main_loop().filter(|_| !overview.is_serialised)?;
    let median_ns = own.steady.median as u64;
    let above =
        |limit_ns: u64| own.outliers().filter(move |(_, span)| span.nanoseconds() > limit_ns);
    // More than a tenth are a pattern of the program, which the other findings explain.
    let is_rare = |&limit_ns: &u64| above(limit_ns).count() <= own.steady.count.div_ceil(10);
    let limit_ns = [0, median_ns.saturating_mul(10)].into_iter().find(is_rare)?;
    let (number, longest) = above(limit_ns).max_by_key(|(_, span)| span.nanoseconds())?;
    let count = above(limit_ns).count();
    let saving_ns =
        sum(above(limit_ns).map(|(_, span)| span.nanoseconds().saturating_sub(median_ns)));
    let begin = overview.extents.offset_ns(run, own.process, longest.begin);
    let text = format!(
        "{count} of {} iterations{} {} much longer than the median of {}. Iteration {} takes {}; \
         {} shows what happens in it. The usual causes are checkpoints, logging, garbage \
         collection and recompilation.",
        own.spans.len(),
        own.range.map(|range| format!(" of '{}'", words::name(range))).unwrap_or_default(),
        if count == 1 { "takes" } else { "take" },
        time(median_ns),
        number + 1,
        time(longest.nanoseconds()),
        time_option(Span { begin, end: sum([begin, longest.nanoseconds()]) }),
    );
    Some(Finding { kind: "slow_iterations", text, saving_ns, evidence: Evidence::Iterations })
}
