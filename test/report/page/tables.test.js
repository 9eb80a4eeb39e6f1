// Sorting and filtering.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";
import { LOOKALIKES, THREE, calls, results, trace } from "./runs.js";

const ALL = region("All kernels");

test("a table sorts by value, both ways", () =>
  withPage(THREE, async (reader) => {
    for (const [heading, order, names] of [
      ["Calls", "descending", "Alpha beta9 beta10"],
      ["Calls", "ascending", "beta10 beta9 Alpha"],
      ["Mean", "descending", "beta10 beta9 Alpha"],
      ["Kernel", "ascending", "Alpha beta9 beta10"],
      ["Spread", "descending", "beta9 beta10 Alpha"],
    ]) {
      await reader.click(`${ALL} th button`, heading);
      assert.equal((await reader.cells(ALL)).join(" "), names);
      assert.deepEqual(await reader.texts(`${ALL} [aria-sort=${order}]`), [heading]);
    }
  }));

test("names sort as they are shown", () => {
  const names = ["void z::apple<int>()", "mango", "void banana<int>()", "a::pear()"];
  return withPage(results(names.map((name) => [name, 1000])), async (reader) => {
    await reader.click(`${ALL} th button`, "Kernel");
    assert.deepEqual(await reader.cells(ALL), ["apple<int>()", "banana<int>()", "mango", "pear()"]);
  });
});

test("every table marks the one column that it is sorted by", () =>
  withPage({ "t.json": trace([{ kernels: [["k", 90]], host: ["load", 50] }]) }, async (reader) => {
    const marks = await reader.page.$$eval("table", (tables) =>
      tables.map((table) => table.querySelectorAll("[aria-sort]").length),
    );
    assert.deepEqual(new Set(marks), new Set([1]));
    assert.deepEqual(await reader.cells(region("Ranges")), ["step", "load"]);
    assert.deepEqual(await reader.texts(`${region("Ranges")} [aria-sort=descending]`), ["Total"]);
  }));

test("the filter searches whole names, and rows that are not yet shown", () => {
  const name = (/** @type {number} */ at) => `f<${at}>(${"int, ".repeat(20)}Part${at % 7}End)`;
  const many = Array.from({ length: 6000 }, (_, at) => calls(name(at), 9000 - at)).flat();
  return withPage(results(many), async (reader) => {
    assert.match(await reader.text(`${ALL} [role=status]`), /^25 of .* more did not fit/);
    await reader.click(`${ALL} button`, "Show more");
    assert.equal((await reader.cells(ALL)).length, 100);
    await reader.search(ALL, "part3end  <199");
    assert.deepEqual(await reader.cells(ALL), ["f<199>(…)", "f<1991>(…)", "f<1998>(…)"]);
    await reader.search(ALL, ".*");
    assert.deepEqual(await reader.cells(ALL), []);
    assert.match(await reader.text(`${ALL} [role=status]`), /^No matches for “\.\*”/);
    assert.match(await reader.text(region("Top kernels by time")), /5,990 others/);
  });
});

test("the filter finds a name as it is shown", () =>
  withPage(results(LOOKALIKES.map(({ name }, at) => [name, 9000 - at])), async (reader) => {
    const labels = await reader.cells(ALL);
    for (const at of [1, 4, 6]) {
      await reader.search(ALL, labels[at] ?? "");
      assert.deepEqual(await reader.cells(ALL, 3), [`${((9000 - at) / 1000).toFixed(2)} µs`]);
      const title = await reader.page.$eval(`${ALL} .name`, (name) => name.getAttribute("title"));
      assert.equal(title, LOOKALIKES[at]?.name);
    }
  }));
