// The lists of kernels, and the panel of the chosen one.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";
import { THREE, calls, results } from "./runs.js";

const [TOP, ALL, DETAIL] = [region("Top kernels by time"), region("All kernels"), region("Kernel")];

test("the bars are as long as the kernels' times", () =>
  withPage(THREE, async (reader) => {
    const texts = ["beta101.00 ms87.0%", "beta9140 µs12.2%", "Alpha9.00 µs0.8%"];
    assert.deepEqual(await reader.texts(`${TOP} button`), texts);
    const [first = 0, second = 0] = await reader.widths(`${TOP} .track > *`);
    assert.equal((second / first).toFixed(2), "0.14");
  }));

test("the keyboard alone chooses a kernel, reads its distribution, filters and sorts", () =>
  withPage(THREE, async (reader) => {
    await reader.tabTo(`${TOP} button`, "beta9");
    await reader.press("Enter");
    assert.match(await reader.text(DETAIL), /Kernel 2 of 3 beta9.*Median 20.0 µs/);
    assert.match(await reader.text(`${DETAIL} table`), /SQ_WAVES 35,000 20,000 80,000/);
    await reader.tabTo(`${DETAIL} .chart`);
    assert.equal(await reader.readout(DETAIL), "20.0 µs to 20.9 µs: 3 calls");
    await reader.press("End");
    assert.equal(await reader.readout(DETAIL), "76.6 µs to 80.0 µs: 1 call");
    await reader.tabTo(`${ALL} input`);
    await reader.page.keyboard.type("beta");
    await reader.tabTo(`${ALL} th button`, "Calls");
    await reader.press(" ");
    assert.deepEqual(await reader.cells(ALL), ["beta9", "beta10"]);
    await reader.tabTo(`${ALL} td button`, "beta10");
    await reader.press("Enter");
    assert.equal(await reader.text(".whole-name"), "beta10");
  }));

test("a click anywhere in a row chooses its kernel, and marks it in every list", () =>
  withPage(THREE, async (reader) => {
    await reader.click(`${ALL} td`, "0.8%");
    assert.equal(await reader.text(".whole-name"), "Alpha");
    assert.deepEqual(await reader.texts("[aria-current=true] .name"), ["Alpha", "Alpha"]);
  }));

test("the counters keep their filter and order when another kernel is chosen", () =>
  withPage(THREE, async (reader) => {
    await reader.search(DETAIL, "_");
    await reader.click(`${DETAIL} th button`, "Per call");
    await reader.click(`${TOP} button`, "Alpha");
    assert.deepEqual(await reader.cells(DETAIL), ["SQ_WAVES", "FETCH_SIZE"]);
    assert.deepEqual(await reader.cells(DETAIL, 2), ["900", "2.5"]);
    assert.equal(await reader.page.$eval(`${DETAIL} input`, (input) => input.value), "_");
  }));

test("on a phone, a tapped kernel comes into view, and a tapped chart can be read", () =>
  withPage(
    THREE,
    async (reader) => {
      await reader.tap(`${ALL} td`, "12.2%");
      assert.equal(await reader.text(":focus .whole-name"), "beta9");
      await reader.tap(`${DETAIL} .chart`, "", 0.99);
      assert.equal(await reader.readout(DETAIL), "76.6 µs to 80.0 µs: 1 call");
    },
    { width: 400 },
  ));

for (const [run, csv = "", said = ""] of [
  ["nothing", "Index,KernelName\n", "No kernel was recorded"],
  ["no times", "Index,KernelName,A\n0,k,1\n", "This run has no times"],
  ["only statistics", "Name,Calls,TotalDurationNs\nk,2,10\n", "has no single durations"],
  ["no time at all", results(calls("k", 0, 2)), "Every call took 0 ns"],
  ["one nanosecond", results(calls("k", 1)), "100.0% busy"],
]) {
  test(`a run with ${run} has a page`, () =>
    withPage(csv, async (reader) => assert.ok((await reader.text("main")).includes(said))));
}
