//! The line that each record becomes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use rocprof_records::trace::{Text, parse_call, parse_marker};
use rocprof_test_hosts::roctracer::Tracer;

use crate::stored_counts;

const ONE_OF_EACH: &str = "initialize roctx 3 9 step roctx 2 0 null call 0 0 launch _Z5scalePff \
                           kernel _Z5scalePff activity 1 1 0 5 sample 0x1f0 sample 0 finalize";

const FILES: [(&str, &str); 8] = [
    ("hsa_handles.txt", "0xc0 agent cpu\n0x55d0a1b2 agent gpu\n"),
    ("begin_ts_file.txt", "999\n"),
    ("roctx_trace.txt", "1000 41234:41240 3:9:\"step\"\n1000 41234:41240 2:0:\"\"\n"),
    ("hsa_api_trace.txt", "1000:1500 41234:41240 hsa_init() = 26 :1\n"),
    (
        "hip_api_trace.txt",
        "1000:1500 41234:41240 hipLaunchKernel(function_address=0, numBlocks={z=0, y=0, x=0}, \
         dimBlocks={z=0, y=0, x=0}, args=NULL, sharedMemBytes=0, stream=0) \
         kernel=scale(float*, float) :1\n",
    ),
    ("hcc_ops_trace.txt", "1000:1500 2:3 scale:1:PID\n"),
    ("async_copy_trace.txt", "1000:1500 async-copy:5:PID\n"),
    ("pcs_trace.txt", "3 77 0x1f0 PCSAMPLE\n3 77 0 PCSAMPLE\n"),
];

#[test]
fn each_stream_has_its_file() {
    let traced = Tracer::new().then("pid").then(ONE_OF_EACH).quietly();
    for (kind, text) in FILES {
        assert_eq!(traced.file(kind), text);
    }
    let pid: u64 = traced.finished.stdout.trim().parse().unwrap();
    assert_eq!(traced.files_in("").into_keys().map(|key| key.0).collect::<Vec<_>>(), [pid; 10]);
    assert_eq!(stored_counts(&traced), (true, [8, 0, 0]));
}

#[test]
fn without_a_folder_all_go_to_standard_output_in_order() {
    let traced = Tracer::new().without("ROCP_OUTPUT_DIR").then("pid").then(ONE_OF_EACH).quietly();
    let (pid, lines) = traced.finished.stdout.split_once('\n').unwrap();
    assert_eq!(lines, FILES.map(|file| file.1).concat().replace("PID", pid));
    assert!(traced.files_in("").is_empty());
}

#[test]
fn an_operation_without_a_kernel_has_the_runtimes_name() {
    let script = "initialize kernel null activity 2 1 4 7 activity 2 2 -1 8 activity 2 9 0 9";
    assert_eq!(
        Tracer::new().then(script).quietly().file("hcc_ops_trace.txt"),
        "1000:1500 2:3 KernelExecution:1:PID\n1000:1500 4:3 CopyHostToDevice:7:PID\n\
         1000:1500 -1:3 Marker:8:PID\n1000:1500 0:3 unknown:9:PID\n"
    );
}

#[test]
fn mangled_names_and_the_sizes_of_copies_go_beside_the_records() {
    let traced = Tracer::new().then("initialize launch _Z1ki activity 2 1 4 7").quietly();
    let details = r#"{"format_version":1}
{"kernel":{"number":0,"name":"k(int)","mangled":"_Z1ki"}}
{"copy":{"correlation":7,"begin":1000,"bytes":4096}}
"#;
    assert_eq!(traced.file("trace_details.jsonl"), details);
}

#[test]
fn a_kernel_that_no_call_names_has_its_mangled_name_too() {
    let traced = Tracer::new().then("initialize kernel _Z1ki").quietly();
    let details = r#"{"format_version":1}
{"kernel":{"number":0,"name":"k(int)","mangled":"_Z1ki"}}
"#;
    assert_eq!(traced.file("trace_details.jsonl"), details);
}

#[test]
fn an_operation_without_a_call_is_left_out_and_counted() {
    let script = "initialize activity 2 1 0 0 activity 2 0 0 0 kernel k finalize";
    let traced = Tracer::new().then(script).ends_with(0);
    assert_eq!(traced.file("hcc_ops_trace.txt"), "1000:1500 2:3 k:1:PID\n");
    assert_eq!(
        traced.warnings(),
        ["2 GPU operations belong to no traced HIP call, and are left out"]
    );
    assert_eq!(stored_counts(&traced), (true, [1, 2, 0]));
}

#[test]
fn shutting_down_takes_no_time_and_no_call_changes_the_next() {
    let traced = Tracer::new().then("initialize call 0 2 call 0 3 call 0 1").quietly();
    assert_eq!(
        traced.file("hsa_api_trace.txt"),
        "1000:1500 41234:41240 hsa_isa_from_name(0x0) = 1a :1\n\
         1000:1500 41234:41240 hsa_signal_load_relaxed({handle=0}) = 26 :1\n\
         1000:1000 41234:41240 hsa_shut_down() = 26 :1\n"
    );
}

#[test]
fn calls_that_the_headers_lack_keep_their_times() {
    let traced = Tracer::new().then("initialize call 3 900 call 3 70000 call 0 4").ends_with(0);
    assert_eq!(
        traced.file("hip_api_trace.txt"),
        "1000:1500 41234:41240 hipNewCall() :1\n".repeat(2)
    );
    assert_eq!(traced.file("hsa_api_trace.txt"), "1000:1500 41234:41240 unknown() :1\n");
    let [warning] = traced.warnings()[..] else { panic!("{}", traced.finished.stderr) };
    assert!(warning.starts_with("the arguments of hipNewCall (call 900)"), "{warning}");
}

#[test]
fn records_that_have_no_file_are_named_once_and_counted() {
    let script = "initialize call 4 0 activity 5 0 0 1 activity 1 0 0 1 roctx 9 0 x roctx 0 0 x";
    let traced = Tracer::new().then(script).ends_with(0);
    assert_eq!(
        traced.warnings(),
        ["a record of domain 4 has no trace file, and is ignored", "4 of 5 trace records are lost"]
    );
}

/// Each line's `function(arguments)`, and the header's text for the same records.
fn ours_and_headers(tracer: Tracer) -> (Vec<String>, Vec<String>, usize) {
    let traced = tracer.then("initialize mix extreme 0 header_text extreme").ends_with(0);
    let text = |line: &str| line.splitn(3, ' ').nth(2).unwrap().rsplit_once(" :").unwrap().0.into();
    let ours = traced.file("hip_api_trace.txt").lines().map(text).collect();
    (ours, traced.finished.stdout.lines().map(Into::into).collect(), traced.warnings().len())
}

#[test]
fn our_formatters_give_the_headers_text() {
    let (ours, headers, warnings) = ours_and_headers(Tracer::new());
    assert_eq!((ours.len(), warnings), (2300, 0));
    assert_eq!(ours, headers);
}

#[test]
fn a_rocm_with_another_format_gets_its_headers_text() {
    let (ours, headers, warnings) = ours_and_headers(Tracer::new().env("STAND_IN_EQUALS", ": "));
    assert_eq!(ours, headers);
    assert_eq!(warnings, 20, "one for each call that has arguments");
}

#[test]
fn text_that_would_break_a_line_is_escaped_and_reads_back() {
    let text = b"two\nlines\r \"quoted\"\tC:\\x64 \xff \xc3\xa9 \\u000a";
    let mut tracer = Tracer::new().then("initialize");
    for command in ["roctx 1 0", "launch", "module", "kernel"] {
        tracer = tracer.then(command).word(OsString::from_vec(text.into()));
    }
    let traced = tracer.quietly();
    let marker = traced.file("roctx_trace.txt");
    assert!(
        marker.ends_with("\"two\\u000alines\\u000d \"quoted\"\tC:\\x64 \\udcff é \\u005cu000a\"\n")
    );
    assert_eq!(parse_marker(marker.trim_end().as_bytes()).unwrap().message, &text[..]);

    let calls = traced.file("hip_api_trace.txt");
    let calls: Vec<_> = calls.lines().map(|line| parse_call(line.as_bytes()).unwrap()).collect();
    assert_eq!(Text::Call.restore(calls[0].kernel.unwrap()), &text[..]);
    assert_eq!(
        Text::Call.restore(calls[1].arguments),
        [b"(module=NULL, fname=", &text[..], b")"].concat()
    );
    assert_eq!(traced.file("hcc_ops_trace.txt").lines().count(), 1);
}

#[test]
fn a_message_longer_than_the_buffer_is_whole() {
    let message = "\n".repeat(100_000);
    let traced = Tracer::new().then("initialize roctx 0 0").word(&message).quietly();
    let line = traced.file("roctx_trace.txt");
    assert_eq!(parse_marker(line.trim_end().as_bytes()).unwrap().message, message.as_bytes());
}
