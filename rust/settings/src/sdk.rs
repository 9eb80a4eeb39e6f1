//! What `rocprof-rs run` asks `libsdk-tool.so` to collect. Its other settings are the tool library's.

/// The internal variable that holds a [`Domains`].
pub const VARIABLE: &str = "ROCP_SDK_DOMAINS";

/// The kinds of record that a process writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Domains {
    /// Dispatch records, with their counters.
    pub dispatches: bool,
    /// HIP calls.
    pub hip: bool,
    /// HSA calls.
    pub hsa: bool,
    /// RCCL calls.
    pub rccl: bool,
    /// roctx ranges and marks.
    pub roctx: bool,
    /// The kernels and copies of HIP calls.
    pub operations: bool,
    /// The copies of HSA calls.
    pub copies: bool,
}

impl Domains {
    fn fields(&mut self) -> [(&'static str, &mut bool); 7] {
        [
            ("dispatches", &mut self.dispatches),
            ("hip", &mut self.hip),
            ("hsa", &mut self.hsa),
            ("rccl", &mut self.rccl),
            ("roctx", &mut self.roctx),
            ("operations", &mut self.operations),
            ("copies", &mut self.copies),
        ]
    }

    /// Reads what [`Self::text`] has written.
    pub fn parse(text: &str) -> Self {
        let mut domains = Self::default();
        for (name, is_on) in domains.fields() {
            *is_on = text.split(',').any(|word| word == name);
        }
        domains
    }

    /// The value of [`VARIABLE`].
    pub fn text(mut self) -> String {
        let on = self.fields().into_iter().filter_map(|(name, is_on)| is_on.then_some(name));
        on.collect::<Vec<_>>().join(",")
    }

    /// Whether there is anything but dispatch records.
    pub fn has_traces(self) -> bool {
        Self { dispatches: false, ..self } != Self::default()
    }
}
