// Bars, and charts of columns.

import { box, filled, html, onKeys, paint, readout, refill, svg } from "./elements.js";
import { clamp, sum } from "./numbers.js";

/** @type {(stack: Stack) => number} */
export const stackTotal = (stack) => sum(stack.map(([, value]) => value));

/**
 * A horizontal bar, of which `whole` would fill the track.
 * @type {(stack: Stack, whole: number) => HTMLElement}
 */
export function track(stack, whole) {
  const pieces = stack.map(([colour, value]) => {
    const style = `width:${Math.min(100, (100 * value) / whole)}%;background:${paint(colour)}`;
    return value > 0 && html("span", { style });
  });
  return html("span", { class: "track" }, ...pieces);
}

/**
 * What goes into a row of the class `bar`: its title, its track and two figures.
 * @type {(title: Child[], bar: HTMLElement, texts: [string, string]) => HTMLElement[]}
 */
export const barParts = (title, bar, texts) => [
  html("span", { class: "titled" }, ...title),
  bar,
  ...texts.map((text) => html("span", {}, text)),
];

/**
 * Columns, each a unit wide, where `top` is the full height.
 * @type {(stacks: Stack[], top: number, height: number, gap?: number) => SVGElement}
 */
export function columns(stacks, top, height, gap = stacks.length <= 64 ? 0.08 : 0) {
  /** @type {Map<Colour, string>} */
  const paths = new Map();
  stacks.forEach((stack, at) => {
    // Whatever is not zero stays visible.
    const scale = Math.max(height / top, 1.5 / stackTotal(stack));
    let y = height;
    for (const [colour, value] of stack.filter(([, value]) => value > 0)) {
      const [width, rise] = [1 - 2 * gap, value * scale];
      paths.set(colour, `${paths.get(colour) ?? ""}M${at + gap} ${y}h${width}v${-rise}h${-width}z`);
      y -= rise;
    }
  });
  const frame = { viewBox: `0 0 ${stacks.length} ${height}`, preserveAspectRatio: "none", height };
  const shapes = [...paths].map(([colour, d]) => svg("path", { d, fill: paint(colour) }));
  return svg("svg", { ...frame, "aria-hidden": "true" }, ...shapes);
}

/** @type {(values: number[], colour: Colour, height: number) => SVGElement} */
export function plainColumns(values, colour, height) {
  /** @type {Stack[]} */
  const stacks = values.map((value) => [[colour, value]]);
  return columns(stacks, Math.max(...values), height);
}

/**
 * A dashed line across a chart, at this share of its height.
 * @param {number} share
 */
export function levelLine(share) {
  const y = `${100 * (1 - share)}%`;
  return svg("line", { class: "level", x1: 0, x2: "100%", y1: y, y2: y });
}

/**
 * Where a pointer is across an element, from 0 to 1.
 * @type {(element: Element, event: MouseEvent) => number}
 */
export function shareAcross(element, event) {
  const { left, width } = element.getBoundingClientRect();
  return clamp((event.clientX - left) / width, 0, 1);
}

/** A chart whose columns are read by pointing at them, by touching them, or with the arrow keys. */
export class Chart {
  /**
   * @param {string} name
   * @param {(column: number, plot: number) => string} describe
   * @param {(columns: number) => void} [scroll] Is called when an arrow key goes past an end.
   */
  constructor(name, describe, scroll) {
    this.describe = describe;
    this.area = filled(box("chart"), { tabindex: 0, role: "group", "aria-label": name });
    this.readout = readout();
    /** @type {{plot: SVGElement, cursor: SVGElement}[]} */
    this.plots = [];
    this.length = 0;
    this.column = 0;
    this.plot = 0;

    this.area.addEventListener("focus", () => this.point(this.column, this.plot));
    this.area.addEventListener("blur", () => this.rest());
    this.area.addEventListener("pointerleave", (event) => {
      // A finger leaves as soon as it is lifted, which is when the text can be read.
      if (event.pointerType !== "touch") this.rest();
    });
    this.area.addEventListener("pointerdown", (event) => this.follow(event));
    this.area.addEventListener("pointermove", (event) => this.follow(event));
    /** @type {(direction: number) => (event: KeyboardEvent) => void} */
    const step = (direction) => (event) => {
      const column = this.column + direction * (event.shiftKey ? 10 : 1);
      const beyond = column - clamp(column, 0, this.length - 1);
      if (beyond !== 0) scroll?.(beyond);
      this.point(column, this.plot);
    };
    onKeys(this.area, {
      ArrowLeft: step(-1),
      ArrowRight: step(1),
      Home: () => this.point(0, this.plot),
      End: () => this.point(Infinity, this.plot),
    });
  }

  /**
   * @param {number} length The columns of each plot.
   * @param {SVGElement[]} plots
   * @param {() => Child[]} [arrange] Gives the plots, with whatever goes between them.
   */
  draw(length, plots, arrange = () => plots) {
    this.length = length;
    this.plots = plots.map((plot) => ({
      plot,
      cursor: plot.appendChild(svg("rect", { class: "cursor", height: "100%", width: 0 })),
    }));
    refill(this.area, arrange());
    return this;
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const plot = this.plots.findIndex(
      ({ plot }) => event.clientY <= plot.getBoundingClientRect().bottom,
    );
    const column = Math.floor(shareAcross(this.area, event) * this.length);
    this.point(column, plot < 0 ? this.plot : plot);
  }

  /** @type {(x: number, width: number) => void} */
  shade(x, width) {
    for (const { cursor } of this.plots) filled(cursor, { x, width });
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
