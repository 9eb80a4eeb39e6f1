// Processes side by side.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";
import { results } from "./runs.js";

const PROCESSES = region("Kernel time by process");

test("a few processes are side by side, with the busiest marked", () =>
  withPage(
    results([
      ["k", 1000, 7],
      ["k", 3000, 8],
    ]),
    async (reader) => {
      const bars = await reader.texts(`${PROCESSES} .bar:not(.note)`);
      assert.deepEqual(bars, ["pid 71.00 µs0.50×", "pid 8busiest3.00 µs1.50×"]);
    },
  ));

test("the busiest of 1,024 processes is first in their table, and is marked in their chart", () =>
  withPage(
    results(Array.from({ length: 1024 }, (_, at) => ["k", at === 10 ? 5000 : 1000, at + 1])),
    async (reader) => {
      assert.equal((await reader.cells(PROCESSES))[0], "pid 11busiest");
      const flag = await reader.page.$eval(`${PROCESSES} .flag`, (it) => it.getAttribute("x1"));
      assert.equal(flag, "10.5");
      await reader.page.focus(`${PROCESSES} .chart`);
      await reader.holding("Shift", () => reader.press("ArrowRight"));
      assert.equal(await reader.readout(PROCESSES), "pid 11: 5.00 µs, 4.98× the mean");
    },
  ));
