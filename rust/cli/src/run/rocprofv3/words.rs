//! Rewrites what rocprofv3's parser accepts and ours cannot: a boolean or a list after an option.
//!
//! rocprofv3 requires `--` before the program. Without one, as in `run --stats true`, such a word is
//! the program.

use std::collections::VecDeque;
use std::ffi::OsString;

use clap::{Arg, Command};

use super::unsupported::{self, Takes};

const FORMATS: [&str; 5] = ["csv", "json", "pftrace", "rocpd", "otf2"];

/// What [`normalise`] has taken out of a command line.
#[derive(Default, PartialEq)]
pub struct Removed {
    /// The options whose feature we lack.
    pub unsupported: Vec<String>,
    /// Whether an option that we have too was written as only rocprofv3 allows, such as `-s`.
    has_its_spelling: bool,
}

/// `words` follow `rocprof-rs run`, whose definition is `run`. The program's are left as they are.
pub fn normalise(
    run: &Command,
    words: impl IntoIterator<Item = OsString>,
) -> (Vec<OsString>, Removed) {
    let mut line =
        Line { rest: words.into_iter().collect(), done: Vec::new(), removed: Removed::default() };
    while let Some(word) = line.next_option() {
        match word.to_str() {
            Some(text) => line.option(run, text),
            None => line.done.push(word),
        }
    }
    (line.done.into_iter().chain(line.rest).collect(), line.removed)
}

struct Line {
    done: Vec<OsString>,
    rest: VecDeque<OsString>,
    removed: Removed,
}

impl Line {
    /// Returns `None` at `--` and at the program's name.
    fn next_option(&mut self) -> Option<OsString> {
        self.rest.front().filter(|&word| is_dashed(word) && word != "--")?;
        self.rest.pop_front()
    }

    fn option(&mut self, run: &Command, word: &str) {
        let (name, attached) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
        if name == "-s" {
            self.mark();
            return self.option(run, &word.replacen("-s", "--sys-trace", 1));
        }
        let Some(argument) = definition(run, name) else {
            return self.unknown(word, name, attached);
        };
        match argument.get_id().as_str() {
            "format" | "output_format" => self.formats(name, attached),
            "pmc" => {
                self.push(word);
                let counters = self.rest.iter().take_while(|word| !is_dashed(word)).count();
                self.done.extend(self.rest.drain(..counters));
            }
            "kernel_iteration_range" | "collection_period"
                if attached.is_none() && !self.list().is_empty() =>
            {
                let ranges = self.take_list().join(",");
                self.push(format!("{name}={ranges}"));
            }
            "stats" | "hip_trace" | "hsa_trace" | "sys_trace" | "list_avail" => {
                match attached.map_or_else(|| self.take_boolean(), boolean) {
                    Some(true) => {
                        self.mark();
                        self.push(name);
                    }
                    Some(false) if name == "--hip-trace" => self.push("--hip-runtime-trace=false"),
                    Some(false) if name == "--hsa-trace" => self.push("--hsa-core-trace=false"),
                    Some(false) => self.mark(),
                    None => self.push(word),
                }
            }
            _ if attached.is_some() || !argument.get_action().takes_values() => self.push(word),
            _ if argument.is_require_equals_set() => match self.take_boolean() {
                Some(value) => self.push(format!("{name}={value}")),
                None => self.push(word),
            },
            _ => {
                self.push(word);
                let has_value = self.rest.front().is_some_and(|next| !is_dashed(next));
                self.done.extend(self.rest.drain(..usize::from(has_value)));
            }
        }
    }

    /// Leaves an option that rocprofv3 lacks too, or one like `-oNAME`, for clap.
    fn unknown(&mut self, word: &str, name: &str, attached: Option<&str>) {
        let Some(known) = unsupported::find(name) else { return self.push(word) };
        match (known.takes, attached) {
            (Takes::Boolean, _) => {
                if attached.map_or_else(|| self.take_boolean(), boolean) == Some(false) {
                    return self.mark();
                }
            }
            (Takes::Value, None) => _ = self.rest.pop_front(),
            (Takes::List, None) => _ = self.take_list(),
            (_, Some(_)) => {}
        }
        self.removed.unsupported.push(name.into());
    }

    /// `-f` is ours too, and is rocprofv3's only with several words or a format that we call otherwise.
    fn formats(&mut self, name: &str, attached: Option<&str>) {
        let is_format = |word: &str| FORMATS.contains(&&*word.to_ascii_lowercase());
        let first = attached.map(OsString::from).or_else(|| self.rest.pop_front());
        let Some(first) = first else { return self.push(name) };
        let mut formats = vec![first.to_string_lossy().into_owned()];
        if self.list().iter().all(|word| is_format(word)) {
            formats.extend(self.take_list());
        }
        let is_ours = formats.len() == 1
            && (!is_format(&formats[0]) || ["csv", "json"].contains(&&*formats[0]));
        if name != "--output-format" && is_ours {
            self.done.extend([name.into(), first]);
        } else if formats.join(",").to_ascii_lowercase().split(',').any(|format| format == "otf2") {
            self.removed.unsupported.push("--output-format=otf2".into());
        } else {
            self.push(format!("--output-format={}", formats.join(",")));
        }
    }

    /// The words before the next option, if `--` is still to come.
    fn list(&self) -> Vec<String> {
        let has_separator = self.rest.iter().any(|word| word == "--");
        let words = self.rest.iter().take_while(|word| has_separator && !is_dashed(word));
        words.map(|word| word.to_string_lossy().into()).collect()
    }

    fn take_list(&mut self) -> Vec<String> {
        let list = self.list();
        self.rest.drain(..list.len());
        list
    }

    fn take_boolean(&mut self) -> Option<bool> {
        let [word] = &self.list()[..] else { return None };
        boolean(word).inspect(|_| _ = self.rest.pop_front())
    }

    fn mark(&mut self) {
        self.removed.has_its_spelling = true;
    }

    fn push(&mut self, word: impl Into<OsString>) {
        self.done.push(word.into());
    }
}

fn definition<'a>(run: &'a Command, name: &str) -> Option<&'a Arg> {
    run.get_arguments().find(|argument| {
        let long = argument.get_all_aliases().into_iter().flatten().chain(argument.get_long());
        let short =
            argument.get_all_short_aliases().into_iter().flatten().chain(argument.get_short());
        let mut names = long.map(|it| format!("--{it}")).chain(short.map(|it| format!("-{it}")));
        names.any(|known| known == name)
    })
}

fn is_dashed(word: &OsString) -> bool {
    word.len() > 1 && word.as_encoded_bytes().starts_with(b"-")
}

fn boolean(word: &str) -> Option<bool> {
    match &*word.to_ascii_lowercase() {
        "y" | "yes" | "t" | "true" | "on" | "1" => Some(true),
        "n" | "no" | "f" | "false" | "off" | "0" => Some(false),
        _ => None,
    }
}
