//! The findings on ranks that wait for each other.

use rocprof_text::printable;

use super::words::{self, time};
use super::{Context, Evidence, Finding};
use crate::idle::{Cause, Site};
use crate::ranks::Evidence as Sign;
use crate::statistics::sum;

pub fn late<'a>(context @ Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let ranks = &overview.ranks;
    let (rank, late) = (ranks.clearly_late()?, ranks.late?);
    if overview.is_serialised && !late.is_on_gpu {
        return None;
    }
    let others = ranks.times.iter().filter(|other| other.process != rank.process);
    let (count, lost_ns) = (ranks.times.len() as u64 - 1, sum(others.map(|other| other.wait_ns)));
    let place = match late.evidence {
        Sign::Collectives => "in collectives",
        Sign::MpiCalls => "in MPI calls",
        Sign::Ranges => "at barriers",
        Sign::Length => "by finishing earlier",
        Sign::KernelTime | Sign::RangeTime => "wherever they wait for it",
        Sign::Lag => "at a barrier that was not traced, judging by when kernels begin",
    };
    let (side, detail) = if late.is_on_gpu {
        let extra = time(late.extra_compute_ns);
        (
            "GPU",
            format!(
                "Its kernels take {extra} more than the others'. Balance the work, or check that \
                 GPU's clock and temperature."
            ),
        )
    } else {
        let locations = context.gpu().map_or(&[][..], |(_, gpu)| &gpu.idle.locations);
        let host = locations.iter().find(|it| it.cause == Cause::Host && it.site != Site::Call);
        let host = host.map(|it| format!(", and its GPU waits most for {}", words::place(it)));
        let remedy =
            "Check its share of the host's work and of the I/O, and which cores it is bound to.";
        ("CPU", format!("Its kernels do not explain that{}. {remedy}", host.unwrap_or_default()))
    };
    let loss = match count {
        1 => format!("the other rank loses {}", time(lost_ns)),
        _ => format!(
            "the {count} other ranks lose {} each, {} in all,",
            time(lost_ns / count),
            time(lost_ns)
        ),
    };
    let text = format!(
        "One rank ({}) is late by {}, on the {side}, and {loss} {place}. {detail}",
        printable(&run.process_label(rank.process)),
        time(rank.late_ns),
    );
    Some(Finding { kind: "late_rank", text, saving_ns: rank.late_ns, evidence: Evidence::Ranks })
}

pub fn uneven<'a>(Context { run, overview }: Context<'a, '_>) -> Option<Finding<'a>> {
    let ranks = &overview.ranks;
    let latest = &ranks.times[ranks.late.filter(|_| !overview.is_serialised)?.index];
    if ranks.clearly_late().is_some() {
        return None;
    }
    // Perfect balance would give every rank the mean of their times.
    let saving_ns = sum(ranks.times.iter().map(|rank| rank.wait_ns)) / ranks.times.len() as u64;
    let text = format!(
        "The ranks wait for each other for {} on average, and no single one is to blame: the latest \
         ({}) has {} of the lateness. Balance the work within each step, bind the ranks to cores, or \
         let them meet less often.",
        time(saving_ns),
        printable(&run.process_label(latest.process)),
        words::percent(latest.late_ns, sum(ranks.times.iter().map(|rank| rank.late_ns))),
    );
    Some(Finding { kind: "uneven_ranks", text, saving_ns, evidence: Evidence::Ranks })
}
