use proptest::prelude::*;

use super::*;

const LAUNCH: Launch = Launch {
    index: DispatchIndex(2),
    gpu_id: 1,
    queue_id: 3,
    queue_index: 5,
    thread_id: 8,
    grid: [192, 1, 1],
    workgroup: [16, 2, 2],
    lds_bytes: 800,
    scratch_bytes: 12,
    signal: 0xab0,
};
const SPLIT: Registers = Registers::Split { arch_vgpr: 4, accum_vgpr: 12, sgpr: 16, wave_size: 64 };
const COMBINED: Registers = Registers::Combined { vgpr: 4, sgpr: 16, fbar: 0 };
const TIMES: Times = Times { dispatch: 10, begin: 20, end: 30, complete: 40 };

fn line(name: &[u8], registers: Registers, launch: &Launch, times: Option<Times>) -> String {
    let mut out = Vec::new();
    DispatchFormat::new(7, 0x7f40, name, registers).write(&mut out, launch, times);
    String::from_utf8(out).unwrap()
}

#[test]
fn the_three_layouts() {
    let start = "dispatch[2], gpu-id(1), queue-id(3), queue-index(5), pid(7), tid(8), grd(192), \
                 wgr(64), lds(1024), scr(12),";
    let end = "sig(0xab0), obj(0x7f40), kernel-name(\"k.kd\")";
    assert_eq!(
        line(b"k.kd", SPLIT, &LAUNCH, Some(TIMES)),
        format!(
            "{start} arch_vgpr(4), accum_vgpr(12), sgpr(16), wave_size(64), {end}, \
             time(10,20,30,40)\n"
        )
    );
    assert_eq!(
        line(b"k.kd", COMBINED, &LAUNCH, None),
        format!("{start} vgpr(4), sgpr(16), fbar(0), {end}\n")
    );
    assert_eq!(
        line(b"k.kd", Registers::Omitted, &LAUNCH, Some(TIMES)),
        "dispatch[2], queue_index(5), kernel_name(\"k.kd\"), time(10,20,30,40)\n"
    );
}

#[test]
fn nothing_wraps() {
    let launch = Launch {
        index: DispatchIndex(1 << 32),
        grid: [u32::MAX; 3],
        lds_bytes: u32::MAX,
        ..LAUNCH
    };
    let text = line(b"k", SPLIT, &launch, None);
    for field in ["dispatch[4294967296]", "grd(79228162458924105385300197375)", "lds(4294967296)"] {
        assert!(text.contains(field), "{field} is not in {text}");
    }
}

#[test]
fn a_quote_that_amd_left_unescaped_stays_in_the_name() {
    let Ok(Line::Dispatch(parsed)) = parse_line(br#"dispatch[0], pid(1), kernel-name("f<"a")>")"#)
    else {
        panic!("not a dispatch");
    };
    assert_eq!(*parsed.name, *br#"f<"a")>"#);
}

#[test]
fn trace_lines_are_not_counters() {
    let mut out = Vec::new();
    write_trace_total(&mut out, "SQTT", 96);
    write_trace_engines(&mut out, "SQTT", [(0, 32), (1, 64)]);
    let text = str::from_utf8(&out).unwrap();
    assert_eq!(text, "  SQTT size(96)\n  SQTT (\n    SE(0) size(32)\n    SE(1) size(64)\n  )\n");
    assert!(text.lines().all(|line| parse_line(line.as_bytes()) == Ok(Line::Trace)));
}

#[test]
fn a_cut_line_is_refused_unless_it_lacks_only_its_times() {
    let whole = line(b"k(int)", SPLIT, &LAUNCH, Some(TIMES));
    for length in 1..whole.len() - 1 {
        let cut = &whole[..length];
        assert_eq!(parse_line(cut.as_bytes()).is_ok(), cut.ends_with("\")"), "{cut}");
    }
}

proptest! {
    #![proptest_config(rocprof_test_support::seeded(2000))]

    #[test]
    fn a_dispatch_reads_back(
        name: Vec<u8>,
        index: u64,
        queue_index: u64,
        times: Option<[u64; 4]>,
        registers in prop::sample::select(vec![SPLIT, COMBINED, Registers::Omitted]),
    ) {
        let times = times.map(|[dispatch, begin, end, complete]| Times { dispatch, begin, end, complete });
        let launch = Launch { index: DispatchIndex(index), queue_index, ..LAUNCH };
        let text = line(&name, registers, &launch, times);
        prop_assert_eq!(text.lines().count(), 1);
        let Ok(Line::Dispatch(parsed)) = parse_line(text.as_bytes()) else { panic!("{text}") };
        prop_assert_eq!((parsed.index.0, &*parsed.name, parsed.times), (index, &*name, times));
        let place = parsed.properties.iter().find(|(key, _)| key.ends_with("index"));
        prop_assert_eq!(place.unwrap().1, queue_index.to_string());
    }

    #[test]
    fn a_counter_reads_back(name in "[A-Z_]{1,9}(\\[[0-9]\\])?(:[0-9])?", count: u64, bits: u64) {
        for written in [Value::Count(count), Value::Real(f64::from_bits(bits))] {
            let mut text = Vec::new();
            write_counter(&mut text, name.as_bytes(), written);
            let Ok(Line::Counter { name: read, value }) = parse_line(&text) else { panic!() };
            prop_assert_eq!(read, name.as_bytes());
            prop_assert_eq!(value.parse().ok().map(Value::Count), Some(written).filter(|v| matches!(v, Value::Count(_))));
        }
    }
}
