// The run that the page shows, its kernels' colours, and which kernel is chosen.

import { box, swatch } from "./elements.js";
import { pageData } from "./frame.js";
import { label, labelGroup } from "./labels.js";
import { distinctLabels, shortForms } from "./names.js";

/** @type {Run} */
export const run = pageData();

/** The greatest kernels have the colours below this one. */
export const OTHER_KERNELS = 7;
export const COPIES = 8;

const kernelForms = shortForms(run.kernels.rows.map((kernel) => kernel.name));
const kernelPlaces = new Map(run.kernels.rows.map((kernel, at) => [kernel, at]));
const colourLabels = distinctLabels(kernelForms.slice(0, OTHER_KERNELS), () => 60);

/** @type {(kernel: Kernel) => number} */
export const placeOf = (kernel) => kernelPlaces.get(kernel) ?? 0;

/** @type {(kernel: Kernel) => number} */
export const colourOf = (kernel) => Math.min(placeOf(kernel), OTHER_KERNELS);

/** @type {(kernel: Kernel) => string} */
export const shortName = (kernel) => kernelForms[placeOf(kernel)] ?? "";

/** @type {(kernel: Kernel) => ?number} */
export const meanOf = ({ total_ns, calls }) =>
  total_ns === null || calls === 0 ? null : total_ns / calls;

/** @type {(kernel: Kernel) => ?number} */
export const shareOf = ({ total_ns }) =>
  total_ns === null || !run.total_ns ? null : (100 * total_ns) / run.total_ns;

/** @type {(colour: number) => string} */
export const colourName = (colour) =>
  colourLabels[colour] ?? (colour === COPIES ? "copies" : "other kernels");

/** @param {number[]} colours */
export function kernelLegend(colours) {
  const entries = [...new Set(colours)].sort().map((colour) => {
    const kernel = colour < OTHER_KERNELS && run.kernels.rows[colour];
    const name = kernel ? label(shortName(kernel), kernel.name) : label(colourName(colour));
    return box("titled", swatch(colour), name);
  });
  return labelGroup("legend", ...entries);
}

let chosenKernel = run.kernels.rows[0];
/** @type {((kernel: Kernel) => void)[]} */
const choiceListeners = [];

/** @type {(kernel: Kernel) => boolean} */
export const isChosen = (kernel) => kernel === chosenKernel;

/** @type {(listener: (kernel: Kernel) => void) => void} */
export const onChoice = (listener) => void choiceListeners.push(listener);

/**
 * The attributes of an element that is marked while its kernel is chosen.
 * @type {(kernel: Kernel) => Attributes}
 */
export const choiceMark = (kernel) => ({
  "data-kernel": placeOf(kernel),
  "aria-current": `${isChosen(kernel)}`,
});

/** @param {Kernel} kernel */
export function chooseKernel(kernel) {
  chosenKernel = kernel;
  for (const element of document.querySelectorAll("[data-kernel]")) {
    const isIt = element.getAttribute("data-kernel") === `${placeOf(kernel)}`;
    element.setAttribute("aria-current", `${isIt}`);
  }
  for (const listener of choiceListeners) listener(kernel);
}
