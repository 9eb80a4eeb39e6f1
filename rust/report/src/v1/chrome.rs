//! The Chrome trace, in `tblextr.py`'s layout, which some scripts search line by line.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use rocprof_analysis::waits;
use rocprof_model::{Api, Operation, Run, Span};
use rocprof_text::number::{push_integer, push_signed};

use super::field::{Field, push_arguments, push_number};
use super::tables::{
    Table, Track, dispatch_track, dispatches, listed_operations, section, track_of,
};
use super::{processes, sysinfo};
use crate::output_file::OutputFile;

/// Unused GPU ids below this get a label too. Beyond it, sections would collide with barriers'.
const MAX_LABELLED_GPUS: u32 = 512;

pub fn write(
    file: &mut OutputFile,
    run: &Run,
    tables: &[Table],
    rename_kernels: bool,
    system: &str,
) -> io::Result<()> {
    file.write_all(format!("{{ \"traceEvents\":[{{}}\n{}", labels(run)).as_bytes())?;
    let names: Vec<_> = run.names.iter().map(escaped).collect();
    // The same kernels are then among the operations.
    for table in tables.iter().filter(|table| !(run.traced.dispatches && table.has_dispatches())) {
        write_slices(file, run, table, &names, rename_kernels)?;
    }
    let mut out = BufWriter::with_capacity(1 << 18, file);
    if run.traced.any_on_cpu() {
        write_arrows(&mut out, run)?;
    }
    let other = sysinfo::flatten(system).into_iter();
    let other =
        other.map(|(key, value)| format!("    \"{}\": \"{}\"", escaped(&key), escaped(&value)));
    let other = other.collect::<Vec<_>>().join(",\n");
    write!(out, "],\n\"otherData\": {{\n{other}\n  }}")?;
    let described = processes::describe(run);
    if !described.is_empty() {
        write!(out, ",\n\"processes\": {}", serde_json::to_string(&described)?)?;
    }
    out.write_all(b"\n}")?;
    out.flush()
}

/// Appends UTF-8 text as the inside of a JSON string.
fn push_json(out: &mut Vec<u8>, text: &[u8]) {
    // There is no early exit, so that the compiler checks many bytes at once.
    if text.iter().fold(false, |any, &byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
    {
        let quoted = serde_json::Value::from(String::from_utf8_lossy(text)).to_string();
        out.extend_from_slice(&quoted.as_bytes()[1..quoted.len() - 1]);
    } else {
        out.extend_from_slice(text);
    }
}

fn escaped(text: &str) -> String {
    let mut out = Vec::new();
    push_json(&mut out, text.as_bytes());
    String::from_utf8_lossy(&out).into_owned()
}

fn labels(run: &Run) -> String {
    let hosts = [
        (run.traced.ranges, section::ROCTX, "Markers and Ranges"),
        (run.traced.hip_calls, section::HIP, "CPU HIP API"),
        (run.traced.hsa_calls, section::HSA, "CPU HSA API"),
        (true, section::COPY, "COPY"),
    ];
    let hosts = hosts.into_iter().filter(|label| label.0).map(|(_, pid, name)| (pid, name.into()));
    let kernels = run.operations.iter().filter(|row| !row.is_copy()).chain(run.dispatches.iter());
    let mut gpus = BTreeSet::new();
    gpus.extend(kernels.filter_map(|row| row.gpu));
    gpus.extend(0..gpus.last().map_or(0, |&last| last.min(MAX_LABELLED_GPUS)));
    let gpus = gpus.into_iter().flat_map(|gpu| {
        [
            (section::gpu(gpu), format!("GPU{gpu}")),
            (section::barriers(gpu), format!("GPU Barriers{gpu}")),
        ]
    });
    let label = |(order, (pid, name)): (usize, (u64, String))| {
        format!(
            ",{{\"args\":{{\"name\":\"{name}\"}},\"ph\":\"M\",\"pid\":{pid},\
             \"name\":\"process_name\",\"sort_index\":{order}}}\n"
        )
    };
    hosts.chain(gpus).enumerate().map(label).collect()
}

/// Appends nanoseconds as microseconds, exactly.
#[inline]
fn push_microseconds(out: &mut Vec<u8>, nanoseconds: u64) {
    push_integer(out, nanoseconds / 1000);
    let rest = nanoseconds % 1000;
    if rest > 0 {
        let digit = |place: u64| b'0' + (rest / place % 10) as u8;
        out.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
    }
}

#[inline]
fn push_track(out: &mut Vec<u8>, (pid, tid): Track) {
    out.extend_from_slice(b",\"pid\":");
    push_integer(out, pid);
    out.extend_from_slice(b",\"tid\":");
    push_signed(out, tid);
}

fn write_slices(
    file: &mut OutputFile,
    run: &Run,
    table: &Table,
    names: &[String],
    rename_kernels: bool,
) -> io::Result<()> {
    let is_hidden = |at, name: &str| {
        table.is_declared(at)
            && (name.starts_with("__") || name == "Index" || name == "roctx-range")
    };
    let shown = table.columns.iter().enumerate().filter(|&(at, name)| !is_hidden(at, name));
    // Each key comes with what closes the value before it.
    let keys: Vec<_> = (shown.enumerate())
        .map(|(order, (at, name))| {
            let before = if order == 0 { ",\n  \"args\":{" } else { "\"," };
            (at, format!("{before}\n    \"{}\":\"", escaped(name)))
        })
        .collect();
    file.write_rows(table.len(), table.columns.len(), |out, rows| {
        let (mut fields, mut arguments) = (Vec::new(), Vec::new());
        let mut push_field = |out: &mut Vec<u8>, field| match field {
            Field::Name(name) | Field::Quoted(name) => {
                out.extend(names[name.0 as usize].as_bytes())
            }
            Field::Text(text) => push_json(out, text.as_bytes()),
            Field::Arguments(text, kernel) => {
                arguments.clear();
                push_arguments(&mut arguments, run, text, kernel, false);
                push_json(out, &arguments);
            }
            _ => push_number(out, field),
        };
        for row in rows {
            let event = table.row(row, &mut fields);
            let Some(span) = event.span.filter(|_| event.has_timestamps) else { continue };
            let Some(duration) = span.duration() else { continue };
            out.extend_from_slice(b",{\"ph\":\"X\",\"name\":\"");
            push_field(out, event.range.filter(|_| rename_kernels).map_or(event.name, Field::Name));
            out.push(b'"');
            push_track(out, event.track);
            out.extend_from_slice(b",\"ts\":");
            push_microseconds(out, span.begin);
            out.extend_from_slice(b",\"dur\":");
            push_microseconds(out, duration);
            for (at, key) in &keys {
                out.extend_from_slice(key.as_bytes());
                push_field(out, fields[*at]);
            }
            out.extend_from_slice(b"\"\n  }\n}\n");
        }
    })
}

/// About the middle of a call, rounded as `tblextr.py` does but never to before the call.
fn middle(call: Span) -> Option<u64> {
    Some((call.begin / 1000 * 1000 + call.duration()? / 2000 * 1000).max(call.begin))
}

fn write_arrows(out: &mut impl Write, run: &Run) -> io::Result<()> {
    let is_shown = |row: &_| Operation::has_timestamps(row) && row.span.duration().is_some();
    let dispatches =
        dispatches(run).iter().filter(|row| is_shown(row) && !run.traced.dispatches).map(|row| {
            let track = dispatch_track(&row);
            [((section::HSA, track.1), row.launched.unwrap_or(0)), (track, row.span.begin)]
        });
    let launches = listed_operations(run).filter(is_shown).filter_map(|operation| {
        let call = run.calls.get(operation.call?);
        let api = if call.api == Api::Hip { section::HIP } else { section::HSA };
        let from = ((api, call.thread.into()), middle(call.span)?);
        Some([from, (track_of(&operation), operation.span.begin)])
    });
    let waits = waits::for_streams(run).into_iter().map(|wait| {
        let (operation, call) = (run.operations.get(wait.operation), run.calls.get(wait.call));
        // A viewer ties each end of an arrow to the slice that holds its time.
        let Span { begin, end } = operation.span;
        let from = (track_of(&operation), end.saturating_sub(1).max(begin));
        [from, ((section::HIP, call.thread.into()), call.span.begin.max(begin))]
    });
    let mut text = Vec::new();
    for (id, [(from, from_ns), (to, to_ns)]) in dispatches.chain(launches).chain(waits).enumerate()
    {
        text.clear();
        for (phase, track, time) in [(b's', from, from_ns.min(to_ns)), (b't', to, to_ns)] {
            text.extend_from_slice(b",{\"ts\":");
            push_microseconds(&mut text, time);
            text.extend_from_slice(b",\"ph\":\"");
            text.push(phase);
            text.extend_from_slice(b"\",\"cat\":\"DataFlow\",\"id\":");
            push_integer(&mut text, id as u64);
            push_track(&mut text, track);
            text.extend_from_slice(b",\"name\":\"dep\"}\n");
        }
        out.write_all(&text)?;
    }
    Ok(())
}
