//! Completes the trace that a process was writing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use rocprof_perfetto::Value;
use rocprof_perfetto::live::read::Contents;
use rocprof_perfetto::live::{Annotations, Event, Lane, Owner, Process, Sequence, UNFINISHED};
use rocprof_sampling::Recording;

use crate::samples;

/// This is above the sequence numbers of the threads and tracks, and below those of the samples.
const RANGES_SEQUENCE: u32 = samples::FIRST_SEQUENCE - 1;

/// What is added to a trace.
pub struct Additions<'a> {
    pub process: Process,
    pub program: &'a str,
    /// The time at which open slices end.
    pub end_ns: u64,
    pub ranges: &'a BTreeMap<u64, (String, u64)>,
    /// The samples, and the index of each of their threads.
    pub samples: Option<(&'a Recording, &'a [u32])>,
    pub annotates: bool,
}

impl Additions<'_> {
    /// Appends the additions after `contents`, creating the file if need be. Whatever an earlier
    /// attempt or the process itself has written is not repeated.
    pub fn write(&self, path: &Path, contents: &Contents) -> io::Result<()> {
        let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
        file.set_len(contents.length)?;
        file.seek(SeekFrom::End(0))?;
        let mut out = BufWriter::new(file);
        if contents.length == 0 {
            out.write_all(self.process.describe(self.program).bytes())?;
        }
        out.write_all(contents.endings(self.end_ns).bytes())?;
        if !self.ranges.is_empty() && !contents.sequences.contains_key(&RANGES_SEQUENCE) {
            out.write_all(self.ranges().buffer().bytes())?;
        }
        let has_samples = contents.sequences.range(samples::FIRST_SEQUENCE..).next().is_some();
        if let Some((recording, indices)) = self.samples.filter(|_| !has_samples) {
            let mut result = Ok(());
            samples::write_tracks(self.process, recording, indices, self.annotates, &mut |bytes| {
                if result.is_ok() {
                    result = out.write_all(bytes);
                }
            });
            result?;
        }
        out.into_inner()?.sync_all()
    }

    /// The open roctx ranges. They all end together, so they nest.
    fn ranges(&self) -> Sequence {
        let name = "roctx ranges";
        let mut sequence = Sequence::new(self.process, RANGES_SEQUENCE, Owner::Process, name);
        sequence.describe_category(0, "rocm_roctx");
        let mut ranges: Vec<_> = self.ranges.values().collect();
        ranges.sort_by_key(|&&(_, begin_ns)| begin_ns);
        let mut event = Event { time_ns: 0, is_stamped: false, annotate: None };
        for &&(ref name, time_ns) in &ranges {
            let label = sequence.label(name, 0);
            event.time_ns = time_ns;
            sequence.begin(label, event);
        }
        let annotate = |to: &mut Annotations| to.add(UNFINISHED, Value::Count(1));
        let time_ns = self.end_ns.max(event.time_ns);
        let end = Event { time_ns, annotate: Some(&annotate), ..event };
        ranges.iter().for_each(|_| sequence.end(Lane::MAIN, end));
        sequence
    }
}
