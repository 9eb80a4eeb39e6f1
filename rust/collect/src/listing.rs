//! The output of `--list-basic` and `--list-derived`, which scripts parse.

use rocprof_guest::os;
use rocprof_input::catalogue::{Block, Definition};
use rocprof_input::survey::Metric;
use rocprof_records::run_info::Counts;
use rocprof_settings::tool::Listing;

use crate::messages;

/// Prints the metrics of the wanted kind. Each comes with the number of its GPU.
pub fn print<'a>(listing: Listing, metrics: impl Iterator<Item = (u32, &'a Metric)>) {
    let heading = match listing {
        Listing::Basic => "Basic HW counters:\n",
        Listing::Derived => "Derived metrics:\n",
    };
    let entries: String = metrics.filter_map(|(gpu, metric)| entry(gpu, metric, listing)).collect();
    os::print(heading.to_owned() + &entries);
}

/// Ends the process. rocprof's listing has always ended with a summary, and with this status.
pub fn exit() -> ! {
    os::print(messages::summary(Counts::default(), None));
    os::exit_without_handlers(1)
}

fn entry(gpu: u32, metric: &Metric, listing: Listing) -> Option<String> {
    let Metric { name, description, definition } = metric;
    let (instances, detail) = match (definition, listing) {
        (Definition::Derived(formula), Listing::Derived) => (None, format!("{name} = {formula}")),
        (Definition::Basic(Block { name, instances, limit }), Listing::Basic) => (
            (*instances > 1).then(|| format!("[0-{}]", instances - 1)),
            format!("block {name} has {limit} counters"),
        ),
        _ => return None,
    };
    let instances = instances.unwrap_or_default();
    Some(format!("\n  gpu-agent{gpu} : {name}{instances} : {description}\n      {detail}\n"))
}
