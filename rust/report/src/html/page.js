// Draws the page from the JSON beside it. Text from the run only ever becomes text nodes.

/**
 * The first rows of a list, and how many it had.
 * @template Row
 * @typedef {{count: number, rows: Row[]}} Listed
 */
/** @typedef {[name: string, mean: number, least: number, greatest: number]} Measure */
/**
 * @typedef {object} Spread
 * @property {number} min_ns
 * @property {number} median_ns
 * @property {number} p95_ns
 * @property {number} max_ns
 * @property {number[]} histogram Calls in equal steps of log(1 + ns), from the least to the most.
 * @property {number[]} trend_ns The mean of each stretch of consecutive calls.
 */
/**
 * @typedef {object} Kernel
 * @property {string} name
 * @property {string} label
 * @property {number} calls
 * @property {?number} total_ns
 * @property {?Spread} spread
 * @property {Measure[]} launch
 * @property {Listed<Measure>} counters
 */
/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} gpus
 * @property {number} busy_ns
 * @property {number[]} busy Thousandths of each bin.
 * @property {string} colours A digit for each bin.
 */
/** @typedef {{span_ns: number, bin_ns: number, machines: number, lanes: Lane[]}} Activity */
/** @typedef {{name: string, calls: number, times_ns: number[]}} Process */
/**
 * @typedef {object} Table
 * @property {string} title
 * @property {{key: string, heading: string}[]} columns Each key ends in its unit.
 * @property {Listed<{name: string, numbers: (?number)[]}>} list
 */
/**
 * @typedef {object} Run
 * @property {string} title
 * @property {string} version
 * @property {Listed<string>} sources
 * @property {Listed<string>} commands
 * @property {Listed<string>} gpus
 * @property {Listed<string>} warnings
 * @property {number} calls
 * @property {?number} total_ns
 * @property {Listed<Kernel>} kernels
 * @property {?Activity} activity
 * @property {Listed<Process> & {mean_ns: number}} processes
 * @property {Table[]} tables
 */
/** @typedef {Node | string | false | null} Child */
/** @typedef {(value: number) => string} Format */

/** @type {Run} */
const run = JSON.parse(document.getElementById("run")?.textContent ?? "");

const OTHER_KERNELS = 7;
const COPIES = 8;
const TOP_KERNELS = 10;
const TIMELINE_COLUMNS = 256;
const FEW_PROCESSES = 16;

// Numbers

/** @type {Format} */
const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });

/** @type {Format} */
const percent = (value) => (value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`);

/** @type {Format} */
const times = (value) => `${value.toFixed(2)}×`;

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

/** @type {Format} */
function real(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential(2);
  return size >= 1e3 && size < 1e6 ? count(value) : COMPACT.format(value).replace("B", "G");
}

/**
 * @param {number} value
 * @param {string[]} units Each is a thousand of the one before.
 * @param {number} [digits]
 */
function scaled(value, units, digits = 3) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const isWhole = unit === 0 || value >= 10 ** digits - 0.5;
  return `${isWhole ? count(value) : value.toPrecision(digits)} ${units[unit]}`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** @type {Format} */
const time = (ns) => scaled(ns, TIME_UNITS);

/**
 * Writes times with enough digits to tell apart those that are `step` from each other.
 * @type {(step: number) => Format}
 */
const fineTime = (step) => (ns) =>
  scaled(ns, TIME_UNITS, Math.min(9, Math.max(3, Math.ceil(Math.log10(ns / step)) + 1 || 0)));

/** @type {Record<string, Format>} */
const UNITS = {
  ns: time,
  percent,
  bytes: (value) => scaled(value, ["B", "kB", "MB", "GB", "TB"]),
  second: (value) => scaled(value, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
};

/** @type {(number: number, noun: string) => string} */
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

// Elements

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children Those that are `false` or `null` are left out.
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children.filter((child) => child !== false && child !== null));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} [attributes]
 * @param {Child[]} children
 */
const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Child[]) => SVGElement} */
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(press: () => void, attributes: Record<string, string>, ...children: Child[]) => HTMLButtonElement} */
function button(press, attributes, ...children) {
  const element = html("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", press);
  return element;
}

/** @type {(...children: Child[]) => HTMLElement} */
const note = (...children) => html("p", { class: "note" }, ...children);

/** @type {(labels: string[]) => HTMLElement} */
const axis = (labels) =>
  html("div", { class: "note axis" }, ...labels.map((label) => html("span", {}, label)));

/** @type {(title: string, controls: Child[], ...children: Child[]) => HTMLElement} */
function card(title, controls, ...children) {
  const heading = html("div", { class: "heading" }, html("h2", {}, title), ...controls);
  return html("section", { class: "card", "aria-label": title }, heading, ...children);
}

/**
 * Terms with their values, without those that the run does not tell.
 * @type {(kind: string, entries: [string, number | null | undefined, Format][]) => HTMLElement}
 */
function figures(kind, entries) {
  const pairs = entries.map(
    ([term, value, format]) =>
      typeof value === "number" &&
      html("div", {}, html("dt", {}, term), html("dd", {}, format(value))),
  );
  return html("dl", { class: kind }, ...pairs);
}

/** @type {(colour: number) => string} */
const paint = (colour) => `var(--colour-${colour})`;

/** @type {(colour: number) => HTMLElement} */
const swatch = (colour) => html("span", { class: "swatch", style: `background:${paint(colour)}` });

/** @type {(colour: number) => string} */
function colourName(colour) {
  if (colour >= OTHER_KERNELS) return colour === COPIES ? "copies" : "other kernels";
  return run.kernels.rows[colour]?.label ?? "";
}

/** @type {(colours: number[]) => HTMLElement} */
function legend(colours) {
  const entries = [...new Set(colours)].sort().map((colour) => {
    const name = colourName(colour);
    return html("span", { class: "name", title: name }, swatch(colour), name);
  });
  return html("div", { class: "legend" }, ...entries);
}

// Charts

/** @typedef {number[]} Stack A value for each colour, by the colour's number. */

/** @type {(colour: number, value: number) => Stack} */
const single = (colour, value) => [...Array(colour).fill(0), value];

/** @type {(stack: Stack) => number} */
const mainColour = (stack) => stack.indexOf(Math.max(...stack));

/**
 * The parts of a horizontal bar, of which `whole` would fill the track.
 * @type {(name: string, stack: Stack, whole: number, texts: string[]) => HTMLElement[]}
 */
function barParts(name, stack, whole, texts) {
  const pieces = stack.map((value, colour) => {
    const style = `width:${(100 * value) / whole}%;min-width:1px;background:${paint(colour)}`;
    return value > 0 && html("span", { style });
  });
  return [
    html("span", { class: "name", title: name }, name),
    html("span", { class: "track" }, ...pieces),
    ...texts.map((text) => html("span", {}, text)),
  ];
}

/**
 * Columns, each a unit wide, where `top` is the full height.
 * @type {(stacks: Stack[], top: number, height: number) => SVGElement}
 */
function columns(stacks, top, height) {
  const gap = stacks.length <= 64 ? 0.08 : 0;
  /** @type {string[]} */
  const paths = [];
  stacks.forEach((stack, at) => {
    // Whatever is not zero stays visible.
    const scale = Math.max(height / top, 1.5 / sum(stack));
    let y = height;
    stack.forEach((value, colour) => {
      if (value <= 0) return;
      const [width, rise] = [1 - 2 * gap, value * scale];
      paths[colour] = `${paths[colour] ?? ""}M${at + gap} ${y}h${width}v${-rise}h${-width}z`;
      y -= rise;
    });
  });
  const box = { viewBox: `0 0 ${stacks.length} ${height}`, preserveAspectRatio: "none", height };
  const shapes = paths.flatMap((d, colour) => svg("path", { d, fill: paint(colour) }));
  return svg("svg", { ...box, "aria-hidden": "true" }, ...shapes);
}

/**
 * A chart whose columns are read by pointing at them, or with the arrow keys.
 */
class Chart {
  /**
   * @param {string} name
   * @param {(column: number, plot: number) => string} describe
   */
  constructor(name, describe) {
    this.describe = describe;
    this.area = html("div", { class: "chart", tabindex: 0, role: "group", "aria-label": name });
    this.readout = html("p", { class: "note name readout", "aria-live": "polite" });
    /** @type {{plot: SVGElement, cursor: SVGElement}[]} */
    this.plots = [];
    this.length = 0;
    this.column = 0;
    this.plot = 0;

    this.area.addEventListener("focus", () => this.point(this.column, this.plot));
    this.area.addEventListener("blur", () => this.rest());
    this.area.addEventListener("pointerleave", () => this.rest());
    this.area.addEventListener("pointermove", (event) => {
      const plot = this.plots.findIndex(
        ({ plot }) => event.clientY <= plot.getBoundingClientRect().bottom,
      );
      this.point(this.columnAt(event), plot < 0 ? this.plot : plot);
    });
    this.area.addEventListener("keydown", (event) => {
      const step = event.shiftKey ? 10 : 1;
      /** @type {Record<string, [number, number]>} */
      const moves = {
        ArrowLeft: [-step, 0],
        ArrowRight: [step, 0],
        Home: [-Infinity, 0],
        End: [Infinity, 0],
        ...(this.plots.length > 1 && { ArrowUp: [0, -1], ArrowDown: [0, 1] }),
      };
      const move = moves[event.key];
      if (!move || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.point(this.column + move[0], this.plot + move[1]);
    });
  }

  /**
   * @param {number} length The columns of each plot.
   * @param {SVGElement[]} plots
   * @param {Child[]} [children] The plots, with whatever goes between them.
   */
  draw(length, plots, children = plots) {
    this.length = length;
    this.plots = plots.map((plot) => ({
      plot,
      cursor: plot.appendChild(svg("rect", { class: "cursor", height: "100%", width: 0 })),
    }));
    this.area.replaceChildren();
    filled(this.area, {}, children);
    return this;
  }

  /** @param {PointerEvent} event */
  columnAt(event) {
    const { left, width } = this.area.getBoundingClientRect();
    return clamp(Math.floor(((event.clientX - left) / width) * this.length), 0, this.length - 1);
  }

  /** @type {(x: number, width: number) => void} */
  shade(x, width) {
    for (const { cursor } of this.plots) filled(cursor, { x, width }, []);
  }

  /** @type {(column: number, plot: number) => void} */
  point(column, plot) {
    this.column = clamp(column, 0, this.length - 1);
    this.plot = clamp(plot, 0, this.plots.length - 1);
    this.shade(this.column, 1);
    this.readout.textContent = this.describe(this.column, this.plot);
  }

  rest() {
    this.shade(0, 0);
    this.readout.textContent = "";
  }
}

// Tables

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => number | string | null | undefined} value What it is sorted by.
 * @property {Format} [format]
 * @property {(row: Row) => Child} [cell] In place of the formatted value.
 */

/**
 * A table that sorts by any column, and filters by the first. Empty columns are left out.
 * @template Row
 * @param {string} name
 * @param {Listed<Row>} list
 * @param {Column<Row>[]} all
 * @param {{page?: number, sorted?: number}} [options] The rows shown at first, and the column by
 *   which they already descend.
 */
function table(name, { rows, count: total }, all, { page = 15, sorted = -1 } = {}) {
  const columns = all.filter(({ value }) => rows.some((row) => (value(row) ?? null) !== null));
  let [order, isAscending, shown] = [all[sorted], false, page];

  /** @type {(a: Row, b: Row) => number} */
  function compare(a, b) {
    const [first, second] = [order?.value(a) ?? null, order?.value(b) ?? null];
    if (first === null || second === null) return Number(first === null) - Number(second === null);
    const rise =
      typeof first === "number" ? first - Number(second) : NAME_ORDER.compare(first, `${second}`);
    return isAscending ? rise : -rise;
  }

  /** @type {(row: Row, column: Column<Row>) => HTMLElement} */
  function cell(row, { value, format = count, cell }) {
    if (cell) return html("td", {}, cell(row));
    const content = value(row) ?? null;
    if (typeof content === "string") return html("td", { class: "name", title: content }, content);
    return content === null ? html("td", {}, "–") : html("td", { title: content }, format(content));
  }

  function update() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matches = rows.filter((row) => {
      const text = `${all[0]?.value(row)}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const visible = matches.sort(compare).slice(0, shown);
    body.replaceChildren(
      ...visible.map((row) => html("tr", {}, ...columns.map((column) => cell(row, column)))),
    );
    headings.forEach((heading, at) => {
      if (columns[at] !== order) heading.removeAttribute("aria-sort");
      else heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    });
    const omitted = total - rows.length;
    status.textContent =
      (total > page ? `${count(visible.length)} of ${counted(matches.length, "row")}. ` : "") +
      (omitted > 0 ? `${count(omitted)} more did not fit in this page.` : "");
    if (more === document.activeElement && visible.length === matches.length) filter.focus();
    more.hidden = visible.length === matches.length;
  }

  const headings = columns.map((column) => {
    const sort = () => {
      isAscending = column === order ? !isAscending : column === all[0];
      order = column;
      update();
    };
    return html("th", { scope: "col" }, button(sort, {}, column.heading));
  });
  const filter = html("input", { type: "search", placeholder: "Filter by name" });
  filter.setAttribute("aria-label", `Filter ${name}`);
  filter.hidden = rows.length < 2;
  filter.addEventListener("input", update);
  const showMore = () => {
    shown *= 4;
    update();
  };
  const more = button(showMore, {}, "Show more");
  const [body, status] = [html("tbody"), html("span", { class: "note", role: "status" })];
  const head = html("thead", {}, html("tr", {}, ...headings));
  const grid = html("div", { class: "scroll" }, html("table", { "aria-label": name }, head, body));
  update();
  return { filter, content: html("div", {}, grid, html("div", { class: "more" }, status, more)) };
}

const NAME_ORDER = new Intl.Collator("en", { numeric: true });

// Kernels

/** @type {Record<string, string>} */
const LAUNCH_TERMS = {
  grd: "Grid",
  wgr: "Workgroup",
  lds: "LDS bytes",
  scr: "Scratch bytes",
  vgpr: "VGPRs",
  arch_vgpr: "VGPRs",
  accum_vgpr: "AGPRs",
  sgpr: "SGPRs",
  wave_size: "Wave size",
};

const detail = html("section", { class: "card detail", "aria-label": "Kernel", tabindex: -1 });
let chosen = 0;

/** @type {(kernel: Kernel) => number} */
const colourOf = (kernel) => Math.min(run.kernels.rows.indexOf(kernel), OTHER_KERNELS);

/** @type {(kernel: Kernel) => ?number} */
const meanOf = ({ total_ns, calls }) => (total_ns === null ? null : total_ns / calls);

/** @type {(kernel: Kernel) => ?number} */
const shareOf = ({ total_ns }) =>
  total_ns === null || !run.total_ns ? null : (100 * total_ns) / run.total_ns;

/** @type {(values: number[], colour: number, height: number) => SVGElement} */
function plainColumns(values, colour, height) {
  const stacks = values.map((value) => single(colour, value));
  return columns(stacks, Math.max(...values), height);
}

/** @type {(kernel: Kernel, spread: Spread) => Child[]} */
function spreadCharts(kernel, { min_ns, max_ns, histogram, trend_ns }) {
  if (histogram.length === 1) {
    return [kernel.calls > 1 && note(`Every call took ${time(min_ns)}.`)];
  }
  const [low, high] = [Math.log1p(min_ns), Math.log1p(max_ns)];
  /** @type {(part: number) => number} */
  const edge = (part) => Math.expm1(low + part * (high - low));
  /** @type {(part: number) => string} */
  const edgeText = (part) => fineTime(edge(part + 1 / histogram.length) - edge(part))(edge(part));
  const distribution = new Chart("Distribution of durations", (at) => {
    const [from, to] = [at, at + 1].map((bin) => edgeText(bin / histogram.length));
    return `${from} to ${to}: ${counted(histogram[at] ?? 0, "call")}`;
  }).draw(histogram.length, [plainColumns(histogram, colourOf(kernel), 90)]);

  const trend = new Chart("Durations in order of calls", (at) => {
    const [before, last] = [at, at + 1].map((end) =>
      Math.floor((end * kernel.calls) / trend_ns.length),
    );
    const [first, mean] = [count((before ?? 0) + 1), time(trend_ns[at] ?? 0)];
    const isOne = first === count(last ?? 0);
    return isOne ? `Call ${first}: ${mean}` : `Calls ${first} to ${count(last ?? 0)}: ${mean} each`;
  }).draw(trend_ns.length, [plainColumns(trend_ns, colourOf(kernel), 48)]);

  const order = run.processes.count > 1 ? ", process after process" : "";
  return [
    html("h3", {}, "Calls by duration (logarithmic)"),
    distribution.area,
    axis([0, 0.5, 1].map(edgeText)),
    distribution.readout,
    html("h3", {}, `Duration in order of calls${order}`),
    trend.area,
    axis(["first", `tallest: ${time(Math.max(...trend_ns))}`, "last"]),
    trend.readout,
  ];
}

/** @type {(counters: Listed<Measure>) => Child[]} */
function counterTable(counters) {
  const varies = counters.rows.some(([, , least, greatest]) => least !== greatest);
  /** @type {Column<Measure>[]} */
  const columns = [
    { heading: "Counter", value: (row) => row[0] },
    { heading: "Per call", value: (row) => row[1], format: real },
    { heading: "Min", value: (row) => (varies ? row[2] : null), format: real },
    { heading: "Max", value: (row) => (varies ? row[3] : null), format: real },
  ];
  const { filter, content } = table("counters", counters, columns, { page: 25 });
  return [html("div", { class: "heading" }, html("h3", {}, "Counters"), filter), content];
}

/** @param {Kernel} kernel */
function showKernel(kernel) {
  chosen = run.kernels.rows.indexOf(kernel);
  for (const element of document.querySelectorAll("[data-kernel]")) {
    element.setAttribute("aria-current", `${element.getAttribute("data-kernel") === `${chosen}`}`);
  }
  const { spread, launch, counters } = kernel;
  const several = kernel.calls > 1 ? spread : null;
  const place = `Kernel ${count(chosen + 1)} of ${count(run.kernels.count)}`;
  detail.replaceChildren();
  filled(detail, {}, [
    html("div", { class: "heading" }, html("h2", {}, swatch(colourOf(kernel)), place)),
    html("p", { class: "name whole-name" }, kernel.name),
    figures("figures", [
      ["Total", kernel.total_ns, time],
      ["Share", shareOf(kernel), percent],
      ["Calls", kernel.calls, count],
      ["Mean", meanOf(kernel), time],
      ["Min", several?.min_ns, time],
      ["Median", several?.median_ns, time],
      ["95th pct.", several?.p95_ns, time],
      ["Max", several?.max_ns, time],
    ]),
    !spread && kernel.total_ns !== null && note("A statistics file has no single durations."),
    ...(spread ? spreadCharts(kernel, spread) : []),
    launch.length > 0 && html("h3", {}, "Launch"),
    figures(
      "figures launch",
      launch.map(([key, , least, greatest]) => [
        LAUNCH_TERMS[key] ?? key,
        least,
        () => (least === greatest ? count(least) : `${count(least)} to ${count(greatest)}`),
      ]),
    ),
    ...(counters.count > 0 ? counterTable(counters) : []),
  ]);
}

/** @type {(kernel: Kernel, kind: string, ...children: Child[]) => HTMLElement} */
function kernelButton(kernel, kind, ...children) {
  const at = run.kernels.rows.indexOf(kernel);
  const choose = () => {
    showKernel(kernel);
    detail.scrollTop = 0;
    // In a narrow window the details are not beside the list.
    if (getComputedStyle(detail).position !== "sticky") detail.focus();
  };
  const state = { "data-kernel": `${at}`, "aria-current": `${at === chosen}` };
  return button(choose, { class: kind, ...state }, ...children);
}

function topKernels() {
  const isTimed = run.total_ns !== null;
  const [whole, format] = run.total_ns === null ? [run.calls, count] : [run.total_ns, time];
  const top = run.kernels.rows.slice(0, TOP_KERNELS);
  const sizes = top.map((kernel) => (isTimed ? (kernel.total_ns ?? 0) : kernel.calls));
  const rest = whole - sum(sizes);
  /** @type {(name: string, colour: number, size: number) => HTMLElement[]} */
  const parts = (name, colour, size) =>
    barParts(name, single(colour, size), Math.max(rest, ...sizes), [
      format(size),
      whole > 0 ? percent((100 * size) / whole) : "–",
    ]);
  const others = run.kernels.count - top.length;
  return card(
    isTimed ? "Top kernels by time" : "Top kernels by calls",
    [],
    ...top.map((kernel, at) =>
      kernelButton(kernel, "bar", ...parts(kernel.label, colourOf(kernel), sizes[at] ?? 0)),
    ),
    others > 0 &&
      html("div", { class: "bar" }, ...parts(counted(others, "other"), OTHER_KERNELS, rest)),
    !isTimed && note("This run has no times. Record them with --timestamp on or --stats."),
  );
}

function allKernels() {
  /** @type {(kernel: Kernel) => Child} */
  const name = (kernel) =>
    filled(kernelButton(kernel, "name"), { title: kernel.name }, [
      swatch(colourOf(kernel)),
      kernel.label,
    ]);
  /** @type {(kernel: Kernel) => ?number} */
  const width = ({ spread }) =>
    spread && spread.histogram.length > 1 ? (spread.max_ns + 1) / (spread.min_ns + 1) : null;
  /** @type {(kernel: Kernel) => Child} */
  const spark = (kernel) =>
    width(kernel) !== null &&
    filled(
      plainColumns(kernel.spread?.histogram ?? [], colourOf(kernel), 16),
      { class: "spark" },
      [],
    );
  /** @type {Column<Kernel>[]} */
  const columns = [
    { heading: "Kernel", value: (kernel) => kernel.name, cell: name },
    { heading: "Calls", value: (kernel) => kernel.calls },
    { heading: "Total", value: (kernel) => kernel.total_ns, format: time },
    { heading: "Share", value: shareOf, format: percent },
    { heading: "Mean", value: meanOf, format: time },
    { heading: "Median", value: (kernel) => kernel.spread?.median_ns, format: time },
    { heading: "Max", value: (kernel) => kernel.spread?.max_ns, format: time },
    { heading: "Spread", value: width, cell: spark },
  ];
  const sorted = run.total_ns === null ? 1 : 2;
  const { filter, content } = table("kernels", run.kernels, columns, { page: 25, sorted });
  return card("All kernels", [filter], content);
}

// GPUs and processes

/** @param {Activity} activity */
function timeline({ span_ns, bin_ns, machines, lanes }) {
  const bins = lanes[0]?.busy.length ?? 0;
  /** The bins in view. */
  let [first, width] = [0, bins];
  /** @type {Stack[][]} */
  let stacks = [];
  /** @type {(column: number) => number} */
  const binOf = (column) =>
    first + Math.floor((column * width) / Math.min(width, TIMELINE_COLUMNS));
  /** @type {(bin: number) => string} */
  const moment = (bin) =>
    fineTime((width * bin_ns) / TIMELINE_COLUMNS)(Math.min(bin * bin_ns, span_ns));

  const chart = new Chart(
    "GPU activity: arrow keys to read, plus and minus to zoom",
    (at, lane) => {
      const stack = stacks[lane]?.[at] ?? [];
      const busy = `${sum(stack).toFixed(0)}% busy, mostly ${colourName(mainColour(stack))}`;
      const place = `${lanes[lane]?.name}, ${moment(binOf(at))} to ${moment(binOf(at + 1))}`;
      return `${place}: ${sum(stack) > 0 ? busy : "idle"}`;
    },
  );

  /** @type {(lane: Lane, column: number) => Stack} */
  function stackOf({ busy, colours }, column) {
    const [from, to, stack] = [binOf(column), binOf(column + 1), single(COPIES, 0)];
    for (let bin = from; bin < to; bin++) {
      const colour = Number(colours[bin]);
      stack[colour] = (stack[colour] ?? 0) + (busy[bin] ?? 0) / 10 / (to - from);
    }
    return stack;
  }

  /** @type {(from: number, wanted: number) => void} */
  function view(from, wanted) {
    width = Math.min(bins, Math.max(16, Math.round(wanted)));
    first = clamp(Math.round(from), 0, bins - width);
    const length = Math.min(width, TIMELINE_COLUMNS);
    stacks = lanes.map((lane) => Array.from({ length }, (_, column) => stackOf(lane, column)));
    const plots = stacks.map((lane) => columns(lane, 100, clamp(180 / lanes.length, 18, 80)));
    const labelled = lanes.flatMap(({ name, gpus, busy_ns }, at) => [
      axis([name, `${percent((100 * busy_ns) / gpus / span_ns)} busy`]),
      plots[at] ?? null,
    ]);
    const ticks = axis([0, 1, 2, 3, 4].map((quarter) => moment(first + (quarter * width) / 4)));
    chart.draw(length, plots, [...labelled, ticks]);
  }

  /** @type {(factor: number, fixed?: number) => void} */
  const zoom = (factor, fixed = 0.5) => view(first + fixed * width * (1 - factor), width * factor);

  chart.area.addEventListener("keydown", (event) => {
    const factor = { "+": 0.5, "=": 0.5, "-": 2, 0: bins }[event.key];
    if (!factor || event.ctrlKey || event.metaKey) return;
    zoom(factor, chart.column / Math.max(1, chart.length - 1));
    chart.point(chart.column, chart.plot);
  });
  /** @type {?number} */
  let dragged = null;
  /** @type {(event: PointerEvent, start: number) => [number, number]} */
  const selection = (event, start) => [
    Math.min(start, chart.columnAt(event)),
    Math.abs(start - chart.columnAt(event)) + 1,
  ];
  chart.area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    event.preventDefault();
    chart.area.focus({ preventScroll: true });
    chart.area.setPointerCapture(event.pointerId);
    dragged = chart.columnAt(event);
  });
  chart.area.addEventListener("pointermove", (event) => {
    if (dragged !== null) chart.shade(...selection(event, dragged));
  });
  chart.area.addEventListener("pointerup", (event) => {
    const [from, length] = dragged === null ? [0, 0] : selection(event, dragged);
    if (length > 1) view(binOf(from), binOf(from + length) - binOf(from));
  });
  chart.area.addEventListener("lostpointercapture", () => (dragged = null));

  view(0, bins);
  const used = lanes.flatMap(({ busy, colours }) =>
    busy.flatMap((part, bin) => (part > 0 ? Number(colours[bin]) : [])),
  );
  const controls = [
    button(() => zoom(0.5), { "aria-label": "Zoom in" }, "+"),
    button(() => zoom(2), { "aria-label": "Zoom out" }, "−"),
    button(() => view(0, bins), {}, "Whole run"),
  ];
  return card(
    "GPU activity over time",
    controls,
    chart.area,
    chart.readout,
    legend(used),
    note(
      `Height is busy time; each ${time(bin_ns)} has the colour of what ran most. Drag to zoom.`,
      machines > 1 && " Each machine's time counts from its own first operation.",
    ),
  );
}

function processes() {
  const { rows, mean_ns } = run.processes;
  /** @type {(process: Process) => number} */
  const total = (process) => sum(process.times_ns);
  /** @type {(process: Process) => number} */
  const toMean = (process) => total(process) / mean_ns;
  /** @type {(process: Process) => string[]} */
  const texts = (process) => [time(total(process)), times(toMean(process))];
  const most = Math.max(...rows.map(total));
  const title = "Kernel time by process";
  const key = legend(rows.flatMap((row) => row.times_ns.flatMap((ns, at) => (ns > 0 ? at : []))));
  if (rows.length <= FEW_PROCESSES) {
    const bars = rows.map((row) =>
      html("div", { class: "bar" }, ...barParts(row.name, row.times_ns, most, texts(row))),
    );
    return card(title, [], ...bars, key, note(`Ratios are to the mean, ${time(mean_ns)}.`));
  }

  const stacks = rows.map((row) => row.times_ns);
  const plot = columns(stacks, most, 140);
  const y = 140 * (1 - mean_ns / most);
  plot.append(svg("line", { class: "level", x1: 0, x2: rows.length, y1: y, y2: y }));
  const chart = new Chart(title, (at) => {
    const row = rows[at];
    return row ? `${row.name}: ${texts(row).join(", ")} the mean` : "";
  }).draw(rows.length, [plot]);
  /** @type {Column<Process>[]} */
  const fields = [
    { heading: "Process", value: (row) => row.name },
    { heading: "Calls", value: (row) => row.calls },
    { heading: "Total", value: total, format: time },
    { heading: "To mean", value: toMean, format: times },
  ];
  const { filter, content } = table("processes", run.processes, fields, { page: 5, sorted: 2 });
  const ends = axis([
    rows[0]?.name ?? "",
    `dashed: mean, ${time(mean_ns)}`,
    rows.at(-1)?.name ?? "",
  ]);
  return card(title, [filter], chart.area, ends, chart.readout, key, content);
}

/** @param {Table} source */
function furtherTable({ title, columns, list }) {
  /** @type {Column<Table["list"]["rows"][number]>[]} */
  const fields = columns.map(({ key, heading }, at) => ({
    heading: heading.replace(/^./, (letter) => letter.toUpperCase()),
    value: (row) => row.numbers[at],
    format: UNITS[key.split("_").at(-1) ?? ""] ?? count,
  }));
  fields.unshift({ heading: "Name", value: (row) => row.name });
  const { filter, content } = table(title, list, fields, { page: 10 });
  return card(title, [filter], content);
}

// The page

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} [isDark] */
  const turn = (isDark) => {
    const isNowDark = document.documentElement.classList.toggle("dark", isDark);
    element.textContent = isNowDark ? "Light theme" : "Dark theme";
  };
  const element = button(() => turn(), {});
  system.addEventListener("change", () => turn(system.matches));
  turn(system.matches);
  return element;
}

/** @type {(list: Listed<string>) => string[]} */
const withRest = ({ rows, count: total }) =>
  total > rows.length ? [...rows, `and ${count(total - rows.length)} more`] : rows;

function header() {
  const { activity, kernels, processes, warnings } = run;
  const gpus = sum(activity?.lanes.map((lane) => lane.gpus) ?? []);
  const busy = activity && sum(activity.lanes.map((lane) => lane.busy_ns)) / activity.span_ns;
  const most = Math.max(...processes.rows.map((row) => sum(row.times_ns)));
  const isShared = processes.count > 1 && most > 0;
  const facts = [run.commands, run.gpus, run.sources].filter((list) => list.count > 0);
  return html(
    "header",
    {},
    html("div", { class: "heading" }, html("h1", {}, run.title), themeButton()),
    note(facts.map((list) => withRest(list).join(", ")).join(" · ")),
    figures("tiles", [
      ["Kernel time", run.total_ns, time],
      ["Kernel calls", run.calls, count],
      ["Different kernels", kernels.count, count],
      ["First to last operation", activity?.span_ns, time],
      [gpus > 1 ? `Use of ${count(gpus)} GPUs` : "GPU use", busy && (100 * busy) / gpus, percent],
      ["Processes", isShared ? processes.count : null, count],
      ["Busiest to mean", isShared ? most / processes.mean_ns : null, times],
    ]),
    warnings.count > 0 &&
      html(
        "details",
        { class: "warnings", ...(warnings.count <= 3 && { open: "" }) },
        html("summary", {}, counted(warnings.count, "warning")),
        html("ul", {}, ...withRest(warnings).map((warning) => html("li", {}, warning))),
      ),
  );
}

const [greatest] = run.kernels.rows;
document.title = `${run.title} · GPU profile`;
document.body.append(
  header(),
  html(
    "main",
    greatest ? { class: "with-detail" } : {},
    greatest ? topKernels() : card("Kernels", [], note("No kernel was recorded.")),
    greatest ? detail : null,
    run.activity && timeline(run.activity),
    run.processes.count > 1 && run.processes.mean_ns > 0 && processes(),
    greatest ? allKernels() : null,
    ...run.tables.filter(({ list }) => list.count > 0).map(furtherTable),
  ),
  html("footer", { class: "note" }, `Written by rocprof-rs ${run.version}`),
);
if (greatest) showKernel(greatest);
