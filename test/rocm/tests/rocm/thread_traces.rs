//! Thread traces, against the data that the virtual GPU's aqlprofile makes up.

use std::fs;

use rocprof_test_support::files_ending;

use crate::job::{Job, on_virtual_gpu};

/// The file of one shader engine: a header, the parameters, then a count.
fn expected(engine: u16, wavefronts: u16, parameters: &[[u16; 3]]) -> String {
    let header = [engine, wavefronts, parameters.len() as u16];
    let words = header.into_iter().chain(parameters.concat()).chain(0..(engine + 1) * wavefronts);
    words.map(|word| format!("{word:04x}\n")).collect()
}

fn traced(settings: &str, input: &str, dispatches: u16) -> Job {
    let profile =
        format!("{settings} rocprof -d data -i in.xml hip_workload dispatches={dispatches}");
    Job::run(&format!("mkdir data; echo '{input}' > in.xml; {profile}"))
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn every_kind_of_buffer() {
    if !on_virtual_gpu() {
        return;
    }
    for (copy, sizes) in [("true", "  SQTT size(112)\n"), ("false", "    SE(3) size(34)\n  )\n")] {
        for buffer in ["ROCP_SQTT_LOCAL=1", "ROCP_SQTT_LOCAL=0 ROCP_SQTT_SIZE=64K"] {
            for counters in ["", "<metric name=SQ_WAVES ></metric>"] {
                let parameters = "<parameters MASK=0x0f00 TOKEN_MASK=0x1144b ></parameters>";
                let job = traced(
                    buffer,
                    &format!("{counters}<trace name=SQTT copy={copy} >{parameters}</trace>"),
                    40,
                );
                job.ends_with(0)
                    .has_dispatches(0..40)
                    .says("  1 traces\n    SQTT (\n      MASK = 0xf00\n");
                assert_eq!(files_ending(job.path(), ".out").len(), 160);
                for engine in 0..4 {
                    let file =
                        job.path().join(format!("data/thread_trace_1__scale_se{engine}.out"));
                    assert_eq!(
                        fs::read_to_string(file).unwrap(),
                        expected(engine, 2, &[[2, 0xf00, 0], [3, 0x144b, 1]])
                    );
                }
                assert!(
                    fs::read_to_string(job.path().join("data/results.txt"))
                        .unwrap()
                        .contains(sizes)
                );
                assert_eq!(
                    fs::read_to_string(job.path().join("in.csv")).unwrap().lines().count(),
                    41
                );
            }
        }
    }
}

#[test]
#[ignore = "needs ROCm: run scripts/test-rocm"]
fn masked_engines_keep_their_numbers() {
    if !on_virtual_gpu() {
        return;
    }
    for (mask, engines) in [(5, [0, 2]), (10, [1, 3])] {
        let job = traced(
            "",
            &format!("<trace name=SQTT copy=true><parameters SE_MASK={mask}/></trace>"),
            1,
        );
        let files = files_ending(job.ends_with(0).path(), ".out");
        let found: Vec<_> = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        assert_eq!(found, engines.map(|engine| expected(engine, 1, &[[5, mask, 0]])));
        assert!(files[1].ends_with(format!("thread_trace_0__plain_c.kd_se{}.out", engines[1])));
    }
}
