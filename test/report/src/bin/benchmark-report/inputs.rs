//! Times `report` on another tool's real trace, repeated to a large size, beside a bare parse of
//! the same bytes and beside a peer that gives the same breakdown. `docs/benchmarks.md` has the method.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::time::Instant;

use rocprof_report_tests::command;
use rocprof_test_support::{Cost, measure, repository};
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{LONG_REPEATS, REPEATS, median, with_spread};

const PYTORCH_BYTES: usize = 1_000_000_000;
const DISPATCHES: usize = 1_000_000;
const KERNEL_COLUMNS: &str = "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,\
    Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,\
    Accum_VGPR_Count,SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,\
    Grid_Size_Y,Grid_Size_Z";

/// The text of the array under the last `key` of a JSON text, without its brackets.
fn elements<'a>(text: &'a str, key: &str) -> &'a str {
    let rest = &text[text.rfind(&format!("\"{key}\"")).expect("the trace has its records")..];
    let mut values =
        serde_json::Deserializer::from_str(&rest[rest.find('[').unwrap()..]).into_iter();
    let array: &RawValue = values.next().unwrap().unwrap();
    &array.get()[1..array.get().len() - 1]
}

/// Writes `text` with `count` copies of `records`, which is a part of it. In each copy, the times
/// and the ids come after those of the copy before. Everything else stays as the tool wrote it.
fn repeat(path: &Path, text: &str, records: &str, count: usize) {
    let times = "ts|start_timestamp|end_timestamp";
    let ids = "correlation|External id|id|internal|dispatch_id";
    let pattern = regex::Regex::new(&format!("\"(?:({times})|{ids})\": ?([0-9]+)")).unwrap();
    let numbers: Vec<_> = (pattern.captures_iter(records))
        .map(|found| (found.get(2).unwrap(), usize::from(found.get(1).is_some())))
        .map(|(digits, kind)| (digits.range(), digits.as_str().parse::<u64>().unwrap(), kind))
        .collect();
    let steps = [0, 1].map(|kind| {
        let values = || numbers.iter().filter(|it| it.2 == kind).map(|it| it.1);
        (values().max().unwrap() - values().min().unwrap()) * 2
    });
    let start = records.as_ptr() as usize - text.as_ptr() as usize;
    let mut out = BufWriter::new(File::create(path).unwrap());
    out.write_all(&text.as_bytes()[..start]).unwrap();
    for copy in 0..count as u64 {
        let mut done = 0;
        for (place, value, kind) in &numbers {
            write!(out, "{}{}", &records[done..place.start], value + copy * steps[*kind]).unwrap();
            done = place.end;
        }
        let comma = if copy + 1 < count as u64 { "," } else { "" };
        write!(out, "{}{comma}", &records[done..]).unwrap();
    }
    out.write_all(&text.as_bytes()[start + records.len()..]).unwrap();
}

/// Writes the dispatches of rocprofv3's JSON `count` times, as its CSV of kernels.
fn repeat_as_csv(path: &Path, text: &str, count: usize) {
    let process = &text.parse::<Value>().unwrap()["rocprofiler-sdk-tool"][0];
    let symbols = process["kernel_symbols"].as_array().unwrap();
    let symbols: HashMap<_, _> = symbols.iter().map(|it| (&it["kernel_id"], it)).collect();
    let kernels = process["buffer_records"]["kernel_dispatch"].as_array().unwrap();
    let number = |value: &Value| value.as_u64().unwrap();
    let times = |key: &'static str| kernels.iter().map(move |kernel| number(&kernel[key]));
    let step =
        2 * (times("end_timestamp").max().unwrap() - times("start_timestamp").min().unwrap());
    let mut out = BufWriter::new(File::create(path).unwrap());
    writeln!(out, "\"{}\"", KERNEL_COLUMNS.replace(',', "\",\"")).unwrap();
    let row = |kernel: &Value| {
        let (info, symbol) =
            (&kernel["dispatch_info"], symbols[&kernel["dispatch_info"]["kernel_id"]]);
        let [queue, stream] = [&info["queue_id"], &kernel["stream_id"]].map(|id| &id["handle"]);
        let head =
            format!("\"KERNEL_DISPATCH\",\"Agent 2\",{queue},{stream},{}", kernel["thread_id"]);
        let name = format!("{},{}", info["kernel_id"], symbol["formatted_kernel_name"]);
        let memory = ["group_segment_size", "private_segment_size"].map(|key| &info[key]);
        let registers =
            ["arch_vgpr_count", "accum_vgpr_count", "sgpr_count"].map(|key| &symbol[key]);
        let sizes =
            ["workgroup_size", "grid_size"].map(|key| ["x", "y", "z"].map(|it| &info[key][it]));
        let tail = memory.into_iter().chain(registers).chain(sizes.concat()).map(Value::to_string);
        let numbers = [&info["dispatch_id"], &kernel["start_timestamp"], &kernel["end_timestamp"]];
        (head, name, numbers.map(number), Vec::from_iter(tail).join(","))
    };
    let rows: Vec<_> = kernels.iter().map(row).collect();
    for copy in 0..count as u64 {
        for (head, name, [id, begin, end], tail) in &rows {
            let (id, shift) = (id + copy * rows.len() as u64, copy * step);
            writeln!(out, "{head},{id},{name},{id},{},{},{tail}", begin + shift, end + shift)
                .unwrap();
        }
    }
}

/// Reads a file and parses it on one core, without keeping anything.
pub fn bare_parse(path: &Path) -> f64 {
    let start = Instant::now();
    if path.extension().unwrap() == "csv" {
        let (mut reader, mut row) = (csv::Reader::from_path(path).unwrap(), csv::ByteRecord::new());
        while reader.read_byte_record(&mut row).unwrap() {}
    } else {
        // SAFETY: nothing else knows the file, so it does not change while it is mapped.
        #[expect(unsafe_code, reason = "reading it into memory would make the floor slower")]
        let bytes = unsafe { memmap2::Mmap::map(&File::open(path).unwrap()) }.unwrap();
        serde_json::from_slice::<IgnoredAny>(&bytes).unwrap();
    }
    start.elapsed().as_secs_f64()
}

/// A child's peak memory is at least its parent's, which has held the whole file. So the memory is
/// measured by GNU time, a small process in between.
pub fn cost_of(program: impl AsRef<OsStr>, arguments: &[&OsStr], top: &Path) -> Cost {
    let (figure, mut time) = (top.join("kibibytes"), command("time"));
    let cost = measure(time.args(["-f", "%M", "-o"]).arg(&figure).arg(program).args(arguments));
    let kibibytes: f64 = fs::read_to_string(figure).unwrap().trim().parse().unwrap();
    Cost { peak_megabytes: kibibytes * 1024.0 / 1e6, ..cost }
}

/// Runs a peer, requires it to give our busy time, and returns its columns of the table.
fn peer(name: &str, input: &Path, ours: (f64, f64), top: &Path) -> String {
    let result = top.join("peer.json");
    let script = repository().join("test/report/peers.py");
    let arguments = [script.as_ref(), name.as_ref(), input.as_ref(), result.as_ref()];
    let cost = cost_of("python3", &arguments, top);
    let [theirs, own] = [result, top.join("r.summary.json")]
        .map(|path| fs::read_to_string(path).unwrap().parse::<Value>().unwrap());
    let busy = [&theirs, &own["gpus"][0]].map(|figures| figures["busy_ns"].as_f64().unwrap());
    // HolisticTraceAnalysis rounds each kernel to whole microseconds.
    assert!(
        (busy[0] / busy[1] - 1.0).abs() < 0.05,
        "{name} found {} ns, and we {}",
        busy[0],
        busy[1]
    );
    let (times, memory) = (cost.seconds / ours.0, cost.peak_megabytes / ours.1);
    format!(
        "{name} | {:.1} | {:.0} | {times:.0}x | {memory:.0}x",
        cost.seconds, cost.peak_megabytes
    )
}

fn case(program: &Path, title: &str, input: &Path, peers: &[&str], repeats: usize) {
    let top = input.parent().unwrap().parent().unwrap();
    assert!(command("sync").arg("-f").arg(top).status().unwrap().success());
    let stem = top.join("r");
    let [report, format, output] = ["report", "-fsummary-json", "-o"].map(OsStr::new);
    let arguments = [report, input.as_ref(), format, output, stem.as_ref()];
    let (costs, floors): (Vec<_>, Vec<_>) =
        (0..repeats).map(|_| (cost_of(program, &arguments, top), bare_parse(input))).unzip();
    let ((cost, seconds), floor) = (with_spread(costs), median(floors, |&seconds| seconds));
    let megabytes = input.metadata().unwrap().len() / 1_000_000;
    let ours = format!(
        "| {title} | {megabytes} | {seconds} | {:.0} | {floor:.2} | {:.1}x",
        cost.peak_megabytes,
        cost.seconds / floor
    );
    if peers.is_empty() {
        println!("{ours} | | | | | |");
    }
    for name in peers {
        println!("{ours} | {} |", peer(name, input, (cost.seconds, cost.peak_megabytes), top));
    }
    fs::remove_file(input).unwrap();
}

/// `peers` are separated by commas. `trace` is PyTorch's or rocprofv3's gzipped JSON.
pub fn run(program: &Path, peers: &str, trace: &Path, scale: usize) {
    let mut text = String::new();
    flate2::read::GzDecoder::new(File::open(trace).unwrap()).read_to_string(&mut text).unwrap();
    let top = tempfile::tempdir().unwrap();
    let folder = crate::emptied(top.path().join("input"));
    let (json, repeats) =
        (folder.join("trace.json"), if scale == 1 { REPEATS } else { LONG_REPEATS });
    let mut peers: Vec<_> = peers.split_terminator(',').filter(|_| scale == 1).collect();
    println!(
        "| Input | MB | Seconds | Peak MB | Bare parse, seconds | To the parse | Peer | Seconds | Peak MB | Times slower | Times the memory |"
    );
    println!("|---|--:|--:|--:|--:|--:|---|--:|--:|--:|--:|");
    if !text.contains("\"rocprofiler-sdk-tool\"") {
        let events = elements(&text, "traceEvents");
        repeat(&json, &text, events, (scale * PYTORCH_BYTES).div_ceil(events.len()));
        return case(program, "PyTorch", &json, &peers, repeats);
    }
    let kernels = elements(&text, "kernel_dispatch");
    let count = (scale * DISPATCHES).div_ceil(kernels.matches("\"dispatch_id\"").count());
    repeat(&json, &text, kernels, count);
    peers.retain(|&peer| peer == "TraceLens");
    case(program, "rocprofv3, JSON", &json, &peers, repeats);
    let csv = folder.join("kernel_trace.csv");
    repeat_as_csv(&csv, &text, count);
    case(program, "rocprofv3, CSV", &csv, &[], repeats);
}
