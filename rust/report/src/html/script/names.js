// Shortens names so that each keeps the part that tells it from the others, and searches them.

const ELLIPSIS = "…";

/** @type {(name: string) => string} */
export const withoutVoid = (name) => name.replace(/^void /, "");

/** @type {(name: string) => string} */
const unqualified = (name) =>
  withoutVoid(name)
    .replaceAll("(anonymous namespace)::", "")
    .replace(/\b\w+::(?=[A-Za-z_])(?!operator\b)/g, "");

/**
 * The places in `texts` of each text that occurs more than once.
 * @param {string[]} texts
 */
function duplicates(texts) {
  /** @type {Map<string, number[]>} */
  const places = new Map();
  texts.forEach((text, at) => places.get(text)?.push(at) ?? places.set(text, [at]));
  return [...places.values()].filter((group) => group.length > 1);
}

/**
 * C++ names without `void` and namespaces, unless only those tell two of them apart.
 * @param {string[]} names
 */
export function shortForms(names) {
  const forms = names.map(unqualified);
  for (const longer of [withoutVoid, String]) {
    for (const group of duplicates(forms)) {
      if (group.every((at) => names[at] === names[group[0] ?? 0])) continue;
      for (const at of group) forms[at] = longer(names[at] ?? "");
    }
  }
  return forms;
}

/**
 * For each of these different texts, the places where it first differs from each of the others,
 * in rising order.
 * @param {string[]} texts
 */
function branchPoints(texts) {
  const sorted = [...texts].sort();
  const shared = sorted.slice(1).map((text, at) => {
    const before = sorted[at] ?? "";
    let length = 0;
    while (length < text.length && text[length] === before[length]) length++;
    return length;
  });
  /** @type {Map<string, number[]>} */
  const points = new Map(sorted.map((text) => [text, []]));
  // Two texts share as much as the least that any neighbours between them in sorted order share.
  for (const step of [1, -1]) {
    /** @type {number[]} */
    let open = [];
    for (const [at, length] of step > 0 ? shared.entries() : [...shared.entries()].reverse()) {
      open = [...open.filter((earlier) => earlier < length), length];
      points.get(sorted[step > 0 ? at + 1 : at] ?? "")?.push(...open);
    }
  }
  for (const all of points.values()) all.sort((a, b) => a - b);
  return points;
}

/**
 * The word around a place, of which at most `reach` characters on either side are taken.
 * @type {(text: string, at: number, letter: RegExp, reach: number) => [number, number]}
 */
function wordAround(text, at, letter, reach) {
  let [from, to] = [at, at + 1];
  while (from > Math.max(0, at - reach) && letter.test(text.charAt(from - 1))) from--;
  while (to < at + reach && letter.test(text.charAt(to))) to++;
  return [from, Math.min(to, text.length)];
}

/**
 * Where the parameters of a function begin, or -1.
 * @param {string} text
 */
function parametersStart(text) {
  let depth = 0;
  for (let at = text.length - 1; at > 0 && text.endsWith(")"); at--) {
    depth += Number(text[at] === ")") - Number(text[at] === "(");
    if (depth === 0) return at;
  }
  return -1;
}

/**
 * These parts of a text, with an ellipsis for whatever lies between them.
 * @type {(text: string, parts: [number, number][]) => string}
 */
function excerpt(text, parts) {
  let [result, end] = ["", 0];
  /** @type {(until: number) => string} */
  const skipped = (until) => (until > end + 1 ? ELLIPSIS : text.slice(end, until));
  for (const [from, to] of [...parts].sort((a, b) => a[0] - b[0])) {
    if (to <= Math.max(from, end)) continue;
    result += skipped(from) + text.slice(Math.max(from, end), to);
    end = to;
  }
  return result + skipped(text.length);
}

/**
 * A text in at most `width` characters: its beginning, and the words at these places.
 * @type {(text: string, places: number[], width: number) => string}
 */
function abbreviated(text, places, width) {
  if (text.length <= width) return text;
  const parameters = parametersStart(text);
  if (parameters > 0 && parameters + 3 <= width && places.every((at) => at <= parameters)) {
    return `${text.slice(0, parameters)}(${ELLIPSIS})`;
  }
  /** @type {[number, number][]} */
  const parts = [];
  /** @type {(part: [number, number]) => boolean} */
  const fits = (part) => excerpt(text, [...parts, part]).length <= width;
  /** @type {(part: [number, number]) => boolean} */
  const keep = (part) => fits(part) && parts.push(part) > 0;
  /** @type {(from: number, to: number) => void} */
  function keepStartOf(from, to) {
    let [low, high] = [from, Math.min(Math.floor(to), from + width)];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      [low, high] = fits([from, middle]) ? [middle, high] : [low, middle - 1];
    }
    parts.push([from, low]);
  }

  const functionEnd = text.search(/[<(]|$/);
  keepStartOf(0, Math.min(functionEnd + 1, width / 3));
  // The last place tells the text from the one that is most like it, so it comes first.
  const ranked = [...places.slice(-1), ...places.slice(0, -1)].slice(0, width);
  ranked.forEach((at, rank) => {
    const [from, to] = wordAround(text, at, /[^\W_]/, 16);
    if (!keep([from, to]) && rank === 0) keepStartOf(Math.max(from, at - 3), to);
  });
  keepStartOf(0, Math.min(functionEnd + 1, width / 2));
  for (const at of ranked) if (at > functionEnd) keep(wordAround(text, at, /\w/, 40));
  keepStartOf(0, text.length);
  // A cut may have gone through a character that takes two code units.
  return excerpt(text, parts).replace(/\p{Surrogate}/gu, "");
}

/**
 * A label for each text, of at most its width. Different texts get different labels.
 * @param {string[]} texts
 * @param {(at: number) => number} widthOf In characters.
 */
export function distinctLabels(texts, widthOf) {
  const points = branchPoints([...new Set(texts)]);
  const labels = texts.map((text, at) => abbreviated(text, points.get(text) ?? [], widthOf(at)));
  for (const isLastResort of [false, true]) {
    for (const group of duplicates(labels)) {
      const alike = [...new Set(group.map((at) => texts[at] ?? ""))];
      if (alike.length === 1) continue;
      const own = branchPoints(alike);
      for (const at of group) {
        const text = texts[at] ?? "";
        const suffix = isLastResort ? ` #${texts.indexOf(text) + 1}` : "";
        labels[at] = abbreviated(text, own.get(text) ?? [], widthOf(at) - suffix.length) + suffix;
      }
    }
  }
  return labels;
}

/**
 * Tells whether some form of a name has each word of the query, in any letter case. A label can
 * be pasted as a query, because its ellipses separate words.
 * @type {(query: string) => (...forms: string[]) => boolean}
 */
export function matcher(query) {
  const words = query
    .toLowerCase()
    .replace(/ #\d+$/, "")
    .split(/\s+|…|\.{3}/)
    .filter(Boolean);
  return (...forms) => words.every((word) => forms.some((it) => it.toLowerCase().includes(word)));
}
