// The top of a comparison: whether it fails, the times of the whole run, and what explains them.

import { barParts } from "./chart.js";
import { changeText, intervalText, verdictBadge } from "./diff-tables.js";
import { badge, box, button, card, html, note, paint } from "./elements.js";
import { label, labelGroup } from "./labels.js";
import { shortForms } from "./names.js";
import { signed, time, withMicro } from "./numbers.js";

/** @type {Record<string, string>} */
const WHOLE_TITLES = {
  run: "Length of the run",
  first_to_last_kernel: "First to last kernel",
  iterations: "Iteration",
  all: "All kernels",
};

/** @param {Diff} diff */
export function verdictCard({ fails, conclusion, notes, wholes }) {
  const tiles = wholes.map((whole) => {
    const [before, after] = whole.time;
    const title = html("dt", {}, WHOLE_TITLES[whole.key] ?? whole.key);
    const change = html("dd", {}, changeText(whole.time), " ", verdictBadge(whole));
    const both = before !== null && after !== null && `${time(before)} → ${time(after)}`;
    const interval = intervalText(whole.time);
    const rest = html("dd", { class: "small" }, both, interval && note(`interval ${interval}`));
    return html("div", {}, title, change, rest);
  });
  /** @type {(line: string) => boolean} */
  const isOutcome = (line) => /^(FAILED|PASSED)/.test(line);
  return card(
    "Comparison",
    [fails !== null && (fails ? badge("failed", "bad") : badge("passed", "good"))],
    ...conclusion.filter(isOutcome).map((line) => html("p", { class: "summary" }, line)),
    tiles.length > 0 && html("dl", { class: "tiles" }, ...tiles),
    ...[...notes, ...conclusion.filter((it) => !isOutcome(it))].map((it) => note(withMicro(it))),
  );
}

/**
 * Bars that go right for added time, and left for saved time.
 * @param {Diff} diff
 * @param {(pair: Pair) => void} showKernel
 */
export function explanationCard({ explanation, kernels }, showKernel) {
  if (!explanation) return null;
  const { title, rows } = explanation;
  const least = Math.min(0, ...rows.map((row) => row.added_ns));
  const range = Math.max(0, ...rows.map((row) => row.added_ns)) - least || 1;
  const forms = shortForms(rows.map(({ name }) => name ?? ""));
  const bars = rows.map(({ text, name, is_kernel, added_ns }, at) => {
    const [left, width] = [Math.min(0, added_ns) - least, Math.abs(added_ns)];
    const style =
      `margin-left:${(100 * left) / range}%;width:${(100 * width) / range}%;` +
      `background:${paint(added_ns > 0 ? "bad" : "good")}`;
    const parts = barParts(
      [
        html("span", { class: "lead" }, text),
        name && label(is_kernel ? (forms[at] ?? "") : name, name),
      ],
      html("span", { class: "track" }, html("span", { style })),
      ["", signed(time)(added_ns)],
    );
    const pair = is_kernel && kernels.rows.find((pair) => pair.name === name);
    return pair ? button(() => showKernel(pair), { class: "bar" }, ...parts) : box("bar", ...parts);
  });
  return card(withMicro(title), [], labelGroup("bars changes", ...bars));
}
