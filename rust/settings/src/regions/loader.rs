//! Applies the files and the environment to the defaults, and records what cannot be used.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::configuration::Configuration;
use super::fixed::{self, Fixed};
use super::flavour::{Flavour, PREFIXES};
use super::notice::{NoticeList, Severity};
use super::table::RegionSettings;
use super::values::{Component, Mode};
use super::{names, paths, upstream};
use crate::tags::Process;
use crate::{Origin, Setting, Table, Value, os, suggest};

/// The settings while they are being loaded.
pub struct Loader {
    pub process: Process,
    pub files: Vec<PathBuf>,
    pub mistakes: NoticeList,
    flavour: Flavour,
    settings: RegionSettings,
    /// For each assigned row, the key that was used and its index among the row's names.
    keys: BTreeMap<usize, (String, usize)>,
    /// The lines that set variables with `$env:NAME = value`.
    exports: BTreeMap<String, Origin>,
    /// For each upstream setting that we do not implement, its last assignment if that enabled it.
    unimplemented: BTreeMap<String, Option<(String, Origin)>>,
    /// For each switch with one position, its last assignment if that asked for the other.
    refused: BTreeMap<&'static str, Option<(&'static Fixed, String, Origin)>>,
    unknown: NoticeList,
    no_effect: NoticeList,
}

impl Loader {
    pub fn new(flavour: Flavour, process: Process) -> Self {
        Self {
            process,
            files: Vec::new(),
            mistakes: NoticeList::default(),
            flavour,
            settings: RegionSettings::initial(flavour),
            keys: BTreeMap::new(),
            exports: BTreeMap::new(),
            unimplemented: BTreeMap::new(),
            refused: BTreeMap::new(),
            unknown: NoticeList::default(),
            no_effect: NoticeList::default(),
        }
    }

    /// The variables that are set for any of `names`, the one that wins first.
    pub fn variables_for(&self, names: &[&str]) -> Vec<(String, OsString)> {
        let variables =
            names.iter().flat_map(|name| PREFIXES.map(|prefix| [prefix, name].concat()));
        let with_value = |name: String| Some((name.clone(), self.process.variable(&name)?.into()));
        let mut set: Vec<_> = variables.filter_map(with_value).collect();
        set.sort_by_key(|(name, _)| self.exports.contains_key(name));
        set
    }

    fn origin_of(&self, variable: &str) -> Origin {
        self.exports.get(variable).cloned().unwrap_or_else(|| Origin::Variable(variable.into()))
    }

    /// Expands the tags of a path, with the settings that have been read so far.
    pub fn expand(&self, template: &OsStr) -> PathBuf {
        paths::expand(template, &self.process, &|key| self.setting_text(key))
    }

    /// The value so far of the setting that `key` names.
    pub fn setting_text(&self, key: &str) -> Option<OsString> {
        let row = names::row_of_key(key)?;
        let set = self.variables_for(RegionSettings::DEFINITIONS[row].variables).into_iter().next();
        Some(set.map_or_else(|| self.settings.settings()[row].text(), |(_, text)| text))
    }

    /// Applies `$env:NAME = value`. Only the loader and the tags see it, because `setenv` is not
    /// safe in a multithreaded program.
    pub fn export(&mut self, name: &str, value: &str, origin: &Origin) {
        if self.process.variable(name).is_some() {
            return;
        }
        self.process.variables.insert(name.into(), value.into());
        self.exports.insert(name.into(), origin.clone());
        if names::split_variable(name).is_none() {
            self.no_effect.add(origin, || {
                format!("{name} is set for the configuration alone; the program does not see it")
            });
        }
    }

    /// Applies one `key = value` of a file.
    pub fn assign_key(&mut self, key: &str, value: &str, origin: &Origin) {
        let (_, name) = names::split_key(key);
        let Some((row, alias_index)) = names::find(&name) else {
            return self.assign_unknown(key, &name, value.as_ref(), origin);
        };
        let before = self.settings.setting_mut(row).origin();
        let same_file =
            matches!((before, origin), (Origin::File(a, _), Origin::File(b, _)) if a == b);
        // Generated files list a setting under both its new and its old name. The new name wins.
        if let Some((later, _)) = self.keys.get(&row).filter(|key| same_file && key.1 < alias_index)
        {
            let mut scratch = RegionSettings::default();
            let (ignored, kept) = (scratch.setting_mut(row), self.settings.settings()[row].text());
            if !value.is_empty()
                && (ignored.assign(value.as_ref(), origin).is_err() || ignored.text() != kept)
            {
                self.no_effect
                    .add(&describe_origin(key, origin), || format!("overridden by {later}"));
            }
            return;
        }
        let setting = self.settings.setting_mut(row);
        match setting.assign(value.as_ref(), origin) {
            Ok(()) => drop(self.keys.insert(row, (key.into(), alias_index))),
            Err(_) if value.is_empty() => {}
            Err(invalid) => self.mistakes.add(origin, || format!("{key}: {invalid}")),
        }
    }

    /// Records a key or variable that is not in our table.
    fn assign_unknown(&mut self, key: &str, name: &str, value: &OsStr, origin: &Origin) {
        if let Some(fixed) = fixed::find(name) {
            match bool::parse(value) {
                Some(asked) => {
                    let refused = asked != fixed.value;
                    self.refused
                        .insert(fixed.name, refused.then(|| (fixed, key.into(), origin.clone())));
                }
                None if value.is_empty() => {}
                None => self.mistakes.add(&describe_origin(key, origin), || {
                    format!("expected {}, found '{}'", bool::EXPECTED, value.display())
                }),
            }
        } else if let Some(default) = upstream::default_of(name) {
            let on = upstream::is_enabled(value, default);
            self.unimplemented.insert(name.into(), on.then(|| (key.into(), origin.clone())));
        } else if !upstream::is_internal(name) {
            let flavour = self.flavour;
            self.unknown.add(&describe_origin(key, origin), || {
                not_a_setting(names::nearest_key(key, flavour))
            });
        }
    }

    fn apply_environment(&mut self) {
        for (row, definition) in RegionSettings::DEFINITIONS.iter().enumerate() {
            let mut overridden: Option<(String, OsString)> = None;
            for (name, text) in self.variables_for(definition.variables).into_iter().rev() {
                let origin = self.origin_of(&name);
                let setting = self.settings.setting_mut(row);
                if let Err(invalid) = setting.assign(&text, &origin) {
                    self.mistakes.add(&describe_origin(&name, &origin), || invalid);
                    continue;
                }
                if let Some((loser, _)) = overridden.filter(|(_, text)| *text != setting.text()) {
                    let location = describe_origin(&loser, &self.origin_of(&loser));
                    self.no_effect.add(&location, || format!("overridden by {name}"));
                }
                overridden = Some((name.clone(), self.settings.setting_mut(row).text()));
                self.keys.insert(row, (name, 0));
            }
        }
    }

    fn check_other_variables(&mut self) {
        for (variable, value) in self.process.variables.clone() {
            let origin = self.origin_of(&variable);
            match names::split_variable(&variable) {
                _ if value.is_empty() => {}
                Some((_, name)) if names::find(name).is_some() || names::is_install_path(name) => {}
                Some((_, name)) => self.assign_unknown(&variable, name, &value, &origin),
                None => {
                    if let Some(suggestion) = names::misspelt_prefix(&variable) {
                        self.unknown.add(&describe_origin(&variable, &origin), || {
                            not_a_setting(suggestion)
                        });
                    }
                }
            }
        }
    }

    /// Reports the list items that are ignored. The other items still apply.
    fn check_lists(&mut self) {
        let RegionSettings { timemory_components, enable_categories, disable_categories, .. } =
            &self.settings;
        let Setting { value: components, origin } = timemory_components;
        for name in components.iter().filter(|name| Component::parse(name.as_ref()).is_none()) {
            match suggest::close_match(name, Component::WORDS.iter().copied()) {
                Some(suggestion) => self.mistakes.add(origin, || {
                    format!("'{name}' is not a component{}", suggest::hint(name, [suggestion]))
                }),
                None => self.no_effect.add(origin, || {
                    format!("'{name}' is not measured; a component is {}", Component::EXPECTED)
                }),
            }
        }
        for Setting { value: categories, origin } in [enable_categories, disable_categories] {
            for name in categories {
                if let Some(suggestion) = upstream::misspelt_category(name) {
                    let hint = suggest::hint(name, [suggestion]);
                    self.unknown
                        .add(origin, || format!("'{name}' is not a standard category{hint}"));
                }
            }
        }
    }

    fn check_for_no_effect(&mut self) {
        let RegionSettings { suppress_config, config_file, trace, profile, .. } = &self.settings;
        let late = [(suppress_config.value, &suppress_config.origin), (true, &config_file.origin)];
        for (asks, origin) in late {
            if asks && matches!(origin, Origin::File(..)) {
                self.no_effect.add(origin, || "only the environment can choose the files to read");
            }
        }
        let RegionSettings { mode, use_sampling, .. } = &self.settings;
        if matches!(mode.value, Mode::Causal | Mode::Coverage) {
            self.no_effect
                .add(&mode.origin, || "this mode is not implemented, so it has no effect");
        }
        if !trace.value && !profile.value && !use_sampling.value {
            self.no_effect
                .add(&profile.origin, || "with TRACE and PROFILE off, nothing is written");
        }
        for (key, origin) in self.unimplemented.values().flatten() {
            self.no_effect
                .add(&describe_origin(key, origin), || "not implemented, so it has no effect");
        }
    }

    fn report_refused(&mut self) {
        for (fixed, key, origin) in self.refused.values().flatten() {
            let is_generated = fixed.generated != fixed.value && matches!(origin, Origin::File(..));
            let list = if is_generated { &mut self.no_effect } else { &mut self.mistakes };
            let asked = if fixed.value { "off" } else { "on" };
            list.add(&describe_origin(key, origin), || {
                format!("{asked} is refused: {}", fixed.reason)
            });
        }
    }

    /// Applies the environment on top of the files that were read, and checks the result.
    pub fn finish(mut self) -> Configuration {
        self.apply_environment();
        self.check_other_variables();
        self.settings.derive_defaults();
        self.check_lists();
        self.check_for_no_effect();
        self.report_refused();
        if self.settings.time_format.origin.is_assigned() {
            self.process.launch_time = os::local_time(&self.settings.time_format.value);
        }
        let unknown =
            if self.settings.strict_config.value { self.unknown } else { NoticeList::default() };
        let mistakes = [self.mistakes, unknown].map(|log| log.into_notices(Severity::Mistake));
        let others = self.no_effect.into_notices(Severity::NoEffect);
        Configuration {
            flavour: self.flavour,
            settings: self.settings,
            notices: mistakes.into_iter().flatten().chain(others).collect(),
            files: self.files,
            first_pid: self.process.current_pid(),
            process: self.process,
            start_folder: std::env::current_dir().unwrap_or_default(),
        }
    }
}

/// `file:line: KEY`, or the variable's name.
fn describe_origin(key: &str, origin: &Origin) -> String {
    match origin {
        Origin::File(..) => format!("{origin}: {key}"),
        _ => key.into(),
    }
}

fn not_a_setting(nearest: String) -> String {
    format!("no such setting{}", suggest::hint(&nearest, [nearest.as_str()]))
}
