//! `--single-run`: the passes become sets of counters that take turns within one run.

use std::collections::BTreeSet;

use anyhow::ensure;
use log::{Level, log, warn};
use rocprof_input::passes::is_accumulator;
use rocprof_input::{Located, Location, MAX_ROTATING_SETS, Request};
use rocprof_launch::variables;

use super::arguments::COLLECT;
use super::stdin::has_piped_input;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Run the program once, rotate the passes' counters over each kernel's dispatches, and estimate
    /// their means [default: if the program is one rank of a job, or reads a pipe]
    #[arg(long, overrides_with = "no_single_run", help_heading = COLLECT)]
    single_run: bool,
    /// Run the program once for each pass, even where that may fail.
    #[arg(long, overrides_with = "single_run", help_heading = COLLECT)]
    no_single_run: bool,
    /// Rotate in the same order in every run [default: a new order each time]
    #[arg(long, value_name = "N", help_heading = COLLECT)]
    rotation_seed: Option<u64>,
}

type Set<'a> = &'a [Located<String>];

impl Options {
    /// The passes to run: `passes` themselves, or one in which their counters rotate. With
    /// `wants_times`, some dispatches then get no counters, which would slow them.
    pub fn apply(
        &self,
        mut passes: Vec<Request>,
        is_launcher: bool,
        wants_times: bool,
    ) -> anyhow::Result<Vec<Request>> {
        let is_first_rank = variables::rank().is_none_or(|rank| rank == 0) || is_launcher;
        let level = if is_first_rank { Level::Info } else { Level::Debug };
        passes[0].seed = self.rotation_seed.or(passes[0].seed);
        if passes[0].rotates {
            return Ok(passes);
        }
        let is_open = passes.len() > 1 && !self.single_run && !self.no_single_run;
        let obstacle = is_open.then(|| obstacle_to_rerun(is_launcher)).flatten();
        if passes.len() == 1 || !self.single_run && obstacle.is_none() {
            if self.single_run {
                log!(level, "one pass is enough, so no counter needs to be estimated");
            } else if self.rotation_seed.is_some() && is_first_rank {
                warn!("--rotation-seed has no effect without --single-run");
            }
            return Ok(passes);
        }

        let mut sets = distinct_sets(&passes);
        let mut request = passes[0].clone();
        if sets.len() < 2 {
            log!(level, "one pass has all the counters, so the program runs once");
            request.counters = sets.concat();
            return Ok(vec![request]);
        }
        if wants_times || passes.iter().any(|pass| pass.counters.is_empty()) {
            sets.push(&[]);
        }
        let count = sets.len();
        ensure!(
            count <= MAX_ROTATING_SETS,
            "{count} passes are too many for one run, which takes {MAX_ROTATING_SETS}; \
             use --pack or --no-single-run"
        );
        let reason = obstacle.map(|it| format!("{it}, so it cannot be run again for each pass. "));
        let way_out = obstacle.map(|_| "; --no-single-run runs it again all the same");
        log!(
            level,
            "{}{count} sets of counters take turns over each kernel's dispatches in a single run, \
             so the kernels' counters are estimates{}",
            reason.unwrap_or_default(),
            way_out.unwrap_or_default()
        );
        Ok(vec![request.rotating(&sets, &Location::file("--single-run".as_ref()))])
    }
}

/// The passes' counters, without a set that another contains, since it would only take turns away.
fn distinct_sets(passes: &[Request]) -> Vec<Set<'_>> {
    // An accumulator is another quantity after each counter.
    let quantities = |pass: &Request| {
        let names = pass.counters.iter().map(|name| name.value.to_uppercase());
        let before = [String::new()].into_iter().chain(names.clone());
        let pairs = names.zip(before).map(|(name, before)| {
            let added_up = is_accumulator(&name).then_some(before);
            (name, added_up)
        });
        BTreeSet::from_iter(pairs)
    };
    let all: Vec<_> = passes.iter().map(quantities).collect();
    let is_needed = |&(at, own): &(usize, &BTreeSet<_>)| {
        let covers = |(other_at, other): (usize, &BTreeSet<_>)| {
            own.is_subset(other) && (other.len() > own.len() || other_at < at)
        };
        !own.is_empty() && !all.iter().enumerate().any(covers)
    };
    all.iter().enumerate().filter(is_needed).map(|(at, _)| &passes[at].counters[..]).collect()
}

/// Why a second run of the program would not do what the first did.
fn obstacle_to_rerun(is_launcher: bool) -> Option<&'static str> {
    if !is_launcher && variables::is_launched_once() {
        Some("the program is a rank of a job")
    } else {
        has_piped_input().then_some("the program's standard input is a pipe")
    }
}
