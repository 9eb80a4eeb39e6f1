//! A folder with `in/`, `out/` and `src/`, in which the command runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rocprof_test_hosts::decoder::{CodeObject, assemble, stand_in};
use rocprof_test_support::Finished;
use serde_json::Value;

/// The output folder of [`Case::trace`]'s dispatch 1.
pub const FIRST: &str = "ui_output_agent_7_dispatch_1";

/// A wave of one instruction that needs no code.
pub const BARE_WAVE: &str = "gfx 9 wave 1 0 0 0 10 20 instruction 6 0 4 10 0 0 send 1 1";

pub struct Case {
    folder: tempfile::TempDir,
}

/// A wave that runs straight through the function at that address.
pub fn walk(address: u64, id: u64) -> String {
    format!("gfx 9 wave 1 0 0 0 1000 1000 walk {address} {id} 1 send 1 1 ")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Each file's name and text.
pub fn contents(folder: &Path) -> BTreeMap<String, String> {
    let files =
        fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|file| file.path().is_file());
    files
        .map(|file| {
            (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
        })
        .collect()
}

impl Case {
    pub fn new() -> Self {
        let case = Self { folder: tempfile::tempdir().unwrap() };
        fs::create_dir(case.path("in")).unwrap();
        case
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn trace(&self, engine: u32, dispatch: u32, script: &str) {
        self.write(&format!("in/41_7_shader_engine_{engine}_{dispatch}.att"), script);
    }

    pub fn object_path(&self, id: u64) -> PathBuf {
        self.path(&format!("in/41_gfx90a_code_object_id_{id}.out"))
    }

    /// The test kernels for gfx90a, as code object 1.
    pub fn compile(&self) -> CodeObject {
        CodeObject::compile("gfx90a", &self.path("src"), self.object_path(1))
    }

    /// A gfx90a code object with a function `k` at 4096, and what follows it.
    pub fn assemble(&self, id: u64, body: &str, after: &str) {
        let text = format!(".type k,@function\nk:\n{body}\n.size k, .-k\n{after}\n");
        assemble(15, "gfx90a", &text, 4096, &self.object_path(id));
    }

    /// The command, in an environment where no decoder can be found.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rocprof-rs"));
        command.arg("att").current_dir(self.folder.path()).env("ROCM_PATH", self.path("rocm"));
        command.env_remove("LD_LIBRARY_PATH").env_remove("ROCPROF_ATT_LIBRARY_PATH");
        command
    }

    pub fn decode_command(&self, interface: &str, options: &[&str]) -> Command {
        let mut command = self.command();
        command.args(["in", "-o", "out", "--decoder"]).arg(stand_in(interface)).args(options);
        command
    }

    pub fn attempt(&self, interface: &str, options: &[&str]) -> Finished {
        rocprof_test_support::run(&mut self.decode_command(interface, options))
    }

    #[track_caller]
    pub fn decode_with(&self, interface: &str, options: &[&str]) -> Finished {
        let finished = self.attempt(interface, options);
        assert_eq!(finished.status, 0, "{}", finished.stderr);
        finished
    }

    #[track_caller]
    pub fn decode(&self, options: &[&str]) -> Finished {
        self.decode_with("CURRENT", options)
    }

    /// A file below `out/`.
    #[track_caller]
    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path("out").join(name)).unwrap()
    }

    /// A file of the first dispatch, which must be compact and have its keys in order.
    #[track_caller]
    pub fn json(&self, stem: &str) -> Value {
        let text = self.text(&format!("{FIRST}/{stem}.json"));
        let mut value: Value = serde_json::from_str(&text).unwrap();
        value.sort_all_objects();
        assert_eq!(value.to_string(), text);
        value
    }

    /// One column of the first dispatch's `code.json`.
    pub fn column(&self, index: usize) -> Vec<Value> {
        self.json("code")["code"].as_array().unwrap().iter().map(|row| row[index].clone()).collect()
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}
