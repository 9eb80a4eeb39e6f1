// A table that sorts by any column and filters by name.

import { box, button, card, html, refill, searchBox } from "./elements.js";
import { charactersIn, fitLabels, label } from "./labels.js";
import { layOut, onLayout } from "./layout.js";
import { matcher, shortForms, withoutVoid } from "./names.js";
import { count, counted } from "./numbers.js";

const NAME_ORDER = new Intl.Collator("en", { numeric: true });
/** With less room than this for long names, each name gets a line of its own. */
const MIN_NAME_CHARACTERS = 24;
const NAME_PADDING = 24;
const MIN_CELL_PIXELS = 80;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => number | string | null | undefined} value What it is sorted by.
 * @property {Format} [format]
 * @property {(row: Row) => Child} [cell] In place of the formatted value.
 */
/**
 * What the reader has chosen. Tables that share it keep their filter and order.
 * @typedef {{query?: string, order?: {heading: string, isAscending: boolean}}} TableState
 */
/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} title
 * @property {Listed<Row>} list
 * @property {string} heading That of the first column, which has the names.
 * @property {(row: Row) => string} name
 * @property {boolean} [hasKernels] Whether the names are shown without namespaces.
 * @property {(row: Row, name: HTMLElement) => Child[]} [decorate] Puts marks around a name.
 * @property {Column<Row>[]} columns The further columns. Empty ones are left out.
 * @property {string} [sorted] The column that descends at first. Without one, the names ascend.
 * @property {number} [page] How many rows are shown at first.
 * @property {(row: Row) => void} [pick] Is called for a click anywhere in a row.
 * @property {(row: Row) => Attributes} [attributes] Those of a row's element.
 * @property {TableState} [state]
 */

/** @type {(a: number | string | null, b: number | string | null, isAscending: boolean) => number} */
function compareCells(a, b, isAscending) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  const rise = typeof a === "number" ? a - Number(b) : NAME_ORDER.compare(a, `${b}`);
  return isAscending ? rise : -rise;
}

/**
 * @template Row
 * @param {Row} row
 * @param {Column<Row>} column
 */
function tableCell(row, { value, format = count, cell }) {
  if (cell) return html("td", {}, cell(row));
  const content = value(row) ?? "–";
  if (typeof content === "string") return html("td", {}, content);
  return html("td", { title: content }, format(content));
}

/**
 * @template Row
 * @param {TableOptions<Row>} options
 */
export function table(options) {
  const { title, list, name, decorate, pick, attributes, page = 10, state = {} } = options;
  const names = list.rows.map(name);
  const forms = options.hasKernels ? shortForms(names) : names.map(withoutVoid);
  const entries = list.rows.map((row, at) => ({ row, whole: name(row), form: forms[at] ?? "" }));
  const fields = options.columns.filter(({ value }) =>
    list.rows.some((row) => (value(row) ?? null) !== null),
  );
  const headings = [options.heading, ...fields.map((field) => field.heading)];
  let shown = page;

  /** The chosen order, if this table has its column. */
  function order() {
    const initial = { heading: options.sorted ?? "", isAscending: false };
    const known = [state.order, initial].find((it) => it && headings.includes(it.heading));
    return known ?? { heading: options.heading, isAscending: true };
  }

  /** @param {(typeof entries)[number]} entry */
  function tableRow({ row, whole, form }) {
    const parts = decorate?.(row, label(form, whole)) ?? [label(form, whole)];
    const first = pick ? html("button", { type: "button" }, ...parts) : box("titled", ...parts);
    const cells = fields.map((field) => tableCell(row, field));
    const element = html("tr", attributes?.(row), html("td", {}, first), ...cells);
    if (pick) element.addEventListener("click", () => pick(row));
    return element;
  }

  function update() {
    const { heading, isAscending } = order();
    const field = fields.find((field) => field.heading === heading);
    /** @type {(entry: (typeof entries)[number]) => number | string | null} */
    const key = ({ row, form }) => (field ? (field.value(row) ?? null) : form);
    const isMatch = matcher(filter.value);
    const matches = entries.filter(({ whole, form }) => isMatch(form, whole));
    matches.sort((a, b) => compareCells(key(a), key(b), isAscending));
    const visible = matches.slice(0, shown);
    refill(body, visible.map(tableRow));
    headers.forEach((header, at) => {
      if (headings[at] !== heading) header.removeAttribute("aria-sort");
      else header.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    });
    const omitted = list.count - entries.length;
    const isPart = visible.length < entries.length;
    refill(status, [
      isPart && matches.length === 0 && `No matches for “${filter.value}”. `,
      isPart && matches.length > 0 && `${count(visible.length)} of ${tally(matches.length)}. `,
      omitted > 0 && `${count(omitted)} more did not fit in this page.`,
    ]);
    if (more === document.activeElement && visible.length === matches.length) filter.focus();
    more.hidden = visible.length === matches.length;
    layOut(content);
  }

  /** @type {(matches: number) => string} */
  const tally = (matches) => counted(matches, matches < entries.length ? "matching row" : "row");

  function fit() {
    grid.classList.remove("stacked");
    const needed = Math.min(MIN_NAME_CHARACTERS, Math.max(...forms.map((it) => it.length)));
    const isTight = charactersIn((headers[0]?.offsetWidth ?? 0) - NAME_PADDING) < needed;
    grid.classList.toggle("stacked", isTight || grid.offsetWidth > content.offsetWidth);
    const lines = Math.ceil(fields.length / Math.floor(content.offsetWidth / MIN_CELL_PIXELS));
    grid.style.setProperty("--stacked-columns", `repeat(${Math.ceil(fields.length / lines)}, 1fr)`);
    fitLabels(body);
  }

  const headers = headings.map((heading, at) => {
    const sort = () => {
      const isAscending = heading === order().heading ? !order().isAscending : at === 0;
      state.order = { heading, isAscending };
      update();
    };
    return html("th", { scope: "col" }, button(sort, {}, heading));
  });
  const filter = searchBox(`Filter ${title}`, "Filter by name", () => {
    state.query = filter.value;
    update();
  });
  filter.value = state.query ?? "";
  filter.hidden = entries.length < 2 && !filter.value;
  const showMore = () => {
    shown *= 4;
    update();
  };
  const more = button(showMore, {}, "Show more");
  const body = html("tbody", pick ? { class: "pickable" } : {});
  const status = html("span", { class: "note", role: "status" });
  const head = html("thead", {}, html("tr", {}, ...headers));
  const grid = html("table", { "aria-label": title }, head, body);
  const content = onLayout(box("table", grid, box("more", status, more)), fit);
  update();
  return { filter, content };
}

/**
 * @template Row
 * @param {TableOptions<Row>} options
 * @param {Child[]} after
 */
export function tableCard(options, ...after) {
  const { filter, content } = table(options);
  return card(options.title, [filter], content, ...after);
}
