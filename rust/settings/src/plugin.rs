//! The settings of `libfile_plugin.so`.

use std::path::PathBuf;
use std::time::Duration;

use crate::table::table;

table! {
    /// The settings of `libfile_plugin.so`, which reads no file.
    pub struct PluginSettings {
        /// The folder for the traces.
        output_dir: Option<PathBuf> = "", ["ROCP_OUTPUT_DIR"],
            categories: "io", option: "-d", unset: "standard output";
        /// Shorten the kernel names of HIP calls to the bare function name.
        basenames: bool = "off", ["ROCP_TRUNCATE_NAMES"], categories: "io", option: "--basenames";
        /// Write kernel names in traces mangled and in full.
        mangled_names: bool = "off", ["ROCP_MANGLED_NAMES"], categories: "io";
        /// Have roctracer deliver calls every 100 ms if `ROCP_FLUSH_RATE` is not set. If off, it keeps
        /// them in memory until the exit, and a kill loses them.
        auto_flush: bool = "on", ["ROCP_AUTO_FLUSH"], categories: "io";
        /// How long to wait at exit for GPU work, so that HIP reports it; 0 for no limit.
        kernel_timeout: Duration = "10s", ["ROCP_KERNEL_TIMEOUT"], categories: "io";
    }
}
