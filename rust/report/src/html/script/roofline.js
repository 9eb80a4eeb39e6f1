// The kernels' rates of arithmetic against their FLOPs per byte, under the GPU's ceilings.

import { box, card, filled, note, onKeys, paint, readout, refill } from "./elements.js";
import { svg, switcher } from "./elements.js";
import { onLayout } from "./layout.js";
import { distinctLabels } from "./names.js";
import { bandwidth, clamp, counted, flops, percent, real } from "./numbers.js";
import { choiceMark, chooseKernel, colourOf, run, shareOf, shortName } from "./run.js";

const ROOFLINE_HEIGHT = 340;
const MARGIN = { left: 46, right: 6, top: 8, bottom: 36 };
/** A pointer picks the nearest kernel within so many pixels. */
const REACH = 24;

/**
 * A kernel at one level of memory. Rates are in GFLOP/s.
 * @typedef {{kernel: Kernel, metrics: KernelMetrics, intensity: number, rate: number}} Dot
 */

/**
 * The kernels of one GPU that did arithmetic and moved data at a level, from left to right.
 * @type {(gpu: ?string, level: string) => Dot[]}
 */
const dotsAt = (gpu, level) =>
  run.kernels.rows
    .flatMap((kernel) => {
      const metrics = kernel.metrics.find((metrics) => metrics.gpu === gpu);
      const [, rate, , intensity] = metrics?.levels.find(([name]) => name === level) ?? [];
      return metrics && rate && intensity
        ? { kernel, metrics, intensity, rate: rate * intensity }
        : [];
    })
    .filter((dot) => dot.intensity > 0 && dot.rate > 0 && dot.rate < Infinity)
    .sort((a, b) => a.intensity - b.intensity);

/**
 * A logarithmic scale that covers the values, with at most `maxTicks` powers of ten.
 * @param {number[]} values
 * @param {[number, number]} pixels
 * @param {number} maxTicks
 */
function logScale(values, [start, end], maxTicks) {
  const low = Math.log10(Math.min(...values)) - 0.3;
  const high = Math.max(Math.log10(Math.max(...values)) + 0.3, low + 2);
  const step = Math.ceil((high - low) / maxTicks);
  const ticks = [];
  for (let power = Math.ceil(low); power <= high; power += step) ticks.push(10 ** power);
  /** @type {(value: number) => number} */
  const place = (value) => start + ((Math.log10(value) - low) / (high - low)) * (end - start);
  return { place, ticks, least: 10 ** low, most: 10 ** high };
}

/** @typedef {ReturnType<typeof logScale>} Scale */

/** @type {(x: Scale, y: Scale, level: string) => SVGElement[]} */
function rooflineAxes(x, y, level) {
  const [left, right] = [x.place(x.least), x.place(x.most)];
  const [bottom, top] = [y.place(y.least), y.place(y.most)];
  const middle = { "text-anchor": "middle" };
  return [
    ...x.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${x.place(tick)} ${top}V${bottom}` }),
      svg("text", { x: x.place(tick), y: bottom + 14, ...middle }, real(tick)),
    ]),
    ...y.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${left} ${y.place(tick)}H${right}` }),
      svg(
        "text",
        { x: left - 5, y: y.place(tick) + 4, "text-anchor": "end" },
        flops(tick * 1e9).replace(/(\.0+)? |FLOP\/s/g, ""),
      ),
    ]),
    svg("text", { x: (left + right) / 2, y: bottom + 31, ...middle }, `FLOPs per byte of ${level}`),
    svg("text", { transform: `translate(10 ${bottom / 2}) rotate(-90)`, ...middle }, "FLOP/s"),
  ];
}

/** @type {(x: Scale, y: Scale, roofs: Roofline, level: Roof) => SVGElement[]} */
function ceilingLines(x, y, { levels, pipes }, level) {
  const highest = Math.max(0, ...pipes.map((pipe) => pipe.ceiling ?? 0)) || y.most;
  const slopes = levels.flatMap(({ name, title, ceiling }) => {
    if (!ceiling) return [];
    const from = Math.max(x.least, y.least / ceiling);
    const to = Math.min(x.most, highest / ceiling);
    const [x1, y1] = [x.place(from), y.place(from * ceiling)];
    const [x2, y2] = [x.place(to), y.place(to * ceiling)];
    if (x2 <= x1) return [];
    if (name !== level.name) return svg("line", { class: "roof other", x1, y1, x2, y2 });
    const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
    const place = { transform: `translate(${x1} ${y1}) rotate(${angle})`, x: 14, y: -9 };
    return [
      svg("line", { class: "roof", x1, y1, x2, y2 }),
      svg("text", { class: "roof-name", ...place }, `${title} ${bandwidth(ceiling * 1e9)}`),
    ];
  });
  let lastBaseline = Infinity;
  const rising = [...pipes].sort((a, b) => (a.ceiling ?? 0) - (b.ceiling ?? 0));
  const flats = rising.flatMap(({ title, ceiling }) => {
    if (!ceiling) return [];
    const ridge = level.ceiling ? ceiling / level.ceiling : x.least;
    const [x1, x2, height] = [x.place(ridge), x.place(x.most), y.place(ceiling)];
    // The names of ceilings that are close together move up, so that each can be read.
    lastBaseline = Math.min(height - 7, lastBaseline - 13);
    const place = { x: x2 - 4, y: lastBaseline, "text-anchor": "end" };
    return [
      svg("line", { class: "roof", x1, x2, y1: height, y2: height }),
      svg("text", { class: "roof-name", ...place }, `${title} ${flops(ceiling * 1e9)}`),
    ];
  });
  return [...slopes, ...flats];
}

/** @type {(dot: Dot, name: string) => string} */
function describeDot({ kernel, metrics, intensity, rate }, name) {
  const share = shareOf(kernel);
  const facts = [
    `${flops(rate * 1e9)} at ${real(intensity)} FLOPs per byte`,
    share !== null && `${percent(share)} of the kernel time`,
    metrics.bound && `bound by ${metrics.bound}`,
    metrics.is_in_doubt && "counters in doubt",
  ];
  return `${name}: ${facts.filter(Boolean).join(", ")}`;
}

/** @param {Roofline} roofs */
function rooflineCard(roofs) {
  const levels = roofs.levels.filter(({ name }) => dotsAt(roofs.gpu, name).length > 0);
  if (!levels[0]) return null;
  let level = levels[0];
  /** @type {(Dot & {x: number, y: number, name: string})[]} */
  let dots = [];
  let pointed = 0;
  const area = filled(box("chart roofline"), { tabindex: 0, role: "group" });
  filled(area, { "aria-label": "Roofline: arrow keys to read, Enter to choose a kernel" });
  const [ring, text, caption] = [svg("circle", { class: "ring" }), readout(), note()];

  function draw() {
    const all = dotsAt(roofs.gpu, level.name);
    const peaks = roofs.pipes.flatMap((pipe) => pipe.ceiling || []);
    const ridges = peaks.flatMap((peak) => (level.ceiling ? peak / level.ceiling : []));
    const width = area.clientWidth;
    const across = [...all.map((dot) => dot.intensity), ...ridges, ...ridges.map((it) => it * 8)];
    const x = logScale(across, [MARGIN.left, width - MARGIN.right], width / 70);
    const upwards = [...all.map((dot) => dot.rate), ...peaks.map((peak) => peak * 2.5)];
    const y = logScale(upwards, [ROOFLINE_HEIGHT - MARGIN.bottom, MARGIN.top], 8);
    const forms = all.map((dot) => shortName(dot.kernel));
    const names = distinctLabels(forms, () => 60);
    dots = all.map((dot, at) => {
      return { ...dot, x: x.place(dot.intensity), y: y.place(dot.rate), name: names[at] ?? "" };
    });
    // The kernels that have their own colour are drawn last, on top of the others.
    const circles = [...dots]
      .sort((a, b) => colourOf(b.kernel) - colourOf(a.kernel))
      .map(({ kernel, metrics, x: cx, y: cy }) =>
        svg("circle", {
          class: metrics.is_in_doubt ? "dot doubted" : "dot",
          cx,
          cy,
          r: 3 + 0.8 * Math.sqrt(shareOf(kernel) ?? 0),
          color: paint(colourOf(kernel)),
          ...choiceMark(kernel),
        }),
      );
    const parts = [...rooflineAxes(x, y, level.title), ...ceilingLines(x, y, roofs, level)];
    parts.push(...circles, filled(ring, { r: 0 }));
    refill(area, [svg("svg", { height: ROOFLINE_HEIGHT, "aria-hidden": "true" }, ...parts)]);
    const ceilings = [level, ...roofs.pipes].filter((roof) => roof.ceiling);
    const measured = ceilings.filter((roof) => roof.is_measured).length;
    const source = measured === ceilings.length ? "measured" : measured > 0 && "partly measured";
    refill(caption, [
      `${counted(dots.length, "kernel")} with FLOPs. A larger dot took more time. `,
      dots.some((dot) => dot.metrics.is_in_doubt) && "A hollow one has counters in doubt. ",
      ceilings.length > 0 && `The ceilings are ${source || "the data sheet's"}. `,
      roofs.levels.length > 1 && "Dotted lines are the other levels of memory.",
    ]);
  }

  /** @param {number} at -1 for no kernel. */
  function point(at) {
    const dot = dots[at];
    if (dot) pointed = at;
    filled(ring, dot ? { cx: dot.x, cy: dot.y, r: 13 } : { r: 0 });
    text.textContent = dot ? describeDot(dot, dot.name) : "";
  }

  /** @param {MouseEvent} event */
  function nearest(event) {
    const { left, top } = area.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    const distances = dots.map((dot) => Math.hypot(dot.x - x, dot.y - y));
    return distances.indexOf(Math.min(REACH, ...distances));
  }

  /** @param {number} at */
  function choose(at) {
    const dot = dots[at];
    point(at);
    if (dot) chooseKernel(dot.kernel);
  }

  /** @type {(steps: number) => (event?: KeyboardEvent) => void} */
  const move = (steps) => (event) =>
    point(clamp(pointed + steps * (event?.shiftKey ? 10 : 1), 0, dots.length - 1));
  area.addEventListener("pointermove", (event) => point(nearest(event)));
  area.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && point(-1));
  area.addEventListener("click", (event) => choose(nearest(event)));
  area.addEventListener("focus", () => move(0)());
  area.addEventListener("blur", () => point(-1));
  onKeys(area, {
    ArrowLeft: move(-1),
    ArrowRight: move(1),
    Home: move(-Infinity),
    End: move(Infinity),
    Enter: () => choose(pointed),
  });
  const titles = levels.map(({ title }) => title);
  const control = switcher("Level of memory", titles, (at) => {
    level = levels[at] ?? level;
    draw();
  });
  const title = run.rooflines.length > 1 && roofs.gpu ? `Roofline of ${roofs.gpu}` : "Roofline";
  return card(title, [control], onLayout(area, draw), text, caption);
}

/** A roofline for each kind of GPU whose kernels have the counters. */
export const rooflines = () => run.rooflines.map(rooflineCard);
