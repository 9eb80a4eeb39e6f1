//! Upstream's switches that have only one position here. Asking for the other is refused.

/// A switch, and what the library does whatever it says.
pub struct Fixed {
    /// Its name, without a prefix.
    pub name: &'static str,
    /// The value that describes this library.
    pub value: bool,
    /// The value in the files that omnitrace generates. Such a line must not fail a check.
    pub generated: bool,
    /// Why the other value is refused, and what to use instead.
    pub reason: &'static str,
}

/// Every such switch.
pub const FIXED: [Fixed; 4] = [
    Fixed {
        name: "AUTO_OUTPUT",
        value: true,
        generated: true,
        reason: "results are always written at exit; FILE_OUTPUT and TRACE choose which",
    },
    Fixed {
        name: "ENABLE_SIGNAL_HANDLER",
        value: false,
        generated: true,
        reason: "the program's signals are left alone; after a fatal one, 'rocprof-rs report \
                 FOLDER' writes the results",
    },
    Fixed {
        name: "STACK_CLEARING",
        value: true,
        generated: false,
        reason: "regions that are open at exit are always closed and counted",
    },
    Fixed {
        name: "USE_TEMPORARY_FILES",
        value: true,
        generated: true,
        reason: "journals are always kept in the output folder until exit, so that results \
                 survive a kill",
    },
];

pub fn find(name: &str) -> Option<&'static Fixed> {
    FIXED.iter().find(|fixed| fixed.name == name)
}
