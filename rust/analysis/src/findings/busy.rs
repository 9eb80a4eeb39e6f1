//! The findings on what the critical GPU spends its busy time on.

use rocprof_model::IndexSet;
use rocprof_text::readable::{readable_bandwidth, readable_bytes};

use super::words::{self, time};
use super::{Context, Evidence, Finding, KernelAdvice};
use crate::copies::{Class, SMALL_BYTES};
use crate::idle::{Cause, CopyCost};
use crate::ranks::Evidence as Sign;
use crate::statistics::sum;

/// Pinned memory reaches well over this on any PCIe link that a GPU has.
const LOW_BYTES_PER_NS: u64 = 8;

/// The finding for the copies of one class. They cost their exposed time, and the idle time around them.
fn copies<'a>(
    context: Context<'a, '_>,
    class: Class,
    kind: &'static str,
    what: &str,
    remedy: &str,
) -> Option<Finding<'a>> {
    let gpu = context.gpu()?.1;
    let CopyCost { count, added_ns, idle_ns, sized: (bytes, sized_ns) } =
        gpu.idle.copies[class as usize];
    // A kernel that begins during a copy hides the rest of it.
    let all_ns =
        sum(gpu.idle.copies.map(|cost| cost.added_ns)).max(gpu.busy.exposed_copy_ns).max(1);
    let exposed_ns =
        (u128::from(added_ns) * u128::from(gpu.busy.exposed_copy_ns) / u128::from(all_ns)) as u64;
    let saving_ns = exposed_ns + idle_ns;
    let rate = (sized_ns > 0).then(|| {
        let rate = readable_bandwidth(bytes as f64 * 1e9 / sized_ns as f64);
        format!(" The data is {}, at {rate}.", readable_bytes(bytes as f64))
    });
    let subject = match count {
        0 => format!("{}{} keep", what[..1].to_uppercase(), &what[1..]),
        1 => format!("One {} keeps", what.replacen("copies", "copy", 1)),
        _ => format!("{count} {what} keep"),
    };
    let text = format!(
        "{subject} {} from computing for {}: {} of copying, and {} of idle time{}.{}{} {remedy}",
        gpu.name,
        time(saving_ns),
        time(exposed_ns),
        time(idle_ns),
        words::call(&gpu.idle, Cause::Copy)
            .map(|call| format!(" around {call}"))
            .unwrap_or_default(),
        rate.unwrap_or_default(),
        words::places(context, Cause::Copy),
    );
    Some(Finding { kind, text, saving_ns, evidence: Evidence::Copies })
}

pub fn small_copies<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let remedy = format!(
        "Below {} KiB a copy's cost is mostly fixed, and reading one back waits for the GPU. \
         Gather the data into one copy, pass it as a kernel's argument, or keep it on the GPU.",
        SMALL_BYTES >> 10
    );
    copies(context, Class::Small, "small_copies", "small copies", &remedy)
}

pub fn pageable_copies<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let remedy = "An asynchronous copy blocks unless the host's memory is pinned. Allocate it \
                  with hipHostMalloc, or with pin_memory in PyTorch.";
    copies(context, Class::Pageable, "pageable_copies", "copies of pageable memory", remedy)
}

pub fn device_copies<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let remedy =
        "Work in place or swap pointers instead, or copy on another stream beside the kernels.";
    copies(context, Class::OnDevice, "device_copies", "copies on the device", remedy)
}

pub fn other_copies<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let idle = &context.gpu()?.1.idle;
    let (bytes, nanoseconds) = idle.copies[Class::Other as usize].sized;
    // An asynchronous call would have shown pageable memory by blocking.
    let may_be_pageable = words::call(idle, Cause::Copy).is_some_and(|it| !it.contains("Async"));
    let slow = match may_be_pageable && bytes / LOW_BYTES_PER_NS < nanoseconds {
        true => "Such a rate usually means pageable memory. ",
        false => "",
    };
    let remedy = format!(
        "{slow}Keep the data on the GPU, or overlap the copies with kernels: use hipMemcpyAsync \
         on another stream, with pinned memory."
    );
    copies(context, Class::Other, "exposed_copies", "copies", &remedy)
}

pub fn collectives<'a>(context: Context<'a, '_>) -> Option<Finding<'a>> {
    let (at, gpu) = context.gpu()?;
    let exposed_ns = gpu.busy.exposed_communication_ns;
    // Waiting for later ranks has a finding of its own.
    let saving_ns =
        exposed_ns.saturating_sub(context.overview.critical_wait_ns(&[Sign::Collectives]));
    let text = format!(
        "{} runs collectives for {}, and {} of that has no compute beside it. Overlap them with \
         compute on another stream, or send fewer and larger messages.",
        gpu.name,
        time(gpu.busy.communication_ns),
        words::percent(exposed_ns, gpu.busy.communication_ns),
    );
    Some(Finding {
        kind: "exposed_communication",
        text,
        saving_ns,
        evidence: Evidence::Breakdown(at),
    })
}

/// Each kernel's best advice. It saves only a share of the kernel's time on the critical path.
pub fn kernels<'a>(
    Context { overview, .. }: Context<'a, '_>,
    advice: &[KernelAdvice<'a, '_>],
) -> Vec<Finding<'a>> {
    let mut advised = IndexSet::default();
    let finding =
        |&KernelAdvice { kind, kernel, text, total_ns, saving_ns }: &KernelAdvice<'a, '_>| {
            let critical_ns = match overview.critical_gpu {
                Some(at) => *overview.gpus[at].idle.critical_ns.get(kernel)?,
                None => total_ns,
            };
            let saving_ns = u128::from(saving_ns) * u128::from(critical_ns.min(total_ns))
                / u128::from(total_ns.max(1));
            let text = format!("{} takes {}. {text}", words::name(kernel), time(critical_ns));
            Some(Finding {
                kind,
                text,
                saving_ns: saving_ns as u64,
                evidence: Evidence::Kernel(kernel),
            })
        };
    advice.iter().filter(|it| advised.insert(it.kernel)).filter_map(finding).collect()
}
