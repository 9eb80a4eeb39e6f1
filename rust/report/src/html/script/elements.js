// Builds elements. Text from a run only ever becomes text nodes and values of attributes.

import { withMicro } from "./numbers.js";

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {Child[]} [children] Those that are `false`, `null` or `undefined` are left out.
 */
export function filled(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(element: Element, children: Child[]) => void} */
export function refill(element, children) {
  element.replaceChildren();
  filled(element, {}, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(kind: string, ...children: Child[]) => HTMLElement} */
export const box = (kind, ...children) => html("div", { class: kind }, ...children);

/** @type {(press: () => void, attributes: Attributes, ...children: Child[]) => HTMLButtonElement} */
export function button(press, attributes, ...children) {
  const element = html("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", press);
  return element;
}

/**
 * A row of buttons of which one is pressed, at first the first. With one option there is no row.
 * @type {(label: string, options: string[], choose: (at: number) => void) => Child}
 */
export function switcher(label, options, choose) {
  const buttons = options.map((option, at) => {
    const press = () => {
      buttons.forEach((each, other) => filled(each, { "aria-pressed": `${other === at}` }));
      choose(at);
    };
    return button(press, { "aria-pressed": `${at === 0}` }, option);
  });
  const attributes = { class: "switcher", role: "group", "aria-label": label };
  return options.length > 1 && html("div", attributes, ...buttons);
}

/**
 * A list to choose from, which is hidden if there is only one option.
 * @type {(label: string, options: string[], choose: (at: number) => void) => HTMLSelectElement}
 */
export function menu(label, options, choose) {
  const select = html("select", { "aria-label": label });
  filled(
    select,
    {},
    options.map((option) => html("option", {}, option)),
  );
  select.addEventListener("change", () => choose(select.selectedIndex));
  select.hidden = options.length < 2;
  return select;
}

/** @type {(label: string, placeholder: string, change: () => void) => HTMLInputElement} */
export function searchBox(label, placeholder, change) {
  const input = html("input", { type: "search", placeholder, "aria-label": label });
  input.addEventListener("input", change);
  return input;
}

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => html("p", { class: "note" }, ...children);

/**
 * A sentence from the analyses, with its quoted options and commands set as code.
 * @type {(text: string) => Child[]}
 */
export const prose = (text) =>
  withMicro(text)
    .split(/'((?:--|rocprof-rs )[^']*)'/)
    .map((part, at) => (at % 2 === 0 ? part : html("code", {}, part)));

/** @type {(text: string, tone: "good" | "bad" | "plain") => HTMLElement} */
export const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);

/** @type {(labels: string[]) => HTMLElement} */
export const axis = (labels) => box("note axis", ...labels.map((label) => html("span", {}, label)));

/** The line under a chart that says what is pointed at. */
export const readout = () => html("p", { class: "readout", "aria-live": "polite" });

/** @type {(title: string, controls: Child[], ...children: Child[]) => HTMLElement} */
export function card(title, controls, ...children) {
  const heading = box("heading", html("h2", {}, title), ...controls);
  const attributes = { class: "card", "aria-label": title, tabindex: -1 };
  return html("section", attributes, heading, ...children);
}

/**
 * Terms with their values, without those that the run does not tell.
 * @type {(kind: string, entries: [string, number | null | undefined, Format][]) => HTMLElement}
 */
export function figures(kind, entries) {
  const pairs = entries.map(
    ([term, value, format]) =>
      typeof value === "number" &&
      html("div", {}, html("dt", {}, term), html("dd", {}, format(value))),
  );
  return html("dl", { class: kind }, ...pairs);
}

/** @type {(colour: Colour) => string} */
export const paint = (colour) => `var(--colour-${colour})`;

/** @type {(colour: Colour) => HTMLElement} */
export const swatch = (colour) =>
  html("span", { class: "swatch", style: `background:${paint(colour)}` });

/**
 * Scrolls to a part of the page and gives it, or something in it, the keyboard's focus.
 * @type {(part: HTMLElement, focused?: HTMLElement) => void}
 */
export function reveal(part, focused = part) {
  part.scrollIntoView({ block: "start" });
  focused.focus({ preventScroll: true });
  part.animate({ boxShadow: ["0 0 0 3px var(--accent)", "0 0 0 3px transparent"] }, 1200);
}

/**
 * Calls the action that is named after the pressed key. The browser keeps its own shortcuts.
 * @type {(element: HTMLElement, actions: Record<string, (event: KeyboardEvent) => void>) => void}
 */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action(event);
  });
}
