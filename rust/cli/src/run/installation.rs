//! Where ROCm's libraries are, and where ours are.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use anyhow::{Context, ensure};
use log::debug;
use rocprof_guest::identity::inherited;
use rocprof_guest::roctracer;

pub const RUNTIME: &str = "libhsa-runtime64.so.1";

static PREFERRED_ROOT: OnceLock<PathBuf> = OnceLock::new();

/// The ROCm installation in `ROCM_PATH`. We never write to it.
pub struct Rocm {
    pub root: PathBuf,
}

/// The libraries that collect dispatches.
pub struct Profiler {
    pub host: PathBuf,
    pub tool: PathBuf,
    pub metrics: PathBuf,
}

/// The libraries that collect traces.
pub struct Tracer {
    pub tool: PathBuf,
    /// `None` unless roctx ranges are traced.
    pub roctx: Option<PathBuf>,
    /// `None` in ROCm 5.2, whose tool needs nothing preloaded and writes the files itself.
    pub library: Option<PathBuf>,
    /// Our plugin, if it was built for this ROCm and this roctracer supports plugins.
    pub plugin: Option<PathBuf>,
}

impl Rocm {
    /// Makes [`Self::find`] take this ROCm. `ROCM_PATH` is left alone, because the program may read it.
    pub fn prefer(root: PathBuf) {
        PREFERRED_ROOT.get_or_init(|| root);
    }

    pub fn find() -> anyhow::Result<Self> {
        let named = PREFERRED_ROOT.get().cloned().or_else(|| Some(inherited("ROCM_PATH")?.into()));
        let root = std::path::absolute(named.unwrap_or("/opt/rocm".into()))?;
        let shown = root.display();
        ensure!(root.is_dir(), "there is no ROCm in {shown}; set ROCM_PATH, or load ROCm's module");
        ensure!(
            !root.to_string_lossy().contains([' ', ':', '"', '\\']),
            "the runtime cannot load libraries from {shown}, whose name has a space, colon, quote \
             or backslash; set ROCM_PATH to a link to it"
        );
        debug!("using the ROCm in {shown}");
        Ok(Self { root })
    }

    pub fn library(&self, name: &str) -> Option<PathBuf> {
        let candidates = ["lib", "lib64"].map(|lib| self.root.join(lib).join(name));
        let found = candidates.into_iter().find(|path| path.is_file());
        debug!("looked for {name}: {found:?}");
        found
    }

    pub fn missing(&self, name: &str, package: &str) -> String {
        let root = self.root.display();
        format!(
            "{root}/lib has no {name}; install ROCm's package {package}, or set ROCM_PATH to a \
             ROCm that has it"
        )
    }

    /// Linux distributions install the runtime on the loader's search path, so a bare name is the
    /// fallback.
    pub fn runtime(&self) -> PathBuf {
        self.library(RUNTIME).unwrap_or(RUNTIME.into())
    }

    fn part_of_v1(&self, name: &str) -> anyhow::Result<PathBuf> {
        self.library(name).with_context(|| self.missing(name, "rocprofiler"))
    }

    /// librocprofiler64, whose name has no version before ROCm 5.6.
    pub fn v1_host(&self) -> anyhow::Result<PathBuf> {
        self.part_of_v1("librocprofiler64.so.1")
            .or_else(|error| self.library("librocprofiler64.so").ok_or(error))
    }

    /// `metrics` is a file to use in place of ROCm's.
    pub fn profiler(&self, metrics: Option<&Path>) -> anyhow::Result<Profiler> {
        let host = self.v1_host()?;
        let metrics =
            metrics.map_or_else(|| self.part_of_v1("rocprofiler/metrics.xml"), metrics_file)?;
        let tool = find_our_library("rocprofiler", "librocprof-tool.so")?;
        Ok(Profiler { host, tool, metrics })
    }

    pub fn tracer(&self, with_roctx: bool) -> anyhow::Result<Tracer> {
        let required = |name| self.library(name).with_context(|| self.missing(name, "roctracer"));
        let tool = required("roctracer/libroctracer_tool.so");
        let library = required(roctracer::SONAME);
        // ROCm 5.2 has version 1 of the library, and its tool may have either name.
        let old_tool = self.root.join("roctracer/tool/libtracer_tool.so");
        if library.is_err() && (old_tool.is_file() || self.library(roctracer::OLD_SONAME).is_some())
        {
            let tool = if old_tool.is_file() { old_tool } else { tool? };
            return Ok(Tracer { tool, roctx: None, library: None, plugin: None });
        }
        Ok(Tracer {
            tool: tool?,
            roctx: with_roctx.then(|| required("libroctx64.so")).transpose()?,
            library: Some(library?),
            plugin: find_our_library("roctracer", "libfile_plugin.so")
                .ok()
                .filter(|plugin| self.matches_headers(plugin)),
        })
    }

    /// The plugin decodes call arguments with the struct layouts of the headers that it was built
    /// against. The build stores their checksums beside it, in `sha256sum`'s format.
    pub fn matches_headers(&self, plugin: &Path) -> bool {
        let checksums = fs::read_to_string(plugin.with_extension("sha256")).unwrap_or_default();
        checksums.lines().filter_map(|line| line.split_once("  ")).all(|(checksum, header)| {
            fs::read(self.root.join(header)).is_ok_and(|text| {
                hmac_sha256::Hash::hash(&text).map(|byte| format!("{byte:02x}")).concat()
                    == checksum
            })
        })
    }
}

/// The absolute path of the file that `-m` names.
pub fn metrics_file(path: &Path) -> anyhow::Result<PathBuf> {
    path.canonicalize().with_context(|| format!("-m {}", path.display()))
}

/// The library that is preloaded into every process of a run. It loads the others if the program
/// has changed `HSA_TOOLS_LIB`, and saves their records at `_exit` and `exec`.
pub fn preload_library() -> anyhow::Result<PathBuf> {
    find_our_library("rocprof-rs", "librocprof-preload.so")
}

/// Fails if the executable has none of our libraries, as after `pip install` or `cargo install`. This
/// comes before the search for ROCm, because installing ROCm would not help.
pub fn require_our_libraries() -> anyhow::Result<()> {
    ensure!(
        preload_library().is_ok() || find_our_library("rocprofiler", "librocprof-tool.so").is_ok(),
        "{} is installed without its libraries, so it reads profiles but cannot collect them; on a \
         machine with ROCm, install rocprof-tool's .deb, .rpm or tarball, and use its rocprof-rs",
        env::current_exe().context("cannot tell where rocprof-rs is")?.display()
    );
    Ok(())
}

/// The library behind `--sample`, `--mpi` and `--regions`.
pub fn region_library() -> anyhow::Result<PathBuf> {
    find_our_library("", super::cpu::LIBRARY)
}

/// Looks under the executable's install prefix or, if the executable is `cargo/release/rocprof-rs`
/// in a CMake build folder, in that folder.
pub fn find_our_library(folder: &str, name: &str) -> anyhow::Result<PathBuf> {
    let program = env::current_exe().context("cannot tell where rocprof-rs is")?;
    let above = |levels| program.ancestors().nth(levels).unwrap_or(Path::new("/"));
    let installed = above(2).join("lib").join(folder).join(name);
    let built = above(2).ends_with("cargo").then(|| above(3).join(name));
    built.into_iter().chain([installed.clone()]).find(|path| path.is_file()).with_context(|| {
        format!("{} is missing; install it with 'cmake --install'", installed.display())
    })
}
