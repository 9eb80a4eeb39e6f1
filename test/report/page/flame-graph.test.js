// Zooming and searching the flame graph.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";
import { samples } from "./runs.js";

const FLAME = region("Flame graph");
const FILES = {
  "sampling_cpu_clock.json": samples([
    [0, "main", 100],
    [1, "solve", 75],
    [2, "solve", 40],
    [3, "dot<b>", 10],
    [1, "read", 25],
    [2, "dot<b>", 15],
  ]),
  "sampling_wall_clock.json": samples([
    [0, "main", 400],
    [1, "sleep", 300],
  ]),
};

/**
 * Each function with its percentage of the width.
 * @param {import("./browser.js").Reader} reader
 */
async function drawn(reader) {
  const [names, widths] = [await reader.texts(".frame"), await reader.widths(".frame")];
  const shares = widths.map((width) => Math.round((100 * width) / (widths[0] ?? 0)));
  return names
    .map((name, at) => `${name} ${shares[at]}`)
    .slice(1)
    .join(", ");
}

test("frames are as wide as their time, and the mouse zooms and changes the timer", () =>
  withPage(FILES, async (reader) => {
    const all = "main 100, read 25, dot<b> 15, solve 75, solve 40, dot<b> 10";
    assert.equal(await drawn(reader), all);
    await reader.click(".frame", "read");
    assert.equal(await drawn(reader), "main 100, read 100, dot<b> 60");
    assert.equal(await reader.readout(FLAME), "read: 25.0 ms (25.0%), self 10.0 ms");
    await reader.click("button", "Reset zoom");
    assert.equal(await drawn(reader), all);
    await reader.click("button", "real time");
    assert.equal(await drawn(reader), "main 100, sleep 75");
  }));

test("a search counts a recursion once, and the keyboard walks and zooms", () =>
  withPage(FILES, async (reader) => {
    const status = () => reader.text(`${FLAME} [role=status]`);
    await reader.search(FLAME, "SOLVE");
    assert.match(await status(), /^75.0 ms \(75.0%\) in 2 call paths/);
    assert.deepEqual(await reader.texts(".frame.found"), ["solve", "solve"]);
    await reader.press("Enter", "Enter");
    assert.equal(await drawn(reader), "main 100, solve 100, solve 100, dot<b> 25");
    await reader.search(FLAME, "none");
    assert.equal(await status(), "No matches for “none”.");
    await reader.tabTo(".flame");
    await reader.press("Escape", "ArrowDown", "ArrowDown");
    assert.match(await reader.readout(FLAME), /^solve: 75.0 ms/);
    await reader.press("ArrowLeft", "Enter");
    assert.equal(await drawn(reader), "main 100, read 100, dot<b> 60");
  }));

test("a tap zooms the flame graph", () =>
  withPage(
    FILES,
    async (reader) => {
      await reader.tap(".frame", "read");
      assert.equal(await drawn(reader), "main 100, read 100, dot<b> 60");
    },
    { width: 400 },
  ));
