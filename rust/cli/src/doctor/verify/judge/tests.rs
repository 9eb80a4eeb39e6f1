use super::*;

/// Batch `n` lasts from `n + 1` seconds to half a second later.
fn batches() -> Vec<Interval> {
    let interval = |n| Interval { begin: n * 1_000_000_000, end: n * 1_000_000_000 + 500_000_000 };
    (1..=schedule::BATCHES.len() as u64).map(interval).collect()
}

/// What a faultless profiler writes for two GPUs. The first 64 records are those of GPU 0.
fn right_records(wavefront_size: u64) -> Vec<Record> {
    let mut csv =
        "Index,KernelName,gpu-id,grd,wgr,GRBM_COUNT,SQ_WAVES,Wavefronts,BeginNs,EndNs\n".to_owned();
    for gpu in 0..2 {
        for (position, it) in schedule::dispatches(gpu).iter().enumerate() {
            let (grid, workgroup) = (it.grid_size(), it.workgroup_size());
            let (index, waves) = (position * 2 + gpu, grid / wavefront_size);
            let begin = batches()[it.batch].begin + 50_000 * position as u64;
            csv += &format!(
                "{index},\"verify_gpu{gpu}_{}.kd\",{},{grid},{workgroup},900,{waves},{waves}.0000000000,{begin},{}\n",
                it.kernel,
                gpu + 4,
                begin + 3000
            );
        }
    }
    read_records(csv.as_bytes()).unwrap()
}

fn judge(records: &[Record], wavefront_size: u32, counter_caveat: Option<&str>) -> Vec<Check> {
    let batches = &batches();
    Expectation { gpu: 0, wavefront_size, batches, counters: &COUNTERS, counter_caveat }
        .judge(records)
}

/// The checks that fail after a change to the right records.
fn failures(change: impl FnOnce(&mut Vec<Record>)) -> Vec<Check> {
    let mut records = right_records(64);
    change(&mut records);
    judge(&records, 64, None).into_iter().filter(|it| it.verdict == Verdict::Failed).collect()
}

fn names(checks: &[Check]) -> Vec<&str> {
    checks.iter().map(|check| check.name).collect()
}

fn copy(records: &mut [Record], from: usize, to: usize, columns: &[&str]) {
    for column in columns {
        let value = records[from][*column].clone();
        records[to].insert(column.to_string(), value);
    }
}

#[test]
fn right_records_pass_with_either_size_of_wavefront_and_in_any_order() {
    for size in [32, 64] {
        let mut records = right_records(size.into());
        records.reverse();
        let checks = judge(&records, size, None);
        assert_eq!(checks.len(), 8);
        assert!(checks.iter().all(|check| check.verdict == Verdict::Passed), "{checks:?}");
    }
    assert_eq!(judge(&right_records(64), 32, None)[4].verdict, Verdict::Failed);
}

#[test]
fn one_wrong_field_fails_its_own_check() {
    for (column, value, check) in [
        ("KernelName", "verify_gpu0_2.kd", "name, grid, workgroup"),
        ("grd", "128", "name, grid, workgroup"),
        ("wgr", "1", "name, grid, workgroup"),
        ("gpu-id", "9", "gpu-id"),
        ("GRBM_COUNT", "0", CYCLES),
        ("SQ_WAVES", "0", WAVES),
        ("SQ_WAVES", "", WAVES),
        ("Wavefronts", "1.5000000000", "Wavefronts"),
        ("BeginNs", "", "times"),
        ("BeginNs", "998000000", "times"),
        ("EndNs", "1000000000", "times"),
        ("EndNs", "1502000000", "times"),
    ] {
        let failed = failures(|records| drop(records[0].insert(column.into(), value.into())));
        assert_eq!(names(&failed), [check], "{column}={value}");
    }
}

#[test]
fn a_lost_or_repeated_record_fails() {
    assert_eq!(failures(|records| drop(records.remove(7)))[0].measured, "63");
    assert_eq!(failures(|records| records.push(records[7].clone()))[0].measured, "65");
    assert_eq!(failures(Vec::clear)[0].measured, "0");
}

#[test]
fn a_count_of_any_other_dispatch_fails_and_is_traced_to_it() {
    for from in (0..DISPATCHES).filter(|&from| from != 9) {
        let [check] = &failures(|records| copy(records, from, 9, &[WAVES]))[..] else { panic!() };
        assert!(check.expected.starts_with("dispatch 9: "), "{check:?}");
        assert!(check.measured.ends_with(&format!("of dispatch {from} (1 of 64 are wrong)")));
    }
    assert_eq!(names(&failures(|records| copy(records, DISPATCHES + 9, 9, &[WAVES]))), [WAVES]);
}

#[test]
fn times_of_another_dispatch_fail() {
    let times = ["BeginNs", "EndNs"];
    assert_eq!(names(&failures(|records| copy(records, 0, 1, &times))), ["times"]);
    assert_eq!(names(&failures(|records| copy(records, 40, 50, &times))), ["order of times"]);
}

#[test]
fn two_gpus_with_one_id_fail() {
    let failed = failures(|records| copy(records, 0, DISPATCHES, &["gpu-id"]));
    assert_eq!(failed[0].measured, "4, like another GPU");
}

#[test]
fn what_hardware_and_hip_may_do_passes() {
    let failed = failures(|records| {
        // The clocks differ a little, and a kernel overlaps the next.
        records[0].insert("BeginNs".into(), "999990000".into());
        let end = number(&records[11], "BeginNs").unwrap() + 1000;
        records[10].insert("EndNs".into(), end.to_string());
        records.push(records[0].clone());
        records[2 * DISPATCHES].insert("KernelName".into(), "__amd_rocclr_initHeap.kd".into());
    });
    assert_eq!(failed, []);
}

#[test]
fn a_caveat_excuses_only_wrong_counters() {
    let mut records = right_records(32);
    records[3].extend([(WAVES.into(), "0".into()), ("grd".into(), "0".into())]);
    let checks = judge(&records, 32, Some("the power state"));
    let verdict = |name| &checks.iter().find(|check| check.name == name).unwrap().verdict;
    assert_eq!(verdict(WAVES), &Verdict::Skipped("the power state".into()));
    assert_eq!(verdict("Wavefronts"), &Verdict::Passed);
    assert_eq!(verdict("name, grid, workgroup"), &Verdict::Failed);
}
