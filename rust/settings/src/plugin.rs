//! The settings of `libfile_plugin.so`.

use std::path::PathBuf;

use crate::table::table;

table! {
    /// The settings of `libfile_plugin.so`, which reads no file.
    pub struct PluginSettings {
        /// The folder for the traces.
        output_dir: Option<PathBuf> = "", ["ROCP_OUTPUT_DIR"],
            categories: "io", option: "-d", unset: "standard output";
        /// Cut the kernel names of HIP calls down to the function's own name.
        basenames: bool = "off", ["ROCP_TRUNCATE_NAMES"], categories: "io", option: "--basenames";
        /// Write kernel names in traces as the linker has them, whole and not demangled.
        mangled_names: bool = "off", ["ROCP_MANGLED_NAMES"], categories: "io";
    }
}
