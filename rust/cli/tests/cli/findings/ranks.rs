//! Who is late, and what the others lose.

use serde_json::{Value, json};

use super::program::{CALL, LATENCY, MS, Program, summary_of};
use super::{kinds, saving};

const STEPS: u64 = 20;

/// How the ranks meet after each step.
#[derive(Clone, Copy, PartialEq)]
enum Meeting {
    Never,
    Collective,
    Range,
    Untraced,
}

/// Four ranks on one machine, of which the third has this much more host work and kernel time in each step.
fn job(meeting: Meeting, host_ns: u64, kernel_ns: u64) -> Value {
    let ranks =
        run_ranks(
            [0, 1, 2, 3],
            meeting,
            |_, rank| if rank == 2 { [host_ns, kernel_ns] } else { [0; 2] },
        );
    summary_of(&ranks.iter().flat_map(|rank| rank.files("t")).collect::<Vec<_>>(), "")
}

/// `extra` gives a step's and a rank's further host work and kernel time.
fn run_ranks<const N: usize>(
    numbers: [u32; N],
    meeting: Meeting,
    extra: impl Fn(u64, usize) -> [u64; 2],
) -> [Program; N] {
    let mut ranks = numbers.map(|rank| {
        let mut program = Program::new();
        (program.gpu, program.pid) = (rank, 100 + rank);
        program
    });
    for step in 0..STEPS {
        for (rank, program) in ranks.iter_mut().enumerate() {
            let [host_ns, kernel_ns] = extra(step, rank);
            program.range("load", |it| it.host(host_ns)).launch("k", 10 * MS + kernel_ns).sync();
        }
        let last = ranks.iter().map(|program| program.now).max().unwrap();
        for program in &mut ranks {
            let wait_ns = last - program.now;
            match meeting {
                Meeting::Never => program,
                Meeting::Collective => {
                    program.launch("ncclDevKernel", wait_ns + CALL + LATENCY).sync()
                }
                Meeting::Range => program.range("barrier", |it| it.host(wait_ns)),
                Meeting::Untraced => program.host(wait_ns),
            };
        }
    }
    ranks
}

#[test]
fn a_late_rank_is_found_however_the_ranks_meet() {
    for meeting in [Meeting::Never, Meeting::Collective, Meeting::Range, Meeting::Untraced] {
        for (host_ns, kernel_ns, side) in [(5 * MS, 0, "on the CPU"), (0, 5 * MS, "on the GPU")] {
            let summary = job(meeting, host_ns, kernel_ns);
            let late_ns =
                saving(&summary, "late_rank", &["pid 102", side, "the 3 other ranks lose"]);
            assert!(late_ns.abs_diff(STEPS * 5 * MS) <= 5 * MS, "{late_ns}");
            let (first, last) = (&summary["ranks"][0], &summary["ranks"][3]);
            assert_eq!((&first["waiting_ns"], &last["waiting_ns"]), (&json!(0), &json!(late_ns)));
            let imbalance = summary["imbalance"][1]["max_to_mean_ratio"].as_f64().unwrap();
            assert!((1.3..1.4).contains(&imbalance), "{imbalance}");
            // The others' waiting is not their own fault.
            assert_eq!(kinds(&summary).contains(&"host_work"), host_ns > 0);
        }
        assert_eq!(kinds(&job(meeting, 0, 0)), [""; 0]);
    }
}

#[test]
fn the_late_ranks_host_work_is_named() {
    saving(&job(Meeting::Collective, 5 * MS, 0), "late_rank", &["in collectives", "range 'load'"]);
}

#[test]
fn statistics_files_show_a_rank_with_more_kernel_time() {
    let file = |rank: u64| {
        let total = (100 + 50 * u64::from(rank == 1)) * MS;
        let text = format!(
            "Name,Calls,TotalDurationNs,AverageNs,Percentage\nk,10,{total},{},100\n",
            total / 10
        );
        (format!("t/rank{rank}/results.stats.csv"), text)
    };
    let summary = summary_of(&[0, 1, 2].map(file), "");
    assert_eq!(saving(&summary, "late_rank", &["rank1", "on the GPU"]), 50 * MS);
}

#[test]
fn two_ranks_in_folders_of_their_own_are_told_apart_by_their_ranges() {
    let ranks = run_ranks([0, 1], Meeting::Untraced, |_, rank| [rank as u64 * 5 * MS, 0]);
    let files = [ranks[0].files("t/rank0"), ranks[1].files("t/rank1")].concat();
    let late_ns =
        saving(&summary_of(&files, ""), "late_rank", &["rank 1", "on the CPU", "range 'load'"]);
    assert!(late_ns.abs_diff(STEPS * 5 * MS) <= 5 * MS, "{late_ns}");
}

#[test]
fn ranks_that_take_turns_are_uneven() {
    let turn = |step, rank| [0, if step as usize % 4 == rank { 4 * MS } else { 0 }];
    let ranks = run_ranks([0, 1, 2, 3], Meeting::Collective, turn);
    let summary =
        summary_of(&ranks.iter().flat_map(|rank| rank.files("t")).collect::<Vec<_>>(), "");
    assert_eq!(
        (kinds(&summary), saving(&summary, "uneven_ranks", &["25%"])),
        (vec!["uneven_ranks"], STEPS * 3 * MS)
    );
}
