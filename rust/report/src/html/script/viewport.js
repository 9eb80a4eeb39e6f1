// The part of a long axis that is in view, and the gestures that move it.

import { shareAcross } from "./chart.js";
import { clamp, sum } from "./numbers.js";

const MIN_STEPS = 16;

export class Viewport {
  /**
   * @param {number} length The steps of the whole axis.
   * @param {() => void} redraw
   */
  constructor(length, redraw) {
    this.length = length;
    this.redraw = redraw;
    // The fractions are kept, so that many slight movements add up.
    this.exact = { first: 0, width: length };
  }

  get width() {
    return Math.round(this.exact.width);
  }

  get isClosest() {
    return this.width <= MIN_STEPS;
  }

  get first() {
    return Math.min(Math.round(this.exact.first), this.length - this.width);
  }

  /**
   * Shows `wanted` steps, if possible with `step` at this share of the way across.
   * @type {(step: number, share: number, wanted: number) => void}
   */
  place(step, share, wanted) {
    const width = Math.min(this.length, Math.max(MIN_STEPS, wanted));
    this.exact = { first: clamp(step - share * width, 0, this.length - width), width };
    this.redraw();
  }

  /** @type {(share: number) => number} */
  stepAt(share) {
    return this.exact.first + share * this.exact.width;
  }

  /** @type {(factor: number, share?: number) => void} */
  zoom(factor, share = 0.5) {
    this.place(this.stepAt(share), share, this.exact.width * factor);
  }

  /** @param {number} share Of what is in view. */
  pan(share) {
    this.place(this.stepAt(share), 0, this.exact.width);
  }
}

/**
 * One finger, or the mouse with Shift or its middle button, pans. Two fingers also zoom. The wheel
 * pans sideways, and zooms with Ctrl, which is also how browsers report a pinch on a touchpad.
 * @type {(area: HTMLElement, viewport: Viewport) => void}
 */
export function panAndPinch(area, viewport) {
  /** Where each pointer that holds the axis is. @type {Map<number, number>} */
  const pointers = new Map();
  let grip = { step: 0, width: 0, distance: 0 };

  function measure() {
    const shares = [...pointers.values()];
    const distance = Math.max(...shares) - Math.min(...shares);
    return { middle: sum(shares) / shares.length, distance: Math.max(0.02, distance) };
  }

  function takeHold() {
    const { middle, distance } = measure();
    grip = { step: viewport.stepAt(middle), width: viewport.exact.width, distance };
  }

  area.addEventListener("pointerdown", (event) => {
    if (!isPanning(event)) return;
    area.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, shareAcross(area, event));
    takeHold();
  });
  area.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    pointers.set(event.pointerId, shareAcross(area, event));
    const { middle, distance } = measure();
    viewport.place(grip.step, middle, (grip.width * grip.distance) / distance);
  });
  for (const ending of /** @type {const} */ (["pointerup", "pointercancel"])) {
    area.addEventListener(ending, (event) => pointers.delete(event.pointerId) && takeHold());
  }
  /** @param {WheelEvent} event */
  function turnWheel(event) {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.ctrlKey) {
      viewport.zoom(2 ** clamp(event.deltaY / 100, -1, 1), shareAcross(area, event));
    } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
      viewport.pan(sideways / area.clientWidth);
    } else return;
    event.preventDefault();
  }
  area.addEventListener("wheel", turnWheel, { passive: false });
}

/** @type {(event: PointerEvent) => boolean} */
export const isPanning = (event) =>
  event.pointerType === "touch" || event.button === 1 || (event.button === 0 && event.shiftKey);

/**
 * Makes an element that stands for the whole axis work as its scroll bar.
 * @type {(bar: HTMLElement, viewport: Viewport) => void}
 */
export function scrollWith(bar, viewport) {
  /** Where across the view it is held. @type {?number} */
  let held = null;
  /** @type {(event: PointerEvent) => number} */
  const stepAt = (event) => shareAcross(bar, event) * viewport.length;
  /** @param {PointerEvent} event */
  const follow = (event) => held !== null && viewport.place(stepAt(event), held, viewport.width);
  bar.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const share = (stepAt(event) - viewport.first) / viewport.width;
    held = share >= 0 && share <= 1 ? share : 0.5;
    bar.setPointerCapture(event.pointerId);
    follow(event);
  });
  bar.addEventListener("pointermove", follow);
  bar.addEventListener("lostpointercapture", () => (held = null));
}
