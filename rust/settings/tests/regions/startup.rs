//! The table that a program prints as it starts.

use super::*;

#[test]
fn it_is_printed_on_request_by_the_first_rank() {
    assert_eq!(from_variables(&[]).startup_table(), None);
    let mut loaded = from_variables(&[("OMNITRACE_VERBOSE", "1")]);
    assert!(loaded.startup_table().is_some());
    loaded.process.rank = Some(1);
    assert_eq!(loaded.startup_table(), None);
}

#[test]
fn it_is_a_box_in_upstreams_order() {
    for request in ["VERBOSE = 1", "SETTINGS_DESC = on", "DEBUG = on"] {
        let loaded = from_file(request, &[("OMNITRACE_OUTPUT_PREFIX", "é\n")]);
        let table = loaded.startup_table().unwrap();
        let lines: Vec<&str> = table.lines().collect();
        let rule = format!("#{}#", "-".repeat(lines[0].len() - 2));
        assert_eq!([lines[0], lines[lines.len() - 1]], [&rule, &rule]);
        assert!(lines.iter().all(|line| line.chars().count() == rule.len() && line.ends_with('#')));

        let words = |line: &str| line.split_whitespace().take(4).collect::<Vec<_>>().join(" ");
        let place = |start: &str| lines.iter().position(|line| words(line).starts_with(start));
        assert_eq!(
            place(&format!("# OMNITRACE_CONFIG_FILE = {}", loaded.files[0].display())),
            Some(1)
        );
        let order = ["TRACE = on", "USE_PID = on", "CI = off", r"OUTPUT_PREFIX = é\n"];
        assert!(order.map(|row| place(&format!("# OMNITRACE_{row}")).unwrap()).is_sorted());
        assert_eq!(table.contains("[ Write a Perfetto trace. "), request != "VERBOSE = 1");
    }
}

#[test]
fn it_can_be_markdown() {
    let table = |file| from_file(file, &[]).startup_table().unwrap();
    let plain = table("SETTINGS_DESC_MARKDOWN = on");
    assert!(plain.starts_with("| Setting | Value |\n|---|---|\n"));
    assert!(plain.contains("\n| `OMNITRACE_TRACE` | `on` |\n"));
    let described = table("SETTINGS_DESC_MARKDOWN = on\nSETTINGS_DESC = on");
    assert!(described.contains("\n| `OMNITRACE_TRACE` | `on` | Write a Perfetto trace. |\n"));
}
