//! The text of the banner, the records and the summary, in the format of AMD's library.

use rocprof_test_hosts::rocprofiler::quote;

use crate::harness::{Mode, Sim};

/// A dispatch in which no two properties are alike.
const DETAILED: &str = r#"
    kernel k "scale(float*, float) [clone .kd]" rsrc1=0x83 rsrc3=6 fbar=4672 object=0x7f031bf0cec0
    queue; barriers 3 queue=1
    dispatch k queue=1 grid=64,3,2 workgroup=16,3,2 lds=800 scratch=24 signal=0xabc tid=77 times=11,22,33,44
"#;

const PLAIN_LINE: &str = "dispatch[0], gpu-id(1), queue-id(0), queue-index(0), pid(PID), tid(PID), \
    grd(64), wgr(64), lds(0), scr(0), arch_vgpr(4), accum_vgpr(4), sgpr(16), wave_size(64), \
    sig(0x0), obj(0x7000), kernel-name(\"plain_c.kd\")\n";

#[test]
fn a_plain_run() {
    let outcome = Sim::new().run("dispatch plain").clean();
    assert_eq!(
        outcome.stdout,
        "ROCProfiler: input from \"in.xml\"\n  0 metrics\n\n\
         ROCPRofiler: 1 contexts collected, output directory out\n"
    );
    assert_eq!(outcome.results(), PLAIN_LINE);
}

#[test]
fn the_banner_repeats_the_filters_and_the_counters() {
    for ([range, kernel, gpu], collected) in [(["1:3", "plain_c,scale", "0"], 2), ([""; 3], 4)] {
        let sim = Sim::new().input(format!(
            "# generated\n<metric range=\"{range}\" kernel=\"{kernel}\" gpu_index=\"{gpu}\"></metric>\n\
             <metric name=SQ_WAVES,VALUInsts ></metric>\n"
        ));
        assert_eq!(
            sim.run("dispatch plain count=4").clean().stdout,
            format!(
                "ROCProfiler: input from \"in.xml\"\n  gpu_index = {gpu}\n  kernel = {kernel}\n  \
                 range = {range}\n  2 metrics\n    SQ_WAVES, VALUInsts\n\n\
                 ROCPRofiler: {collected} contexts collected, output directory out\n"
            )
        );
    }
}

#[test]
fn the_layouts_since_rocm_5_2() {
    for (layout, registers) in [
        ("current", "arch_vgpr(28), accum_vgpr(4), sgpr(32), wave_size(64)"),
        ("5.2", "vgpr(16), sgpr(32), fbar(4672)"),
    ] {
        let outcome = Sim::in_mode(Mode::CountersAndTimes).env("ROCP_LAYOUT", layout).run(DETAILED);
        assert_eq!(
            outcome.clean().results(),
            format!(
                "dispatch[0], gpu-id(1), queue-id(1), queue-index(3), pid(PID), tid(77), grd(384), \
                 wgr(96), lds(1024), scr(24), {registers}, sig(0xabc), obj(0x7f031bf0cec0), \
                 kernel-name(\"scale(float*, float) [clone .kd]\"), time(11,22,33,44)\n  \
                 SQ_WAVES (6)\n  VALUInsts (58.0000000000)\n"
            )
        );
    }
}

#[test]
fn the_layout_of_2018() {
    let sim = Sim::in_mode(Mode::Times).input("<metric name=SQ_WAVES >");
    let outcome = sim.env("ROCP_LAYOUT", "2018").run(DETAILED).clean();
    outcome.assert_prints("  1 metrics\n    SQ_WAVES\n  0 traces\n");
    assert_eq!(
        outcome.read("results.txt"),
        "dispatch[0], queue_index(3), kernel_name(\"scale(float*, float) [clone .kd]\"), \
         time(11,22,33,44)\n  SQ_WAVES (6)\n"
    );
}

#[test]
fn one_descriptor_is_read_by_the_rules_of_each_gpu() {
    let gpus = [
        ("gfx803", "wave64", [24, 0, 32, 64]),
        ("gfx906", "wave64", [24, 0, 32, 64]),
        ("gfx908", "wave64", [24, 24, 32, 64]),
        ("gfx90a", "wave64", [16, 32, 32, 64]),
        ("gfx942", "wave64", [16, 32, 32, 64]),
        ("gfx1030", "wave64", [24, 0, 128, 64]),
        ("gfx1100", "wave32", [48, 0, 128, 32]),
        ("gfx1201", "wave32", [48, 0, 128, 32]),
    ];
    let mut script: String = gpus.iter().map(|(target, ..)| format!("gpu {target}; ")).collect();
    script += "kernel wave64 k rsrc1=0x85 rsrc3=3; kernel wave32 k rsrc1=5 properties=0x400; init";
    for (index, (_, kernel, _)) in gpus.iter().enumerate() {
        script += &format!("; queue gpu={index}; dispatch {kernel} queue={index}");
    }
    let records = Sim::new().script(&script).clean().records();
    let names = ["arch_vgpr", "accum_vgpr", "sgpr", "wave_size"];
    let found: Vec<_> = records.iter().map(|record| names.map(|n| record.number(n))).collect();
    assert_eq!(found, gpus.map(|(.., registers)| registers));
}

#[test]
fn large_numbers_do_not_wrap() {
    let outcome = Sim::in_mode(Mode::Counters).run(
        "barriers 5000000000; dispatch plain grid=65536,65535,3; \
         dispatch plain grid=4294967295,4294967295,2 @SQ_WAVES=18446744073709551615",
    );
    let records = outcome.clean().records();
    assert_eq!(records[0].field("grd"), "12884705280");
    assert_eq!(records[0].field("queue-index"), "5000000000");
    assert_eq!(records[1].field("grd"), "36893488130239234050");
    assert_eq!(records[1].number("SQ_WAVES"), u64::MAX);
}

#[test]
fn metrics_are_written_as_printf_writes_them() {
    let cases = [
        ("111.76470588235294", "111.7647058824"),
        ("0.00000000004", "0.0000000000"),
        ("-2.5", "-2.5000000000"),
        ("1e21", "1000000000000000000000.0000000000"),
        ("inf", "inf"),
        ("-nan", "-nan"),
    ];
    let script = cases.map(|(value, _)| format!("dispatch plain @VALUInsts={value}")).join("; ");
    let records = Sim::in_mode(Mode::Counters).run(&script).clean().records();
    let found: Vec<_> = records.iter().map(|record| record.field("VALUInsts")).collect();
    assert_eq!(found, cases.map(|(_, text)| text));
}

#[test]
fn verbose_puts_the_hardware_counters_first() {
    let sim = Sim::new().input("<metric name=SQ_WAVES,VALUInsts,GPUBusy >");
    assert_eq!(
        sim.env("ROCP_VERBOSE_MODE", "1").run("dispatch plain").clean().results(),
        format!(
            "{PLAIN_LINE}  SQ_WAVES (1)\n  SQ_INSTS_VALU (58)\n  GRBM_GUI_ACTIVE (19)\n  \
             GRBM_COUNT (20)\n  SQ_WAVES (1)\n  VALUInsts (58.0000000000)\n  GPUBusy (95.0000000000)\n"
        )
    );
}

#[test]
fn set_gives_each_dispatch_its_own_counters() {
    let sim =
        Sim::new().input("<metric set=2,1 name=SQ_WAVES,GRBM_COUNT,SQ_INSTS_VALU,Wavefronts >");
    let outcome = sim.run("dispatch plain count=4 step=64 batch=1").clean();
    outcome.assert_prints("  set = 2,1\n  4 metrics\n");
    let results = outcome.results();
    let counters = results.lines().map(|line| line.split(',').next().unwrap());
    assert_eq!(
        counters.collect::<String>(),
        "dispatch[0]  SQ_WAVES (1)  GRBM_COUNT (20)dispatch[1]  SQ_INSTS_VALU (116)\
         dispatch[2]  Wavefronts (3.0000000000)dispatch[3]  Wavefronts (4.0000000000)"
    );
}

#[test]
fn basenames() {
    let outcome = Sim::new().env("ROCP_TRUNCATE_NAMES", "1").run(
        "kernel hidden \"(anonymous namespace)::hidden(float*) [clone .kd]\"; \
         dispatch plain; dispatch scale; dispatch tile; dispatch hidden",
    );
    assert_eq!(outcome.clean().names(), ["plain_c.kd", "scale", "reverse_tile", "hidden"]);
}

#[test]
fn without_a_folder_records_go_to_standard_output_in_order_with_the_programs_lines() {
    let sim = Sim::in_mode(Mode::Counters).env("ROCP_OUTPUT_DIR", "");
    let outcome = sim.run("print before; dispatch plain; settle; print after").clean();
    assert_eq!(
        outcome.masked(&outcome.stdout),
        format!(
            "ROCProfiler: input from \"in.xml\"\n  2 metrics\n    SQ_WAVES, VALUInsts\nbefore\n\n\
             ROCprofiler results:\n{PLAIN_LINE}  SQ_WAVES (1)\n  VALUInsts (58.0000000000)\nafter\n\n\
             ROCPRofiler: 1 contexts collected\n"
        )
    );
}

#[test]
fn any_name_keeps_to_its_line_and_can_be_read_back() {
    let long = vec![b'n'; 100_000];
    let names: [&[u8]; 6] =
        [b"say\"), time(1,2,3,4)", b"two\nlines\r", b"not\xff\xc3utf8", b"a\\x22 %s%n", b"", &long];
    let script = names.map(|name| format!("kernel k {}; dispatch k", quote(name))).join("; ");
    let outcome = Sim::new().run(&script).clean();
    let quotes =
        outcome.results().lines().map(|line| line.matches('"').count()).collect::<Vec<_>>();
    assert_eq!(quotes, [2; 6]);
    assert!(outcome.records().iter().map(|record| &record.name[..]).eq(names));
}

#[test]
fn a_kernel_that_takes_the_address_of_another_keeps_its_own_name_and_registers() {
    let outcome = Sim::in_mode(Mode::Counters).run(
        "hold; kernel k first; dispatch k; kernel k other; dispatch k; \
         kernel k other rsrc1=3 rsrc3=7; dispatch k; kernel k later; release",
    );
    let outcome = outcome.clean();
    assert_eq!(outcome.names(), ["first", "other", "other"]);
    assert_eq!(outcome.column("arch_vgpr"), [4, 4, 32]);
    let records = outcome.records();
    assert_eq!(records[0].field("obj"), records[2].field("obj"));
}
