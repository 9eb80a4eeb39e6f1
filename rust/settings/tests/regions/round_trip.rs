//! Properties of the readers and writers, on the same cases every time.

use std::os::unix::ffi::OsStringExt;

use proptest::prelude::*;
use proptest::sample::select;
use rocprof_settings::regions::{Format, RegionSettings, Severity};

use super::*;

/// Values of every type, and text that means something to the readers.
const VALUE: &str = "on|off|-?[0-9]{1,2}|[0-9]{1,12}|[0-9]{1,4}\\.[0-9]{1,9}(ms)?|system|usec|KiB|\
                     sampling|peak_rss cpu_clock|[ a#$'\"“”,;:=%{}\\\\é\t]{1,8}";

fn values(configuration: &Configuration) -> Vec<String> {
    // The first two settings select files, and are not written.
    let settings = configuration.settings.settings().into_iter().skip(2);
    settings.map(|setting| setting.text().display().to_string()).collect()
}

proptest! {
    #![proptest_config(rocprof_test_support::seeded(200))]

    #[test]
    fn a_written_file_loads_back(
        assignments in prop::collection::vec((2..RegionSettings::DEFINITIONS.len(), VALUE), 0..60),
        flavour in select(&[Flavour::Omnitrace, Flavour::RocprofSys][..]),
    ) {
        let mut process = process(&[]);
        for (row, value) in assignments {
            let name = format!("OMNITRACE_{}", RegionSettings::DEFINITIONS[row].variables[0]);
            process.variables.insert(name, value.into());
        }
        let original = Configuration::load_for(flavour, process);
        for format in [Format::Text, Format::Json] {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, original.to_file(format, |_| true).unwrap()).unwrap();
            let variables = [("OMNITRACE_CONFIG_FILE", file.path().to_str().unwrap())];
            let loaded = Configuration::load_for(flavour, super::process(&variables));
            prop_assert_eq!(values(&loaded), values(&original));
        }
    }

    #[test]
    fn no_file_makes_loading_panic(
        file in "(\\$|env:|\\{|\\}|CI|OUTPUT_PATH|PERFETTO_FILE|%|arg1|\\.\\.|[ =#'\"“”:,/é\n]|\\PC){0,40}",
    ) {
        let loaded = from_file(format!("DEBUG = on\n{file}"), &[]);
        prop_assert!(loaded.trace_path().is_absolute() && loaded.startup_table().is_some());
    }
}

#[test]
fn the_commented_defaults_are_the_defaults() {
    let defaults = from_variables(&[]);
    let file = defaults.to_file(Format::Text, |_| true).unwrap();
    let loaded = from_file(file.replace("\n# ", "\n"), &[]);
    assert!(loaded.settings.settings()[2..].iter().all(|setting| setting.origin().is_assigned()));
    assert!(loaded.notices.iter().all(|notice| notice.severity == Severity::NoEffect));
    assert_eq!(values(&loaded), values(&defaults));
}

#[test]
fn the_metadata_of_a_run_configures_another() {
    let first = from_variables(&[("OMNITRACE_PROFILE", "on"), ("OMNITRACE_TIMING_UNITS", "ms")]);
    let settings = first.to_json_settings();
    let second =
        from_file(format!(r#"{{"omnitrace": {{"metadata": {{"settings": {settings}}}}}}}"#), &[]);
    assert_eq!(values(&second), values(&first));
}

#[test]
fn a_value_that_would_not_load_back_is_refused() {
    let two_lines = from_variables(&[("OMNITRACE_OUTPUT_PATH", "a\nCI = on")]);
    assert!(two_lines.to_file(Format::Text, |_| true).is_err());
    let json = two_lines.to_file(Format::Json, |_| true).unwrap();
    assert_loaded(&from_file(json, &[]), "OUTPUT_PATH=a\nCI = on", &[]);

    let mut bytes = two_lines;
    bytes.settings.output_path.value = std::ffi::OsString::from_vec(vec![0xff]).into();
    let invalid = bytes.to_file(Format::Json, |_| true).unwrap_err().to_string();
    assert_eq!(invalid, "OMNITRACE_OUTPUT_PATH cannot be written: its value is not UTF-8");
}
