// Reading, zooming, panning and measuring the timeline.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";

const TIMELINE = region("GPU activity over time");
const CHART = `${TIMELINE} .chart`;

/** 8,192 µs, which is a step of the timeline for each. The second quarter is idle. */
const RUN =
  "Index,KernelName,gpu-id,pid,BeginNs,EndNs\n0,first,2,7,1000,2049000\n1,second,2,7,4097000,8193000\n";

/**
 * Checks the ends of the axis, in milliseconds. A pointer is only as exact as a pixel.
 * @type {(reader: import("./browser.js").Reader, from: number, to: number) => Promise<void>}
 */
async function assertShows(reader, from, to) {
  const ticks = await reader.texts(`${TIMELINE} .axis > *`);
  const [first = NaN, last = NaN] = [ticks[0] ?? "", ticks.at(-1) ?? ""].map(
    (tick) => parseFloat(tick) / (tick.endsWith("ms") ? 1 : 1000),
  );
  assert.ok(Math.abs(first - from) < 0.06 && Math.abs(last - to) < 0.06, `${ticks}`);
}

/** @type {(reader: import("./browser.js").Reader) => Promise<string>} */
const laneLabel = (reader) => reader.text(`${TIMELINE} .ends`);

test("the keyboard reads, zooms, pans and measures the timeline", () =>
  withPage(RUN, async (reader) => {
    await reader.tabTo(CHART);
    assert.match(await reader.readout(TIMELINE), /^GPU 2, 0 ns to .*: 100% busy, mostly first$/);
    assert.equal(await laneLabel(reader), "GPU 2 75.0% busy");
    await reader.press("End", "+");
    assert.match(await reader.readout(TIMELINE), /to 8.192 ms: 100% busy, mostly second$/);
    await assertShows(reader, 4.096, 8.192);
    assert.equal(await laneLabel(reader), "GPU 2 100.0% busy");
    await reader.press("PageUp");
    await assertShows(reader, 2.048, 6.144);
    assert.equal(await laneLabel(reader), "GPU 2 50.0% busy");
    assert.equal(await reader.text(`${TIMELINE} .extent`), "4.10 ms of 8.19 ms");
    await reader.press("Home", " ", "End");
    assert.match(await reader.readout(TIMELINE), /: 4.10 ms selected, 50.0% busy$/);
    await reader.press("Escape", "Home");
    await reader.holding("Shift", () => reader.press("ArrowLeft"));
    await assertShows(reader, 1.945, 6.04);
    await reader.press("0");
    await assertShows(reader, 0, 8.192);
  }));

test("the mouse measures, zooms and pans the timeline", () =>
  withPage(RUN, async (reader) => {
    const during = await reader.drag(CHART, 0.125, 0.375, () => reader.readout(TIMELINE));
    assert.match(during, /: 2\.0\d ms selected, (49|50)\.\d% busy$/);
    await assertShows(reader, 1.024, 3.072);
    await reader.click(CHART);
    await assertShows(reader, 1.024, 3.072);
    await reader.holding("Shift", () => reader.drag(CHART, 0.75, 0.25));
    await assertShows(reader, 2.048, 4.096);
    await reader.drag(`${TIMELINE} .scroll-bar`, 0.375, 0.625);
    await assertShows(reader, 4.096, 6.144);
    await reader.click(`${TIMELINE} [aria-label=Later]`);
    await assertShows(reader, 5.12, 7.168);
    await reader.hover(CHART);
    await reader.page.mouse.wheel({ deltaX: -5000 });
    await reader.page.waitForFunction(() => document.querySelector(".window[style^='left:0%']"));
    await reader.holding("Control", () => reader.page.mouse.wheel({ deltaY: 200 }));
    await reader.page.waitForFunction(() =>
      /^4/.test(document.querySelector(".extent")?.textContent ?? ""),
    );
    await reader.click(`${TIMELINE} button`, "Whole run");
    await assertShows(reader, 0, 8.192);
  }));

test("fingers pinch, pan and read the timeline", () =>
  withPage(
    RUN,
    async (reader) => {
      await reader.swipe(CHART, [0.3, 0.1], [0.7, 0.9]);
      await assertShows(reader, 2.048, 6.144);
      await reader.swipe(CHART, [0.6, 0.35]);
      await assertShows(reader, 3.072, 7.168);
      await reader.tap(CHART, "", 0.9);
      assert.match(await reader.readout(TIMELINE), /100% busy, mostly second$/);
    },
    { width: 400 },
  ));

test("any gap has a length, also one that is not among the longest", () => {
  const rows = Array.from({ length: 20 }, (_, at) => {
    const begin = 1000 + at * 1e6;
    return `${at},k,2,7,${begin},${begin + (at === 0 ? 700_000 : 500_000)}\n`;
  });
  return withPage(`Index,KernelName,gpu-id,pid,BeginNs,EndNs\n${rows.join("")}`, async (reader) => {
    await reader.hover(CHART, "", 0.85 / 19.5);
    assert.match(await reader.readout(TIMELINE), /: idle for about 300 µs$/);
  });
});
