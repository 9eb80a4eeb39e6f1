//! Tells the program's own functions from those of the libraries that every program calls. A user
//! is helped by "the GPU waits for `load_batch`", and not by "for `read`".

use std::path::Path;

/// The beginnings of the libraries' file names.
const LIBRARIES: &str = "[vdso] ld- libc. libc- libm. libm- libmvec libdl. libdl- libpthread librt. \
    librt- libgcc_s libstdc++ libc++ libgfortran libgomp libomp libiomp libffi libamdhip64 \
    libamd_comgr libhsa libroctracer libroctx librocprof libfile_plugin libomnitrace libmpi \
    libopen- libpmi mca_ libucp libucs libuct libfabric";
/// Parts of the paths of sources that are compiled into the program.
const SOURCES: [&str; 4] = ["/include/c++/", "/usr/include/", "/include/hip/", "/rustc/"];

/// Whether a function of this module and source file is a runtime's.
pub fn has_native(module: &Path, function: &str, file: Option<&str>) -> bool {
    let name = module.file_name().unwrap_or_default().to_string_lossy();
    // A template's name has its result's type before it.
    let qualified = function.split(['<', '(']).next().and_then(|it| it.rsplit(' ').next());
    LIBRARIES.split(' ').any(|library| name.starts_with(library))
        || function == "_start"
        || file.map_or_else(
            || qualified.is_some_and(|name| name.starts_with("std::")),
            |file| SOURCES.iter().any(|part| file.contains(part)),
        )
}

/// Whether a Python file is a part of the standard library.
pub fn has_python(file: &str) -> bool {
    let is_installed = ["/lib/python3.", "/lib64/python3."].iter().any(|part| file.contains(part));
    file.starts_with("<frozen ") || is_installed && !file.contains("-packages/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standard_library_is_known_by_its_module_its_source_or_its_name() {
        let sleep = "void std::this_thread::sleep_for<long>(std::chrono::duration<long> const&)";
        for (module, function, file, expected) in [
            ("/lib/libc.so.6", "read", None, true),
            ("/lib/libcurl.so.4", "curl_easy_perform", None, false),
            ("/app", sleep, None, true),
            ("/app", "sleep_for", Some("/usr/lib/gcc/../../include/c++/12/thread"), true),
            ("/app", "load(std::string)", None, false),
            ("/app", "std::vector<int> load<int>()", Some("/src/load.cpp"), false),
        ] {
            assert_eq!(has_native(module.as_ref(), function, file), expected, "{function}");
        }
    }
}
