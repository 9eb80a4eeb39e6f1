//! The filters that select dispatches.

use regex::bytes::{Regex, RegexBuilder};

use crate::kernel_names::KernelNames;
use crate::ranges::{Ranges, list_items};

/// The filters, in the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterKind {
    /// By the dispatch's index.
    Range,
    /// By the GPU's index among those that the process sees.
    Gpu,
    /// By parts of the kernel's name.
    Kernel,
    /// By a regular expression that the name must match.
    Include,
    /// By a regular expression that the name must not match.
    Exclude,
    /// By the dispatch's index among the calls of its kernel.
    Calls,
}

impl FilterKind {
    /// Every kind.
    pub const ALL: [Self; 6] =
        [Self::Range, Self::Gpu, Self::Kernel, Self::Include, Self::Exclude, Self::Calls];

    /// The attribute of `<metric>` that sets it.
    pub fn attribute(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::Gpu => "gpu_index",
            Self::Kernel => "kernel",
            Self::Include => "kernel_include",
            Self::Exclude => "kernel_exclude",
            Self::Calls => "kernel_calls",
        }
    }
}

/// A dispatch is profiled if it passes every filter that is set.
#[derive(Clone, Debug, Default)]
pub struct Filters {
    /// [`FilterKind::Range`]
    pub dispatches: Option<Ranges>,
    /// [`FilterKind::Gpu`]
    pub gpus: Option<Ranges>,
    /// [`FilterKind::Calls`]
    pub calls: Option<Ranges>,
    names: KernelNames,
    include: Option<Regex>,
    exclude: Option<Regex>,
    /// What the user wrote for each kind.
    written: [Option<String>; FilterKind::ALL.len()],
}

impl Filters {
    /// Whether the `gpu` filter selects the GPU with this index among those that the process sees.
    pub fn wants_gpu(&self, index: usize) -> bool {
        self.gpus.as_ref().is_none_or(|wanted| wanted.contains(index as u64))
    }

    /// Sets one filter from the user's text; an empty text switches it off.
    pub fn set(&mut self, kind: FilterKind, text: &str) -> Result<(), String> {
        let given = Some(text.trim()).filter(|text| !text.is_empty());
        let listed = given.filter(|text| list_items(text).next().is_some());
        match kind {
            FilterKind::Range => self.dispatches = listed.map(str::parse).transpose()?,
            FilterKind::Gpu => self.gpus = listed.map(str::parse).transpose()?,
            FilterKind::Calls => self.calls = listed.map(str::parse).transpose()?,
            FilterKind::Kernel => self.names = text.parse()?,
            FilterKind::Include => self.include = given.map(name_pattern).transpose()?,
            FilterKind::Exclude => self.exclude = given.map(name_pattern).transpose()?,
        }
        self.written[kind as usize] = Some(text.into());
        Ok(())
    }

    /// The user's text for a filter, which may be empty; `None` if it was never set.
    pub fn text(&self, kind: FilterKind) -> Option<&str> {
        self.written[kind as usize].as_deref()
    }

    /// The first name filter that excludes this kernel.
    pub fn rejects_name(&self, name: &[u8]) -> Option<FilterKind> {
        if !self.names.matches(name) {
            Some(FilterKind::Kernel)
        } else if self.include.as_ref().is_some_and(|include| !include.is_match(name)) {
            Some(FilterKind::Include)
        } else {
            self.exclude
                .as_ref()
                .filter(|exclude| exclude.is_match(name))
                .map(|_| FilterKind::Exclude)
        }
    }
}

/// A regular expression for kernels' names.
pub fn name_pattern(text: &str) -> Result<Regex, String> {
    // Names are bytes. Without Unicode, `.` matches any of them and `\w` needs no tables.
    RegexBuilder::new(text).unicode(false).build().map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 3] =
        ["copy(double*, int) [clone .kd]", "copy(float*, int) [clone .kd]", "void gemm<4>(int)"];

    fn kept(settings: &[(FilterKind, &str)]) -> Vec<usize> {
        let mut filters = Filters::default();
        settings.iter().for_each(|(kind, text)| filters.set(*kind, text).unwrap());
        (0..NAMES.len()).filter(|&n| filters.rejects_name(NAMES[n].as_bytes()).is_none()).collect()
    }

    #[test]
    fn parts_of_names() {
        for (text, expected) in [
            ("", vec![0, 1, 2]),
            (" , ", vec![0, 1, 2]),
            ("float,,void gemm,", vec![1, 2]),
            ("copy(double*, int)", vec![0]),
            ("\"copy(double*,int),[clone,.kd]\"", vec![0]),
            ("\"copy(float*, int)\",gemm", vec![1, 2]),
        ] {
            assert_eq!(kept(&[(FilterKind::Kernel, text)]), expected, "{text}");
        }
    }

    #[test]
    fn regular_expressions() {
        assert_eq!(kept(&[(FilterKind::Include, r"(?i)^COPY|<\d{2,}>")]), [0, 1]);
        assert_eq!(kept(&[(FilterKind::Include, "^copy"), (FilterKind::Exclude, "dou.le")]), [1]);
        let error = Filters::default().set(FilterKind::Exclude, "f(").unwrap_err();
        assert!(error.contains("unclosed group"), "{error}");
    }
}
