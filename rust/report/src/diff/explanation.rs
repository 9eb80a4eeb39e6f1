//! The changes that explain the difference, in words and for the JSON.

use rocprof_analysis::diff::{Basis, Comparison, Explanation, Kind, Part};
use rocprof_analysis::idle::Site;
use rocprof_text::{align, printable, shorten};
use serde::Serialize;

use super::figure::signed_time;

/// Names get at least this many characters, however narrow the terminal.
const MIN_NAME_WIDTH: usize = 24;

/// A part's kind in the JSON, and for people.
fn words(part: &Part) -> (&'static str, String) {
    let either = |added, saved| if part.added_ns > 0 { added } else { saved };
    let (kind, text) = match part.kind {
        Kind::KernelTime => ("kernel_time", either("slower kernel", "faster kernel")),
        Kind::KernelCalls => ("kernel_calls", either("more calls of", "fewer calls of")),
        Kind::KernelAdded => ("kernel_added", "added kernel"),
        Kind::KernelRemoved => ("kernel_removed", "removed kernel"),
        Kind::OtherKernels => ("other_kernels", "other kernels"),
        Kind::Overlap => ("overlap", either("less overlap of kernels", "more overlap of kernels")),
        Kind::Copies => ("copies", "exposed copies"),
        Kind::Communication => ("communication", "exposed communication"),
        Kind::Startup => ("startup", "start-up"),
        Kind::Shutdown => ("shutdown", "after the last GPU work"),
        Kind::Idle(cause) => return ("idle", format!("GPU idle: {}", cause.names()[1])),
        Kind::BetweenKernels => ("between_kernels", "between kernels"),
        Kind::Range => ("range", "host work in range"),
        Kind::Host => ("host", "host work outside ranges"),
        Kind::Other => ("other", "everything else"),
    };
    (kind, text.into())
}

fn site_word(site: Option<Site>) -> &'static str {
    site.map_or("operation", Site::name)
}

/// A part in words, with each name as `show` gives it.
pub fn describe(part: &Part, show: impl Fn(&str) -> String) -> String {
    let name = part.name.map(|name| format!(" {}", show(name)));
    let place = |&(site, name): &(Option<Site>, &str)| match site {
        None => show(name),
        Some(Site::Call) => format!("in {}", show(name)),
        Some(_) => format!("in {} {}", site_word(site), show(name)),
    };
    let places: Vec<_> = part.places.iter().map(place).collect();
    let places = (!places.is_empty()).then(|| format!(" ({})", places.join(", ")));
    format!("{}{}{}", words(part).1, name.unwrap_or_default(), places.unwrap_or_default())
}

/// Such as `What explains the +1.25 ms of the run`.
pub fn title(Explanation { basis, gpu, added_ns, .. }: &Explanation) -> String {
    let whose = match basis {
        Basis::Run => "of the run",
        Basis::FirstToLastKernel => "from the first kernel to the last",
        Basis::AllKernels => "of all kernels",
    };
    let gpu = gpu.as_ref().map(|gpu| format!(", on {}", printable(gpu))).unwrap_or_default();
    format!("What explains the {} {whose}{gpu}", signed_time(*added_ns as f64))
}

pub fn text(explanation: &Explanation, width: usize) -> String {
    let (mut out, parts) = (title(explanation) + "\n", &explanation.parts);
    let mut times: Vec<_> =
        parts.iter().map(|part| vec![signed_time(part.added_ns as f64)]).collect();
    align(&mut times, 1, usize::MAX);
    for (part, time) in parts.iter().zip(times) {
        let start = format!("  {}  ", time[0]);
        let free = width.saturating_sub(start.len() + describe(part, |_| String::new()).len());
        let room = free / (part.name.iter().len() + part.places.len()).max(1);
        let show = |name: &str| shorten(&printable(name), room.max(MIN_NAME_WIDTH));
        out += &format!("{start}{}\n", describe(part, show));
    }
    out
}

#[derive(Serialize)]
struct Place<'a> {
    kind: &'static str,
    name: &'a str,
}

#[derive(Serialize)]
struct Change<'a> {
    kind: &'static str,
    added_ns: i64,
    text: String,
    name: Option<&'a str>,
    cause: Option<&'static str>,
    places: Vec<Place<'a>>,
}

/// The JSON's `explanation`.
#[derive(Serialize)]
pub struct Document<'a> {
    of: &'static str,
    gpu: Option<&'a str>,
    added_ns: i64,
    changes: Vec<Change<'a>>,
}

impl<'a> Document<'a> {
    pub fn of(comparison: &'a Comparison) -> Option<Self> {
        let Explanation { basis, gpu, added_ns, parts } = comparison.explanation.as_ref()?;
        let change = |part: &Part<'a>| Change {
            kind: words(part).0,
            added_ns: part.added_ns,
            text: describe(part, str::to_string),
            name: part.name,
            cause: if let Kind::Idle(cause) = part.kind { Some(cause.names()[0]) } else { None },
            places: part
                .places
                .iter()
                .map(|&(site, name)| Place { kind: site_word(site), name })
                .collect(),
        };
        let of = match basis {
            Basis::Run => "run",
            Basis::FirstToLastKernel => "first_to_last_kernel",
            Basis::AllKernels => "all",
        };
        Some(Self {
            of,
            gpu: gpu.as_deref(),
            added_ns: *added_ns,
            changes: parts.iter().map(change).collect(),
        })
    }
}
