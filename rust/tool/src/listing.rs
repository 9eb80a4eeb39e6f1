//! Asks the host for what `--list-basic` and `--list-derived` print.

use rocprof_collect::listing;
use rocprof_settings::tool::Listing;

use crate::host::{Host, HostError};
use crate::metrics_file;

pub fn print(host: &impl Host, kind: Listing) -> Result<(), HostError> {
    metrics_file::warn_of_left_out(&metrics_file::load(host, &host.machine()?).left_out);
    let mut listed = Vec::new();
    let result = host.list_metrics(None, &mut listed);
    listing::print(kind, listed.iter().map(|listed| (listed.agent_index, &listed.metric)));
    result
}
