//! Occupancy, against LLVM and from each tool's way of counting registers.

use std::fs;

use rocprof_test_support::repository;
use serde_json::Value;

use crate::harness::Outcome;

fn kernels(csv: &str, gpu: &str) -> Vec<Value> {
    let outcome = Outcome::among(&[("r.csv", csv)], &format!("analyze r.csv --gpu {gpu} -f json"));
    let mut found: Value = serde_json::from_str(&outcome.succeeded().finished.stdout).unwrap();
    std::mem::take(found["kernels"].as_array_mut().unwrap())
}

/// `test/report/llvm_occupancy.py` made the table with LLVM 22.
#[test]
fn it_agrees_with_llvm() {
    let table = fs::read_to_string(repository().join("test/report/llvm-occupancy.csv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    let mut checked = 0;
    for same in rows[1..].chunk_by(|a, b| a[0] == b[0]) {
        let lines =
            same.iter().enumerate().map(|(at, row)| format!("{at},{at},{}\n", row[2..].join(",")));
        let csv =
            format!("Index,KernelName,{}\n{}", rows[0][2..].join(","), String::from_iter(lines));
        for kernel in kernels(&csv, same[0][0]) {
            let row = &same[kernel["name"].as_str().unwrap().parse::<usize>().unwrap()];
            let [llvm, workgroup, wave] = [1, 2, 7].map(|at| row[at].parse::<u64>().unwrap());
            // LLVM leaves out that whole workgroups must fit when registers are the limit.
            let step = if kernel["occupancy"]["limiter"] == "vgprs" {
                (workgroup / wave).div_ceil(4)
            } else {
                1
            };
            let ours = kernel["occupancy"]["waves_per_simd"].as_f64().unwrap();
            assert_eq!(ours.ceil() as u64, llvm / step * step, "{row:?}");
            checked += 1;
        }
    }
    assert_eq!(checked, 447);
}

#[test]
fn registers_that_a_tool_counted_in_blocks_of_four() {
    let vgprs = |csv, gpu| {
        Vec::from_iter(kernels(csv, gpu).iter().map(|it| it["occupancy"]["vgprs"].clone()))
    };
    let old = "Index,KernelName,wgr,vgpr,sgpr\n0,a,256,64,24\n";
    assert_eq!((vgprs(old, "gfx908"), vgprs(old, "gfx90a")), (vec![64.into()], vec![128.into()]));

    // gfx950 gives out registers in eights, so a 12 shows that every count is halved.
    let halved = "Index,KernelName,wgr,arch_vgpr,accum_vgpr\n0,a,256,128,0\n1,b,256,12,0\n";
    assert_eq!(vgprs(halved, "gfx950"), [256, 24]);
    assert_eq!(vgprs(halved, "gfx1100"), [128, 12]);
    let right = "Index,KernelName,wgr,arch_vgpr,accum_vgpr\n0,a,256,128,0\n1,b,256,12,4\n";
    assert_eq!(vgprs(right, "gfx950"), [128, 12]);
}
