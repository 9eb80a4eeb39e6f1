//! Writes a raw folder of any size. Equal recipes give equal bytes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

const KERNELS: u64 = 200;
const THREADS: u64 = 4;
const STREAMS: u64 = 4;

/// What the imagined program did, and what was recorded of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recipe {
    /// Kernel launches of each process.
    pub launches: u64,
    /// Processes beyond the first.
    pub more_processes: u64,
    /// Counters of each dispatch. Every other one is a derived metric.
    pub counters: u64,
    /// Which pass this is. Passes differ in their counters, pids and times.
    pub pass: u64,
    /// As with `--timestamp on`.
    pub timestamps: bool,
    /// As with `--hip-trace`, which records no dispatches.
    pub hip: bool,
    /// As with `--hsa-trace`, which needs `timestamps`.
    pub hsa: bool,
    /// As with `--roctx-trace`.
    pub roctx: bool,
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % limit
    }
}

/// A name as long as those of rocBLAS and PyTorch, or a short one, and its base name.
fn kernel(number: u64) -> (String, String) {
    let types = format!("at::native::Functor{number}<c10::Half>, at::detail::Array<char*, 3>");
    let base = match number % 4 {
        0 => format!("stencil{number}"),
        1 => format!("Cijk_Ailk_Bljk_MT{number}x128x32{}", "_MI32x32x8x1_SN_1LDSB1_APM1".repeat(4)),
        _ => "elementwise_kernel".into(),
    };
    let name = match number % 4 {
        0 => format!("{base}(float*, float const*, int)"),
        1 => base.clone(),
        2 => format!("void at::native::{base}<4, {types} >(int, {types})"),
        _ => format!(
            "void at::native::{base}<f<{types} >()::{{lambda(int)#1}}, {types} >(int, {types})"
        ),
    };
    (name, base)
}

struct Process<'a> {
    recipe: Recipe,
    files: &'a mut BTreeMap<&'static str, BufWriter<File>>,
    random: Random,
    pid: u64,
    now: u64,
    calls: [u64; 2],
    idle_at: [u64; STREAMS as usize],
}

impl Process<'_> {
    fn line(&mut self, kind: &str, line: std::fmt::Arguments) {
        if let Some(file) = self.files.get_mut(kind) {
            writeln!(file, "{line}").unwrap();
        }
    }

    fn call(&mut self, tid: u64, text: &str, until: u64) -> u64 {
        let is_hsa = text.starts_with("hsa");
        let begin = self.now + 100 + self.random.below(2000);
        self.now = begin.max(until) + 150 + self.random.below(9000);
        self.calls[usize::from(is_hsa)] += 1;
        let (end, pid, id) = (self.now, self.pid, self.calls[usize::from(is_hsa)]);
        let kind = if is_hsa { "hsa_api_trace" } else { "hip_api_trace" };
        self.line(kind, format_args!("{begin}:{end} {pid}:{tid} {text} :{id}"));
        id
    }

    fn roctx(&mut self, tid: u64, kind: u8, id: u8, message: &str) {
        self.now += 200 + self.random.below(700);
        let (now, pid) = (self.now, self.pid);
        self.line("roctx_trace", format_args!("{now} {pid}:{tid} {kind}:{id}:\"{message}\""));
    }

    fn occupy(&mut self, stream: u64, duration: u64, name: &str, call: u64) -> (u64, u64) {
        let begin = self.now.max(self.idle_at[stream as usize]) + 2000 + self.random.below(7000);
        let (end, gpu, pid) = (begin + duration, 2 + stream % 2, self.pid);
        self.idle_at[stream as usize] = end;
        self.line(
            "hcc_ops_trace",
            format_args!("{begin}:{end} {gpu}:{stream} {name}:{call}:{pid}"),
        );
        (begin, end)
    }

    fn copy(&mut self, tid: u64, stream: u64, handle: &str) {
        let size = 1 << (10 + self.random.below(12));
        let hip = format!(
            "hipMemcpyAsync(dst=0x7f19f7a00000, src=0x7f19fc9ff010, sizeBytes={size}, kind=1, stream={handle})"
        );
        let hsa = format!(
            "hsa_amd_memory_async_copy(0x7f19f7a00000, {{handle=1}}, 0x7f19fc9ff010, {{handle=2}}, {size}, 0, 0, {{handle=3}}) = 0"
        );
        let (hip, hsa, pid) = (self.call(tid, &hip, 0), self.call(tid, &hsa, 0), self.pid);
        let (begin, end) = self.occupy(stream, 3000 + size / 24, "CopyHostToDevice", hip);
        self.line("async_copy_trace", format_args!("{begin}:{end} async-copy:{hsa}:{pid}"));
    }

    fn counters(&mut self) {
        let Recipe { counters, pass, .. } = self.recipe;
        for number in pass * counters..(pass + 1) * counters {
            let [count, decimals] = [1 << 24, 10_000_000_000].map(|limit| self.random.below(limit));
            match number % 2 {
                0 => self.line("results", format_args!("  TCC_REQ[{number}] ({count})")),
                _ => self.line(
                    "results",
                    format_args!("  Metric{number} ({}.{decimals:010})", count % 100),
                ),
            }
        }
    }

    fn run(&mut self, rank: u64) {
        let kernels: Vec<_> = (0..KERNELS).map(kernel).collect();
        let (mut choices, pid) = (Random(rank), self.pid);
        self.roctx(pid, 3, 1, "main");
        for index in 0..self.recipe.launches {
            // A few kernels make most of the launches.
            let number = choices.below(KERNELS).pow(2) / KERNELS;
            let (tid, stream) = (pid + choices.below(THREADS), choices.below(STREAMS));
            let handle =
                if stream == 0 { "0".into() } else { format!("{:#x}", 0x1f3a000 + stream * 1024) };
            let ((name, base), groups) = (&kernels[number as usize], 1 + number * 37);
            let object = 0x7f19_f800_0000 + number * 448;
            self.call(tid, "hipGetDevice(deviceId=0)", 0);
            if index % 8 == 0 {
                self.copy(tid, stream, &handle);
            }
            self.roctx(tid, 1, 0, &format!("layer{}.forward", index % 32));
            let launch = format!(
                "hipLaunchKernel(function_address={object:#x}, numBlocks={{z=1, y=1, x={groups}}}, \
                 dimBlocks={{z=1, y=1, x=256}}, args=0x7ffc8155e688, sharedMemBytes=0, \
                 stream={handle}) kernel={name}"
            );
            let call = self.call(tid, &launch, 0);
            let duration = 2000 + number * 150 + self.random.below(4000);
            let (now, (begin, end)) = (self.now, self.occupy(stream, duration, base, call));
            let times = self
                .recipe
                .timestamps
                .then(|| format!(", time({now},{begin},{end},{})", end + 4000));
            let (gpu, grid, times) = (2 + stream % 2, groups * 256, times.unwrap_or_default());
            self.line("results", format_args!(
                "dispatch[{index}], gpu-id({gpu}), queue-id({stream}), queue-index({}), pid({pid}), \
                 tid({tid}), grd({grid}), wgr(256), lds(512), scr(0), arch_vgpr(64), accum_vgpr(0), \
                 sgpr(32), wave_size(64), sig(0x0), obj({object:#x}), kernel-name(\"{name}\"){times}",
                index / STREAMS
            ));
            self.counters();
            self.roctx(tid, 2, 0, "");
            if index % 16 == 15 {
                let until = self.idle_at[stream as usize];
                self.call(tid, &format!("hipStreamSynchronize(stream={handle})"), until);
                self.roctx(tid, 0, 0, "synchronized");
            }
        }
        self.roctx(pid, 4, 1, "");
    }
}

impl Recipe {
    /// Writes the joined files, which are all that `tblextr.py` reads.
    pub fn write(self, folder: &Path) {
        self.write_files(folder, "", 0..=self.more_processes);
    }

    /// Writes a folder for each process, as `rocprof-rs run` does under a launcher, with eight
    /// ranks on a machine. Gives the folders.
    pub fn write_ranks(self, top: &Path) -> Vec<PathBuf> {
        let write = |rank| {
            let (folder, pid) =
                (top.join(format!("rank{rank}/input{}_results", self.pass)), self.pid(rank));
            self.write_files(&folder, &format!("{pid}_"), rank..=rank);
            let description = serde_json::json!({
                "format_version": 1, "finished": true, "host": format!("node{}", rank / 8),
                "pid": pid, "rank": rank, "command": ["./app"],
                "records": {"written": 0, "uncorrelated": 0, "lost": 0},
            });
            fs::write(folder.join(format!("{pid}_process.json")), description.to_string()).unwrap();
            folder
        };
        (0..=self.more_processes).map(write).collect()
    }

    fn pid(self, rank: u64) -> u64 {
        41_000 + self.pass * 1000 + rank * 10
    }

    fn write_files(self, folder: &Path, prefix: &str, ranks: RangeInclusive<u64>) {
        fs::create_dir_all(folder).unwrap();
        let kinds = [
            ("results", !self.hip || self.hsa),
            ("hip_api_trace", self.hip),
            ("hcc_ops_trace", self.hip && !self.hsa),
            ("hsa_api_trace", self.hsa),
            ("async_copy_trace", self.hsa),
            ("roctx_trace", self.roctx),
        ];
        let create = |kind| File::create(folder.join(format!("{prefix}{kind}.txt"))).unwrap();
        let wanted = kinds.into_iter().filter(|&(_, is_wanted)| is_wanted);
        let mut files = wanted
            .map(|(kind, _)| (kind, BufWriter::with_capacity(1 << 20, create(kind))))
            .collect();
        for rank in ranks {
            let pid = self.pid(rank);
            let now = 628_584_618_590_744 + self.pass * 1_000_000_000_000;
            let (calls, idle_at) = Default::default();
            Process {
                recipe: self,
                files: &mut files,
                random: Random(pid),
                pid,
                now,
                calls,
                idle_at,
            }
            .run(rank);
        }
        files.values_mut().for_each(|file: &mut BufWriter<File>| file.flush().unwrap());
    }
}
