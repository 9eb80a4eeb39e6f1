// What every page has around its content: the header, the links to its parts, and the theme.

import { box, button, filled, html, note, reveal } from "./elements.js";
import { layOut } from "./layout.js";
import { count, counted } from "./numbers.js";

const THEME_KEY = "rocprof-rs-theme";

/** The JSON that was written beside the script. */
export const pageData = () => JSON.parse(document.getElementById("run")?.textContent ?? "");

/**
 * Reads the reader's theme, after replacing it if one is given.
 * @param {string} [theme]
 */
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem(THEME_KEY, theme);
    return localStorage.getItem(THEME_KEY);
  } catch {
    // Previews of mail and other sandboxes forbid storage.
    return theme ?? null;
  }
}

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = storedTheme();
  const isDark = () => (chosen ? chosen === "dark" : system.matches);
  const apply = () => {
    document.documentElement.classList.toggle("dark", isDark());
    element.textContent = isDark() ? "Light theme" : "Dark theme";
  };
  const turn = () => {
    chosen = storedTheme(isDark() ? "light" : "dark");
    apply();
  };
  const element = button(turn, {});
  system.addEventListener("change", apply);
  apply();
  return element;
}

/** @type {(list: Listed<string>) => string[]} */
export const withRest = ({ rows, count: total }) =>
  total > rows.length ? [...rows, `and ${count(total - rows.length)} more`] : rows;

/** @type {(warnings: Listed<string>) => HTMLElement} */
const warningList = (warnings) =>
  html(
    "details",
    { class: "warnings", ...(warnings.count <= 3 && { open: "" }) },
    html("summary", {}, counted(warnings.count, "warning")),
    html("ul", {}, ...withRest(warnings).map((warning) => html("li", {}, warning))),
  );

/**
 * Fills the page.
 * @param {PageData} page
 * @param {string} facts What is said under the title.
 * @param {[link: string, ...content: Child[]][]} parts Those without content are left out.
 */
export function showPage({ title, version, warnings }, facts, parts) {
  const shown = parts.flatMap(([link, ...content]) => {
    const part = filled(box("part", ...content), { tabindex: -1 });
    return part.hasChildNodes() ? { part, link: button(() => reveal(part), {}, link) } : [];
  });
  document.title = `${title} · ${document.title}`;
  filled(document.body, {}, [
    html("header", {}, box("heading", html("h1", {}, title), themeButton()), note(facts)),
    shown.length > 2 && html("nav", { "aria-label": "Parts" }, ...shown.map(({ link }) => link)),
    warnings.count > 0 && warningList(warnings),
    html("main", {}, ...shown.map(({ part }) => part)),
    html("footer", { class: "note" }, `Written by rocprof-rs ${version}`),
  ]);
  layOut(document.body);
}
