//! Other people's real files.

use rocprof_settings::regions::{Component, Severity};

use super::*;

#[test]
fn every_real_file_loads_without_a_mistake() {
    let Some(folder) = rocprof_test_support::outside_data("corpus/configs") else { return };
    let load = |name: &str| from_file(fs::read(folder.join(name)).unwrap(), &[]);
    for entry in fs::read_dir(&folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let configuration = load(&name);
        let mistake = configuration.notices.iter().find(|n| n.severity == Severity::Mistake);
        assert_eq!(mistake, None, "{name}");
        assert!(configuration.settings.trace.value, "{name}");
        assert!(configuration.settings.output_path.origin.is_assigned(), "{name}");
    }
    let documented = load("omnitrace-docs-variables.cfg").settings;
    assert!(documented.profile.value && !documented.use_pid.value);
    assert_eq!(documented.components(), [Component::WallClock, Component::PeakRss]);

    let generated = load("rocprof-sys-1.0-rocm-events.cfg");
    let expected_notices = notices(&generated).join("\n");
    assert!(
        expected_notices.contains("ROCPROFSYS_ROCM_EVENTS: not implemented"),
        "{expected_notices}"
    );
    assert!(
        !expected_notices.contains("CAUSAL") && !expected_notices.contains("KOKKOS"),
        "{expected_notices}"
    );
}
