//! Turns the requested counters into passes, each of which is one run of the program.

use std::collections::BTreeSet;
use std::path::Path;

use crate::catalogue::{Catalogue, Counter};
use crate::ranges::list_items;
use crate::request::MAX_COUNTERS;
use crate::survey::{ListingError, Survey};
use crate::text::{self, Pass};
use crate::{ApiTrace, Located, Location, Problem, Request, passes};

/// The maximum number of `pmc` lines in one input. Real inputs have a dozen or two.
pub const MAX_LINES: usize = 1024;
/// The maximum number of unknown names to report, because finding a suggestion for each takes time.
const MAX_ERRORS: usize = 20;

/// What an input file and the command line ask for.
#[derive(Clone, Debug, Default)]
pub struct Requested {
    /// Everything except the counters.
    pub common: Request,
    /// The counters that were asked for together. An empty line asks for a pass without any.
    lines: Vec<Vec<Located<String>>>,
}

/// The runs of the program.
#[derive(Debug, Default)]
pub struct Plan {
    /// The passes, of which there is at least one. Only the first is traced.
    pub passes: Vec<Request>,
    /// The lines that were split, and why.
    pub notes: Vec<Problem>,
}

impl Requested {
    /// Reads a `.txt` input, or pseudo-XML.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        if !text::has_txt_extension(path) {
            let mut common = Request::read(path)?;
            let line = std::mem::take(&mut common.counters);
            return Ok(Self { common, lines: Vec::from_iter((!line.is_empty()).then_some(line)) });
        }
        let input = text::read(path)?;
        let mut requested = Self { common: input.request(None)?, lines: vec![] };
        if input.passes.is_empty() {
            let whole = Location::file(path);
            requested.common.warn(&whole, || "the file names no counters".into());
        }
        for Located { value, location } in &input.passes {
            let mut trace = |domain, list: &str| {
                let functions = list_items(list).map(String::from).collect();
                requested.common.add_api_trace(ApiTrace { domain, functions });
            };
            match value {
                Pass::HipCalls(list) => trace("HIP", list),
                Pass::HsaCalls(list) => trace("HSA", list),
                Pass::Counters(list) => requested.add_line(list, location)?,
            }
        }
        Ok(requested)
    }

    /// Adds a list of counters, as a `pmc` line does.
    pub fn add_line(&mut self, list: &str, location: &Location) -> Result<(), Problem> {
        if self.lines.len() == MAX_LINES {
            return Err(location.problem(format!("more than {MAX_LINES} 'pmc' lines")));
        }
        if self.common.set.is_some() {
            return Err(location.problem("cannot be added to an input that has set="));
        }
        let names = list_items(list).take(MAX_COUNTERS + 1);
        self.lines.push(names.map(|name| location.with_value(name.into())).collect());
        match self.lines.iter().map(Vec::len).sum::<usize>() {
            ..=MAX_COUNTERS => Ok(()),
            _ => Err(location.problem(format!("more than {MAX_COUNTERS} counters"))),
        }
    }

    /// Whether any counter is named.
    pub fn has_counters(&self) -> bool {
        self.lines.iter().any(|line| !line.is_empty())
    }

    /// Whether the tool library is needed: for counters or a thread trace.
    pub fn needs_profiler(&self) -> bool {
        self.has_counters() || self.common.trace.is_some()
    }

    /// Merges all lines into one, so that their counters can share passes.
    pub fn merged(&self) -> Self {
        Self { common: self.common.clone(), lines: vec![self.lines.concat()] }
    }

    /// Each line becomes one pass, or as few as it needs. Without a survey, lines stay as they are.
    ///
    /// # Errors
    /// The names that no GPU has, or that do not fit even alone.
    pub fn plan(&self, survey: Option<&Survey>) -> Result<Plan, Vec<Problem>> {
        let mut plan = Plan::default();
        let (mut lists, mut errors) = (Vec::new(), Vec::new());
        let gpus = survey.map(|survey| Gpus::of(survey, &self.common));
        for line in &self.lines {
            let counters = gpus.as_ref().map(|gpus| gpus.resolve(line, &mut errors));
            // `set=` refers to positions in the list, and already splits it between dispatches.
            match counters.filter(|counters| !counters.is_empty() && self.common.set.is_none()) {
                Some(counters) => match split(&counters, &line[0].location, &mut plan.notes) {
                    Ok(split) => lists.extend(split),
                    Err(error) => errors.push(error),
                },
                None => lists.push(line.clone()),
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        lists.resize(lists.len().max(1), vec![]);
        let mut common = self.common.clone();
        for counters in lists {
            let mut pass = common.clone();
            pass.counters = counters;
            plan.passes.push(pass);
            (common.trace, common.api_traces) = (None, vec![]);
        }
        Ok(plan)
    }
}

/// The kinds of GPU that the `gpu` filter selects.
struct Gpus<'a>(Vec<(&'a str, Result<Catalogue, &'a ListingError>)>);

impl<'a> Gpus<'a> {
    fn of(survey: &'a Survey, request: &Request) -> Self {
        let wanted: BTreeSet<&String> = (survey.gpus.iter().zip(0..))
            .filter(|&(_, index)| request.filters.wants_gpu(index))
            .map(|(target, _)| target)
            .collect();
        // Under a launcher the filter may select GPUs on other machines, which are assumed to be
        // like these.
        let targets = survey.metrics.keys().filter(|t| wanted.is_empty() || wanted.contains(t));
        Self(targets.map(|target| (target.as_str(), survey.catalogue(target))).collect())
    }

    /// Resolves each name on every kind of GPU that has it, so that the passes fit them all.
    fn resolve(&self, line: &[Located<String>], errors: &mut Vec<Problem>) -> Vec<Counter> {
        let mut counters = Vec::new();
        for Located { value: name, location } in line {
            let found = self.0.iter().filter_map(|(target, catalogue)| {
                let Counter { name, events } = catalogue.as_ref().ok()?.resolve(name)?;
                let events = events.into_iter().map(|mut event| {
                    event.block.name = format!("{} of {target}", event.block.name);
                    event
                });
                Some(Counter { name, events: events.collect() })
            });
            let joined = found.reduce(|mut counter, other| {
                counter.events.extend(other.events);
                counter
            });
            // If a GPU's counters could not be listed, the name may be valid. The tool library
            // warns of that.
            let may_exist =
                self.0.iter().any(|(_, known)| matches!(known, Err(ListingError::Failed(_))));
            match (joined, self.0.iter().max_by_key(|(_, known)| known.is_ok())) {
                (Some(counter), _) => counters.push(counter),
                (None, Some((target, known))) if !may_exist => {
                    if errors.len() < MAX_ERRORS {
                        let advice =
                            known.as_ref().map_or_else(|e| e.to_string(), |c| c.suggestion(name));
                        let name = crate::problem::excerpt(name);
                        errors.push(
                            location.problem(format!("{target} has no counter '{name}'; {advice}")),
                        );
                    }
                }
                (None, _) => counters.push(Counter { name: name.clone(), events: BTreeSet::new() }),
            }
        }
        counters
    }
}

fn split(
    counters: &[Counter],
    location: &Location,
    notes: &mut Vec<Problem>,
) -> Result<Vec<Vec<Located<String>>>, Problem> {
    let overflows = |counters: &[Counter]| {
        let blocks = passes::overflows(counters).into_iter().map(|o| {
            format!(
                "block {} has {} counters and would need {}",
                o.block.name, o.block.limit, o.needed
            )
        });
        blocks.collect::<Vec<_>>().join(", ")
    };
    let split = passes::split(counters).map_err(|counter| {
        let why = overflows(std::slice::from_ref(counter));
        location
            .problem(format!("'{}' does not fit into one pass even by itself: {why}", counter.name))
    })?;
    if split.len() > 1 {
        let why = Some(overflows(counters)).filter(|why| !why.is_empty());
        let why = why.unwrap_or("SQ_ACCUM_PREV adds up only the counter before it".into());
        notes.push(location.problem(format!("split into {} passes: {why}", split.len())));
    }
    let names =
        |pass: Vec<&Counter>| pass.iter().map(|c| location.with_value(c.name.clone())).collect();
    Ok(split.into_iter().map(names).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FilterKind;
    use crate::catalogue::{Block, Definition};
    use crate::survey::Metric;

    fn metrics(names: &str, limit: u32) -> Result<Vec<Metric>, ListingError> {
        let definition = Definition::Basic(Block { name: "SQ".into(), instances: 1, limit });
        let metric = |name: &str| Metric {
            name: name.into(),
            description: String::new(),
            definition: definition.clone(),
        };
        Ok(names.split(' ').map(metric).collect())
    }

    /// GPU 0 counts three at once. GPU 1 counts two, and lacks D.
    fn survey() -> Survey {
        let metrics =
            [("big".into(), metrics("A B C D", 3)), ("small".into(), metrics("A B C", 2))];
        Survey {
            gpus: vec!["big".into(), "small".into()],
            metrics: metrics.into(),
            ..Survey::default()
        }
    }

    fn requested(text: &str) -> Result<Requested, Problem> {
        let suffix = if text.starts_with('<') { ".xml" } else { ".txt" };
        let file = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
        std::fs::write(&file, text).unwrap();
        Requested::read(file.path())
    }

    fn names(plan: Plan) -> Vec<String> {
        let line = |pass: Request| pass.counters.into_iter().map(|name| name.value).collect();
        plan.passes.into_iter().map(line).collect()
    }

    #[test]
    fn lines_are_kept_unless_they_do_not_fit_every_chosen_gpu() {
        for (text, expected) in [
            ("pmc: b\npmc:\npmc: A a", &["B", "", "A"][..]),
            ("pmc: A B C\ngpu: 0", &["ABC"]),
            ("pmc: A B C", &["AB", "C"]),
            ("pmc: A B D", &["ABD"]),
            ("<metric name=A,B,C />", &["AB", "C"]),
            ("<metric name=A,B,A,C set=2 />", &["ABAC"]),
            ("range: 3", &[""]),
        ] {
            assert_eq!(names(requested(text).unwrap().plan(Some(&survey())).unwrap()), expected);
        }
    }

    #[test]
    fn merged_lines_share_passes() {
        let merged = requested("pmc: A\npmc: B\npmc: A C\npmc: D").unwrap().merged();
        assert_eq!(names(merged.plan(Some(&survey())).unwrap()), ["ABD", "C"]);
    }

    #[test]
    fn every_unknown_name_is_reported_with_its_line() {
        let errors =
            requested("pmc: A Bb\npmc: D\ngpu: 1").unwrap().plan(Some(&survey())).unwrap_err();
        let errors: Vec<_> = errors.iter().map(|f| (f.location.line, f.cause.as_str())).collect();
        assert_eq!(
            errors,
            [
                (1, "small has no counter 'Bb'; the nearest is 'B'"),
                (2, "small has no counter 'D'; the nearest is 'A'")
            ]
        );
    }

    #[test]
    fn filters_are_in_every_pass_and_traces_in_the_first() {
        let text = "pmc: A\nhip: hipFree\npmc: B\nhip: hipMalloc\nrange: 2:";
        let passes = requested(text).unwrap().plan(None).unwrap().passes;
        assert_eq!(passes[0].api_traces[0].functions, ["hipFree", "hipMalloc"]);
        assert_eq!(passes[1].api_traces, []);
        assert_eq!(passes[1].filters.text(FilterKind::Range), Some("2:"));
    }

    #[test]
    fn limits() {
        let error = requested(&"pmc: A\n".repeat(2000)).unwrap_err();
        assert_eq!((error.location.line, &*error.cause), (1025, "more than 1024 'pmc' lines"));
        let error = requested(&format!("pmc: {}\n", "A ".repeat(3000)).repeat(2)).unwrap_err();
        assert_eq!((error.location.line, &*error.cause), (2, "more than 4096 counters"));
    }
}
