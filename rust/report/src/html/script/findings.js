// The verdict on the run, and its findings with links to what shows them.

import { track } from "./chart.js";
import { badge, box, button, card, html, note, prose } from "./elements.js";
import { percent, time } from "./numbers.js";

/** @typedef {[title: string, follow: () => void]} Link */

/**
 * @param {Findings} findings
 * @param {(evidence: Evidence) => Link[]} linksTo
 */
export function findingList({ verdict, is_healthy, whole_ns, rows }, linksTo) {
  const items = rows.map(({ text, saving_ns, evidence }) => {
    const links = linksTo(evidence);
    const buttons = links.map(([title, follow]) => button(follow, { class: "link" }, title));
    const leadEnd = text.search(/(?<=\.) [A-Z0-9]|$/);
    const item = html(
      "li",
      { class: links.length > 0 ? "finding linked" : "finding" },
      box(
        "saving",
        html("strong", {}, time(saving_ns)),
        note(percent((100 * saving_ns) / whole_ns)),
        track([["bad", saving_ns]], whole_ns),
      ),
      html(
        "p",
        {},
        html("strong", {}, ...prose(text.slice(0, leadEnd))),
        ...prose(text.slice(leadEnd)),
      ),
      box("links", ...buttons),
    );
    item.addEventListener("click", ({ target }) => {
      // The text has options to copy, so selecting some of it must not leave the list.
      const isSelecting = getSelection()?.isCollapsed === false;
      if (!isSelecting && !buttons.some((it) => it === target)) links[0]?.[1]();
    });
    return item;
  });
  return card(
    "Findings",
    [is_healthy && badge("healthy", "good")],
    html("p", { class: "summary" }, ...prose(verdict)),
    items.length > 0 && html("ol", {}, ...items),
    items.length > 0 &&
      note(`A figure is the most that could be saved of ${time(whole_ns)}. Savings may overlap.`),
  );
}
