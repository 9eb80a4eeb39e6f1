//! The completion handler: from a finished context to its record.

use rocprof_records::results::{self, Times};

use super::{Flight, Run, Wanted};
use crate::host::{Host, HostError};
use crate::thread_trace;

impl<H: Host> Run<H> {
    #[inline]
    pub fn on_handler(&self, slot: usize) {
        self.note_handler_thread();
        self.collect_ready(Some(slot));
    }

    #[inline]
    pub(super) fn collect_ready(&self, fired: Option<usize>) {
        self.flights.collect(
            fired,
            |flight| flight.record.as_ref().is_none_or(|record| self.host.times(record).is_some()),
            |flight| self.collect(flight),
        );
    }

    /// Writes the record. Returns the context, with its pool, if it can measure another dispatch.
    #[inline]
    fn collect(&self, mut flight: Box<Flight<H>>) -> Option<(usize, Box<Flight<H>>)> {
        let times = flight.record.take().and_then(|record| {
            let times = self.host.times(&record);
            self.host.free_record(record);
            times
        });
        let mut reusable = self.plan.reuses_contexts && times.is_some();
        if let Some(wanted) = &flight.wanted
            && let Err(error) = self.write(wanted, &mut flight.context, times)
        {
            self.stop(format!("a host error: {error}"));
            reusable = false;
        }
        if reusable {
            return Some((flight.pool, flight));
        }
        self.host.close(flight.context);
        None
    }

    #[inline]
    fn write(
        &self,
        wanted: &Wanted,
        context: &mut H::Context,
        times: Option<Times>,
    ) -> Result<(), HostError> {
        let features = self.plan.features(Some(wanted.set));
        if features.measures() {
            self.host.read(context)?;
        }
        let trace =
            features.trace.zip(features.trace.map(|_| self.host.trace(context)).transpose()?);
        if let Some((_, chunks)) = &trace
            && let Some(folder) = self.output.absolute_folder()
            && let Err(error) =
                thread_trace::write(folder, wanted.launch.index, &wanted.kernel.name, chunks)
        {
            // A record would promise files that are not there, so it is counted as lost.
            self.output.report_failure(&error);
            return Ok(());
        }

        self.output.write(|out| {
            wanted.kernel.format.write(
                out,
                &wanted.launch,
                times.filter(|_| self.plan.writes_times),
            );
            if self.plan.verbose {
                self.host.hardware_values(context, |name, value| {
                    results::write_counter(out, name, value)
                });
            }
            for (place, name) in features.counters.iter().enumerate() {
                let missing = || HostError(format!("it gave no value for {name}"));
                let value = self.host.value(context, place).ok_or_else(missing)?;
                results::write_counter(out, name.as_bytes(), value);
            }
            if let Some((trace, chunks)) = &trace {
                let sizes = chunks.iter().map(|chunk| (chunk.engine, chunk.data.len()));
                if trace.copy {
                    results::write_trace_total(out, &trace.name, sizes.map(|(_, size)| size).sum());
                } else {
                    results::write_trace_engines(out, &trace.name, sizes);
                }
            }
            Ok(())
        })
    }

    /// With no counters and no times, the record is complete when the kernel is dispatched.
    #[inline]
    pub(super) fn write_unmeasured(&self, wanted: &Wanted) {
        let Ok(()) = self.output.write(|out| {
            wanted.kernel.format.write(out, &wanted.launch, None);
            Ok::<(), std::convert::Infallible>(())
        });
    }
}
