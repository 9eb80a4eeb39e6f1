//! The output of `--list-basic` and `--list-derived`, which scripts parse.

use rocprof_guest::os;
use rocprof_input::catalogue::{Block, Definition};
use rocprof_input::survey::Metric;
use rocprof_settings::tool::Listing;

use crate::host::{Host, HostError, ListedMetric};
use crate::metrics_file;

pub fn print(host: &impl Host, listing: Listing) -> Result<(), HostError> {
    metrics_file::warn_of_left_out(&metrics_file::load(host, &host.machine()?).left_out);
    let mut listed = Vec::new();
    let result = host.list_metrics(None, &mut listed);
    let heading = match listing {
        Listing::Basic => "Basic HW counters:\n",
        Listing::Derived => "Derived metrics:\n",
    };
    let entries: String = listed.iter().filter_map(|metric| entry(metric, listing)).collect();
    os::print(heading.to_owned() + &entries);
    result
}

fn entry(metric: &ListedMetric, listing: Listing) -> Option<String> {
    let ListedMetric { agent_index, metric: Metric { name, description, definition } } = metric;
    let (instances, detail) = match (definition, listing) {
        (Definition::Derived(formula), Listing::Derived) => (None, format!("{name} = {formula}")),
        (Definition::Basic(Block { name, instances, limit }), Listing::Basic) => (
            (*instances > 1).then(|| format!("[0-{}]", instances - 1)),
            format!("block {name} has {limit} counters"),
        ),
        _ => return None,
    };
    let instances = instances.unwrap_or_default();
    Some(format!(
        "\n  gpu-agent{agent_index} : {name}{instances} : {description}\n      {detail}\n"
    ))
}
