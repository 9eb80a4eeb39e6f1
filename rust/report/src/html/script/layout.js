// Redraws the parts whose content depends on their width.

/** @type {WeakMap<Element, () => void>} */
const redraws = new WeakMap();

/**
 * Has `redraw` called when the element is laid out, and when the window's width changes.
 * @template {HTMLElement} Kind
 * @param {Kind} element
 * @param {() => void} redraw
 */
export function onLayout(element, redraw) {
  redraws.set(element, redraw);
  element.toggleAttribute("data-layout", true);
  return element;
}

/**
 * Must be called after new parts have been put in the page.
 * @param {Element} root
 */
export function layOut(root) {
  if (!root.isConnected) return;
  for (const element of [root, ...root.querySelectorAll("[data-layout]")]) redraws.get(element)?.();
}

let laidOutWidth = innerWidth;
addEventListener("resize", () => {
  // A phone changes the height whenever its address bar or keyboard moves.
  if (innerWidth !== laidOutWidth) layOut(document.body);
  laidOutWidth = innerWidth;
});
