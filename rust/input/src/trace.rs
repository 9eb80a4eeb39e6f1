//! The `<trace>` element.

use crate::problem::excerpt;
use crate::ranges::list_items;
use crate::xml::{Attribute, Element};
use crate::{Problem, suggest};

/// The names that belong to roctracer, which reads the same file.
const API_DOMAINS: [&str; 5] = ["HIP", "HSA", "rocTX", "GPU", "KFD"];

/// The parameters of a thread trace, with aqlprofile's number for each.
const PARAMETERS: [(&str, u32); 6] = [
    ("TARGET_CU", 0),
    ("VM_ID_MASK", 1),
    ("MASK", 2),
    ("TOKEN_MASK", 3),
    ("TOKEN_MASK2", 4),
    ("SE_MASK", 5),
];

/// A request for a thread trace of every profiled dispatch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceRequest {
    /// `SQTT`, or its later name `TT`.
    pub name: String,
    /// `copy=true`: the record gives one size instead of one for each shader engine.
    pub copy: bool,
    /// Sorted by name.
    pub parameters: Vec<TraceParameter>,
}

/// One attribute of `<parameters>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParameter {
    /// Its name in input files.
    pub name: &'static str,
    /// Its number in aqlprofile's interface.
    pub id: u32,
    /// Its value.
    pub value: u32,
}

/// A domain for roctracer to trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiTrace {
    /// One of `HIP`, `HSA`, `rocTX`, `GPU` and `KFD`, in roctracer's spelling.
    pub domain: &'static str,
    /// The functions; none for all.
    pub functions: Vec<String>,
}

/// What `element` asks of roctracer, if it is one of roctracer's.
pub(crate) fn api_trace(element: &Element) -> Option<ApiTrace> {
    let name = element.attribute("name")?.value.trim();
    let domain = API_DOMAINS.into_iter().find(|domain| domain.eq_ignore_ascii_case(name))?;
    // roctracer reads `api`, and rocprof's help says `list`.
    let lists = (element.children.iter())
        .flat_map(|child| ["api", "list"].map(|name| child.attribute(name)))
        .flatten();
    let functions = lists.flat_map(|list| list_items(&list.value)).map(String::from).collect();
    Some(ApiTrace { domain, functions })
}

/// The thread trace that `element` asks for, if it asks for one.
pub(crate) fn from_element(
    element: &Element,
    warnings: &mut Vec<Problem>,
) -> Result<Option<TraceRequest>, Problem> {
    let name = element
        .attribute("name")
        .ok_or_else(|| element.location.problem("<trace> needs a name"))?;
    let name = name.value.trim().to_ascii_uppercase();
    match name.as_str() {
        "SQTT" | "TT" => {}
        _ => {
            let cause = format!("the trace '{}' is not collected; only SQTT is", excerpt(&name));
            warnings.push(element.location.problem(cause));
            return Ok(None);
        }
    }

    let mut trace = TraceRequest { name, copy: false, parameters: vec![] };
    for Attribute { name, value, location } in &element.attributes {
        match (name.as_str(), value.trim().to_ascii_lowercase().as_str()) {
            ("name", _) => {}
            ("copy", "true" | "on" | "yes" | "1") => trace.copy = true,
            ("copy", "false" | "off" | "no" | "0" | "") => trace.copy = false,
            _ => {
                let found = format!("{name}={value}");
                let found = excerpt(&found);
                return Err(
                    location.problem(format!("expected copy=true or copy=false, found '{found}'"))
                );
            }
        }
    }
    let lists = element.children.iter().filter(|child| child.tag == "parameters");
    for attribute in lists.flat_map(|list| &list.attributes) {
        let parameter = parameter(attribute).map_err(|cause| attribute.location.problem(cause))?;
        trace.parameters.retain(|earlier| earlier.id != parameter.id);
        trace.parameters.push(parameter);
    }
    trace.parameters.sort_by_key(|parameter| parameter.name);
    Ok(Some(trace))
}

fn parameter(attribute: &Attribute) -> Result<TraceParameter, String> {
    let known = PARAMETERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&attribute.name));
    let &(name, id) = known.ok_or_else(|| {
        let hint = suggest::hint(&attribute.name, PARAMETERS.map(|(name, _)| name));
        format!(
            "'{}' is not a trace parameter{hint}",
            excerpt(&attribute.name.to_ascii_uppercase())
        )
    })?;
    // Numbers are parsed as in C, with `0x` for hex and `0` for octal, as AMD's library does.
    let text = attribute.value.trim().to_ascii_lowercase();
    let value = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => u32::from_str_radix(&text, if text.starts_with('0') { 8 } else { 10 }),
    };
    let value = value
        .map_err(|_| format!("{name}: expected a 32-bit number, found '{}'", excerpt(&text)))?;
    Ok(TraceParameter { name, id, value })
}
