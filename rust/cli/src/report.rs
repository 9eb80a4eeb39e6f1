//! `rocprof-rs report`, and the job that it shares with `tblextr`.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use anyhow::ensure;
use clap::ValueEnum;
use log::{debug, error, info, warn};
use rocprof_analysis::critical_path;
use rocprof_import::{Error, Sources};
use rocprof_launch::Rank;
use rocprof_model::{Operation, Run};
use rocprof_report::{Format, Request, Share, Summary, Task};
use rocprof_text::{printable, shorten};

use crate::logger::STATUS;
use crate::progress::Bar;
use crate::selection::Selection;
use crate::terminal::{self, print};
use crate::{heap, recover, share};

pub const DEFAULT_TOP: u32 = 10;

const EXAMPLES: &str = "\
Examples:
  rocprof-rs report raw                            where the time went, over all ranks
  rocprof-rs report raw --in-range step            only what the ranges named step launched
  rocprof-rs report raw -o run                     every output, as run.*
  rocprof-rs report results.csv --format html      results.html, from a CSV that rocprof wrote
  rocprof-rs report trace.json.gz                  kernels and operators of a PyTorch trace
  rocprof-rs report r*.stats.csv -f stats -o all   the ranks' statistics added up
  srun rocprof-rs report raw -f parquet -o run     run.parquet, for DuckDB and Spark; tasks share the work
  rocprof-rs report omnitrace-app-output           regions, samples and GPU activity, also after a kill";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Files or folders of rocprof (raw, .csv, .db, .json), rocprofv3, PyTorch, rocprofiler-compute
    /// or the region library, gzipped or not. Inputs with different counters are passes of one run;
    /// those with the same hold further processes. Killed processes of the region library first get
    /// their trace and profiles.
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The name of the output files, to which each adds its ending [default: results]
    ///
    /// An ending .csv, .db, .json or .pftrace is dropped from the name. So is .html or .parquet, if
    /// -f names that format.
    #[arg(short, long, value_name = "NAME")]
    output: Option<PathBuf>,
    /// The outputs, separated by commas [default: summary, or all with -o]
    #[arg(short, long, value_name = "LIST", value_delimiter = ',')]
    format: Vec<Output>,
    /// The most rows that the terminal summary shows of each table.
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// In NAME.json, name each HIP kernel after the roctx range around its launch.
    #[arg(long)]
    roctx_rename: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Output {
    /// Where the time went, on the terminal.
    Summary,
    /// NAME.summary.csv: the same, with every row.
    SummaryCsv,
    /// NAME.summary.json: the same, with every row.
    SummaryJson,
    /// NAME.csv: each dispatch with its counters.
    Csv,
    /// NAME.stats.csv, NAME.hip_stats.csv, NAME.hsa_stats.csv and NAME.copy_stats.csv.
    Stats,
    /// NAME.db: SQLite.
    #[value(alias = "sqlite")]
    Db,
    /// NAME.json: a Chrome trace.
    Json,
    /// NAME.pftrace: a Perfetto trace.
    Perfetto,
    /// NAME.html: one page with charts, which needs nothing else.
    Html,
    /// NAME.sysinfo.txt: what rocminfo prints on this machine.
    Sysinfo,
    /// NAME.critical_path.csv: the work and waits that set each process's length.
    CriticalPathCsv,
    /// All of these, but sysinfo only for a profile of this machine.
    All,
    /// The critical path of the longest process, on the terminal.
    CriticalPath,
    /// NAME.parquet: a folder of tables, for DuckDB and Spark.
    Parquet,
    /// NAME.gpus.csv: the GPUs of the run, which analyze then finds beside NAME.csv.
    Gpus,
}

impl Output {
    /// What `all` stands for.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().take_while(|&output| output != Self::All)
    }

    fn format(self) -> Option<Format> {
        Some(match self {
            Self::Summary | Self::CriticalPath | Self::All => return None,
            Self::CriticalPathCsv => Format::CriticalPath,
            Self::SummaryCsv => Format::SummaryCsv,
            Self::SummaryJson => Format::SummaryJson,
            Self::Csv => Format::Counters,
            Self::Stats => Format::Statistics,
            Self::Db => Format::Database,
            Self::Json => Format::Chrome,
            Self::Perfetto => Format::Perfetto,
            Self::Html => Format::Html,
            Self::Parquet => Format::Parquet,
            Self::Sysinfo => Format::Sysinfo,
            Self::Gpus => Format::Gpus,
        })
    }
}

/// Whether `-o` has the name of the Parquet dataset itself. A shell completes it with a slash.
pub fn names_dataset(name: &Path, outputs: &[Output]) -> bool {
    outputs.contains(&Output::Parquet) && name.extension().is_some_and(|it| it == "parquet")
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let Some(rank) = share::rank().filter(|_| self.format.contains(&Output::Parquet)) else {
            return self.execute_alone();
        };
        // Only one process may recover a killed one, and the others would not wait for its files.
        let tasks = rank.size.filter(|_| !self.inputs.iter().any(|it| recover::is_needed(it)));
        // A selection needs the whole run, from whose first record its times count.
        let tasks = tasks.filter(|_| self.selection.is_empty());
        match tasks {
            Some(count) => self.execute_as(Task { number: rank.number, count }, &rank),
            None if rank.number == 0 => self.execute_alone(),
            None => Ok(ExitCode::SUCCESS),
        }
    }

    /// Converts this task's share to Parquet. Task 0 also makes the other outputs, of the whole run.
    fn execute_as(self, task: Task, rank: &Rank) -> anyhow::Result<ExitCode> {
        ensure!(task.number < task.count, "there is no task {} among {}", task.number, task.count);
        let mut job = self.job()?;
        let mut others = std::mem::replace(&mut job.outputs, vec![Output::Parquet]);
        others.retain(|&output| output != Output::Parquet && task.number == 0);
        // The search comes first, because the tasks' folders may be among the inputs, and vanish.
        let whole = (!others.is_empty()).then(|| Sources::find(&self.inputs)).transpose()?;
        let whole = whole.map(|sources| Job {
            sources,
            outputs: others,
            stem: job.stem.clone(),
            share: None,
            selection: Selection::default(),
            ..job
        });
        job.share = Some(share::take(&mut job.sources, task, rank));
        let mut is_written = job.outcome()?.written;
        if let Some(whole) = whole {
            is_written &= whole.outcome()?.written;
        }
        Ok(if is_written { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn execute_alone(mut self) -> anyhow::Result<ExitCode> {
        let mut is_recovered = true;
        self.inputs.retain(|input| {
            let recovered = input.is_dir().then(|| recover::folder(input)).flatten();
            is_recovered &= recovered != Some(false);
            // A process that is still running, or whose journal is damaged, may have no results yet.
            let has_nothing =
                || matches!(Sources::find(slice::from_ref(input)), Err(Error::NoRawFiles(_)));
            !(recovered.is_some() && has_nothing())
        });
        let mut status = ExitCode::SUCCESS;
        if !self.inputs.is_empty() {
            status = self.job()?.run()?;
        }
        Ok(if is_recovered { status } else { ExitCode::FAILURE })
    }

    fn job(&self) -> anyhow::Result<Job> {
        let default = if self.output.is_some() { Output::All } else { Output::Summary };
        let outputs = if self.format.is_empty() { vec![default] } else { self.format.clone() };
        if self.output.is_some()
            && outputs.iter().all(|output| matches!(output, Output::Summary | Output::CriticalPath))
        {
            warn!("-o has no effect: the summary goes to the terminal");
        }
        if self.roctx_rename
            && !outputs.iter().any(|output| matches!(output, Output::Json | Output::All))
        {
            warn!("--roctx-rename has no effect without the format json");
        }
        let mut stem = self.output.clone().unwrap_or_else(|| "results".into());
        if self.format.is_empty() && names_dataset(&stem, &[Output::Parquet]) {
            warn!("no Parquet is written without -f parquet");
        }
        if names_dataset(&stem, &outputs) {
            stem.set_extension("");
        } else if stem.as_os_str().as_encoded_bytes().ends_with(b"/") {
            stem.push("results");
        } else if stem.extension().is_some_and(|ending| {
            // Without the page, `.html` is an ordinary part of the name, as in NAME.html.csv.
            ["csv", "db", "json", "pftrace"].iter().any(|known| ending == *known)
                || ending == "html" && outputs.contains(&Output::Html)
        }) {
            stem.set_extension("");
        }
        Ok(Job {
            sources: Sources::find(&self.inputs)?,
            stem,
            outputs,
            top: self.top,
            rename_kernels: self.roctx_rename,
            style: Style::Report,
            selection: self.selection.clone(),
            share: None,
        })
    }
}

pub struct Job {
    pub sources: Sources,
    pub stem: PathBuf,
    pub outputs: Vec<Output>,
    pub top: u32,
    pub rename_kernels: bool,
    pub style: Style,
    /// If set, the sources are only one task's, and the only output is Parquet.
    pub share: Option<Share>,
    pub selection: Selection,
}

/// What a job says on the terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Report,
    /// Files are announced in `tblextr.py`'s words, which scripts look for.
    Tblextr,
    /// The program's own output has gone before, so the findings and the page come last.
    Run {
        lists_files: bool,
        expects_traced_times: bool,
    },
}

/// How a job went. The reasons have been printed.
pub struct Outcome {
    /// Whether every output was written.
    pub written: bool,
    /// Whether reading gave no warning.
    pub read_cleanly: bool,
}

/// Raw files that name no machine count as this one's, because `tblextr.py` takes them for that.
fn may_be_of_this_machine(run: &Run, is_raw: bool) -> bool {
    let mut hosts = run.processes.iter().filter_map(|process| process.host.as_ref()).peekable();
    let own = rocprof_guest::identity::host_name();
    if hosts.peek().is_some() { hosts.any(|host| *host == own) } else { is_raw }
}

impl Job {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        Ok(if self.outcome()?.written { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    pub fn outcome(self) -> anyhow::Result<Outcome> {
        let Self { sources, stem, mut outputs, top, rename_kernels, style, share, selection } =
            self;
        // `all` does not add the track, or a query over every slice would count the path's time twice.
        let shows_critical_path = outputs
            .iter()
            .any(|output| matches!(output, Output::CriticalPath | Output::CriticalPathCsv));
        let (names_sysinfo, is_raw) = (outputs.contains(&Output::Sysinfo), sources.has_raw_files());
        if outputs.contains(&Output::All) {
            outputs.extend(Output::all());
        }
        let formats = outputs.iter().filter_map(|output| output.format()).collect();
        let mut request = Request { stem, formats, rename_kernels, shows_critical_path, share };
        if let Some(folder) = request.stem.parent().filter(|_| !request.formats.is_empty()) {
            let exists = folder.as_os_str().is_empty() || folder.is_dir();
            ensure!(exists, "cannot write into {}: there is no such folder", folder.display());
        }

        let task = request.share.as_ref().map(|share| share.task);
        let run = if task.is_some() && sources.is_empty() {
            Run::default()
        } else {
            selection.apply(rocprof_import::read(sources, &Bar::new())?)?
        };
        run.warnings.iter().for_each(|warning| warn!("{warning}"));
        if matches!(style, Style::Run { expects_traced_times: true, .. }) {
            warn_of_untimed_dispatches(&run);
        }
        if !names_sysinfo && !may_be_of_this_machine(&run, is_raw) {
            request.formats.retain(|&format| format != Format::Sysinfo);
        }
        heap::trim();
        let needs_paths = shows_critical_path || outputs.contains(&Output::CriticalPathCsv);
        let paths = if needs_paths { critical_path::of_run(&run) } else { Vec::new() };
        let summary = OnceCell::new();
        let written = rocprof_report::write(&run, &summary, &paths, &request, &Bar::new());
        written.warnings.iter().for_each(|warning| warn!("{warning}"));
        written.errors.iter().for_each(|error| error!("{error}"));
        // Every task says so, because a script may have run the command in only some of them.
        if let Some((Task { number, count }, path)) = task.zip(written.left_to_other_tasks) {
            let path = path.display();
            info!("task {number} is done; {path} is written when all {count} tasks have run this");
        }

        let mut text = String::new();
        for path in written.files.iter().map(|path| path.display()) {
            match style {
                Style::Tblextr => text += &format!("File '{path}' is generating\n"),
                Style::Run { lists_files: false, .. } => debug!("wrote: {path}"),
                _ => info!(target: STATUS, "wrote: {path}"),
            }
        }
        let mut last_words = String::new();
        if outputs.contains(&Output::Summary) {
            let summary = summary.get_or_init(|| Summary::of(&run));
            let [findings, tables] = summary.findings_and_tables(top as usize, terminal::width());
            if matches!(style, Style::Run { .. }) {
                (text, last_words) = (tables, findings + &page_line(&written.files));
            } else {
                let is_alone = findings.is_empty() || tables.is_empty();
                text += &(findings + if is_alone { "" } else { "\n" } + &tables);
            }
        }
        if outputs.contains(&Output::CriticalPath) {
            text.extend(rocprof_report::critical_path::text(&run, &paths, top as usize));
        }
        // If other files are wanted too, this one is skipped silently, as any without records is.
        let is_only_file = request.formats.iter().eq([&Format::CriticalPath]);
        if paths.is_empty() && (outputs.contains(&Output::CriticalPath) || is_only_file) {
            warn!(
                "there is no critical path without a HIP trace whose calls and kernels are on one clock"
            );
        }
        if !last_words.is_empty() {
            text += &format!("\n{last_words}");
        }
        print(&text)?;
        Ok(Outcome { written: written.errors.is_empty(), read_cleanly: run.warnings.is_empty() })
    }
}

fn page_line(files: &[PathBuf]) -> String {
    let page = files.iter().find(|path| path.extension().is_some_and(|it| it == "html"));
    let Some(page) = page else { return String::new() };
    let page = std::path::absolute(page).unwrap_or_else(|_| page.clone());
    format!("\nThe page, for any browser: {}\n", printable(&page.to_string_lossy()))
}

fn warn_of_untimed_dispatches(run: &Run) {
    // The trace has HIP's own kernels as copies and fills.
    let is_missing =
        |it: &Operation| !it.is_timed() && !run.names[it.name].starts_with("__amd_rocclr");
    let mut untimed = run.dispatches.iter().filter(is_missing);
    if let Some(first) = untimed.next() {
        warn!(
            "{} dispatches, such as {}, could not be matched with the HIP trace and have no times in \
             the CSV. They were launched without HIP, or the trace is cut short; --stats times them",
            untimed.count() + 1,
            shorten(&run.names[first.name], 60)
        );
    }
}
