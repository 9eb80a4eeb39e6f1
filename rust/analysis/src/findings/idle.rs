//! The findings on why the critical GPU is idle.

use rocprof_text::readable::counted;

use super::words::{self, time};
use super::{Context, Evidence, Finding};
use crate::idle::{Cause, Site};
use crate::ranks::Evidence as Sign;

/// A kernel that is shorter costs about as much to launch as to run.
const SHORT_KERNEL_NS: u64 = 20_000;

/// The finding for one cause. `reason` follows the idle time, and `remedy` ends the text.
fn of_cause<'a>(
    context: Context<'a, '_>,
    kind: &'static str,
    cause: Cause,
    reason: &str,
    remedy: &str,
) -> Option<Finding<'a>> {
    let (at, gpu) = context.gpu()?;
    let (idle, saving_ns) = (&gpu.idle, gpu.idle.by_cause[cause]);
    let text = format!(
        "{} idles for {} in {} {reason}.{}{} {remedy}",
        gpu.name,
        time(saving_ns),
        counted(idle.gaps[cause], "gap"),
        words::places(context, cause),
        words::longest_gaps(idle, cause),
    );
    Some(Finding { kind, text, saving_ns, evidence: Evidence::Idle(at, cause) })
}

fn call(context: Context, cause: Cause) -> Option<String> {
    words::call(&context.gpu()?.1.idle, cause)
}

pub fn launches<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let (at, gpu) = context.gpu()?;
    let [late_ns, queued_ns] = [Cause::Launch, Cause::Queue].map(|cause| gpu.idle.by_cause[cause]);
    let process = context.overview.critical_process?;
    let (mut kernels, mut short) = (0, 0);
    for kernel in context.run.gpu_work().filter(|work| work.is_kernel() && work.process == process)
    {
        (kernels, short) =
            (kernels + 1, short + u64::from(kernel.span.nanoseconds() < SHORT_KERNEL_NS));
    }
    let (cause, reason) = match late_ns >= queued_ns {
        true => (Cause::Launch, "because the host launches work more slowly than it runs"),
        false => (Cause::Queue, "between kernels that were already queued"),
    };
    let (kind, sizes) = match 2 * short > kernels {
        true => (
            "short_kernels",
            format!(" {short} of {kernels} kernels take less than {}.", time(SHORT_KERNEL_NS)),
        ),
        false => ("slow_launches", String::new()),
    };
    let saving_ns = late_ns + queued_ns;
    let graph = match gpu.idle.locations.iter().any(|it| it.site == Site::Operator) {
        true => "torch.compile or a HIP graph",
        false => "a HIP graph",
    };
    let text = format!(
        "{} idles for {}, about {} at a time, {reason}.{sizes}{} Fuse kernels, give each more \
         work, or launch them together with {graph}.",
        gpu.name,
        time(saving_ns),
        time(gpu.idle.by_cause[cause] / gpu.idle.gaps[cause].max(1)),
        words::places(context, cause),
    );
    Some(Finding { kind, text, saving_ns, evidence: Evidence::Idle(at, cause) })
}

pub fn synchronisation<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let reason = match call(context, Cause::Sync) {
        Some(call) => format!("after a synchronisation, mostly {call}, has emptied its queue"),
        None => "that each end soon after the queue has run empty, as after a synchronisation; \
                 --hip-trace would show the call"
            .into(),
    };
    let remedy = "Synchronise less often: queue the next work before waiting, and order streams \
                  with events.";
    of_cause(context, "synchronisation", Cause::Sync, &reason, remedy)
}

pub fn allocation<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let reason = format!(
        "while the host allocates or frees, mostly in {}",
        call(context, Cause::Allocation)?
    );
    let remedy = "Freeing also waits for the GPU. Allocate once and reuse, or take memory from a \
                  pool with hipMallocAsync.";
    of_cause(context, "allocation", Cause::Allocation, &reason, remedy)
}

pub fn other_stream<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let remedy =
        "Keep a chain of dependent work on one stream, or queue independent work beside it.";
    of_cause(
        context,
        "stream_wait",
        Cause::Stream,
        "waiting for work on another stream or GPU",
        remedy,
    )
}

pub fn other_ranks<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let call = call(context, Cause::Rank).map(|call| format!(", mostly in {call}"));
    let reason = format!("while the host waits for other ranks{}", call.unwrap_or_default());
    let remedy = "Launch independent work first and use non-blocking calls, or send fewer and \
                  larger messages.";
    let finding = of_cause(context, "rank_wait", Cause::Rank, &reason, remedy)?;
    // Waiting for later ranks has a finding of its own.
    let for_later_ns = context.overview.critical_wait_ns(&[Sign::MpiCalls, Sign::Ranges]);
    Some(Finding { saving_ns: finding.saving_ns.saturating_sub(for_later_ns), ..finding })
}

pub fn host_work<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let hint = if context.run.calls.is_empty() {
        " No calls were traced, so this may include blocking copies and allocations; --hip-trace \
         tells them apart."
    } else if words::places(context, Cause::Host).is_empty() {
        " Ranges (--roctx-trace) or samples (--sample) would show which code it is."
    } else {
        ""
    };
    let remedy = format!(
        "Do that work while the GPU runs, on another thread or one step ahead, or move it to the \
         GPU.{hint}"
    );
    let idle = &context.gpu()?.1.idle;
    let outside_ns = idle.recurring_ns(&idle.before).saturating_add(idle.recurring_ns(&idle.after));
    let reason = match outside_ns {
        0 => "while the host runs its own code".into(),
        _ => format!(
            "while the host runs its own code, which also takes {} before or after all GPU work",
            time(outside_ns)
        ),
    };
    let finding = of_cause(context, "host_work", Cause::Host, &reason, &remedy)?;
    Some(Finding { saving_ns: finding.saving_ns.saturating_add(outside_ns), ..finding })
}

pub fn unknown<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let (reason, remedy) = match context.overview.launches.count {
        0 => (
            "for a cause that the input does not show",
            "Trace HIP's calls too, with --hip-trace, which say when work was launched.",
        ),
        _ => (
            "although its next work had been launched",
            "Look for another process on that GPU, a stream callback, or a wait for an event or \
             value that was not traced.",
        ),
    };
    of_cause(context, "unexplained_idle", Cause::Unknown, reason, remedy)
}
