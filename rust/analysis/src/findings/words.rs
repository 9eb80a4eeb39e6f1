//! The phrases that the findings share.

use rocprof_model::Span;
use rocprof_text::readable::readable_time;
use rocprof_text::{printable, shorten};

use super::Context;
use crate::idle::{Cause, Idle, Location, Site};

const NAME_WIDTH: usize = 60;
/// A place that has less of a cause's time is not worth naming.
const MIN_PLACE_PERCENT: u64 = 20;

pub fn time(nanoseconds: u64) -> String {
    readable_time(nanoseconds as f64)
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", (100.0 * part as f64 / whole.max(1) as f64).min(100.0))
}

/// A name that fits in a sentence.
pub fn name(name: &str) -> String {
    shorten(&printable(name), NAME_WIDTH)
}

/// The option that selects a period, rounded down to microseconds so that it holds what
/// begins with the period, and not what follows it.
pub fn time_option(period: Span) -> String {
    let seconds = |microseconds: u64| (microseconds as f64 / 1e6).to_string();
    let end = (period.end != Span::OPEN).then(|| seconds(period.end / 1000));
    format!("'--time {}:{}'", seconds(period.begin / 1000), end.unwrap_or_default())
}

/// The call in which most of a cause's time passed.
pub fn call(idle: &Idle, cause: Cause) -> Option<String> {
    let first = idle.locations.iter().find(|it| (it.cause, it.site) == (cause, Site::Call))?;
    Some(name(first.name))
}

/// Such as `range 'load'`. A Python function loses the folders of its file.
pub fn place(Location { site, name: text, .. }: &Location) -> String {
    let file = text.find(".py(").and_then(|end| text[..end].rfind('/')).map_or(0, |at| at + 1);
    site.describe(&name(&text[file..]))
}

/// A sentence on where the host was for `whole_ns` of a cause, with a space before it. It may be empty.
pub fn places_among(
    context: Context,
    locations: &[Location],
    cause: Cause,
    whole_ns: u64,
) -> String {
    // Every call is inside the range that marks the iterations, so that says nothing.
    let marker = context
        .overview
        .main_loop()
        .and_then(|it| it.range)
        .filter(|_| ![Cause::Startup, Cause::Host].contains(&cause));
    let mut phrases = Vec::new();
    for site in [Site::Range, Site::Operator, Site::Function] {
        let own = locations.iter().filter(|it| (it.cause, it.site) == (cause, site));
        let large = own.take(2).filter(|it| it.idle_ns >= whole_ns / 100 * MIN_PLACE_PERCENT);
        let telling = large.filter(|it| Some(it.name) != marker);
        phrases
            .extend(telling.map(|it| format!("{} ({})", place(it), percent(it.idle_ns, whole_ns))));
    }
    if phrases.is_empty() { String::new() } else { format!(" That is in {}.", phrases.join(", ")) }
}

/// As [`places_among`], for the idle time of the critical GPU.
pub fn places(context: Context, cause: Cause) -> String {
    let idle = context.gpu().map(|(_, gpu)| &gpu.idle);
    idle.map(|it| places_among(context, &it.locations, cause, it.by_cause[cause]))
        .unwrap_or_default()
}

/// A sentence on the longest gaps of a cause, with a space before it. It is empty unless those are
/// much of its time.
pub fn longest_gaps(idle: &Idle, cause: Cause) -> String {
    let own = idle.longest.iter().filter(|gap| gap.cause == cause).take(2);
    let large = own.filter(|gap| gap.span.nanoseconds() >= idle.by_cause[cause] / 10);
    let phrases: Vec<_> = large
        .map(|gap| {
            format!(
                "{} at {}, before {}",
                time(gap.span.nanoseconds()),
                time(gap.offset_ns),
                name(gap.after)
            )
        })
        .collect();
    match &phrases[..] {
        [] => String::new(),
        [only] => format!(" The longest gap is {only}."),
        _ => format!(" The longest gaps are {}.", phrases.join(", and ")),
    }
}
