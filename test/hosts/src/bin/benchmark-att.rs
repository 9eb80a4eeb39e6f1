//! Times `rocprof-rs att` beside a plain write of the bytes that it writes.
//!
//! usage: benchmark-att ROCPROF_RS MILLIONS_OF_RECORDS [OTHER_WRAPPER]

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use rocprof_test_hosts::decoder::{assemble, stand_in};
use rocprof_test_support::{Cost, measure, with_spread};

const RUNS: usize = 5;
const ENGINES: u64 = 4;

/// Has about as many changes of state and as many waits for each instruction as real kernels do.
const BLOCK: &str = "global_load_dword v0, v[2:3], off\nds_read_b32 v1, v4\ns_add_u32 s0, s0, 1
    v_add_f32 v5, v6, v7\nv_mul_f32 v5, v5, v7\nv_fma_f32 v8, v5, v6, v7\ns_nop 0
    v_add_f32 v5, v6, v7\nv_mul_f32 v5, v5, v7\ns_waitcnt vmcnt(0) lgkmcnt(0)\n";
const BLOCKS: u64 = 200;
const ROUNDS: u64 = 5;
const RECORDS_IN_A_WAVE: u64 = (BLOCKS * 10 + 1) * ROUNDS;

struct Workload {
    folder: tempfile::TempDir,
    records: u64,
}

impl Workload {
    fn new(records: u64, dispatches: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let input = folder.path().join("in");
        fs::create_dir(&input).unwrap();
        let body = BLOCK.repeat(BLOCKS as usize);
        let text = format!(".type k,@function\nk:\n{body}s_endpgm\n.size k, .-k\n");
        assemble(15, "gfx90a", &text, 4096, &input.join("1_gfx90a_code_object_id_1.out"));
        let traces = dispatches * ENGINES;
        let waves = records.div_ceil(RECORDS_IN_A_WAVE * traces);
        for trace in 0..traces {
            let (engine, dispatch, begin) = (trace % ENGINES, trace / ENGINES, 1_000_000 + trace);
            let script =
                format!("gfx 9 wave 1 0 0 0 {begin} {begin} walk 4096 1 {ROUNDS} send {waves} 1");
            fs::write(input.join(format!("1_7_shader_engine_{engine}_{dispatch}.att")), script)
                .unwrap();
        }
        Self { folder, records: traces * waves * RECORDS_IN_A_WAVE }
    }

    fn output(&self) -> PathBuf {
        self.folder.path().join("out")
    }

    fn clear(&self) {
        fs::create_dir_all(self.output()).unwrap();
        fs::remove_dir_all(self.output()).unwrap();
    }

    /// The cost of each run. Every run must have counted every record.
    fn run(&self, program: &Path, cores: usize, options: &[&str]) -> Vec<Cost> {
        let run = |_| {
            self.clear();
            let mut command = Command::new("taskset");
            command.args(["--cpu-list", &first_cores(cores)]).arg(program);
            command.args(["att", "in", "-o", "out", "--decoder"]).arg(stand_in("CURRENT"));
            let cost = measure(command.args(options).current_dir(self.folder.path()));
            assert_eq!(self.hits(), self.records);
            cost
        };
        (0..RUNS).map(run).collect()
    }

    fn files(&self) -> impl Iterator<Item = walkdir::DirEntry> {
        let entries = walkdir::WalkDir::new(self.output()).into_iter().map(Result::unwrap);
        entries.filter(|entry| entry.file_type().is_file())
    }

    fn hits(&self) -> u64 {
        let tables = self.files().filter(|file| file.path().extension().unwrap() == "csv");
        let text: String = tables.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
        text.lines().filter_map(|row| row.rsplit(',').nth(4)?.parse::<u64>().ok()).sum()
    }

    /// Seconds to write as many files of the same sizes as the last run did.
    fn floor(&self) -> f64 {
        let sizes: Vec<_> =
            self.files().map(|file| file.metadata().unwrap().len() as usize).collect();
        let block = [b'0'; 1 << 16];
        let write = |_| {
            self.clear();
            fs::create_dir(self.output()).unwrap();
            let start = Instant::now();
            for (index, &size) in sizes.iter().enumerate() {
                let mut file = File::create(self.output().join(index.to_string())).unwrap();
                for done in (0..size).step_by(block.len()) {
                    file.write_all(&block[..block.len().min(size - done)]).unwrap();
                }
            }
            start.elapsed().as_secs_f64()
        };
        let mut seconds: [f64; RUNS] = std::array::from_fn(write);
        seconds.sort_by(f64::total_cmp);
        seconds[RUNS / 2]
    }

    fn print(&self, case: &str, costs: Vec<Cost>, floor: Option<f64>) {
        let (Cost { seconds, peak_megabytes }, spread) = with_spread(costs);
        let millions = self.records as f64 / 1e6;
        let ratio = floor.map_or(String::new(), |floor| format!("{:.1}", seconds / floor));
        let rate = millions / seconds;
        println!(
            "| {case} | {millions:.0} | {spread} | {rate:.1} | {ratio} | {peak_megabytes:.0} |"
        );
    }
}

/// The first cores that this process may use.
fn first_cores(count: usize) -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    };
    let cores = allowed.trim().split(',').flat_map(range).take(count);
    cores.map(|core| core.to_string()).collect::<Vec<_>>().join(",")
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let ours = Path::new(&arguments[0]).canonicalize().unwrap();
    let records = arguments[1].parse::<u64>().expect("a number of millions") * 1_000_000;
    println!("Seconds are the median of {RUNS} runs, with the least and the greatest.\n");
    println!("| Case | Million records | Seconds | Million a second | Time / floor | Peak MB |");
    println!("|---|--:|--:|--:|--:|--:|");
    for records in [records / 10, records] {
        let one = Workload::new(records, 1);
        let costs = one.run(&ours, 1, &[]);
        one.print("JSON and CSV, one core", costs, Some(one.floor()));
        if let Some(other) = arguments.get(2) {
            let costs = one.run(&Path::new(other).canonicalize().unwrap(), 1, &[]);
            one.print("The other wrapper, the same", costs, Some(one.floor()));
        }
    }
    let one = Workload::new(records, 1);
    one.print("CSV only, one core", one.run(&ours, 1, &["--format", "csv"]), None);
    let four = Workload::new(records, 4);
    four.print("JSON and CSV, four dispatches, two cores", four.run(&ours, 2, &[]), None);
}
