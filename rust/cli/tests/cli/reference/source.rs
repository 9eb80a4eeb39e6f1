//! Names that the code has no table of, or only a private one. They are read from its text.

use std::fs;

use regex::Regex;
use rocprof_analysis::idle::Cause;
use rocprof_input::FilterKind;
use rocprof_settings::Table;
use rocprof_settings::plugin::PluginSettings;
use rocprof_settings::regions::RegionSettings;
use rocprof_settings::tool::ToolSettings;
use rocprof_test_support::{files_ending, repository};

use super::Layout::{AllColumns, FirstColumn};
use super::{Check, Names};

const WORD: &str = r#""([a-z_]+)""#;
const CAPITALS: &str = r#""([A-Z][A-Za-z0-9]*_[A-Za-z0-9_]+)""#;
const FIRST_OF_ARM: &str = r#"=> (?:return )?[(\[]?"([a-z_-]+)""#;

pub const CHECKS: &[Check] = &[
    ("findings", FirstColumn, findings),
    ("idle causes", FirstColumn, || Cause::ALL.map(|cause| cause.names()[0].into()).into()),
    ("critical path", FirstColumn, || {
        found("rust/analysis/src/critical_path/path.rs", FIRST_OF_ARM)
    }),
    ("bounds", FirstColumn, || found("rust/metrics/src/kernel.rs", FIRST_OF_ARM)),
    ("limiters", FirstColumn, || found("rust/metrics/src/occupancy.rs", FIRST_OF_ARM)),
    ("advice", FirstColumn, || found("rust/metrics/src/advice.rs", r#"\n    \("([a-z_]+)", "#)),
    ("doubts", FirstColumn, || {
        let doubts = found("rust/metrics/src/doubts.rs", r#"\n +\("([a-z_]+)", "#);
        &doubts | &found("rust/analysis/src/estimates/mod.rs", FIRST_OF_ARM)
    }),
    ("diff checks", FirstColumn, || found("rust/analysis/src/diff/criteria.rs", FIRST_OF_ARM)),
    ("diff changes", FirstColumn, || {
        found("rust/report/src/diff/explanation.rs", r#"Kind::.* => (?:return )?\("([a-z_]+)""#)
    }),
    ("variables", FirstColumn, variables),
    ("launchers", AllColumns, || {
        let text = read("rust/launch/src/variables.rs");
        matches(between(&text, "const LAUNCHERS", "\n];"), CAPITALS)
    }),
    ("tags", FirstColumn, tags),
    ("text keys", FirstColumn, || found("rust/input/src/text.rs", r#"\n    "([a-z_]+)","#)),
    ("attributes", FirstColumn, || {
        let others = found("rust/input/src/request.rs", r#"\("([a-z]+)", _\) =>"#);
        &others | &FilterKind::ALL.map(|kind| kind.attribute().into()).into()
    }),
    ("trace parameters", FirstColumn, || {
        found("rust/input/src/trace.rs", r#"\("([A-Z_0-9]+)", [0-9]+\)"#)
    }),
    ("raw files", FirstColumn, || {
        found("rust/records/src", r#"pub const [A-Z_]+: &str = "([a-z_]+\.[a-z]+)";"#)
    }),
    ("dispatch fields", FirstColumn, || {
        let field = r#"(?:, |"| {8})([a-z_-]+)[(\[](?:\{|"|\\"|0x)"#;
        found("rust/records/src/results/write.rs", field)
    }),
    ("run.json", FirstColumn, || fields("rust/records/src/run_info.rs")),
    ("process.json", FirstColumn, || fields("rust/records/src/process_info.rs")),
    ("critical trace", FirstColumn, || {
        let text = read("rust/regions/src/critical/json.rs");
        matches(between(&text, "struct Entry", "\n}"), r"\n    ([a-z_]+): ")
    }),
    ("perfetto arguments", FirstColumn, || {
        found("rust/report/src/perfetto/slices.rs", r#"[ (\[]\("([A-Za-z_]+)", "#)
    }),
    ("user.h", FirstColumn, || functions("include/rocprof-tool/regions_user_api.h")),
    ("runtime.h", FirstColumn, || functions("include/rocprof-tool/regions_runtime_api.h")),
    ("regions.h", FirstColumn, || {
        found("include/rocprof-tool/regions.h", r"[ *]rocprof_regions_([a-z_]+)\(")
    }),
    ("rust api", FirstColumn, || {
        let methods = found("rust/regions/src/api", r"pub fn ([a-z_]+)");
        let exported = found("rust/regions/src/lib.rs", r"pub use .*::([a-z_]+);");
        &methods | &exported
    }),
    ("metadata info", FirstColumn, || {
        let keys = found("rust/regions/src/metadata.rs", r#"\n +"([a-z_]+)": "#);
        &keys | &found("rust/regions/src/metadata.rs", r"\n    (counts|threads): [B&]")
    }),
    ("mpi functions", AllColumns, || {
        let text = read("rust/regions/src/mpi/wrappers.rs");
        let list = between(&text, "= functions! {", "};");
        matches(list, r"([A-Z][a-z_]+)").iter().map(|it| it.trim_end_matches("_c").into()).collect()
    }),
];

/// The text of a Rust or C file, or of a folder's Rust files, without their tests.
fn read(name: &str) -> String {
    let path = repository().join(name);
    let files = if path.is_dir() { files_ending(&path, ".rs") } else { vec![path] };
    let is_product = |path: &&std::path::PathBuf| {
        !path.ends_with("tests.rs") && !path.components().any(|it| it.as_os_str() == "tests")
    };
    let text = |path| {
        let text = fs::read_to_string(path).unwrap();
        text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()
    };
    files.iter().filter(is_product).map(text).collect()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

pub fn matches(text: &str, pattern: &str) -> Names {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
}

fn found(name: &str, pattern: &str) -> Names {
    matches(&read(name), pattern)
}

/// The fields of a file's structs, all of which are serialised.
fn fields(name: &str) -> Names {
    found(name, r"\n    pub ([a-z_]+): ")
}

fn functions(header: &str) -> Names {
    found(header, r"\n(?:void|int|const char\*) ROCPROF_NAME\(([a-z_]+)\)\(")
}

/// A rule names its kind in one of several ways, so every word in quotes counts but a few.
fn findings() -> Names {
    let in_sentences = ["copy", "copies", "gap", "iteration", "take", "takes"].map(String::from);
    let rules = ["busy", "idle", "phases", "ranks"];
    let kinds =
        rules.iter().flat_map(|it| found(&format!("rust/analysis/src/findings/{it}.rs"), WORD));
    kinds.filter(|word| !in_sentences.contains(word)).collect()
}

/// The variables of ours and of ROCm's profilers that are in no table of settings.
fn variables() -> Names {
    let mut names = found("rust", r#""((?:ROCP|ROCPROF|ROCTRACER)_[A-Z_0-9]*[A-Z])""#);
    let tables =
        [ToolSettings::DEFINITIONS, PluginSettings::DEFINITIONS, RegionSettings::DEFINITIONS];
    let settings: Vec<_> = tables.into_iter().flatten().flat_map(|it| it.variables).collect();
    names.retain(|name| !settings.contains(&&name.as_str()) && !name.starts_with("ROCPROF_TEST_"));
    names
}

fn tags() -> Names {
    let text = read("rust/settings/src/tags.rs");
    let spelt = |pattern, start: &'static str, end: &'static str| {
        matches(&text, pattern).into_iter().map(move |name| format!("{start}{name}{end}"))
    };
    let lookups = r#""([a-z]+)" \| "[A-Z]+" => Tag"#;
    spelt(r#" "([a-z_]+)" => (?:Tag|Arguments)"#, "%", "%")
        .chain(spelt(r"b'([a-z])' => Tag", "%", ""))
        .chain(spelt(lookups, "%", "{X}%"))
        .chain(spelt(lookups, "$", "{X}"))
        .chain(spelt(r#"strip_prefix\("([a-z]+)"\)"#, "%", "<N>%"))
        .chain(spelt(r#"strip_suffix\("(_[a-z]+)"\)"#, "%<TAG>", "%"))
        .collect()
}
