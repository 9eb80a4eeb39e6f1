//! The Chrome trace, in `tblextr.py`'s layout, which some scripts search line by line.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};

use rocprof_text::number::{push_integer, push_signed};

use super::counters::push_number;
use super::file::OutputFile;
use super::sysinfo;
use crate::model::{OperationKind, Span};
use crate::names::{Texts, push_json};
use crate::tables::{Field, Table, Track, is_listed, push_arguments, section, track_of};
use crate::{Run, arrows};

/// Unused GPU ids below this get a label too. Beyond it, sections would collide with barriers'.
const MOST_LABELLED_GPUS: u32 = 512;

pub fn write(
    file: &mut OutputFile,
    run: &Run,
    tables: &[Table],
    rename_kernels: bool,
    system: &str,
) -> io::Result<()> {
    file.write_all(format!("{{ \"traceEvents\":[{{}}\n{}", labels(run)).as_bytes())?;
    let names: Texts = run.names.iter().map(escaped).collect();
    for table in tables {
        write_slices(file, run, table, &names, rename_kernels)?;
    }
    let mut out = BufWriter::with_capacity(1 << 18, file);
    if run.has_host_trace() {
        write_arrows(&mut out, run)?;
    }
    let other = sysinfo::flatten(system).into_iter();
    let other =
        other.map(|(key, value)| format!("    \"{}\": \"{}\"", escaped(&key), escaped(&value)));
    let other = other.collect::<Vec<_>>().join(",\n");
    write!(out, "],\n\"otherData\": {{\n{other}\n  }}\n}}")?;
    out.flush()
}

fn escaped(text: &str) -> String {
    let mut out = Vec::new();
    push_json(&mut out, text.as_bytes());
    String::from_utf8_lossy(&out).into_owned()
}

fn labels(run: &Run) -> String {
    let hosts = [
        (run.ranges.is_some(), section::ROCTX, "Markers and Ranges"),
        (run.hip.is_some(), section::HIP, "CPU HIP API"),
        (run.hsa.is_some(), section::HSA, "CPU HSA API"),
        (true, section::COPY, "COPY"),
    ];
    let hosts = hosts.into_iter().filter(|label| label.0).map(|(_, pid, name)| (pid, name.into()));
    let kernels = run.hip_operations().iter().filter(|row| row.kind != OperationKind::Copy);
    let mut gpus = BTreeSet::new();
    gpus.extend(
        kernels.filter_map(|row| row.gpu).chain(run.dispatches.rows.iter().map(|row| row.gpu)),
    );
    gpus.extend(0..gpus.last().map_or(0, |&last| last.min(MOST_LABELLED_GPUS)));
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
    names: &Texts,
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
            Field::Name(name) | Field::Quoted(name) => out.extend(names.get(name.0).as_bytes()),
            Field::Text(text) => push_json(out, text.as_bytes()),
            Field::Arguments(calls, call) => {
                arguments.clear();
                push_arguments(&mut arguments, run, calls, call, false);
                push_json(out, &arguments);
            }
            _ => push_number(out, field),
        };
        for row in rows {
            let event = table.row(row, &mut fields);
            let Some(span) = event.span.filter(|_| table.has_timestamps(row)) else { continue };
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
    let dispatches =
        run.dispatches.rows.iter().filter(|row| row.duration().is_some() && row.has_timestamps());
    let dispatches = dispatches.map(|row| {
        let tid = row.tid.into();
        [((section::HSA, tid), row.times.dispatch), ((section::gpu(row.gpu), tid), row.times.begin)]
    });
    let launches = run.all_operations().filter(|row| is_listed(run, row)).filter_map(|operation| {
        let call = run.call_of(operation).filter(|_| operation.span.duration().is_some())?;
        let api = if operation.gpu.is_some() { section::HIP } else { section::HSA };
        let from = ((api, call.tid.into()), middle(call.span)?);
        Some([from, (track_of(run, operation), operation.span.begin)])
    });
    let waits = arrows::waits(run).into_iter().filter_map(|(operation, call)| {
        let (operation, call) = (&run.hip_operations()[operation], &run.hip.as_ref()?.rows[call]);
        // A viewer ties each end of an arrow to the slice that holds its time.
        let Span { begin, end } = operation.span;
        let from = (track_of(run, operation), end.saturating_sub(1).max(begin));
        Some([from, ((section::HIP, call.tid.into()), call.span.begin.max(begin))])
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
