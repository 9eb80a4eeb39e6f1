//! Input files, and the passes that they and `--pmc` become.

use crate::harness::{Job, job, job_with};

fn with_input(text: &str, options: &str) -> Job {
    job_with(&[("in.txt", text.as_bytes())], &format!("run -i in.txt {options} app"))
}

#[test]
fn a_byte_order_mark_or_capitals_drop_no_pass() {
    for text in ["\u{feff}pmc: A\npmc: B\n", "PMC: A\npmc: B\n", "pmc : a\r\n\r\n Pmc:b"] {
        let job = with_input(text, "");
        assert_eq!((job.ends_with(0).counters("in.csv"), job.starts()), ("A B".into(), 2));
    }
}

#[test]
fn a_misspelt_key_is_reported_with_its_line() {
    with_input("pmc: A\nkernels: k1\ngpu_index: 1\n", "")
        .ends_with(0)
        .prints("in.txt:2: this line is ignored, because 'kernels' is not a key")
        .prints("in.txt:3: this line is ignored, because 'gpu_index' is not a key");
}

#[test]
fn kernel_names_are_kept_whole_and_shown() {
    for (filter, shown, indexes) in [
        ("lambda(int)#2", "lambda(int)#2", "3"),
        ("\"void gemm\"", "\"void gemm\"", "0 1"),
        ("\"scale(float *, int)\"", "\"scale(float *, int)\"", "2"),
        ("void gemm<float, 4>", "void,gemm<float,,4>", "0 1"),
        ("foo(float *, int) *", "foo(float,*,,int),*", "0 1 2"),
    ] {
        let job = with_input(&format!("pmc: A\nkernel: {filter}\n"), "");
        assert_eq!(job.ends_with(0).prints(shown).column("in.csv", "Index").join(" "), indexes);
    }
}

#[test]
fn passes_run_in_file_order() {
    let names: Vec<_> = (0..12).map(|n| format!("C{n}")).collect();
    let text: String = names.iter().map(|name| format!("pmc: {name}\n")).collect();
    let job = with_input(&text, "");
    job.ends_with(0).prints("with --pack, these 12 passes would be 6");
    assert_eq!((job.counters("in.csv"), job.starts()), (names.join(" "), 12));
    assert_eq!(with_input(&text, "--pack").ends_with(0).starts(), 6);
}

#[test]
fn a_line_that_does_not_fit_is_split() {
    let job = with_input("pmc: A\npmc: C0 C1 C2 B\n", "");
    job.ends_with(0).prints("in.txt:2: split into 2 passes: block C of gfx90a has 2 counters");
    assert_eq!((job.starts(), job.column("in.csv", "C2").join(" ")), (3, "3 6 3 3".into()));
}

#[test]
fn formulas_share_their_counters() {
    // Taken in order, C0 and C1 would fill the first pass, and leave Ratio and C2 one each.
    let job = job("run --pmc C0,c1 Ratio --pmc C2 C5 C0 -- app");
    assert_eq!(job.ends_with(0).starts(), 2);
    assert_eq!(job.counters("results.csv"), "C0 Ratio C5 C1 C2");
}

#[test]
fn an_unknown_counter_stops_the_run_before_its_first_pass() {
    let job = with_input("pmc: A\n\npmc: SQ_WAVEZ\n", "--pmc TCC_HIT --");
    job.ends_with(1)
        .prints("in.txt:3: gfx90a has no counter 'SQ_WAVEZ'; the nearest is 'SQ_WAVES'")
        .prints("--pmc: gfx90a has no counter 'TCC_HIT'; write it as 'TCC_HIT[0]' to");
    assert_eq!(job.starts(), 0);
}

#[test]
fn a_dry_run_prints_an_input_for_the_same_passes() {
    let job = job(
        "run --dry-run --range 1: --kernel 'void gemm' --pmc C0 C1 C2 A -- app 'a b' > plan.txt
         ls -A . tmp > before; run --no-check -i plan.txt app",
    );
    let plan = job.ends_with(0).read("plan.txt");
    let start = "# Runs 2 times: app 'a b'\n# GPUs: gfx90a\npmc: C0 C1 A\npmc: C2\nrange: 1:\n";
    assert!(plan.starts_with(start), "{plan}");
    assert_eq!(job.read("before"), ".:\nbefore\nmachine.sim\nplan.txt\ntmp\nwork.sim\n\ntmp:\n");
    assert_eq!((job.starts(), job.column("plan.csv", "C2")), (2, vec!["6".into()]));
}

#[test]
fn xml_keeps_its_sets_and_thread_traces() {
    let job =
        job("echo '<metric name=C0,C1,C2 set=2 /><trace name=SQTT />' > in.xml; run -i in.xml app");
    assert_eq!(job.ends_with(0).column("in.csv", "C2").join(" "), "None 6 3 3");
    let raw = job.path(&job.prints("the raw files stay in").names(".", "rpl_data_")[0]);
    assert!(!rocprof_test_support::files_ending(&raw, "_se0.out").is_empty());
}

#[test]
fn a_dry_run_keeps_the_meaning_of_regular_expressions() {
    let job = job(
        "run --dry-run --kernel-include '#2|scale|void  gemm|x #' > plan.txt; run -i plan.txt app",
    );
    assert_eq!(job.ends_with(0).column("plan.csv", "Index"), ["2", "3"]);
}

#[test]
fn a_preset_takes_the_counters_that_the_gpu_has() {
    let machine = "counter A\ncounter SQ_WAVES per_wave=1\ncounter TCC_HIT_sum block=C limit=1\n\
                   counter TCC_MISS_sum block=C limit=1\n";
    let script = "run --preset memory -o alone.csv app && run --preset Memory --pmc A -- app &&
                  rocprof-rs analyze results.csv";
    let job = job_with(&[("machine.sim", machine.as_bytes())], script);
    job.ends_with(0).prints("of all kernels' time, on ");
    assert!(
        job.text().contains("rocprof-rs run --preset all -- ") && !job.text().contains("PROGRAM")
    );
    let mut counters: Vec<_> = job.counters("results.csv").split(' ').map(String::from).collect();
    counters.sort();
    assert_eq!(
        (counters.join(" "), job.starts()),
        ("A BeginNs CompleteNs DispatchNs EndNs SQ_WAVES TCC_HIT_sum TCC_MISS_sum".into(), 4)
    );
}

#[test]
fn a_preset_that_rocm_cannot_fill_gets_a_warning() {
    let job = job("run --preset roofline --dry-run app");
    job.ends_with(0)
        .prints("warning: ROCm lacks counters of gfx90a for the roofline and what bounds");
    assert_eq!(job.times_printed("ROCm lacks"), 1);
}
