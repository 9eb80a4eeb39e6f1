// Elements that show as much of a name as they have room for.

import { box, html, swatch } from "./elements.js";
import { onLayout } from "./layout.js";
import { distinctLabels } from "./names.js";

/** @type {WeakMap<Element, string>} */
const labelTexts = new WeakMap();
let characterWidth = 0;

/**
 * A name, which `fitLabels` shortens. Pointing at it shows `whole`.
 * @type {(text: string, whole?: string) => HTMLElement}
 */
export function label(text, whole = text) {
  const element = html("span", { class: "name", title: whole }, text.slice(0, 200));
  labelTexts.set(element, text);
  return element;
}

/**
 * How many characters of a name fit in so many pixels.
 * @param {number} pixels
 */
export function charactersIn(pixels) {
  if (characterWidth === 0) {
    const probe = document.body.appendChild(html("span", { class: "code" }, "0".repeat(20)));
    characterWidth = probe.getBoundingClientRect().width / 20;
    probe.remove();
  }
  return Math.floor(pixels / characterWidth);
}

/**
 * Fits the labels in an element to their widths, and keeps them different from each other.
 * @param {Element} group
 */
export function fitLabels(group) {
  const elements = [...group.querySelectorAll(".name")];
  const widths = elements.map((element) => charactersIn(element.getBoundingClientRect().width));
  const texts = elements.map((element) => labelTexts.get(element) ?? "");
  const labels = distinctLabels(texts, (at) => widths[at] ?? 0);
  elements.forEach((element, at) => (element.textContent = labels[at] ?? ""));
}

/**
 * An element whose labels are read together.
 * @type {(kind: string, ...children: Child[]) => HTMLElement}
 */
export function labelGroup(kind, ...children) {
  const group = box(kind, ...children);
  return onLayout(group, () => fitLabels(group));
}

/**
 * Says what some colours mean, in words that need no shortening.
 * @type {(entries: [Colour, string][]) => HTMLElement}
 */
export const colourKey = (entries) =>
  box("note key", ...entries.map(([colour, text]) => html("span", {}, swatch(colour), text)));
