// Uses the page in headless Chromium as a reader would. scripts/test-page runs this.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import { HOSTILE, results, solver } from "./runs.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

const { ROCPROF_RS = "", CHROMIUM, PICTURE } = process.env;
const top = mkdtempSync(join(tmpdir(), "rocprof-page-"));
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-lcd-text"] });
after(async () => {
  await browser.close();
  rmSync(top, { recursive: true });
});

/**
 * Reports on a CSV and hands the page to `use`. It must load nothing else and log nothing.
 * @param {string} csv
 * @param {(page: Page) => Promise<void>} use
 * @param {{name?: string} & import("playwright-core").BrowserContextOptions} [options]
 */
async function withPage(csv, use, { name = "solver", ...options } = {}) {
  const cwd = mkdtempSync(join(top, "run-"));
  writeFileSync(join(cwd, "results.csv"), csv);
  const report = ["report", "results.csv", "--format", "html", "-o", name];
  execFileSync(ROCPROF_RS, report, { cwd, stdio: "pipe" });
  const address = pathToFileURL(join(cwd, `${name}.html`)).href;
  const viewport = { width: 1280, height: 900 };
  const page = await browser.newPage({ offline: true, viewport, ...options });
  /** @type {string[]} */
  const events = [];
  page.on("request", (request) => events.push(request.url()));
  page.on("console", (message) => events.push(message.text()));
  page.on("pageerror", (error) => events.push(error.message));
  await page.goto(address);
  await use(page);
  assert.doesNotMatch(await page.locator("body").innerText(), /NaN|undefined|null|Infinity/);
  await page.close();
  assert.deepEqual(events, [address]);
}

/** @type {(page: Page, name: string) => Locator} */
const region = (page, name) => page.getByRole("region", { name, exact: true });

/** @type {(within: Locator, column?: number) => Promise<string[]>} */
const cells = (within, column = 1) => within.locator(`td:nth-child(${column})`).allTextContents();

/** @type {(within: Locator) => Promise<?string>} */
const readout = (within) => within.locator(".readout").first().textContent();

/** @type {(name: string, ns: number, calls?: number) => [string, number][]} */
const calls = (name, ns, calls = 1) => Array.from({ length: calls }, () => [name, ns]);

const THREE = results([
  ...calls("beta10", 1_000_000),
  ...calls("Alpha", 900, 10),
  ...calls("beta9", 20_000, 3),
  ...calls("beta9", 80_000),
]);

test("the bars are as long as the kernels' times", () =>
  withPage(THREE, async (page) => {
    const bars = region(page, "Top kernels by time").getByRole("button");
    const texts = ["beta101.00 ms87.0%", "beta9140 µs12.2%", "Alpha9.00 µs0.8%"];
    assert.deepEqual(await bars.allTextContents(), texts);
    const widths = await bars
      .locator(".track > *")
      .evaluateAll((all) => all.map((bar) => bar.getBoundingClientRect().width));
    assert.equal(((widths[1] ?? 0) / (widths[0] ?? 0)).toFixed(2), "0.14");
  }));

test("the table sorts by value, both ways", () =>
  withPage(THREE, async (page) => {
    const table = region(page, "All kernels");
    for (const [heading, order, names] of [
      ["Calls", "descending", "Alpha beta9 beta10"],
      ["Calls", "ascending", "beta10 beta9 Alpha"],
      ["Mean", "descending", "beta10 beta9 Alpha"],
      ["Kernel", "ascending", "Alpha beta9 beta10"],
      ["Spread", "descending", "beta9 beta10 Alpha"],
    ]) {
      await table.getByRole("button", { name: heading }).click();
      assert.equal((await cells(table)).join(" "), names);
      assert.deepEqual(await table.locator(`[aria-sort=${order}]`).allTextContents(), [heading]);
    }
  }));

test("the filter searches whole names, and rows that are not yet shown", () => {
  const name = (/** @type {number} */ at) => `f<${at}>(${"int, ".repeat(20)}Part${at % 7}End)`;
  const many = Array.from({ length: 6000 }, (_, at) => calls(name(at), 9000 - at)).flat();
  return withPage(results(many), async (page) => {
    const table = region(page, "All kernels");
    assert.match(await table.getByRole("status").innerText(), /^25 of .* more did not fit/);
    await table.getByRole("button", { name: "Show more" }).click();
    assert.equal((await cells(table)).length, 100);
    await table.getByRole("searchbox").fill("part3end  <199");
    assert.deepEqual(await cells(table), ["f<199>(…)", "f<1991>(…)", "f<1998>(…)"]);
    await table.getByRole("searchbox").fill(".*");
    assert.deepEqual(await cells(table), []);
    assert.match(await region(page, "Top kernels by time").innerText(), /5,990 others/);
  });
});

test("the keyboard alone chooses a kernel, reads its distribution, filters and sorts", () =>
  withPage(THREE, async (page) => {
    /** @type {(target: Locator) => Promise<void>} */
    async function tabTo(target) {
      for (let presses = 0; presses < 40; presses++) {
        await page.keyboard.press("Tab");
        if (await target.evaluate((element) => element.matches(":focus-visible"))) return;
      }
      assert.fail(`Tab does not reach ${target}`);
    }
    const [detail, table] = [region(page, "Kernel"), region(page, "All kernels")];
    await tabTo(page.getByRole("button", { name: "beta9" }).first());
    await page.keyboard.press("Enter");
    assert.match(await detail.innerText(), /Kernel 2 of 3\s+beta9[^]*Median\s+20.0 µs/);
    assert.deepEqual(await detail.locator("tbody tr").first().locator("td").allTextContents(), [
      "SQ_WAVES",
      "35,000",
      "20,000",
      "80,000",
    ]);
    await tabTo(detail.getByRole("group", { name: "Distribution" }));
    assert.equal(await readout(detail), "20.0 µs to 20.9 µs: 3 calls");
    await page.keyboard.press("End");
    assert.equal(await readout(detail), "76.6 µs to 80.0 µs: 1 call");
    await tabTo(table.getByRole("searchbox"));
    await page.keyboard.type("beta");
    await tabTo(table.getByRole("button", { name: "Calls" }));
    await page.keyboard.press("Space");
    assert.deepEqual(await cells(table), ["beta9", "beta10"]);
  }));

test("the timeline shows what ran when, and zooms", () =>
  withPage(THREE, async (page) => {
    const timeline = region(page, "GPU activity over time");
    const ticks = () => timeline.locator(".axis").last().locator("span").allTextContents();
    const chart = timeline.getByRole("group");
    await chart.press("Home");
    assert.match(`${await readout(timeline)}`, /^GPU 2, 0 ns to .*: 100% busy, mostly beta10$/);
    await chart.press("End");
    assert.match(`${await readout(timeline)}`, /to 1.163 ms: .* mostly beta9$/);
    await chart.press("+");
    assert.match((await ticks()).join(), /^581.\d µs,.*,1.163\d* ms$/);
    await timeline.getByRole("button", { name: "Whole run" }).click();
    const { x, y, width } = (await chart.boundingBox()) ?? assert.fail();
    await page.mouse.move(x + width * 0.251, y + 40);
    await page.mouse.down();
    await page.mouse.move(x + width * 0.499, y + 40);
    await page.mouse.up();
    assert.match((await ticks()).join(), /^290.\d µs,.*,581.\d µs$/);
  }));

test("a few processes are side by side", () =>
  withPage(
    results([
      ["k", 1000, 7],
      ["k", 3000, 8],
    ]),
    async (page) => {
      const bars = await region(page, "Kernel time by process").locator(".bar").allTextContents();
      assert.deepEqual(bars, ["pid 71.00 µs0.50×", "pid 83.00 µs1.50×"]);
    },
  ));

test("the slowest of 1,024 processes is first in their table, and is in their chart", () =>
  withPage(
    results(Array.from({ length: 1024 }, (_, at) => ["k", at === 10 ? 5000 : 1000, at + 1])),
    async (page) => {
      const processes = region(page, "Kernel time by process");
      assert.equal((await cells(processes))[0], "pid 11");
      await processes.getByRole("group").press("Shift+ArrowRight");
      assert.equal(await readout(processes), "pid 11: 5.00 µs, 4.98× the mean");
    },
  ));

test("names stay text wherever they appear", () => {
  const [, image = ""] = HOSTILE;
  const rows = [...HOSTILE, "a\u202eb\n", "x".repeat(1 << 20)].flatMap((name, at) =>
    calls(name, 9000 - at),
  );
  const csv = `${results(rows).replace("VALUBusy", "<b>Busy")}9,k,<i>,7,1,1,1,1,1,1,1,1,1,1,1,1,1\n`;
  const use = async (/** @type {Page} */ page) => {
    const names = await cells(region(page, "All kernels"));
    assert.deepEqual(names.slice(0, -1), [...HOSTILE, "a\\u{202e}b"]);
    for (const name of HOSTILE) {
      await region(page, "All kernels").getByRole("button", { name, exact: true }).click();
      assert.equal(await page.locator(".whole-name").textContent(), name);
    }
    assert.ok((await cells(region(page, "Kernel"))).includes("<b>Busy"));
    assert.match(await page.locator(".warnings li").innerText(), /whole number: <i>$/);
    assert.equal(await page.locator("h1").textContent(), image);
    assert.equal(await page.locator("img, b, i").count(), 0);
    assert.equal(await page.locator("script").count(), 2);
    assert.equal(await page.evaluate("window.broken"), undefined);
    await region(page, "All kernels").getByRole("button", { name: "xxx" }).click();
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 1280);
  };
  return withPage(csv, use, { name: image });
});

test("the theme follows the system, and a button changes it", () => {
  const use = async (/** @type {Page} */ page) => {
    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    assert.equal(await background(), "rgb(16, 19, 24)");
    await page.getByRole("button", { name: "Light theme" }).click();
    assert.equal(await background(), "rgb(245, 246, 248)");
  };
  return withPage(THREE, use, { colorScheme: "dark" });
});

test("in a narrow window, a chosen kernel comes into view", () => {
  const use = async (/** @type {Page} */ page) => {
    await region(page, "All kernels").getByRole("button", { name: "Alpha" }).click();
    assert.equal(await page.locator(":focus .whole-name").textContent(), "Alpha");
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 400);
  };
  return withPage(THREE, use, { viewport: { width: 400, height: 700 } });
});

for (const [run, csv = "", said = ""] of [
  ["nothing", "Index,KernelName\n", "No kernel was recorded"],
  ["no times", "Index,KernelName,A\n0,k,1\n", "This run has no times"],
  ["only statistics", "Name,Calls,TotalDurationNs\nk,2,10\n", "has no single durations"],
  ["no time at all", results(calls("k", 0, 2)), "Every call took 0 ns"],
  ["one nanosecond", results(calls("k", 1)), "100.0% busy"],
]) {
  test(`a run with ${run} has a page`, () =>
    withPage(csv, async (page) => assert.equal(await page.getByText(said).count(), 1)));
}

test("the manual's example has every part", () =>
  withPage([0, 1, 2, 3].map(solver).join("\n"), async (page) => {
    const titles =
      "Top kernels by time,Kernel 1 of 7,GPU activity over time,Kernel time by process,All kernels,GPUs,Launch latency";
    assert.equal((await page.locator("h2").allTextContents()).join(), titles);
    await page.setViewportSize({ width: 1280, height: 1140 });
    if (PICTURE) await page.screenshot({ path: PICTURE });
  }));
