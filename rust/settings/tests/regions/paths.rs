//! The paths of the results.

use std::path::PathBuf;

use super::*;

fn relative(path: PathBuf) -> String {
    let folder = std::env::current_dir().unwrap();
    assert!(path.is_absolute());
    path.strip_prefix(folder).unwrap_or(&path).display().to_string()
}

/// The trace's path in a process and in a child that it forks.
fn traces(rank: Option<u32>, variables: Pairs) -> [String; 2] {
    let variables = [&[("OMNITRACE_OUTPUT_PATH", "o"), ("OMNITRACE_TIME_OUTPUT", "0")], variables];
    let process = Process { rank, ..process(&variables.concat()) };
    let mut loaded = Configuration::load_for(Flavour::Omnitrace, process);
    [41, 42].map(|pid| {
        loaded.process.pid = Some(pid);
        relative(loaded.trace_path())
    })
}

#[test]
fn a_path_is_folder_time_prefix_name_and_id() {
    for (file, expected) in [
        ("", "omnitrace-app-output/noon/wall_clock-41.txt"),
        ("OUTPUT_PATH=/o\nOUTPUT_PREFIX=%tag%\nUSE_PID=0", "/o/noon/app-wall_clock.txt"),
        ("OUTPUT_PATH=o\nOUTPUT_PREFIX=/%hostname%/\nTIME_OUTPUT=0", "o/node7/wall_clock-41.txt"),
        ("OUTPUT_PATH=\nOUTPUT_PREFIX=a_\nTIME_FORMAT=at-100%%", "at-100%/a_wall_clock-41.txt"),
        ("OUTPUT_PATH=%launch_time%.%cfg{OMNITRACE_TIMING_UNITS}%", "noon.sec/wall_clock-41.txt"),
    ] {
        assert_eq!(relative(from_file(file, &[]).output_path("wall_clock", "txt")), expected);
    }
    let later = Configuration::load_for(Flavour::RocprofSys, process(&[]));
    assert_eq!(relative(later.trace_path()), "rocprofsys-app-output/noon/perfetto-trace-41.proto");
}

#[test]
fn the_time_folder_is_the_local_date_and_minute() {
    let loaded = from_variables(&[("OMNITRACE_TIME_FORMAT", "%F_%H.%M")]);
    for time in [loaded.process.launch_time, Process::current().launch_time] {
        let shape = time.to_str().unwrap().replace(|c: char| c.is_ascii_digit(), "0");
        assert_eq!(shape, "0000-00-00_00.00");
    }
}

#[test]
fn ranks_and_forked_children_get_separate_files() {
    let name = ("OMNITRACE_PERFETTO_FILE", "t.pftrace");
    assert_eq!(traces(None, &[name]), ["o/t-41.pftrace", "o/t-42.pftrace"]);
    assert_eq!(traces(Some(3), &[name]), ["o/t-3.pftrace", "o/t-3-42.pftrace"]);
    let no_pid = ("OMNITRACE_USE_PID", "off");
    assert_eq!(traces(None, &[name, no_pid]), ["o/t.pftrace", "o/t-42.pftrace"]);
}

#[test]
fn a_whole_path_is_kept_unless_processes_would_share_it() {
    for (rank, path, expected) in [
        (None, "/x/t.proto", ["/x/t.proto", "/x/t-42.proto"]),
        (Some(3), "x/t", ["x/t-3", "x/t-3-42"]),
        (Some(3), "x/%rank%.pb", ["x/3.pb", "x/3-42.pb"]),
        (Some(3), "x/%pid%/", ["x/41/perfetto-trace.proto", "x/42/perfetto-trace.proto"]),
    ] {
        assert_eq!(traces(rank, &[("OMNITRACE_OUTPUT_FILE", path)]), expected);
    }
}
