//! What `rocprof-rs att` prints.

use std::path::Path;

use indicatif::HumanCount;
use rocprof_text::{printable, shorten, table};
use rocprof_thread_trace::{
    Capability, Cost, DataLoss, Decoder, Disassembler, DispatchResult, HotKernel, Report,
    SearchResult,
};

/// Text that is safe to print, whatever names and paths it contains.
#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, text: &str) {
        self.0 += printable(text).trim_end();
        self.0.push('\n');
    }

    /// The first `numbers` columns are aligned to the right.
    fn table<const N: usize>(&mut self, numbers: usize, titles: [&str; N], rows: Vec<[String; N]>) {
        let rows = [titles.map(String::from)].into_iter().chain(rows);
        self.0 += &table(rows, numbers, usize::MAX);
    }
}

fn count(number: i64) -> String {
    HumanCount(number.max(0).unsigned_abs()).to_string()
}

fn share(part: i64, whole: i64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn kernel_name(name: Option<&String>, width: usize) -> String {
    name.map_or("(no known function)".into(), |name| shorten(name, width))
}

pub fn report(report: &Report, output: &Path) -> String {
    let mut page = Page::default();
    let written = report.dispatches.iter().filter(|dispatch| dispatch.written);
    let row = |dispatch: &DispatchResult| {
        let DispatchResult { traces, waves, cost, kernel, name, .. } = dispatch;
        let kernel = if *waves == 0 { String::new() } else { kernel_name(kernel.as_ref(), 50) };
        let (traces, waves, name) =
            (traces.to_string(), HumanCount(*waves).to_string(), name.display());
        [traces, waves, count(cost.hits), count(cost.stall), name.to_string(), kernel]
    };
    let titles = ["Traces", "Waves", "Instructions", "Stall cycles", "Dispatch", "Kernel"];
    page.table(4, titles, written.map(row).collect());
    // If data was lost, we cannot be sure that no wave ran.
    if report
        .dispatches
        .iter()
        .all(|dispatch| dispatch.waves == 0 && dispatch.losses == DataLoss::default())
    {
        page.line("");
        page.line(
            "No wave ran on the traced compute unit. Trace another, or launch more workgroups.",
        );
    }
    report.kernels.iter().for_each(|kernel| hot_kernel(&mut page, kernel));

    let losses: Vec<_> = report.dispatches.iter().filter_map(losses).collect();
    if !losses.is_empty() {
        page.line("");
        page.line("Data is missing, so these figures are incomplete:");
        losses.iter().for_each(|loss| page.line(loss));
    }
    let written =
        [(report.formats.csv, "stats_*.csv"), (report.formats.json, "the viewer's folders")];
    let written: Vec<_> = written.iter().filter(|kind| kind.0).map(|kind| kind.1).collect();
    page.line("");
    page.line(&format!("Wrote {} in {}", written.join(" and "), output.display()));
    page.0
}

fn hot_kernel(page: &mut Page, kernel: &HotKernel) {
    let Cost { hits, latency, stall, .. } = kernel.cost;
    page.line("");
    page.line(&kernel_name(kernel.name.as_ref(), 100));
    let (hits, stalled) = (count(hits), share(stall, latency));
    page.line(&format!(
        "  {hits} instructions took {} cycles, {stalled} of them stalled.",
        count(latency)
    ));
    let mut rows = Vec::new();
    for instruction in &kernel.instructions {
        let (cost, address) = (instruction.cost, format!("{:#x}", instruction.address));
        let text = if instruction.text.is_empty() { "(no code)" } else { &instruction.text };
        let (location, each) = (instruction.location.clone(), count(cost.stall / cost.hits));
        rows.push([
            count(cost.stall),
            share(cost.stall, stall),
            count(cost.hits),
            each,
            address,
            text.into(),
            location,
        ]);
        if let Some((text, location)) = &instruction.waits_for {
            let mut row: [String; 7] = Default::default();
            (row[5], row[6]) =
                (format!("  for {}", text.split(' ').next().unwrap_or(text)), location.clone());
            rows.push(row);
        }
    }
    if !rows.is_empty() {
        page.line("");
        page.table(5, ["Stall", "Share", "Hits", "Each", "Address", "Instruction", "Source"], rows);
    }
    let rows = kernel.sources.iter().map(|line| {
        let text =
            console::truncate_str(line.text.as_deref().unwrap_or(""), 80, "…").replace('\t', " ");
        [count(line.cost.stall), share(line.cost.stall, stall), line.location.clone(), text]
    });
    if rows.len() > 0 {
        page.line("");
        page.table(2, ["Stall", "Share", "Source line", ""], rows.collect());
    }
}

fn losses(dispatch: &DispatchResult) -> Option<String> {
    let losses = &dispatch.losses;
    let mut parts = Vec::new();
    if losses.failed_traces > 0 {
        parts.push(format!("{} of {} traces failed", losses.failed_traces, dispatch.traces));
    } else if !dispatch.written {
        parts.push("its traces hold no records".into());
    }
    let reported = losses.reported.iter();
    parts.extend(reported.map(|(what, times)| format!("the decoder reports {what} ({times}×)")));
    if losses.instructions_without_address > 0 {
        parts.push(format!(
            "instructions without an address: {}",
            HumanCount(losses.instructions_without_address)
        ));
    }
    if losses.instructions_without_code > 0 {
        parts.push(format!(
            "instructions without code: {}",
            count(losses.instructions_without_code)
        ));
    }
    (!parts.is_empty()).then(|| format!("  {}: {}", dispatch.name.display(), parts.join("; ")))
}

pub fn libraries(
    decoders: &SearchResult<Decoder>,
    disassemblers: &SearchResult<Disassembler>,
) -> String {
    let mut page = Page::default();
    section(&mut page, "Decoders", decoders, |decoder| {
        let outputs = match decoder.capability {
            Capability::Full | Capability::Trace => "all outputs",
            Capability::Debug => "all outputs, a debugging build",
            Capability::Summary => "CSV only",
            Capability::Testing => "a test stub",
        };
        format!("{} ({}_*; {outputs})", decoder.path.display(), decoder.interface_name())
    });
    page.line("");
    section(&mut page, "Disassemblers", disassemblers, |found| found.path.display().to_string());
    page.0
}

fn section<T>(
    page: &mut Page,
    title: &str,
    found: &SearchResult<T>,
    describe: impl Fn(&T) -> String,
) {
    page.line(&format!("{title}, from {}:", found.searched));
    found.usable.iter().for_each(|library| page.line(&format!("  {}", describe(library))));
    found.rejected.iter().for_each(|reason| page.line(&format!("  not usable: {reason}")));
    if found.usable.is_empty() {
        page.line("  none");
    }
}
