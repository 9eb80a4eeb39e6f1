//! Builds a run from a few lines of a test.

use rocprof_analysis::critical_path::{self, Path};
use rocprof_model::{
    Api, Builder, Call, Names, Operation, Range, RangeKind, Role, Run, Span, Stream, Work,
};

#[derive(Default)]
pub struct Script {
    names: Names,
    ranges: Vec<Range>,
    calls: Vec<Call>,
    operations: Vec<Operation>,
    thread: u32,
}

impl Script {
    pub fn thread(&mut self, thread: u32) -> &mut Self {
        self.thread = thread;
        self
    }

    pub fn region(&mut self, name: &str, begin: u64, end: u64) -> &mut Self {
        let name = self.names.id(name);
        self.ranges.push(Range::new(RangeKind::Pushed, name, 0, self.thread, Span { begin, end }));
        self
    }

    pub fn call_with(
        &mut self,
        function: &str,
        [begin, end]: [u64; 2],
        stream: Option<u64>,
        argument: u64,
    ) -> &mut Self {
        self.calls.push(Call {
            correlation: self.calls.len() as u64 + 1,
            role: Role::of(function),
            stream: Stream::of(function, stream),
            argument,
            ..Call::new(Api::Hip, self.names.id(function), 0, self.thread, Span { begin, end })
        });
        self
    }

    pub fn call(&mut self, function: &str, begin: u64, end: u64) -> &mut Self {
        self.call_with(function, [begin, end], None, 0)
    }

    /// Adds an operation to the last call.
    pub fn runs(&mut self, name: &str, queue: u64, begin: u64, end: u64) -> &mut Self {
        let work = if name.starts_with("Copy") {
            Work::Copy(Default::default())
        } else {
            Work::Kernel(Default::default())
        };
        let operation = Operation::new(work, self.names.id(name), 0, Span { begin, end });
        let correlation = self.calls.len() as u64;
        self.operations.push(Operation { correlation, gpu: Some(0), queue, ..operation });
        self
    }

    /// A launch that takes 1 ns at `at`, into a stream with a queue of its own.
    pub fn launch(&mut self, at: u64, stream: u64, name: &str, span: [u64; 2]) -> &mut Self {
        self.call_with("hipLaunchKernel", [at, at + 1], Some(stream), 0);
        self.runs(name, stream, span[0], span[1])
    }

    fn run(&self) -> Run {
        let mut builder = Builder::default();
        let source = builder.source("script".into(), None);
        builder.process(source, 0, 0);
        builder.processes[0].thread_names.insert(0, "main".into());
        self.names.iter().for_each(|name| _ = builder.name(name));
        self.ranges.iter().for_each(|&range| builder.range(range));
        self.calls.iter().for_each(|&call| builder.call(call));
        self.operations.iter().for_each(|&operation| builder.operation(operation));
        builder.finish()
    }

    pub fn analyse(&self, workers: usize) -> Path {
        critical_path::of_process(&self.run(), 0, workers)
    }

    /// Each part's kind, name and length.
    pub fn path(&self) -> String {
        let path = self.analyse(2);
        let parts = path.parts.iter().map(|part| {
            let label = path.label(part.chain, &self.names);
            format!("{} {label} {}", path.chains[part.chain].kind.name(), part.span.nanoseconds())
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    pub fn table(&self, rows: usize) -> String {
        self.analyse(1).table(rows, &self.names, None)
    }
}
