//! `code.json`, and the copies of the source files that it names.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use indexmap::IndexSet;
use serde_json::Value;

use super::{VERSION, json};
use crate::code::ProcessCode;
use crate::listing::Listing;
use crate::records::Pc;
use crate::sources::{self, ReadError, Sources};

const HEADER: &str = "ISA, _, LineNumber, Source, Codeobj, Vaddr, Hit, Latency, Stall, Idle";
/// Limits a source file's path, because `snapshots.json` nests one level for each folder.
const MAX_PATH_DEPTH: usize = 100;
/// Leaves room for the prefix in a file name's 255 bytes.
const MAX_NAME_LENGTH: usize = 200;

/// `kernels` lists those that started on any compute unit, because markers come from all of them.
pub fn write(
    folder: &Path,
    listing: &Listing,
    code: ProcessCode,
    kernels: impl Iterator<Item = Pc>,
) -> io::Result<()> {
    let mut objects = BTreeSet::from_iter(kernels.map(|pc| code.locate(pc).code_object_id));
    objects.extend(listing.rows().map(|row| row.function.code_object_id));
    let rows_of = |object| {
        let markers = code.markers(object).into_iter();
        markers.map(move |(id, kind, name, source)| (object, id, kind, name, source))
    };
    let markers = Vec::from_iter(objects.into_iter().flat_map(rows_of));
    json::write_file(&folder.join("code.json"), |file| {
        file.write_all(br#"{"code":"#)?;
        json::list(file, listing.rows().enumerate(), |file, (number, row)| {
            let ((text, source), cost) = (row.texts(), row.cost);
            let (id, address) = (row.function.code_object_id, row.line.address);
            let row = (
                text,
                0,
                number,
                source,
                id,
                address,
                cost.hits,
                cost.latency,
                cost.stall,
                cost.idle,
            );
            Ok(serde_json::to_writer(file, &row)?)
        })?;
        write!(file, r#","header":"{HEADER}","#)?;
        if !markers.is_empty() {
            write!(file, r#""sqtt_funcmap":{},"#, serde_json::json!(markers))?;
        }
        write!(file, r#""version":"{VERSION}"}}"#)
    })
}

/// Copies the source files that may be read. Returns one warning for each reason for skipping
/// files.
pub fn write_snapshots(
    folder: &Path,
    listing: &Listing,
    files: &Sources,
) -> io::Result<Vec<String>> {
    let locations = listing.rows().flat_map(|row| sources::locations(&row.line.source));
    let paths: IndexSet<_> = locations.map(|(path, _)| path).collect();
    let (mut tree, mut copies) = (Value::Null, 0);
    let (mut missing, mut outside, mut not_source) = (Vec::new(), Vec::new(), Vec::new());
    // AMD's tool numbers the copies in reverse order of appearance.
    for path in paths.into_iter().rev() {
        let root = path.starts_with('/').then_some("/");
        let parts: Vec<_> =
            root.into_iter().chain(path.split('/').filter(|part| !part.is_empty())).collect();
        match files.read(path) {
            Ok(text) if parts.len() <= MAX_PATH_DEPTH => {
                let base = parts[parts.len() - 1];
                let cut =
                    (base.len().saturating_sub(MAX_NAME_LENGTH)..).find_map(|at| base.get(at..));
                let name = format!("source_{copies}_{}", cut.unwrap_or(base));
                std::fs::write(folder.join(&name), text)?;
                *parts.into_iter().fold(&mut tree, |node, part| &mut node[part]) = name.into();
                copies += 1;
            }
            Ok(_) | Err(ReadError::NotSource) => not_source.push(path),
            Err(ReadError::Missing) => missing.push(path),
            Err(ReadError::Outside) => outside.push(path),
        }
    }
    if copies > 0 {
        json::write_value(&folder.join("snapshots.json"), &tree)?;
    }
    let warning = |(paths, cause): (Vec<&str>, &str)| {
        let more =
            if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
        Some(format!("not copied for the viewer: {}{more}: {cause}", paths.last()?))
    };
    let kinds = [
        (missing, "no such file can be read here"),
        (outside, "outside the source folders, to which --source-root adds"),
        (not_source, "not a source file by its name, kind or size"),
    ];
    Ok(kinds.into_iter().filter_map(warning).collect())
}
