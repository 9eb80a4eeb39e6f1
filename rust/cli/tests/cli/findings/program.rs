//! An imagined HIP program, which writes the raw files that tracing it would give.

use std::fmt::Write;

use serde_json::Value;

use crate::harness::Outcome;

pub const US: u64 = 1000;
pub const MS: u64 = 1000 * US;
/// The time of a launch's call, and from its return until an idle GPU begins the work.
pub const CALL: u64 = 4 * US;
pub const LATENCY: u64 = 6 * US;
/// From the end of the work until a call that waited for it returns.
pub const WAKING: u64 = 20 * US;
pub const BEGIN: u64 = 1000 * MS;

#[derive(Clone, Default)]
pub struct Program {
    pub now: u64,
    /// Where later work goes.
    pub gpu: u32,
    pub stream: usize,
    /// When each stream has done its work.
    pub done: [u64; 2],
    pub pid: u32,
    id: u64,
    calls: String,
    operations: String,
    ranges: String,
    dispatches: String,
}

impl Program {
    pub fn new() -> Self {
        Self { now: BEGIN, pid: 7, ..Self::default() }
    }

    pub fn looping(iterations: u64, mut body: impl FnMut(&mut Self, u64)) -> Self {
        let mut program = Self::new();
        (0..iterations).for_each(|at| body(&mut program, at));
        program
    }

    fn record(&mut self, call: &str, end: u64) {
        let (begin, pid) = (std::mem::replace(&mut self.now, end), self.pid);
        self.id += 1;
        writeln!(self.calls, "{begin}:{end} {pid}:{pid} {call} :{}", self.id).unwrap();
    }

    /// Runs work for the next call, and returns when it begins.
    fn run(&mut self, name: &str, length: u64) -> u64 {
        let begin = self.done[self.stream].max(self.now + CALL + LATENCY);
        self.done[self.stream] = begin + length;
        let Self { gpu, stream, pid, id, .. } = *self;
        writeln!(
            self.operations,
            "{begin}:{} {gpu}:{stream} {name}:{}:{pid}",
            begin + length,
            id + 1
        )
        .unwrap();
        begin
    }

    pub fn launch(&mut self, name: &str, length: u64) -> &mut Self {
        let (begin, index) = (self.run(name, length), self.dispatches.lines().count());
        let Self { gpu, stream, pid, now, .. } = *self;
        let end = begin + length;
        writeln!(
            self.dispatches,
            "{index},{name},{gpu},{stream},{pid},{pid},{now},{begin},{end},{end}"
        )
        .unwrap();
        self.record(
            &format!("hipLaunchKernel(stream={:#x}) kernel={name}", stream + 8),
            now + CALL,
        );
        self
    }

    /// A copy to the GPU, for which the call waits if `blocks`.
    pub fn copy(&mut self, function: &str, bytes: u64, length: u64, blocks: bool) -> &mut Self {
        self.run("CopyHostToDevice", length);
        let end = if blocks { self.done[self.stream] + WAKING } else { self.now + CALL };
        let stream = self.stream + 8;
        self.record(
            &format!("{function}(dst=0x1, src=0x2, sizeBytes={bytes}, kind=1, stream={stream:#x})"),
            end,
        );
        self
    }

    /// A further part of the next copy, as when the runtime splits one.
    pub fn part_of_copy(&mut self, length: u64) -> &mut Self {
        self.run("CopyHostToDevice", length);
        self
    }

    pub fn call(&mut self, function: &str, length: u64) -> &mut Self {
        self.record(&format!("{function}()"), self.now + length);
        self
    }

    /// A call that returns when all work is done.
    pub fn wait(&mut self, function: &str) -> &mut Self {
        self.call(function, self.done[0].max(self.done[1]).saturating_sub(self.now) + WAKING)
    }

    pub fn sync(&mut self) -> &mut Self {
        self.wait("hipDeviceSynchronize")
    }

    pub fn host(&mut self, length: u64) -> &mut Self {
        self.now += length;
        self
    }

    pub fn range(&mut self, name: &str, body: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let pid = self.pid;
        writeln!(self.ranges, "{} {pid}:{pid} 1:0:\"{name}\"", self.now).unwrap();
        body(self).now += 1;
        writeln!(self.ranges, "{} {pid}:{pid} 2:0:\"\"", self.now).unwrap();
        self
    }

    pub fn files(&self, folder: &str) -> Vec<(String, String)> {
        let files =
            [("hip_api", &self.calls), ("hcc_ops", &self.operations), ("roctx", &self.ranges)];
        let present = files.into_iter().filter(|(_, text)| !text.is_empty());
        present
            .map(|(kind, text)| (format!("{folder}/{}_{kind}_trace.txt", self.pid), text.clone()))
            .collect()
    }

    /// What `rocprof --timestamp on` would give, which has no calls.
    pub fn csv(&self) -> String {
        format!(
            "Index,KernelName,gpu-id,queue-id,pid,tid,DispatchNs,BeginNs,EndNs,CompleteNs\n{}",
            self.dispatches
        )
    }

    pub fn summary(&self) -> Value {
        summary_of(&self.files("t"), "")
    }
}

pub fn run_among(files: &[(String, String)], arguments: &str) -> Outcome {
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text)).collect();
    Outcome::among(&files, arguments)
}

/// The summary of the folder `t` among these files. `options` begin with a space.
#[track_caller]
pub fn summary_of(files: &[(String, String)], options: &str) -> Value {
    run_among(files, &format!("report t -f summary-json -o r{options}"))
        .succeeded()
        .json("r.summary.json")
}
