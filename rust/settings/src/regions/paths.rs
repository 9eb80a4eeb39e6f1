//! Where the results go: `<OUTPUT_PATH>[/<launch time>]/[<OUTPUT_PREFIX>]<name>[-<id>].<extension>`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::configuration::Configuration;
use super::names;
use crate::Table;
use crate::tags::{self, Process, Scope};

const TRACE_NAME: &str = "perfetto-trace.proto";

impl Configuration {
    /// The absolute path of one result, such as `wall_clock` with `txt`. Its folder may not exist.
    pub fn output_path(&self, name: &str, extension: &str) -> PathBuf {
        self.in_output_folder(name.as_ref(), extension.as_ref())
    }

    /// The absolute path of the trace. Its folder may not exist.
    pub fn trace_path(&self) -> PathBuf {
        let template = self.settings.perfetto_file.value.as_deref().unwrap_or(TRACE_NAME.as_ref());
        let mut path = self.expand(template);
        let is_whole_path = path.as_os_str().as_bytes().contains(&b'/');
        if path.as_os_str().as_bytes().ends_with(b"/") || path.file_name().is_none() {
            path.push(TRACE_NAME);
        }
        let stem = path.file_stem().unwrap_or_default();
        if !is_whole_path {
            return self.in_output_folder(stem, path.extension().unwrap_or("proto".as_ref()));
        }
        // The user named the file, so it gets a suffix only where processes would share it.
        let scope = tags::scope(template);
        let rank = self.process.rank.filter(|_| self.settings.use_pid.value && scope < Scope::Rank);
        let child = self.child_pid().filter(|_| scope < Scope::Process);
        let name = file_name(stem, [rank, child], path.extension().unwrap_or_default());
        self.start_folder.join(path.with_file_name(name))
    }

    /// The absolute path of a result that merges those of all ranks.
    pub fn merged_path(&self, name: &str, extension: &str) -> PathBuf {
        let name = format!("{name}-all.{extension}");
        let templates = [&self.settings.output_path.value, &self.settings.output_prefix.value];
        match templates.into_iter().all(|template| tags::scope(template) == Scope::Job) {
            true => self.prefixed(name.as_ref()),
            false => self.shared_folder().join(name),
        }
    }

    /// The folder where the ranks leave their data to be merged. One rank's script may run extra
    /// programs, so only equal commands share a folder, unless `ROCP_LAUNCH_ID` is set.
    pub fn ranks_folder(&self) -> PathBuf {
        let is_named = self.process.variable("ROCP_LAUNCH_ID").is_some();
        let command = self.process.expand(if is_named { "%tag%" } else { "%tag%-%args_hash%" });
        self.shared_folder().join(".ranks").join(command)
    }

    /// The leading part of the output folder that is the same in all ranks. It excludes the launch
    /// time, because ranks may start in different minutes.
    fn shared_folder(&self) -> PathBuf {
        let is_shared = |part: &&OsStr| {
            tags::scope(part) == Scope::Job && !part.to_string_lossy().contains("%launch_time%")
        };
        let template: PathBuf =
            self.settings.output_path.value.iter().take_while(is_shared).collect();
        self.start_folder.join(self.expand(&template))
    }

    fn in_output_folder(&self, stem: &OsStr, extension: &OsStr) -> PathBuf {
        let id = self.settings.use_pid.value.then(|| self.process.rank_or_pid());
        let child = self.child_pid().filter(|_| id.is_none() || self.process.rank.is_some());
        self.prefixed(&file_name(stem, [id, child], extension))
    }

    fn prefixed(&self, file_name: &OsStr) -> PathBuf {
        let settings = &self.settings;
        let mut path = self.start_folder.join(self.expand(&settings.output_path.value));
        let template = settings.output_path.value.to_string_lossy();
        if settings.time_output.value && !template.contains("%launch_time%") {
            append(&mut path, &self.process.launch_time);
        }
        let mut name = self.expand(&settings.output_prefix.value).into_os_string();
        if name.to_string_lossy().ends_with(char::is_alphanumeric) {
            name.push("-");
        }
        name.push(file_name);
        append(&mut path, &name);
        path
    }

    /// The process id of a forked child, which must not write its parent's files.
    pub fn child_pid(&self) -> Option<u32> {
        Some(self.process.current_pid()).filter(|&pid| pid != self.first_pid)
    }

    fn expand(&self, template: &Path) -> PathBuf {
        let setting = |key: &str| Some(self.settings.settings()[names::row_of_key(key)?].text());
        expand(template.as_ref(), &self.process, &setting)
    }
}

/// Expands the tags, and a leading `~/`, because no shell expands that in a configuration file.
pub fn expand(
    template: &OsStr,
    process: &Process,
    setting: &dyn Fn(&str) -> Option<OsString>,
) -> PathBuf {
    match (template.as_bytes().strip_prefix(b"~/"), process.variable("HOME")) {
        (Some(rest), Some(home)) => {
            let mut path = PathBuf::from(home);
            append(&mut path, process.expand_with(OsStr::from_bytes(rest), setting).as_ref());
            path
        }
        _ => process.expand_with(template, setting),
    }
}

/// Like `push`, but `more` stays inside `path` even if it starts with `/`.
fn append(path: &mut PathBuf, more: &OsStr) {
    path.push(Path::new(more).strip_prefix("/").unwrap_or(more.as_ref()));
}

fn file_name(stem: &OsStr, ids: [Option<u32>; 2], extension: &OsStr) -> OsString {
    let mut name = stem.to_owned();
    for id in ids.into_iter().flatten() {
        name.push(format!("-{id}"));
    }
    if !extension.is_empty() {
        name.push(".");
        name.push(extension);
    }
    name
}
