//! Which of several assignments wins, and the defaults that follow other settings.

use rocprof_settings::Origin;
use rocprof_settings::regions::{Component, RegionSettings};

use super::*;

#[test]
fn the_environment_overrides_files_and_later_files_override_earlier_ones() {
    let files = [("a", "VERBOSE=1\nMAX_DEPTH=1\nPRECISION=1"), ("b", "MAX_DEPTH=2\nPRECISION=2")];
    let variables = [
        ("OMNITRACE_CONFIG_FILE", "~/a;:%env{HOME}%/b"),
        ("ROCPROFSYS_PRECISION", "3"),
        ("OMNITRACE_VERBOSE", ""),
    ];
    let loaded = load(&files, &variables);
    assert_loaded(&loaded, "MAX_DEPTH=2 PRECISION=3 VERBOSE=1", &[]);
    assert_eq!(loaded.settings.max_depth.origin, Origin::File(loaded.files[1].clone(), 1));
    assert_eq!(loaded.settings.precision.origin, Origin::Variable("ROCPROFSYS_PRECISION".into()));
}

#[test]
fn the_home_folders_files_are_read_unless_others_or_none_are_asked_for() {
    let files = [
        ("omnitrace.cfg", "VERBOSE=1\nMAX_DEPTH=1"),
        (".rocprof-sys.cfg", "MAX_DEPTH=2"),
        ("other", "PRECISION=3"),
    ];
    assert_loaded(&load(&files, &[]), "MAX_DEPTH=2 VERBOSE=1", &[]);
    assert_loaded(&load(&files, &[("ROCPROFSYS_CONFIG_FILE", "~/other")]), "PRECISION=3", &[]);
    assert_loaded(&load(&files, &[("ROCPROFSYS_CONFIG_FILE", "/dev/null")]), "", &[]);
    assert_loaded(&load(&files, &[("OMNITRACE_SUPPRESS_CONFIG", "1")]), "SUPPRESS_CONFIG=on", &[]);
}

#[test]
fn every_name_works_under_both_prefixes_and_in_files() {
    for (row, definition) in RegionSettings::DEFINITIONS.iter().enumerate().skip(1) {
        let value = if definition.default.is_empty() { "user" } else { definition.default };
        for name in definition.variables {
            let loaded = [
                from_variables(&[(&format!("OMNITRACE_{name}"), value)]),
                from_variables(&[(&format!("ROCPROFSYS_{name}"), value)]),
                from_file(format!("ROCPROFSYS_{name} = {value}"), &[]),
                from_file(format!("{} {value}", name.to_lowercase()), &[]),
            ];
            for configuration in loaded {
                assert!(configuration.settings.settings()[row].origin().is_assigned(), "{name}");
            }
        }
    }
}

#[test]
fn the_later_name_and_prefix_win() {
    let variables = [
        ("OMNITRACE_PERFETTO_FILE", "new"),
        ("ROCPROFSYS_OUTPUT_FILE", "old"),
        ("OMNITRACE_VERBOSE", "1"),
        ("ROCPROFSYS_VERBOSE", "2"),
        ("OMNITRACE_CI", "yes"),
        ("ROCPROFSYS_CI", "1"),
    ];
    let expected_notices = [
        "ROCPROFSYS_OUTPUT_FILE: overridden by OMNITRACE_PERFETTO_FILE",
        "OMNITRACE_VERBOSE: overridden by ROCPROFSYS_VERBOSE",
    ];
    assert_loaded(
        &from_variables(&variables),
        "PERFETTO_FILE=new VERBOSE=2 CI=on",
        &expected_notices,
    );
    let file = from_file("PERFETTO_FILE = new\nOUTPUT_FILE = new\nOUTPUT_FILE = old", &[]);
    assert_loaded(&file, "PERFETTO_FILE=new", &["f:3: OUTPUT_FILE: overridden by PERFETTO_FILE"]);
}

#[test]
fn the_trace_and_the_profile_follow_each_other() {
    let outputs =
        |loaded: Configuration| (loaded.settings.trace.value, loaded.settings.profile.value);
    assert_eq!(outputs(from_variables(&[])), (true, false));
    assert_eq!(outputs(from_variables(&[("OMNITRACE_USE_TIMEMORY", "ON")])), (false, true));
    assert_eq!(outputs(from_variables(&[("OMNITRACE_USE_PERFETTO", "OFF")])), (false, true));
    assert_eq!(outputs(from_file("PROFILE = on", &[])), (true, true));
    assert_eq!(outputs(from_file("TRACE = off", &[])), (false, true));
    assert_eq!(outputs(from_file("TRACE = on", &[("OMNITRACE_PROFILE", "1")])), (true, true));
    let neither = from_file("TRACE = off\nPROFILE = off", &[]);
    assert_eq!(notices(&neither), ["f:2: with TRACE and PROFILE off, nothing is written"]);
}

#[test]
fn other_defaults_follow_unless_assigned() {
    for (file, expected) in [
        (
            "FLAT_SAMPLING=0\nFLAT_PROFILE=1",
            "FLAT_PROFILE=on FLAT_SAMPLING=off ROCTRACER_FLAT_PROFILE=on",
        ),
        (
            "TIMELINE_PROFILE=1",
            "TIMELINE_PROFILE=on TIMELINE_SAMPLING=on ROCTRACER_TIMELINE_PROFILE=on",
        ),
        ("MODE=sampling\nTRACE=1", "TRACE=on USE_SAMPLING=on MODE=sampling USE_ROCM=off"),
        ("BACKEND_SYSTEM=1", "PERFETTO_BACKEND=system PERFETTO_BACKEND_SYSTEM=on"),
        (
            "DEBUG=1\nDEBUG_POP=0",
            "DEBUG=on DEBUG_PUSH=on DEBUG_POP=off DEBUG_USER_REGIONS=on CRITICAL_TRACE_DEBUG=on \
             CRITICAL_TRACE_SERIALIZE_NAMES=on",
        ),
    ] {
        assert_eq!(changed(&from_file(file, &[])), expected);
    }
    for (file, expected) in [("", (6, 3)), ("PRECISION=2\nMEMORY_PRECISION=0", (2, 0))] {
        let settings = from_file(file, &[]).settings;
        assert_eq!((settings.timing_digits(), settings.memory_digits()), expected);
    }
}

#[test]
fn the_valid_items_of_a_list_apply() {
    let loaded = from_file("TIMEMORY_COMPONENTS = Peak-RSS, trip_count;cpu_clok peak_rss", &[]);
    assert_eq!(loaded.settings.components(), [Component::PeakRss]);
    let expected = [
        "f:1: 'cpu_clok' is not a component; the nearest is 'cpu_clock'",
        "f:1: 'trip_count' is not measured; a component is wall_clock, cpu_clock, \
         thread_cpu_clock or peak_rss",
    ];
    assert_eq!(notices(&loaded), expected);
    let none = from_file("TIMEMORY_COMPONENTS = papi_array", &[]);
    assert_eq!(none.settings.components(), [Component::WallClock]);
}

#[test]
fn categories_are_those_enabled_less_those_disabled() {
    for (file, expected, expected_notices) in [
        ("", "user host solver", None),
        ("PERFETTO_CATEGORIES = User solver", "user solver", None),
        ("DISABLE_CATEGORIES = host", "user solver", None),
        ("ENABLE_CATEGORIES = user,host\nDISABLE_CATEGORIES = user", "host", None),
        (
            "ENABLE_CATEGORIES = usr",
            "user host solver",
            Some("f:1: 'usr' is not a standard category; the nearest is 'user'"),
        ),
    ] {
        let loaded = from_file(file, &[]);
        let on =
            ["user", "host", "solver"].into_iter().filter(|c| loaded.settings.category_enabled(c));
        assert_eq!(on.collect::<Vec<_>>().join(" "), expected, "{file}");
        assert_eq!(notices(&loaded), expected_notices.as_slice());
    }
}

#[test]
fn the_programs_own_variables_fill_gaps_in_the_environment() {
    let extra = [("OMNITRACE_OUTPUT_PREFIX", "%env{CARGO_PKG_NAME}%"), ("CARGO_PKG_NAME", "other")];
    let extra = extra.map(|(name, value)| (name.into(), value.into()));
    let path = Configuration::load(Flavour::Omnitrace, &extra).output_path("x", "txt");
    assert!(path.file_name().unwrap().to_str().unwrap().starts_with("rocprof-settings-x"));
}
