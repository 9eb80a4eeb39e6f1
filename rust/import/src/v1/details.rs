//! Reads the mangled names, dimensions and sizes that our libraries keep beside rocprof's files.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use rocprof_model::{Builder, MemoryCopy, NameId, ProcessId, Shape, Work};
use rocprof_records::details::{Detail, FORMAT_VERSION};

use super::files::RawFile;
use crate::file::open_text;

#[derive(Default)]
struct Details {
    /// For each process and kernel, its shapes, each with the first index that has it.
    shapes: HashMap<(ProcessId, NameId), Vec<(u64, u32)>>,
    /// The process, correlation id and beginning of each copy, with its size.
    copies: Vec<((ProcessId, u64, u64), u64)>,
}

/// Completes the records that have been read from these files.
pub fn apply(files: &[&RawFile], run: &mut Builder) {
    let (mut details, mut seen) = (Details::default(), HashSet::default());
    for file in files {
        let Some(path) = file.details_path().filter(|it| it.exists() && seen.insert(it.clone()))
        else {
            continue;
        };
        let process = run.process(file.folder, file.pid(), file.pid_collisions);
        if let Err(cause) = details.read(&path, process, run) {
            run.warnings.push(format!(
                "{cause}; dimensions, mangled names or sizes of copies may be missing"
            ));
        }
    }
    details.add_to(run);
}

impl Details {
    fn read(&mut self, path: &Path, process: ProcessId, run: &mut Builder) -> Result<(), String> {
        let at = |line: u64, cause: &dyn std::fmt::Display| {
            format!("{}:{line}: {cause}", path.display())
        };
        let unreadable = |cause: io::Error| format!("{}: {cause}", path.display());
        let (mut reader, mut line) =
            (BufReader::new(open_text(path).map_err(unreadable)?), Vec::new());
        // Another thread may write a shape before its kernel's line.
        let (mut names, mut shapes) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for number in 1.. {
            line.clear();
            // A kill can cut the last line, whose record was then not written either.
            if reader.read_until(b'\n', &mut line).map_err(unreadable)? == 0
                || !line.ends_with(b"\n") && !line.ends_with(b"}}")
            {
                break;
            }
            if line.trim_ascii().is_empty() {
                continue;
            }
            match serde_json::from_slice(&line).map_err(|cause| at(number, &cause))? {
                Detail::FormatVersion(newer) if newer > FORMAT_VERSION => {
                    return Err(at(
                        number,
                        &format_args!("format version {newer} needs a newer rocprof-rs"),
                    ));
                }
                Detail::FormatVersion(_) => {}
                Detail::Kernel { number, name, mangled } => {
                    let name = *names.entry(number).insert_entry(run.name(&name)).get();
                    mangled.into_iter().for_each(|mangled| run.mangled_name(name, &mangled));
                }
                Detail::Shape { index, kernel, grid_yz, workgroup } => {
                    let shape = run.shape(Shape { grid_yz, workgroup: workgroup.map(u32::from) });
                    shapes.entry(kernel).or_default().push((index, shape));
                }
                Detail::Copy { correlation, begin, bytes } => {
                    self.copies.push(((process, correlation, begin), bytes))
                }
            }
        }
        // A file with a damaged line gives no shapes, or later dispatches could get an earlier one's.
        let named = |(number, shapes)| Some(((process, *names.get(&number)?), shapes));
        self.shapes.extend(shapes.into_iter().filter_map(named));
        Ok(())
    }

    fn add_to(mut self, run: &mut Builder) {
        if !self.shapes.is_empty() {
            self.shapes.values_mut().for_each(|shapes| shapes.sort_unstable());
            run.dispatches.update(|dispatch| {
                let shapes = self.shapes.get(&(dispatch.process, dispatch.name));
                if let (Work::Kernel(kernel), Some(shapes)) = (&mut dispatch.work, shapes) {
                    let earlier =
                        &shapes[..shapes.partition_point(|&(index, _)| index <= kernel.index)];
                    kernel.shape = earlier.last().map(|&(_, shape)| shape);
                }
            });
        }
        if !self.copies.is_empty() {
            self.copies.sort_unstable();
            run.operations.update(|operation| {
                let key = (operation.process, operation.correlation, operation.span.begin);
                if let Work::Copy(MemoryCopy { bytes, .. }) = &mut operation.work
                    && let Ok(at) = self.copies.binary_search_by_key(&key, |copy| copy.0)
                {
                    *bytes = Some(self.copies[at].1);
                }
            });
        }
    }
}
