//! The two upstream projects that the region library replaces.

/// Which project's name the library has. Either flavour reads the settings of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// `libomnitrace-user.so`.
    Omnitrace,
    /// `librocprof-sys-user.so`.
    RocprofSys,
}

/// The prefixes of variables. Where both are set, the first wins.
pub const PREFIXES: [&str; 2] = [Flavour::RocprofSys.prefix(), Flavour::Omnitrace.prefix()];

impl Flavour {
    /// What the names of its settings start with.
    pub const fn prefix(self) -> &'static str {
        match self {
            Self::Omnitrace => "OMNITRACE_",
            Self::RocprofSys => "ROCPROFSYS_",
        }
    }

    /// Its name in JSON files.
    pub fn project(self) -> &'static str {
        match self {
            Self::Omnitrace => "omnitrace",
            Self::RocprofSys => "rocprofiler-systems",
        }
    }
}
