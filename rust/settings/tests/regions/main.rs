//! The region library's configuration, loaded from real files.

mod corpus;
mod files;
mod notices;
mod paths;
mod precedence;
mod round_trip;
mod startup;

use std::fs;

use rocprof_settings::Table;
use rocprof_settings::regions::{Configuration, Flavour};
use rocprof_settings::tags::Process;
use tempfile::TempDir;

type Pairs<'a> = &'a [(&'a str, &'a str)];

fn process(variables: Pairs) -> Process {
    Process {
        command: vec!["./app".into()],
        pid: Some(41),
        rank: None,
        host_name: "node7".into(),
        launch_time: "noon".into(),
        variables: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
    }
}

fn from_variables(variables: Pairs) -> Configuration {
    Configuration::load_for(Flavour::Omnitrace, process(variables))
}

/// Loads in a home folder that holds `files`. In the notices, the folder is left out of paths.
fn load(files: &[(&str, impl AsRef<[u8]>)], variables: Pairs) -> Configuration {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let home = folder.path().to_str().unwrap();
    let mut configuration = from_variables(&[variables, &[("HOME", home)]].concat());
    for notice in &mut configuration.notices {
        notice.text = notice.text.replace(&format!("{home}/"), "");
    }
    configuration
}

/// Loads one file, which notices call `f`.
fn from_file(content: impl AsRef<[u8]>, variables: Pairs) -> Configuration {
    load(&[("f", content)], &[variables, &[("OMNITRACE_CONFIG_FILE", "~/f")]].concat())
}

/// `NAME=value` for each setting that is not at its default, but for the list of files.
fn changed(configuration: &Configuration) -> String {
    let rows = configuration.settings.rows().filter(|(definition, setting)| {
        *setting.origin() != rocprof_settings::Origin::Default
            && definition.variables[0] != "CONFIG_FILE"
    });
    let pairs =
        rows.map(|(row, setting)| format!("{}={}", row.variables[0], setting.text().display()));
    pairs.collect::<Vec<_>>().join(" ")
}

fn notices(configuration: &Configuration) -> Vec<&str> {
    configuration.notices.iter().map(|notice| notice.text.as_str()).collect()
}

#[track_caller]
fn assert_loaded(configuration: &Configuration, settings: &str, expected_notices: &[&str]) {
    assert_eq!(
        (changed(configuration).as_str(), &notices(configuration)[..]),
        (settings, expected_notices)
    );
}
