//! The findings on start-up, on shutdown, and on iterations that stand out.

use rocprof_model::{Api, Call, ProcessId, Span};

use super::words::{self, time, time_option};
use super::{Context, Evidence, Finding};
use crate::idle::Cause;
use crate::statistics::sum;
use crate::times::runtime_api;

/// A trace that begins or ends in the middle of a run has a little time before and after its work.
const MIN_PHASE_NS: u64 = 10_000_000;

/// The longest call of a phase, if it takes at least a quarter of it.
fn longest_call(Context { run, .. }: Context, process: ProcessId, phase: Span) -> Option<Call> {
    let runtime = runtime_api(run);
    let is_own =
        |call: &Call| call.process == process && (call.api != Api::Hsa || runtime == Api::Hsa);
    let inside = run
        .calls
        .iter()
        .filter(is_own)
        .filter_map(|call| Some(Call { span: call.span.intersection(phase)?, ..call }));
    inside
        .max_by_key(|call| call.span.nanoseconds())
        .filter(|call| call.span.nanoseconds() >= phase.nanoseconds() / 4)
}

pub fn startup<'a>(context @ Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let process = overview.critical_process.filter(|_| !overview.is_serialised)?;
    let phase = overview.startups[process as usize].span;
    let gpu = context.gpu();
    // Code that is loaded later, at a kernel's first launch, is start-up too.
    let later_ns = gpu.map_or(0, |(_, gpu)| gpu.idle.late_startup_ns);
    let saving_ns = Some(sum([overview.startup_ns, later_ns])).filter(|&ns| ns >= MIN_PHASE_NS)?;
    let mut text = format!("Start-up takes {}", time(saving_ns));
    text += &match overview
        .main_loop()
        .filter(|it| it.warm_up > 0 && it.spans.get(0).begin < phase.end)
    {
        Some(it) => format!(", with {} of warm-up.", words::count(it.warm_up.into(), "iteration")),
        None => ".".into(),
    };
    let call = longest_call(context, process, phase);
    if let Some(call) = call {
        let (name, length_ns) = (words::name(&run.names[call.name]), call.span.nanoseconds());
        let work = run.gpu_work().filter(|work| work.process == process && work.is_on_timeline());
        let earlier = work.filter(|work| work.span.begin < call.span.end);
        let is_first = call.api != Api::Mpi
            && sum(earlier.map(|work| work.span.nanoseconds())) < length_ns / 10;
        let why = if is_first {
            ", which pays for initialising the runtime and loading code, not for its own work"
        } else {
            ""
        };
        text += &format!(" {} of that is one early {name}{why}.", time(length_ns));
    }
    let idle = gpu.filter(|(_, gpu)| gpu.idle.by_cause[Cause::Startup] >= saving_ns / 4);
    if let Some((_, gpu)) = idle {
        text +=
            &format!(" {} idles for {} of it.", gpu.name, time(gpu.idle.by_cause[Cause::Startup]));
        text += &(words::places(&gpu.idle, Cause::Startup)
            + &words::longest_gaps(&gpu.idle, Cause::Startup));
    }
    let steady =
        Span { begin: overview.extents.offset_ns(run, process, phase.end), end: Span::OPEN };
    text += &format!(
        " It is paid once: leave it out of a measurement with {}. To shorten it, initialise and warm up libraries while the input is read, or do more work in each run.",
        time_option(steady)
    );
    let evidence = match (idle, call) {
        (Some((at, _)), _) => Evidence::Idle(at, Cause::Startup),
        (None, None) if overview.main_loop().is_some() => Evidence::Iterations,
        _ => Evidence::Calls,
    };
    Some(Finding { kind: "startup", text, saving_ns, evidence })
}

pub fn shutdown<'a>(context @ Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let process = context.gpu().and(overview.critical_process)?;
    let work = run.gpu_work().filter(|work| work.process == process && work.is_on_timeline());
    let phase = Span {
        begin: work.map(|work| work.span.end).max()?,
        end: overview.extents.processes[process as usize]?.end,
    };
    let saving_ns = Some(run.selected_ns(process, phase)).filter(|&ns| ns >= MIN_PHASE_NS)?;
    let call = longest_call(context, process, phase).map(|call| {
        format!(
            ", {} of them in {}",
            time(call.span.nanoseconds()),
            words::name(&run.names[call.name])
        )
    });
    let begin = overview.extents.offset_ns(run, process, phase.begin);
    let text = format!(
        "The last {} come after all GPU work{}. {} shows what the host does then. Write results while the GPU still runs.",
        time(saving_ns),
        call.unwrap_or_default(),
        time_option(Span { begin, end: Span::OPEN }),
    );
    Some(Finding { kind: "shutdown", text, saving_ns, evidence: Evidence::Calls })
}

pub fn outliers<'a>(Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let own = overview.main_loop().filter(|_| !overview.is_serialised)?;
    let (number, longest) = own.outliers().max_by_key(|(_, span)| span.nanoseconds())?;
    // More than a tenth are a pattern of the program, which the other findings explain.
    let count =
        Some(own.outliers().count()).filter(|&count| count <= own.steady.count.div_ceil(10))?;
    let median_ns = own.steady.median as u64;
    let saving_ns =
        sum(own.outliers().map(|(_, span)| span.nanoseconds().saturating_sub(median_ns)));
    let begin = overview.extents.offset_ns(run, own.process, longest.begin);
    let text = format!(
        "{count} of {} iterations{} {} much longer than the median of {}. Iteration {} takes {}; {} shows what happens in it. The usual causes are checkpoints, logging, garbage collection and recompilation.",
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
