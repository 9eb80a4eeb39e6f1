//! What an input file requests for one run of the program.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use rocprof_settings::Value;

use crate::problem::excerpt;
use crate::ranges::list_items;
use crate::xml::{self, Attribute, Element};
use crate::{
    ApiTrace, FilterKind, Filters, Located, Location, Problem, TraceRequest, suggest, text, trace,
};

/// The maximum number of counters in one run. A GPU counts a few hundred at once.
pub const MAX_COUNTERS: usize = 4096;
/// The maximum number of sets that can rotate. All counters of a gfx90a need 14.
pub const MAX_ROTATING_SETS: usize = 64;
/// The maximum number of warnings for one input.
const MAX_WARNINGS: usize = 20;

/// The counters, filters and trace of one run.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The counters and metrics, as written.
    pub counters: Vec<Located<String>>,
    /// `set=`, as written.
    pub set: Option<Located<String>>,
    /// `rotate=`: whether the sets take turns over each kernel's dispatches.
    pub rotates: bool,
    /// `seed=`, which makes the order of those turns the same in every run.
    pub seed: Option<u64>,
    /// The filters.
    pub filters: Filters,
    /// The thread trace, if one is wanted.
    pub trace: Option<TraceRequest>,
    /// What roctracer is to trace, each domain once.
    pub api_traces: Vec<ApiTrace>,
    /// Warnings about the parts that were ignored.
    pub warnings: Vec<Problem>,
    set_sizes: Vec<usize>,
}

impl Request {
    /// Reads pseudo-XML, or a `.txt` input that has one pass.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let empty = || Location::file(path).problem("the file names no counters");
        if !text::has_txt_extension(path) {
            let elements = xml::read(path)?;
            let mut request = Self::from_xml(&elements)?;
            request.warnings.extend(elements.is_empty().then(empty));
            return Ok(request);
        }
        let input = text::read(path)?;
        match &input.passes[..] {
            [_, second, ..] => Err(second.location.problem(
                "a second pass needs a second run of the program; give this file to 'rocprof -i'",
            )),
            passes => {
                let mut request = input.request(passes.first())?;
                request.warnings.extend(passes.is_empty().then(empty));
                Ok(request)
            }
        }
    }

    /// Gathers the `<metric>` and `<trace>` elements, wherever they are.
    pub fn from_xml(elements: &[Element]) -> Result<Self, Problem> {
        let mut request = Self::default();
        let mut definitions = None;
        let elements = xml::descendants(elements);
        let traces = elements.iter().filter(|element| element.tag == "trace");
        let in_traces: HashSet<_> =
            traces.flat_map(|trace| &trace.children).map(std::ptr::from_ref).collect();
        for element in elements {
            let defines = ["expr", "block"].iter().any(|name| element.attribute(name).is_some());
            match element.tag.as_str() {
                "metric" if defines => _ = definitions.get_or_insert(&element.location),
                "metric" => element.attributes.iter().try_for_each(|a| request.apply(a))?,
                "trace" => request.add_trace(element)?,
                "parameters" if in_traces.contains(&std::ptr::from_ref(element)) => {}
                "parameters" => request
                    .warn(&element.location, || "<parameters> is ignored outside a <trace>".into()),
                tag if element.attributes.iter().any(|a| !xml::is_preamble(&a.name)) => {
                    request.warn(&element.location, || {
                        let hint = suggest::hint(tag, ["metric", "trace"]);
                        format!("the attributes of <{}> are ignored{hint}", excerpt(tag))
                    });
                }
                _ => {}
            }
        }
        if let Some(location) = definitions {
            request.warn(location, || "definitions of metrics belong in the file after -m".into());
        }
        request.warnings.truncate(MAX_WARNINGS);
        request.check_set()?;
        Ok(request)
    }

    /// One run in which these sets of counters take turns, with the filters and traces of `self`.
    pub fn rotating(&self, sets: &[&[Located<String>]], location: &Location) -> Self {
        let set_sizes: Vec<_> = sets.iter().rev().skip(1).rev().map(|set| set.len()).collect();
        let text = Vec::from_iter(set_sizes.iter().map(usize::to_string)).join(",");
        let set = Some(location.with_value(text));
        Self { counters: sets.concat(), set, rotates: true, set_sizes, ..self.clone() }
    }

    /// The parts of [`Self::counters`] for dispatch 0, 1, 2 and so on. The last one, which is all
    /// that `set=` leaves over, is for every later dispatch, unless the sets rotate.
    pub fn sets(&self) -> Vec<Range<usize>> {
        let mut start = 0;
        let mut sets: Vec<_> = (self.set_sizes.iter())
            .map(|size| {
                start += size;
                start - size..start
            })
            .collect();
        sets.push(start..self.counters.len());
        sets
    }

    /// The names of the counters, joined by `separator`.
    pub fn counter_names(&self, separator: &str) -> String {
        self.counters.iter().map(|name| name.value.as_str()).collect::<Vec<_>>().join(separator)
    }

    /// The request as a file that both the tool library and roctracer's stricter parser can read.
    pub fn to_xml(&self) -> String {
        let (names, seed) = (self.counter_names(","), self.seed.map(|seed| seed.to_string()));
        let filters = FilterKind::ALL.map(|kind| (kind.attribute(), self.filters.text(kind)));
        let attributes: String = [
            ("name", Some(names.as_str()).filter(|names| !names.is_empty())),
            ("set", self.set.as_ref().map(|set| set.value.as_str())),
            ("rotate", self.rotates.then_some("on")),
            ("seed", seed.as_deref()),
        ]
        .into_iter()
        .chain(filters)
        .filter_map(|(name, value)| Some(format!(" {name}={}", xml::quote(value?))))
        .collect();
        let mut text = format!("<metric{attributes} ></metric>\n");
        let mut add_trace = |trace: String, parameters: String| {
            text += &format!("<trace {trace} ><parameters{parameters} ></parameters></trace>\n");
        };
        if let Some(TraceRequest { name, copy, parameters }) = &self.trace {
            let parameters = parameters.iter().map(|p| format!(" {}={}", p.name, p.value));
            add_trace(format!("name={name} copy={copy}"), parameters.collect());
        }
        for ApiTrace { domain, functions } in &self.api_traces {
            let list = format!(" api={}", xml::quote(&functions.join(",")));
            add_trace(
                format!("name={domain}"),
                if functions.is_empty() { "".into() } else { list },
            );
        }
        text
    }

    pub(crate) fn apply(&mut self, attribute: &Attribute) -> Result<(), Problem> {
        let Attribute { name, value, location } = attribute;
        let filter = FilterKind::ALL.into_iter().find(|kind| kind.attribute() == name);
        let applied = match (name.as_str(), filter) {
            (_, Some(kind)) => self.set_filter(kind, value, location),
            ("name", _) => self.add_counters(value, location),
            ("set", _) => self.set_sizes(value, location),
            ("rotate", _) => parse(value).map(|rotates| self.rotates = rotates),
            ("seed", _) => parse(value).map(|seed| self.seed = Some(seed)),
            _ => {
                self.warn(location, || {
                    let known = FilterKind::ALL.map(FilterKind::attribute);
                    let others = ["name", "set", "rotate", "seed"];
                    let hint = suggest::hint(name, known.into_iter().chain(others));
                    format!("the attribute '{}' is ignored{hint}", excerpt(name))
                });
                Ok(())
            }
        };
        applied.map_err(|cause| location.problem(format!("{name}: {cause}")))
    }

    fn set_filter(
        &mut self,
        kind: FilterKind,
        text: &str,
        location: &Location,
    ) -> Result<(), String> {
        if self.filters.text(kind).is_some_and(|earlier| !earlier.is_empty() && earlier != text) {
            self.warn(location, || format!("this '{}' replaces an earlier one", kind.attribute()));
        }
        self.filters.set(kind, text)
    }

    fn add_counters(&mut self, text: &str, location: &Location) -> Result<(), String> {
        for name in list_items(text) {
            if self.counters.len() == MAX_COUNTERS {
                return Err(format!("more than {MAX_COUNTERS} counters"));
            }
            self.counters.push(location.with_value(name.into()));
        }
        Ok(())
    }

    fn set_sizes(&mut self, text: &str, location: &Location) -> Result<(), String> {
        let size = |item: &str| {
            let size = item.parse::<u16>().map(usize::from);
            size.map_err(|_| format!("expected a number of counters, found '{}'", excerpt(item)))
        };
        self.set_sizes = list_items(text).map(size).collect::<Result<_, _>>()?;
        if self.set_sizes.len() > MAX_COUNTERS {
            return Err(format!("more than {MAX_COUNTERS} sets"));
        }
        self.set = Some(location.with_value(text.into()));
        Ok(())
    }

    fn check_set(&self) -> Result<(), Problem> {
        let (wanted, named) = (self.set_sizes.iter().sum::<usize>(), self.counters.len());
        match &self.set {
            Some(set) if wanted > named => {
                let cause = format!("set: the sizes add up to {wanted}, but 'name' lists {named}");
                Err(set.location.problem(cause))
            }
            Some(set) if self.rotates && self.set_sizes.len() >= MAX_ROTATING_SETS => {
                Err(set.location.problem(format!("set: at most {MAX_ROTATING_SETS} sets rotate")))
            }
            _ => Ok(()),
        }
    }

    fn add_trace(&mut self, element: &Element) -> Result<(), Problem> {
        if let Some(trace) = trace::api_trace(element) {
            self.add_api_trace(trace);
        } else if let Some(trace) = trace::from_element(element, &mut self.warnings)?
            && self.trace.replace(trace).is_some()
        {
            return Err(element
                .location
                .problem("only one thread trace can be collected in a run"));
        }
        Ok(())
    }

    pub(crate) fn add_api_trace(&mut self, trace: ApiTrace) {
        match self.api_traces.iter_mut().find(|earlier| earlier.domain == trace.domain) {
            None => self.api_traces.push(trace),
            Some(earlier) if earlier.functions.is_empty() || trace.functions.is_empty() => {
                earlier.functions.clear();
            }
            Some(earlier) => earlier.functions.extend(trace.functions),
        }
    }

    pub(crate) fn warn(&mut self, location: &Location, cause: impl FnOnce() -> String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(location.problem(cause()));
        }
    }
}

fn parse<T: Value>(text: &str) -> Result<T, String> {
    let expected = || format!("expected {}, found '{}'", T::EXPECTED, excerpt(text));
    T::parse(text.as_ref()).ok_or_else(expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(text: &str) -> Result<Request, String> {
        let elements = xml::parse(text, "in.xml".as_ref());
        elements.and_then(|top| Request::from_xml(&top)).map_err(|problem| problem.to_string())
    }

    #[test]
    fn every_way_to_ask_for_a_and_b() {
        for text in [
            "<metric name=\"A,B\"/>",
            "<metric name = \"A,B\"></metric>",
            "<metric name='A,B' ></metric>",
            "<metric name=A,B></metric>",
            "<metric name=,A,,B, ></metric>",
            "<METRIC NAME=\"A; B\">",
            "<metric name=\"A\n\tB\">",
            "<?xml version=\"1.0\"?>\n<!-- counters -->\n<metric name=\"A,B\"></metric>",
            "<metrics xmlns='x'><metric name=\"A,B\"></metric></metrics>",
            "<metric name=\"A\"></metric>\n<metric name=\"B\"></metric>",
            "<metric name=A,B ><trace name=\"HIP\"><parameters api=\"hipFree\"></parameters></trace>",
        ] {
            let request = request(text).unwrap();
            let names: Vec<_> = request.counters.iter().map(|name| &name.value).collect();
            assert_eq!(names, ["A", "B"], "{text}");
            assert_eq!((request.warnings, request.trace), (vec![], None), "{text}");
        }
    }

    #[test]
    fn an_empty_file_gets_a_warning() {
        for suffix in [".xml", ".txt"] {
            let file = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
            assert_eq!(
                Request::read(file.path()).unwrap().warnings[0].cause,
                "the file names no counters"
            );
        }
    }

    #[test]
    fn sets() {
        assert_eq!(request("<metric name=A,B,C,D set=2,1>").unwrap().sets(), [0..2, 2..3, 3..4]);
        assert_eq!(request("<metric name=A set=1>").unwrap().sets(), [0..1, 1..1]);
    }

    #[test]
    fn rotating_sets_are_written_and_read() {
        let first = request("<metric name=A,B,C seed=7>").unwrap();
        let sets = [&first.counters[..2], &first.counters[2..], &[]];
        let second = request(&first.rotating(&sets, &first.counters[0].location).to_xml()).unwrap();
        assert_eq!((second.sets(), second.rotates), (vec![0..2, 2..3, 3..3], true));
        assert_eq!(second.seed, Some(7));
        let many = format!("<metric name=A rotate=on set={}>", "0,".repeat(64));
        assert_eq!(request(&many).unwrap_err(), "in.xml:1: set: at most 64 sets rotate");
        assert!(request("<metric rotate=often>").unwrap_err().ends_with("found 'often'"));
    }

    #[test]
    fn a_thread_trace() {
        let text = "<trace name=sqtt copy=TRUE><parameters TOKEN_MASK=0x144b mask=010/></trace>";
        let trace = request(text).unwrap().trace.unwrap();
        let parameters: Vec<_> = trace.parameters.iter().map(|p| (p.name, p.id, p.value)).collect();
        assert_eq!((trace.name.as_str(), trace.copy), ("SQTT", true));
        assert_eq!(parameters, [("MASK", 2, 8), ("TOKEN_MASK", 3, 0x144b)]);
    }

    #[test]
    fn what_is_written_reads_the_same() {
        let text = r#"<metric name="A,SQ:4,T[1]" set=1,2 range=3: kernel='"f(a&amp;b, #1)",g<2>'
            kernel_include='^\d "x"&#10;\\\\' /><trace name=tt copy=on><parameters MASK=0x10/></trace>
            <trace name=hip><parameters list="hipFree, hipMalloc"/></trace><trace name=roctx/>"#;
        let first = request(text).unwrap();
        let second = request(&first.to_xml()).unwrap();
        assert_eq!((second.sets(), &second.trace), (vec![0..1, 1..3, 3..3], &first.trace));
        assert_eq!(second.api_traces[0].functions, ["hipFree", "hipMalloc"]);
        assert_eq!(second.api_traces[1], ApiTrace { domain: "rocTX", functions: vec![] });
        assert_eq!(second.filters.text(FilterKind::Kernel), Some("\"f(a&b, #1)\",g<2>"));
        assert_eq!(second.filters.text(FilterKind::Include), Some("^\\d \"x\"\n\\\\"));
    }

    #[test]
    fn errors() {
        for (text, expected) in [
            (
                "<metric\nrange=invalid>",
                "in.xml:2: range: expected a number, FIRST:END or FIRST:, found 'invalid'",
            ),
            ("<metric name=A set=1,1>", "in.xml:1: set: the sizes add up to 2, but 'name' lists 1"),
            (
                "<trace name=TT><parameters SEMASK=1>",
                "in.xml:1: 'SEMASK' is not a trace parameter; the nearest is 'SE_MASK'",
            ),
            (
                "<trace name=TT/>\n<trace name=SQTT/>",
                "in.xml:2: only one thread trace can be collected in a run",
            ),
            (
                &format!("<metric name={}>", "A,".repeat(5000)),
                "in.xml:1: name: more than 4096 counters",
            ),
        ] {
            assert_eq!(request(text).unwrap_err(), expected);
        }
    }

    #[test]
    fn ignored_parts_are_reported() {
        for (text, expected) in [
            ("<metric kernels=a>", "the attribute 'kernels' is ignored; the nearest is 'kernel'"),
            ("<metrc name=A>", "the attributes of <metrc> are ignored; the nearest is 'metric'"),
            (
                "<metrics range=1><metric/>",
                "the attributes of <metrics> are ignored; the nearest is 'metric'",
            ),
            ("<trace name=TT/><parameters MASK=1/>", "<parameters> is ignored outside a <trace>"),
            ("<trace name=SPM>", "the trace 'SPM' is not collected; only SQTT is"),
            ("<metric range=1/><metric range=2/>", "this 'range' replaces an earlier one"),
            ("<g><metric name=A expr=B>", "definitions of metrics belong in the file after -m"),
        ] {
            let request = request(text).unwrap();
            assert_eq!(request.warnings.iter().map(|w| &w.cause).collect::<Vec<_>>(), [expected]);
            assert_eq!(request.counters, []);
        }
    }
}
