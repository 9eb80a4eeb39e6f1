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
  processes: Listed<Process> & { mean_ns: number };
  flame_graphs: FlameGraph[];
  tables: Table[];
}

/** A value that never varied, or the mean, the least and the greatest. */
type Measure = number | [mean: number, least: number, greatest: number];

interface Kernel {
  name: string;
  calls: number;
  total_ns: number | null;
  spread: Spread | null;
  launch: [property: string, Measure][];
  /** `names` is a place in `counter_names`. */
  counters: Listed<Measure> & { names: number | null };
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
  list: Listed<{ name: string; cells: (number | string | null)[] }>;
}
