// The types that the scripts share, most of which describe the JSON that the Rust modules write.

type Child = Node | string | false | null | undefined;
type Attributes = Record<string, string | number>;
type Format = (value: number) => string;
/** The end of the name of a CSS variable `--colour-…`. Kernels' colours are numbers. */
type Colour = number | string;
type Stack = [Colour, number][];

/** The first rows of a list, and how many it had. */
interface Listed<Row> {
  count: number;
  rows: Row[];
}

interface PageData {
  title: string;
  version: string;
  warnings: Listed<string>;
}

interface Run extends PageData {
  sources: Listed<string>;
  commands: Listed<string>;
  gpus: Listed<string>;
  findings: Findings;
  /** It is 0 if the run has no timeline. */
  length_ns: number;
  startup_ns: number;
  calls: number;
  total_ns: number | null;
  kernels: Listed<Kernel>;
  /** The lists of names that kernels' counters refer to. */
  counter_names: string[][];
  metrics: MetricDefinition[];
  /** So many of the first kernels have their metrics and advice. */
  analysed_kernels: number;
  rooflines: Roofline[];
  activity: Activity | null;
  /** The first is the one that the findings are about, and likewise in `loops`. */
  gpu_times: Listed<GpuTime>;
  loops: Listed<Loop>;
  ranks: Listed<Rank> & { is_late_on_gpu: boolean };
  processes: Listed<Process> & { mean_ns: number };
  flame_graphs: FlameGraph[];
  tables: Table[];
}

/** A value that never varied, or the mean, the least and the greatest. */
type Measure = number | [mean: number, least: number, greatest: number];

/** A counter that was measured on only some calls. It has no figures if they tell too little. */
interface Estimate {
  samples: number;
  figures: [mean: number, low: number, high: number] | null;
}

interface Kernel {
  name: string;
  calls: number;
  total_ns: number | null;
  spread: Spread | null;
  launch: [property: string, least: number, greatest: number][];
  /** `names` is a place in `counter_names`. */
  counters: Listed<Measure | Estimate> & { names: number | null };
  /** For each kind of GPU that it ran on. */
  metrics: KernelMetrics[];
  /** A doubt about the counters saves 0. */
  advice: { text: string; saving_ns: number | null }[];
}

interface Spread {
  min_ns: number;
  median_ns: number;
  p95_ns: number;
  max_ns: number;
  /** Calls in equal steps of log(1 + ns), from the least to the most. */
  histogram: number[];
  /** The mean of each stretch of consecutive calls. */
  trend_ns: number[];
}

interface MetricDefinition {
  name: string;
  title: string;
  unit: string;
  group: "speed_of_light" | "instructions" | "traffic" | "other";
}

interface KernelMetrics {
  gpu: string | null;
  /** `null` if it is unknown. */
  bound: string | null;
  verdict: string;
  is_in_doubt: boolean;
  loads: [unit: string, percent: number, isPartial: boolean][];
  values: [definition: number, value: number, peak: number | null][];
  /** Rates are in GB/s, and the intensity in FLOPs per byte. */
  levels: [name: string, rate: number | null, ceiling: number | null, intensity: number | null][];
  occupancy: {
    waves: number;
    max_waves: number;
    limiter: string | null;
    next: [waves: number, change: string] | null;
  } | null;
}

/** A level of memory in GB/s, or an arithmetic pipe in GFLOP/s. */
interface Roof {
  name: string;
  title: string;
  ceiling: number | null;
  is_measured: boolean;
}

interface Roofline {
  gpu: string | null;
  levels: Roof[];
  pipes: Roof[];
}

interface Activity {
  /** What the axis says at the first bin. */
  start_ns: number;
  span_ns: number;
  bin_ns: number;
  machines: number;
  lanes: Lane[];
}

interface Lane {
  name: string;
  gpus: number;
  busy_ns: number;
  /** Thousandths of each bin. */
  busy: number[];
  /** A digit for each bin. */
  colours: string;
}

type Evidence =
  | { kind: "kernel"; kernel: number | null }
  | { kind: "idle"; gpu: number; cause: string }
  | { kind: "breakdown"; gpu: number }
  | { kind: "table"; key: string }
  | { kind: "iterations" | "ranks" };

interface Findings {
  verdict: string;
  is_healthy: boolean | null;
  whole_ns: number;
  rows: { text: string; saving_ns: number; evidence: Evidence }[];
}

interface GpuTime {
  /** What evidence refers to. */
  id: number;
  name: string;
  lane: number | null;
  span_ns: number;
  compute_ns: number;
  communication_ns: number;
  exposed_communication_ns: number;
  copy_ns: number;
  exposed_copy_ns: number;
  causes: { name: string; idle_ns: number; gaps: number }[];
  /** The longest first. */
  gaps: Gap[];
}

interface Gap {
  /** From the timeline's left edge. */
  place_ns: number | null;
  /** From the run's beginning. */
  offset_ns: number;
  duration_ns: number;
  cause: string;
  sites: string[];
  before: string;
  after: string;
}

interface Loop {
  process: string;
  range: string | null;
  count: number;
  warm_up: number;
  outliers: number;
  min_ns: number;
  median_ns: number;
  max_ns: number;
  /** An iteration after the warm-up that is longer than this is an outlier. */
  limit_ns: number;
  per_column: number;
  /** The longest of each `per_column` iterations, which are numbered from 0. */
  columns: [number: number, duration_ns: number, place_ns: number | null][];
}

interface Rank {
  name: string;
  compute_ns: number;
  communication_ns: number;
  host_ns: number | null;
  wait_ns: number;
  /** Only the rank that is clearly late has this. */
  late_ns: number | null;
}

interface Process {
  name: string;
  calls: number;
  /** By colour. */
  times_ns: number[];
}

interface FlameGraph {
  timer: string;
  total_ns: number;
  names: string[];
  /** Each is followed by those that it calls. */
  frames: Listed<[name: number, depth: number, total_ns: number, self_ns: number]>;
}

interface Table {
  key: string;
  title: string;
  /** Each key ends in its unit. */
  columns: { key: string; heading: string }[];
  list: Listed<{ name: string; cells: (number | null)[] }>;
}

interface Diff extends PageData {
  paths: [before: string, after: string];
  /** `null` without --fail-above. */
  fails: boolean | null;
  conclusion: string[];
  notes: string[];
  wholes: { key: string; verdict: string; fails: boolean; time: Figure }[];
  explanation: {
    title: string;
    /** `name` follows `text`. */
    rows: { text: string; name: string | null; is_kernel: boolean; added_ns: number }[];
  } | null;
  kernels: Listed<Pair>;
  ranges: Listed<Pair>;
  mpi_calls: Listed<Pair>;
  functions: Listed<NamedFigure>;
}

/** The change and the ends of its interval are percentages. */
type Figure = [
  before: number | null,
  after: number | null,
  change: number | null,
  low: number | null,
  high: number | null,
  isMedian: boolean,
];
type NamedFigure = [name: string, figure: Figure];

/** A kernel, range or MPI function in both runs. Only kernels have the last three fields. */
interface Pair {
  name: string;
  old_name: string | null;
  verdict: string;
  fails: boolean;
  calls: [before: number, after: number];
  added_ns: number | null;
  /** Per call. */
  time: Figure;
  metrics?: Listed<NamedFigure>;
  counters?: Listed<NamedFigure>;
  compared_counters?: number;
}
