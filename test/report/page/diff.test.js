// The page of a comparison.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";
import { HOSTILE, calls, results, steps, trace } from "./runs.js";

const [KERNELS, DETAIL] = [region("Kernels, time per call"), region("Kernel")];
const [SCRIPT = ""] = HOSTILE;

/** @type {(tile: number, ns: number, fasterNs: number) => string} */
const run = (tile, ns, fasterNs) =>
  results([
    ...calls("same", 50_000, 40),
    ...calls(`void gemm<${tile}>(float*)`, ns, 40),
    ...calls(SCRIPT, fasterNs, 40),
  ]);
const FILES = { old: run(64, 100_000, 40_000), new: run(128, 200_000, 20_000) };
const command = ["diff", "old", "new", "-f", "html", "--fail-above", "10"];

test("a comparison opens with its verdict, and a change leads to its kernel", () =>
  withPage(
    FILES,
    async (reader) => {
      const top = await reader.text("main section");
      assert.match(
        top,
        /^Comparison failed FAILED: .* All kernels \+42.1% fails 7.60 ms → 10.8 ms/,
      );
      assert.match(
        await reader.text(".changes .bar"),
        /^slower kernel gemm<128>\(float\*\) \+4.00 ms$/,
      );
      const [added = 0, saved = 0] = await reader.widths(".changes .track > *");
      assert.equal((saved / added).toFixed(2), "0.20");
      assert.deepEqual(await reader.cells(KERNELS, 2), ["fails", "faster", "within noise"]);
      assert.match(
        await reader.text(DETAIL),
        /gemm<128>.* it was void gemm<64>.* SQ_WAVES 100,000 200,000 \+100%/,
      );
      await reader.tabTo(".changes button", "faster");
      await reader.press("Enter");
      assert.equal(await reader.text(":focus .whole-name"), SCRIPT);
      await reader.click(`${KERNELS} td`, "within noise");
      assert.equal(await reader.text(".whole-name"), "same");
      await reader.search(KERNELS, "gemm");
      assert.deepEqual(await reader.cells(KERNELS), ["gemm<128>(float*)renamed"]);
      assert.deepEqual(await reader.cutOff(), []);
    },
    { command },
  ));

test("on a phone, a comparison is not cut off, and a tap chooses a kernel", () =>
  withPage(
    FILES,
    async (reader) => {
      assert.deepEqual(await reader.cutOff(), []);
      await reader.tap(`${KERNELS} td`, "within noise");
      assert.equal(await reader.text(":focus .whole-name"), "same");
    },
    { command, width: 400 },
  ));

test("equal runs pass with nothing to explain, and have their ranges", () =>
  withPage(
    { old: trace(steps(40)), new: trace(steps(40)) },
    async (reader) => {
      assert.match(await reader.text("main section"), /^Comparison passed PASSED.* Iteration 0.0%/);
      assert.deepEqual(await reader.texts(".changes"), []);
      assert.deepEqual(await reader.cells(region("Ranges, time per call")), ["step"]);
    },
    { command },
  ));
