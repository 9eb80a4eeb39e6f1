// Where one GPU's time went: its busy time, its idle time by cause, and its longest gaps.

import { barParts, track } from "./chart.js";
import { box, button, card, html, menu, note, refill, reveal } from "./elements.js";
import { colourKey, label, labelGroup } from "./labels.js";
import { layOut } from "./layout.js";
import { distinctLabels, shortForms } from "./names.js";
import { count, counted, percent, sum, time } from "./numbers.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */

const FIRST_GAPS = 5;

/** @type {(gap: Gap) => string} */
const causeText = ({ cause, sites }) =>
  sites.length > 0 ? `${cause}, in ${sites.join(", ")}` : cause;

/** @type {(gpus: GpuTime[]) => import("./timeline.js").Marker[]} */
export const gapMarkers = (gpus) =>
  gpus.flatMap(({ name, lane, gaps }) =>
    gaps.flatMap((gap) => {
      if (lane === null || gap.place_ns === null) return [];
      const [before, after] = distinctLabels(shortForms([gap.before, gap.after]), () => 50);
      const length = time(gap.duration_ns);
      return {
        lane,
        from_ns: gap.place_ns,
        to_ns: gap.place_ns + gap.duration_ns,
        title: [length, gap.cause],
        text: `${name} is idle for ${length} between ${before} and ${after}: ${causeText(gap)}`,
      };
    }),
  );

/** @type {(gpu: GpuTime) => Child[]} */
function timeBars(gpu) {
  const { span_ns, communication_ns, copy_ns, causes } = gpu;
  /** @type {(title: Child[], stack: Stack, ns: number) => HTMLElement} */
  const bar = (title, stack, ns) =>
    box(
      "bar",
      ...barParts(title, track(stack, span_ns), [time(ns), percent((100 * ns) / span_ns)]),
    );
  /** @type {(text: string) => HTMLElement} */
  const aside = (text) => html("span", { class: "aside" }, text);
  /** @type {(title: string, all: number, exposed: number) => Child} */
  const partlyHidden = (title, all, exposed) => {
    /** @type {Stack} */
    const stack = [
      ["exposed", exposed],
      ["hidden", all - exposed],
    ];
    return all > 0 && bar([title, aside(`${percent((100 * exposed) / all)} exposed`)], stack, all);
  };
  const idle_ns = sum(causes.map((cause) => cause.idle_ns));
  const causeBars = [...causes]
    .sort((a, b) => b.idle_ns - a.idle_ns)
    .map(({ name, idle_ns, gaps }) => {
      const element = bar([name, aside(counted(gaps, "gap"))], [["idle", idle_ns]], idle_ns);
      element.dataset.cause = name;
      return element;
    });
  return [
    box(
      "bars titles",
      bar(["compute"], [["accent", gpu.compute_ns]], gpu.compute_ns),
      partlyHidden("communication", communication_ns, gpu.exposed_communication_ns),
      partlyHidden("copies", copy_ns, gpu.exposed_copy_ns),
      bar(["idle"], [["idle", idle_ns]], idle_ns),
    ),
    communication_ns + copy_ns > 0 &&
      colourKey([
        ["exposed", "exposed"],
        ["hidden", "hidden behind other work"],
      ]),
    idle_ns > 0 && html("h3", {}, "Idle time by cause"),
    box("bars titles", ...causeBars),
    note(`Shares are of ${time(span_ns)}, from the first operation of ${gpu.name} to its last.`),
  ];
}

export class GpuTimes {
  /**
   * @param {Listed<GpuTime>} list It has at least one GPU.
   * @param {Timeline} timeline
   */
  constructor(list, timeline) {
    this.timeline = timeline;
    this.gpus = [...list.rows].sort((a, b) => a.id - b.id);
    const names = this.gpus.map((gpu) => gpu.name);
    this.menu = menu("GPU", names, (at) => this.choose(this.gpus[at]?.id));
    this.bars = html("div");
    this.gaps = html("div");
    const omitted = list.count - list.rows.length;
    const rest = omitted > 0 && note(`${count(omitted)} more GPUs did not fit in this page.`);
    this.timeCard = card("GPU time", [this.menu], this.bars, rest);
    this.element = box("pair", this.timeCard, card("Longest gaps", [], this.gaps));
    this.choose(list.rows[0]?.id);
  }

  /** @param {number} [id] */
  choose(id) {
    const gpu = this.gpus.find((gpu) => gpu.id === id);
    if (!gpu) return;
    this.menu.selectedIndex = this.gpus.indexOf(gpu);
    refill(this.bars, timeBars(gpu));
    this.listGaps(gpu, FIRST_GAPS);
  }

  /** @type {(gpu: GpuTime, shown: number) => void} */
  listGaps(gpu, shown) {
    const gaps = gpu.gaps.slice(0, shown);
    const forms = shortForms(gaps.flatMap(({ before, after }) => [before, after]));
    const rows = gaps.map((gap, at) =>
      button(
        () => this.showGap(gpu, gap),
        { class: "gap" },
        html("strong", {}, time(gap.duration_ns)),
        html("span", {}, causeText(gap)),
        html("span", { class: "note" }, `at ${time(gap.offset_ns)}`),
        html(
          "span",
          { class: "neighbours" },
          html("span", { class: "titled" }, label(forms[2 * at] ?? "", gap.before)),
          html("span", { class: "titled" }, "→\u00a0", label(forms[2 * at + 1] ?? "", gap.after)),
        ),
      ),
    );
    const showAll = () => {
      this.listGaps(gpu, Infinity);
      /** @type {HTMLElement | undefined} */ (this.gaps.querySelectorAll(".gap")[shown])?.focus();
    };
    refill(this.gaps, [
      rows.length > 0 ? labelGroup("gaps", ...rows) : note(`${gpu.name} was never idle.`),
      gpu.gaps.length > shown && box("more", html("span"), button(showAll, {}, "Show more")),
    ]);
    layOut(this.gaps);
  }

  /** @type {(gpu: GpuTime, gap: Gap) => void} */
  showGap({ lane }, { place_ns, duration_ns }) {
    if (place_ns !== null) this.timeline.show(place_ns, place_ns + duration_ns, lane ?? 0);
  }

  /**
   * Links to a GPU's bars, after one to its longest gap with this cause if that is listed.
   * @type {(id: number, cause?: string) => import("./findings.js").Link[]}
   */
  linksTo(id, cause) {
    const gpu = this.gpus.find((gpu) => gpu.id === id);
    if (!gpu) return [];
    const gap = gpu.gaps.find((gap) => gap.cause === cause);
    const showBars = () => {
      this.choose(id);
      for (const bar of this.bars.querySelectorAll("[data-cause]")) {
        bar.setAttribute("aria-current", `${bar.getAttribute("data-cause") === cause}`);
      }
      reveal(this.timeCard);
    };
    /** @type {import("./findings.js").Link} */
    const toBars = [cause ? "Idle time" : "GPU time", showBars];
    if (!gap) return [toBars];
    const showGap = () => {
      this.choose(id);
      this.showGap(gpu, gap);
    };
    return [["Longest gap", showGap], toBars];
  }
}
