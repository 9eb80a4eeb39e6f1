// Numbers as text.

/** @type {Format} */
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });

/** @type {Format} */
export const percent = (value) => (value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`);

/** @type {Format} */
export const times = (value) => `${value.toFixed(2)}×`;

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

/** @type {Format} */
export function real(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential(2);
  return size >= 1e3 && size < 1e6 ? count(value) : COMPACT.format(value).replace("B", "G");
}

/**
 * @param {number} value
 * @param {string[]} units Each is a thousand of the one before.
 * @param {number} [digits]
 */
function scaled(value, units, digits = 3) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const isWhole = unit === 0 || value >= 10 ** digits - 0.5;
  return `${isWhole ? count(value) : value.toPrecision(digits)} ${units[unit]}`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** @type {Format} */
export const time = (ns) => scaled(ns, TIME_UNITS);

/**
 * Gives a sentence that was written for terminals the page's sign for microseconds.
 * @type {(text: string) => string}
 */
export const withMicro = (text) => text.replace(/(?<=\d) us\b/g, " µs");

/**
 * Writes times with enough digits to tell apart those that are `step` from each other.
 * @type {(step: number) => Format}
 */
export const fineTime = (step) => (ns) =>
  scaled(ns, TIME_UNITS, Math.min(9, Math.max(3, Math.ceil(Math.log10(ns / step)) + 1 || 0)));

/** @type {Format} */
export const bytes = (value) => scaled(value, ["B", "kB", "MB", "GB", "TB"]);

/** @type {Format} */
export const bandwidth = (value) => scaled(value, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);

/** @type {Format} */
export const flops = (value) =>
  scaled(value, ["FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"]);

/** @type {(format: Format) => Format} */
export const signed = (format) => (value) =>
  `${value < 0 ? "−" : value > 0 ? "+" : ""}${format(Math.abs(value))}`;

/** @type {Record<string, Format>} */
const UNITS = { ns: time, percent, bytes, second: bandwidth, ratio: times };

/**
 * The format of a column whose key ends in its unit.
 * @type {(key: string) => Format}
 */
export const formatOf = (key) => UNITS[key.split("_").at(-1) ?? ""] ?? count;

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
