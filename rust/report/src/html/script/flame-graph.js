// The sampled stacks as a flame graph, with the outermost functions at the top.

import { box, button, card, filled, html, note, onKeys, readout, refill } from "./elements.js";
import { searchBox, switcher } from "./elements.js";
import { charactersIn } from "./labels.js";
import { onLayout } from "./layout.js";
import { distinctLabels, matcher, shortForms } from "./names.js";
import { count, counted, percent, sum, time } from "./numbers.js";

const FRAME_HEIGHT = 22;
const MIN_LABEL_CHARACTERS = 7;

/**
 * A call path.
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} form Its name without namespaces, for where the whole one does not fit.
 * @property {number} depth
 * @property {number} start_ns Its place across the graph.
 * @property {number} total_ns
 * @property {number} self_ns
 * @property {?Frame} parent
 * @property {Frame[]} children
 */

/**
 * A frame for all samples, followed by the graph's own, each before its descendants.
 * @type {(graph: FlameGraph) => [Frame, ...Frame[]]}
 */
function framesOf({ names, frames, total_ns }) {
  const forms = shortForms(names);
  const name = "all samples";
  const start = { depth: 0, start_ns: 0, self_ns: 0, parent: null };
  /** @type {Frame} */
  const root = { name, form: name, total_ns, children: [], ...start };
  const path = [root];
  const rest = frames.rows.map(([at, above, total_ns, self_ns]) => {
    const parent = path[above] ?? root;
    const before = parent.children.at(-1);
    const start_ns = before ? before.start_ns + before.total_ns : parent.start_ns;
    const [name, form, depth] = [names[at] ?? "", forms[at] ?? "", above + 1];
    /** @type {Frame} */
    const frame = { name, form, depth, start_ns, total_ns, self_ns, parent, children: [] };
    parent.children.push(frame);
    return (path[depth] = frame);
  });
  return [root, ...rest];
}

/**
 * Whether a frame is another one, or is called from it.
 * @type {(frame: Frame, outer: Frame) => boolean}
 */
const isWithin = (frame, outer) =>
  frame.depth >= outer.depth &&
  frame.start_ns >= outer.start_ns &&
  frame.start_ns < outer.start_ns + outer.total_ns;

/**
 * A warm hue that is the same wherever the function appears.
 * @param {string} name
 */
function hueOf(name) {
  let hash = 0;
  for (const letter of name.slice(0, 80)) hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
  return 8 + (hash % 40);
}

/** @param {[FlameGraph, ...FlameGraph[]]} graphs One for each timer. */
export function flameGraph(graphs) {
  let graph = graphs[0];
  let frames = framesOf(graph);
  let [zoomed, pointed] = [frames[0], frames[0]];
  /** The frames that the search found, the greatest first. @type {Set<Frame>} */
  let found = new Set();
  /** @type {Map<Frame, HTMLElement>} */
  let drawn = new Map();
  /** @type {WeakMap<EventTarget, Frame>} */
  const frameAt = new WeakMap();
  const canvas = box("frames");
  const area = filled(box("flame", canvas), { tabindex: 0, role: "group" });
  filled(area, { "aria-label": "Flame graph: arrow keys to read, Enter to zoom, Escape to reset" });
  const [text, caption] = [readout(), note()];
  const status = html("p", { class: "note", role: "status" });
  /** @type {(ns: number) => string} */
  const withShare = (ns) => `${time(ns)} (${percent((100 * ns) / graph.total_ns)})`;

  function draw() {
    const pixels = canvas.clientWidth;
    /** @type {(frame: Frame) => number} */
    const shareOfWidth = (frame) => Math.min(1, frame.total_ns / zoomed.total_ns);
    const visible = frames.filter(
      (frame) =>
        isWithin(zoomed, frame) ||
        (isWithin(frame, zoomed) && (shareOfWidth(frame) * pixels >= 1 || frame === pointed)),
    );
    /** @type {(frame?: Frame) => number} */
    const room = (frame) => (frame ? charactersIn(shareOfWidth(frame) * pixels - 9) : 0);
    const named = visible.filter((frame) => room(frame) >= MIN_LABEL_CHARACTERS);
    const forms = named.map((it) => (it.name.length <= room(it) ? it.name : it.form));
    const labels = distinctLabels(forms, (at) => room(named[at]));
    const labelOf = new Map(named.map((frame, at) => [frame, labels[at]]));
    drawn = new Map();
    for (const frame of visible) {
      const left = Math.max(0, (frame.start_ns - zoomed.start_ns) / zoomed.total_ns);
      const style =
        `left:${100 * left}%;width:${100 * shareOfWidth(frame)}%;` +
        `top:${frame.depth * FRAME_HEIGHT}px;--frame-colour:hsl(${hueOf(frame.name)} 85% 72%)`;
      const element = html("div", { class: "frame code", style }, labelOf.get(frame));
      element.classList.toggle("caller", frame.depth < zoomed.depth);
      element.classList.toggle("found", found.has(frame));
      drawn.set(frame, element);
      frameAt.set(element, frame);
    }
    const depth = visible.reduce((most, frame) => Math.max(most, frame.depth), 0);
    canvas.style.height = `${(depth + 1) * FRAME_HEIGHT}px`;
    refill(canvas, [...drawn.values()]);
    const omitted = graph.frames.count - graph.frames.rows.length;
    refill(caption, [
      `Width is ${graph.timer}, over all threads. Click or tap a function to zoom.`,
      omitted > 0 && ` The ${count(omitted)} smallest call paths did not fit in this page.`,
    ]);
  }

  /** @param {Frame} frame */
  function point(frame) {
    drawn.get(pointed)?.classList.remove("pointed");
    pointed = frame;
    if (!drawn.has(frame)) {
      if (!isWithin(frame, zoomed)) zoomed = frame;
      draw();
    }
    drawn.get(frame)?.classList.add("pointed");
    text.textContent = `${frame.name}: ${withShare(frame.total_ns)}, self ${time(frame.self_ns)}`;
  }

  /** @param {Frame | null | undefined} frame */
  function goTo(frame) {
    point(frame ?? pointed);
    drawn.get(pointed)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Frame} frame */
  function zoomTo(frame) {
    zoomed = frame;
    draw();
    goTo(frame);
  }

  function search() {
    const isMatch = matcher(input.value);
    const isEmpty = input.value.trim() === "";
    const matches = isEmpty ? [] : frames.slice(1).filter((it) => isMatch(it.form, it.name));
    /** A match inside another is part of that one's time. @type {Frame[]} */
    const outermost = [];
    for (const frame of matches) {
      const last = outermost.at(-1);
      if (!last || !isWithin(frame, last)) outermost.push(frame);
    }
    const total = withShare(sum(outermost.map((frame) => frame.total_ns)));
    found = new Set(matches.sort((a, b) => b.total_ns - a.total_ns));
    refill(status, [
      !isEmpty && found.size === 0 && `No matches for “${input.value}”.`,
      found.size > 0 && `${total} in ${counted(found.size, "call path")}. Enter goes to the next.`,
    ]);
    draw();
  }

  /** @type {(step: number) => () => void} */
  const sideways = (step) => () => {
    const row = frames.filter((it) => it.depth === pointed.depth && isWithin(it, zoomed));
    goTo(row[row.indexOf(pointed) + step]);
  };
  onKeys(area, {
    ArrowLeft: sideways(-1),
    ArrowRight: sideways(1),
    ArrowUp: () => goTo(pointed.parent),
    ArrowDown: () => {
      const children = [...pointed.children].sort((a, b) => b.total_ns - a.total_ns);
      goTo(children.find((child) => isWithin(zoomed, child)) ?? children[0]);
    },
    Enter: () => zoomTo(pointed),
    Escape: () => zoomTo(frames[0]),
  });
  area.addEventListener("focus", () => point(pointed));
  area.addEventListener("pointermove", ({ target }) =>
    point(frameAt.get(target ?? area) ?? pointed),
  );
  area.addEventListener("click", ({ target }) => zoomTo(frameAt.get(target ?? area) ?? zoomed));

  const input = searchBox("Search functions", "Search functions", search);
  onKeys(input, {
    Enter: () => {
      const matches = [...found];
      zoomTo(matches[(matches.indexOf(zoomed) + 1) % matches.length] ?? zoomed);
    },
  });
  const timers = graphs.map(({ timer }) => timer);
  const control = switcher("Timer", timers, (at) => {
    graph = graphs[at] ?? graph;
    frames = framesOf(graph);
    [zoomed, pointed] = [frames[0], frames[0]];
    text.textContent = "";
    search();
  });
  const reset = button(() => zoomTo(frames[0]), {}, "Reset zoom");
  return card("Flame graph", [control, input, reset], status, onLayout(area, draw), text, caption);
}
