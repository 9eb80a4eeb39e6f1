//! The same options give the same files as with rocprofiler v1.

use std::collections::BTreeMap;
use std::fs;

use rocprof_test_hosts::rocprofiler;

use crate::host::Host;
use crate::job::{GEMM, Job, SCALE};

/// Columns that change from run to run, or with the barriers that each version of HIP adds.
const VARYING: &str = "pid tid sig obj queue-index DispatchNs BeginNs EndNs CompleteNs";
const VARYING_IN_STATISTICS: &str = "TotalDurationNs AverageNs Percentage";

/// Each output's name and, for a table, its heading.
fn outputs(job: &Job) -> BTreeMap<String, String> {
    let files = fs::read_dir(job.path("out")).unwrap_or_else(|_| panic!("{}", job.text()));
    let heading = |name: String| {
        let table = name.ends_with(".csv").then(|| job.read(&format!("out/{name}")));
        (name, table.unwrap_or_default().lines().next().unwrap_or_default().into())
    };
    files.map(|file| heading(file.unwrap().file_name().into_string().unwrap())).collect()
}

#[test]
fn the_stand_ins_give_the_same_files_and_columns() {
    let script = r#"printf 'counter SQ_WAVES\ncounter GRBM_COUNT\n' > machine.sim
        printf 'include machine.sim\nkernel k k00.kd\ninit\nqueue\ndispatch k count=2\nsettle\n' > work.sim"#;
    let (rocm, program) = (rocprofiler::rocm(), rocprofiler::program());
    for options in [
        "--timestamp off",
        "--stats -f summary-csv,perfetto,html",
        "--timestamp on --pmc SQ_WAVES GRBM_COUNT",
    ] {
        let run = format!("run -o out/r.csv {options} --");
        let sdk = Host::StandIn.clean(&format!("{run} app launch:k00:1:2 sync"));
        let v1 = Host::StandIn.clean(&format!(
            "{script}\nSIM_MACHINE=machine.sim ROCM_PATH={rocm:?} {run} {program:?} work.sim"
        ));
        assert!(outputs(&v1).contains_key("r.csv"), "{options}");
        assert_eq!(outputs(&sdk), outputs(&v1), "{options}");
    }
}

/// A table's rows without the columns that vary, and without the rows of HIP's barriers, which the
/// sdk does not report.
fn steady_rows(job: &Job, name: &str, heading: &str) -> Vec<Vec<String>> {
    let varies = |column: &&str| {
        VARYING.split(' ').chain(VARYING_IN_STATISTICS.split(' ')).any(|it| it == *column)
    };
    let columns = heading.split(',').map(|it| it.trim_matches('"')).filter(|it| !varies(it));
    let columns = Vec::from_iter(columns.map(|it| job.column(&format!("out/{name}"), it)));
    let row = |at: usize| Vec::from_iter(columns.iter().map(|column| column[at].clone()));
    let mut rows = Vec::from_iter((0..columns[0].len()).map(row));
    rows.retain(|row| row[0] != "Marker");
    rows.sort();
    rows
}

#[test]
#[ignore = "needs rocprofiler-sdk: run scripts/test-rocm"]
fn the_real_ones_give_the_same_files_columns_and_values() {
    let Some(with_v1) = Host::with_v1() else { return };
    let program = format!(
        "app roctxRangePushA:outer launch:{SCALE}:2:3 box to-gpu:1048576 chevrons:{GEMM}:5 sync \
         to-host:1048576 roctxMarkA:last roctxRangePop"
    );
    // L2CacheHit is left out, because v1's formula covers only 16 of this GPU's 32 channels.
    for options in [
        "",
        "--timestamp on --basenames on --kernel-calls 0:2",
        "--stats --pmc SQ_WAVES 'TCC_HIT[3]' TCC_MISS_sum VALUInsts FetchSize GPUBusy",
        "--verbose --pmc VALUInsts Wavefronts TCC_HIT_sum",
        "--hip-trace --roctx-trace -f perfetto",
        "--hsa-trace",
        "--sys-trace",
    ] {
        let script = format!("VGPU_TARGET=gfx908 run -o out/r.csv {options} -- {program}");
        let (sdk, v1) = (Host::Rocm.clean(&script), with_v1.clean(&script));
        assert_eq!(outputs(&sdk), outputs(&v1), "{options}");
        // The two versions of HIP make different calls of HSA.
        for (name, heading) in
            outputs(&v1).iter().filter(|it| !it.1.is_empty() && !it.0.contains("hsa"))
        {
            let [sdk, v1] = [&sdk, &v1].map(|job| steady_rows(job, name, heading));
            assert_eq!(sdk, v1, "{options}: {name}");
        }
        let calls = |job: &Job| {
            Vec::from_iter(job.calls("hip").into_iter().map(|it| (it.function, it.kernel)))
        };
        assert_eq!((calls(&sdk), sdk.marks()), (calls(&v1), v1.marks()), "{options}");
    }
}
