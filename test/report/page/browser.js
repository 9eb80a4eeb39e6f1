// Makes pages with rocprof-rs, and uses them in the headless browser that BROWSER names.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import puppeteer from "puppeteer-core";

/** @typedef {import("puppeteer-core").KeyInput} Key */
/** @typedef {Record<string, string>} Files */

const { ROCPROF_RS = "", BROWSER = "" } = process.env;
export const isFirefox = /firefox[^/]*$/.test(BROWSER);
const top = mkdtempSync(join(tmpdir(), "rocprof-page-"));

// Both browsers are told that the system's theme is dark.
const browser = await puppeteer.launch({
  browser: isFirefox ? "firefox" : "chrome",
  executablePath: BROWSER,
  // Chromium's sandbox cannot start as root or in most containers.
  args: isFirefox ? [] : ["--no-sandbox", "--disable-lcd-text", "--force-dark-mode"],
  extraPrefsFirefox: { "ui.systemUsesDarkTheme": 1, "dom.w3c_touch_events.enabled": 1 },
  timeout: 120_000,
});
after(async () => {
  await browser.close();
  rmSync(top, { recursive: true });
});

/** @type {(name: string) => string} */
export const region = (name) => `section[aria-label="${name}"]`;

/** What a reader can see and do in an open page. */
export class Reader {
  /** @param {import("puppeteer-core").Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {string} selector */
  texts(selector) {
    return this.page.$$eval(selector, (all) => all.map((element) => element.textContent ?? ""));
  }

  /**
   * The first match's text as it is laid out, with single spaces.
   * @param {string} selector
   */
  text(selector) {
    return this.page.$eval(selector, (element) =>
      /** @type {HTMLElement} */ (element).innerText.replace(/\s+/g, " ").trim(),
    );
  }

  /** @param {string} selector */
  widths(selector) {
    return this.page.$$eval(selector, (all) => all.map((it) => it.getBoundingClientRect().width));
  }

  /** @type {(within: string, column?: number) => Promise<string[]>} */
  cells(within, column = 1) {
    return this.texts(`${within} td:nth-child(${column})`);
  }

  /** @param {string} within */
  readout(within) {
    return this.text(`${within} .readout`);
  }

  /**
   * Scrolls to the first match that has `text`. Gives the point at a share of its width.
   * @type {(selector: string, text?: string, share?: number) => Promise<[number, number]>}
   */
  async pointOf(selector, text = "", share = 0.5) {
    const box = await this.page.$$eval(
      selector,
      (all, text) => {
        const element = all.find((element) => element.textContent?.includes(text));
        element?.scrollIntoView({ block: "center" });
        return element?.getBoundingClientRect().toJSON();
      },
      text,
    );
    assert.ok(box, `no ${selector} has "${text}"`);
    return [Math.round(box.x + share * box.width), Math.round(box.y + box.height / 2)];
  }

  /** @type {(selector: string, text?: string, share?: number) => Promise<void>} */
  async click(selector, text, share) {
    await this.page.mouse.click(...(await this.pointOf(selector, text, share)));
  }

  /** @type {(selector: string, text?: string, share?: number) => Promise<void>} */
  async hover(selector, text, share) {
    await this.page.mouse.move(...(await this.pointOf(selector, text, share)));
  }

  /** @type {(selector: string, text?: string, share?: number) => Promise<void>} */
  async tap(selector, text, share) {
    await this.page.touchscreen.tap(...(await this.pointOf(selector, text, share)));
    await this.settle();
  }

  /**
   * Moves each finger from one share of an element's width to another.
   * @type {(selector: string, ...paths: [from: number, to: number][]) => Promise<void>}
   */
  async swipe(selector, ...paths) {
    const fingers = [];
    for (const [from, to] of paths) {
      const end = await this.pointOf(selector, "", to);
      const start = await this.pointOf(selector, "", from);
      fingers.push({ end, touch: await this.page.touchscreen.touchStart(...start) });
    }
    for (const { end, touch } of fingers) await touch.move(...end);
    await this.settle();
    for (const { touch } of fingers) await touch.end();
    await this.settle();
  }

  /**
   * Drags the mouse across an element, and gives what `during` found before the button went up.
   * @type {(selector: string, from: number, to: number, during?: () => Promise<string>) => Promise<string>}
   */
  async drag(selector, from, to, during) {
    await this.hover(selector, "", from);
    await this.page.mouse.down();
    await this.hover(selector, "", to);
    const found = (await during?.()) ?? "";
    await this.page.mouse.up();
    return found;
  }

  /** @type {(key: Key, action: () => Promise<unknown>) => Promise<void>} */
  async holding(key, action) {
    await this.page.keyboard.down(key);
    await action();
    await this.page.keyboard.up(key);
  }

  /** @param {Key[]} keys */
  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /**
   * Replaces the text of the search box in a part of the page.
   * @type {(within: string, query: string) => Promise<void>}
   */
  async search(within, query) {
    // Only the last key is pressed, because each takes a round trip to the browser.
    const fill = (/** @type {HTMLInputElement} */ input, /** @type {string} */ start) => {
      input.value = start;
      input.focus();
    };
    await this.page.$eval(`${within} input`, fill, query.slice(0, -1));
    await this.page.keyboard.type(query.slice(-1));
  }

  /** @type {(selector: string, text?: string) => Promise<void>} */
  async tabTo(selector, text = "") {
    for (let presses = 0; presses < 150; presses++) {
      await this.press("Tab");
      if ((await this.texts(`${selector}:focus-visible`))[0]?.includes(text)) return;
    }
    assert.fail(`Tab does not reach ${selector} with "${text}"`);
  }

  /** Waits for two frames, because browsers deliver touches, wheels and resizes with a frame. */
  settle() {
    return this.page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
  }

  /** The texts that are wider than their place, or that reach beyond their card or the window. */
  cutOff() {
    return this.page.$$eval("main :is(.name, td, th, dd, .bar > *, .axis > *, button)", (all) => {
      const cut = all.filter((element) => {
        const limit = element.closest(".card")?.getBoundingClientRect().right ?? innerWidth;
        const isOutside = element.getBoundingClientRect().right > Math.min(limit, innerWidth);
        return element.textContent && (isOutside || element.scrollWidth > element.clientWidth + 1);
      });
      const isTooWide = document.documentElement.scrollWidth > innerWidth;
      return [...cut.map((element) => element.textContent), ...(isTooWide ? ["the page"] : [])];
    });
  }
}

/**
 * @typedef {object} Options
 * @property {string} [name] The page's name.
 * @property {number} [width] The window's.
 * @property {string[]} [options] Further ones for `report`.
 * @property {string[]} [command] Arguments with which rocprof-rs prints the page.
 */

/**
 * Reports on some files, or on one CSV, and hands the page to `use`. It must load nothing else,
 * log nothing, and show no value that a script failed to compute.
 * @param {Files | string} input
 * @param {(reader: Reader) => Promise<void>} use
 * @param {Options} [settings]
 */
export async function withPage(input, use, settings = {}) {
  const { name = "solver", width = 1280, options = [], command } = settings;
  const cwd = mkdtempSync(join(top, "run-"));
  const files = typeof input === "string" ? { "results.csv": input } : input;
  for (const [file, text] of Object.entries(files)) writeFileSync(join(cwd, file), text);
  const inputs = Object.keys(files).filter((file) => !file.endsWith(".gpus.csv"));
  const report = ["report", ...inputs, "--format", "html", "-o", name, ...options];
  const outcome = spawnSync(ROCPROF_RS, command ?? report, { cwd, maxBuffer: Infinity });
  assert.ok(outcome.status === 0 || outcome.stdout?.length > 0, `${outcome.stderr}`);
  if (command) writeFileSync(join(cwd, `${name}.html`), outcome.stdout);
  const address = pathToFileURL(join(cwd, `${name}.html`)).href;

  const page = await browser.newPage();
  try {
    await page.setViewport({ width, height: 900, hasTouch: !isFirefox && width < 700 });
    /** @type {string[]} */
    const events = [];
    page.on("request", (request) => events.push(request.url()));
    page.on("console", (message) => events.push(message.text()));
    page.on("pageerror", (error) => events.push(`${error}`));
    // Firefox reads the font of its own list markers from a data URL.
    const unexpected = () => events.filter((it) => it !== address && !it.startsWith("data:"));
    await page.goto(address);
    assert.deepEqual(unexpected(), []);
    const reader = new Reader(page);
    await use(reader);
    assert.doesNotMatch(await reader.text("body"), /NaN|undefined|null|Infinity/);
    assert.deepEqual(unexpected(), []);
  } finally {
    await page.close();
  }
}
