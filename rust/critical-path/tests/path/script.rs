//! Writes down a run by hand.

use rocprof_critical_path::{Call, Operation, Region, Role, Run, Span, Stream, Thread, analyse};

#[derive(Default)]
pub struct Script {
    pub run: Run,
    names: Vec<String>,
    thread: usize,
    calls: u64,
}

impl Script {
    fn name(&mut self, name: &str) -> u32 {
        let known = self.names.iter().position(|own| own == name);
        known.unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        }) as u32
    }

    fn records(&mut self) -> &mut Thread {
        self.run.threads.resize_with(self.run.threads.len().max(self.thread + 1), Thread::default);
        &mut self.run.threads[self.thread]
    }

    pub fn thread(&mut self, thread: usize) -> &mut Self {
        self.thread = thread;
        self
    }

    pub fn region(&mut self, name: &str, begin: u64, end: u64) -> &mut Self {
        let region = Region { span: Span { begin, end }, name: self.name(name) };
        self.records().regions.push(region);
        self
    }

    pub fn call_with(
        &mut self,
        function: &str,
        [begin, end]: [u64; 2],
        stream: Option<u64>,
        argument: u64,
    ) -> &mut Self {
        self.calls += 1;
        let call = Call {
            span: Span { begin, end },
            name: self.name(function),
            correlation: self.calls,
            role: Role::of(function),
            stream: Stream::of(function, stream),
            argument,
        };
        self.records().calls.push(call);
        self
    }

    pub fn call(&mut self, function: &str, begin: u64, end: u64) -> &mut Self {
        self.call_with(function, [begin, end], None, 0)
    }

    /// Adds an operation to the last call.
    pub fn runs(&mut self, name: &str, queue: u64, begin: u64, end: u64) -> &mut Self {
        let (span, is_copy) = (Span { begin, end }, name.starts_with("Copy"));
        let (name, correlation) = (self.name(name), self.calls);
        self.run.operations.push(Operation { span, name, correlation, is_copy, gpu: 0, queue });
        self
    }

    /// A launch that takes 1 ns at `at`, into a stream with a queue of its own.
    pub fn launch(&mut self, at: u64, stream: u64, name: &str, span: [u64; 2]) -> &mut Self {
        self.call_with("hipLaunchKernel", [at, at + 1], Some(stream), 0);
        self.runs(name, stream, span[0], span[1])
    }

    /// Each part's kind, name and length.
    pub fn path(&self) -> String {
        let path = analyse(&self.run, 2);
        let parts = path.parts.iter().map(|part| {
            let label = path.label(part.chain, &|name| &self.names[name as usize]);
            format!("{} {label} {}", path.chains[part.chain].kind.word(), part.span.nanoseconds())
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    pub fn table(&self, rows: usize) -> String {
        analyse(&self.run, 1).table(rows, &|name| &self.names[name as usize])
    }
}
