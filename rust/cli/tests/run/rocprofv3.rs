//! Commands that were written for rocprofv3.

use crate::harness::{Job, WRITABLE_ROCM, job};

fn plan(options: &str) -> Job {
    job(&format!("{WRITABLE_ROCM}; run --no-check --dry-run {options}"))
}

#[test]
fn the_flags_choose_the_traces() {
    for (options, domains, has_dispatches) in [
        ("--kernel-trace", "", true),
        ("--memory-copy-trace", ":hip", false),
        ("--marker-trace", ":roctx", false),
        ("--marker-trace --kernel-trace true", ":roctx", true),
        ("--hip-runtime-trace=ON --kernel-trace=0", ":hip", false),
        ("-r", ":roctx:hip", true),
        ("--runtime-trace --marker-trace false", ":hip", true),
        ("-s", ":roctx:sys", true),
        ("--sys-trace -S", ":roctx:sys", true),
        ("--hip-trace --hsa-trace --kernel-trace", ":sys", true),
        ("--hsa-amd-trace --memory-copy-trace", ":hsa", true),
        ("--kernel-trace --hip-trace no --stats yes", "", true),
        ("--kernel-rename", ":roctx:hip", false),
        // Without a flag of rocprofv3's own, these keep rocprof's meaning.
        ("--sys-trace", ":sys", false),
        ("--hip-trace --hsa-trace", ":hip:hsa", true),
    ] {
        let job = plan(&format!("{options} -- app"));
        let text = &job.ends_with(0).finished.stdout;
        let found = text.lines().find_map(|line| line.strip_prefix("#   ROCTRACER_DOMAIN="));
        assert_eq!(found.unwrap_or(""), domains, "{options}");
        assert_eq!(text.contains("ROCP_TOOL_LIB"), has_dispatches, "{options}");
        assert!(text.starts_with("# Runs once: app\n"), "{text}");
    }
}

#[test]
fn the_flags_name_the_outputs() {
    for (options, outputs) in [
        ("--kernel-trace -d out -o run", "out/run.* (csv)"),
        ("--stats --kernel-trace -f csv -o /t/x -d out", "/t/x.* (csv, stats, db, json, sysinfo)"),
        ("--stats --kernel-trace --output-format=csv", "results.* (csv, stats)"),
        ("--hip-trace -f pftrace -d out", "out/results.* (csv, stats, perfetto)"),
        ("--hip-trace -f csv JSON rocpd", "results.* (csv, stats, json, db)"),
        ("--pmc A --output-directory out --output-file x", "out/x.* (csv)"),
        ("--kernel-trace --output-directory out -d raw", "Raw files: below raw, kept"),
        ("--timestamp on -d raw -f csv", "Raw files: below raw, kept"),
    ] {
        plan(&format!("{options} -- app")).ends_with(0).prints(outputs);
    }
}

#[test]
fn the_flags_say_when_to_collect() {
    plan("-P 3:2:0 --collection-period-unit msec -- app").prints("CTRL_RATE=3000:2000:5000\n");
    for (options, rows) in [("-P 0:1000:1", 4), ("-P 1000:1:1", 0), ("--selected-regions", 0)] {
        let job = job(&format!("run --kernel-trace {options} -- app"));
        assert_eq!(job.ends_with(0).column("results.csv", "Index").len(), rows, "{options}");
    }
}

#[test]
fn a_pasted_command_runs() {
    let job = job(
        "run --stats --kernel-trace --truncate-kernels --scratch-memory-trace --summary \
         --kernel-include-regex 'gemm|scale' --kernel-exclude-regex scale --kernel-iteration-range '[2-5]' 7 \
         --output-format csv pftrace -d out -o run -- app dispatch gemm count=5",
    );
    job.ends_with(0).prints("--scratch-memory-trace is not supported, and is left out");
    assert_eq!(job.names("out", ""), ["run.csv", "run.pftrace", "run.stats.csv"]);
    assert_eq!(job.column("out/run.csv", "Index"), ["1", "4", "5", "6", "8"]);
    assert_eq!(job.prints("Kernels\n").column("out/run.stats.csv", "Name"), ["gemm"]);
    assert_eq!(self::job("run --kernel-trace -S off -- app").times_printed("Kernels\n"), 0);
    self::job("run -L").ends_with(0).prints("C11").prints("Ratio");
}

#[test]
fn the_program_and_its_arguments_are_not_taken_for_values() {
    for (words, program) in [
        ("--stats true", "true"),
        ("--kernel-trace true --kernel-trace false", "true --kernel-trace false"),
        ("--kernel-trace app -s --att -- x", "app -s --att -- x"),
        ("-f csv app json -- x", "app json -- x"),
        ("--kernel-iteration-range 3 app", "app"),
        ("-o -- -s", ""),
    ] {
        let job = plan(words);
        match program {
            "" => job.ends_with(2),
            _ => job.ends_with(0).prints(&format!("# Runs once: {program}\n")),
        };
    }
}

#[test]
fn a_feature_that_we_lack_is_named() {
    for (options, status, message) in [
        ("--att --att-target-cu 1", 1, "rocprofv3's --att is not supported; an XML input"),
        ("--pc-sampling-unit time", 1, "--pc-sampling-unit is not supported; run rocprofv3 itself"),
        ("--kernel-trace -f csv otf2", 1, "--output-format=otf2 is not supported"),
        ("--profile-mpi-ranks=0-3", 1, "--profile-mpi-ranks is not supported"),
        ("-i input.yaml", 1, "rocprofv3's JSON and YAML inputs are not supported"),
        ("--kernel-iteration-range 0-3", 2, "from 1; found '0-3'"),
        ("-P 1:2:3", 2, "only a REPEAT of 1, or 0"),
        ("-P 1:2:1 3:4:1", 2, "expected one DELAY"),
        ("-P 1:2:0 --collection-period-unit hour", 1, "limit of 71 minutes"),
        ("--kernel-trace=maybe", 2, "'maybe'"),
        ("--kernel-tracer", 2, "unexpected argument"),
    ] {
        let job = job(&format!("run {options} -- app"));
        assert_eq!(job.ends_with(status).prints(message).starts(), 0);
    }
    job("run --attach 1").ends_with(1).prints("--attach is not supported");
    assert_eq!(job("run --kernel-trace --att false -- app").ends_with(0).starts(), 1);
}
