// Names are shortened to their room, stay different, and stay text.

import assert from "node:assert/strict";
import { test } from "node:test";

import { readFileSync } from "node:fs";

import { region, withPage } from "./browser.js";
import { HOSTILE, LOOKALIKES, calls, results } from "./runs.js";
import { distinctLabels, matcher, shortForms } from "./script/names.js";

const ALL = region("All kernels");
const { ROCPROF_TEST_DATA } = process.env;

/** @param {string[]} names */
function assertGoodLabels(names) {
  const forms = shortForms(names);
  for (const width of [12, 24, 40, 70, 120]) {
    const labels = distinctLabels(forms, () => width);
    assert.equal(new Set(labels).size, new Set(names).size);
    labels.forEach((label, at) => {
      assert.ok(label.length <= width, label);
      assert.ok(matcher(label)(forms[at] ?? ""), label);
    });
  }
}

test("any names get different labels that fit, and that the filter finds", () => {
  let seed = 1;
  const random = (/** @type {number} */ below) => (seed = (seed * 48271) % 2147483647) % below;
  const pieces = ["a::", "b::", "kernel", "<", ">", "(", ")", ", ", "_", "1", "2", "float", "🚀"];
  for (let round = 0; round < 30; round++) {
    const base = Array.from({ length: 1 + random(80) }, () => pieces[random(pieces.length)]);
    const variant = () => base.map((it) => (random(20) ? it : pieces[random(pieces.length)]));
    assertGoodLabels(Array.from({ length: 25 }, () => variant().join("")));
  }
});

test("so do real kernels' names", { skip: !ROCPROF_TEST_DATA }, () => {
  const text = readFileSync(`${ROCPROF_TEST_DATA}/corpus/kernel-names.txt`, "utf8");
  assertGoodLabels(text.trim().split("\n"));
});

test("a namespace stays only where nothing else tells two kernels apart", () => {
  const forms = shortForms(["void x::f<y::T>()", "void z::f<y::T>()", "void x::g<y::T>()"]);
  assert.deepEqual(forms, ["x::f<y::T>()", "z::f<y::T>()", "g<T>()"]);
});

for (const width of [1280, 400]) {
  test(`at ${width} px, each name shows what tells it apart, and nothing is cut off`, () =>
    withPage(
      results(LOOKALIKES.map(({ name }, at) => [name, 9000 - at])),
      async (reader) => {
        for (const list of [region("Top kernels by time"), ALL, ".legend"]) {
          const labels = await reader.texts(`${list} .name`);
          LOOKALIKES.forEach(({ part }, at) => assert.ok(labels[at]?.includes(part), labels[at]));
        }
        assert.deepEqual(await reader.cutOff(), []);
        await reader.page.setViewport({ ...reader.page.viewport(), width: 640, height: 900 });
        await reader.settle();
        assert.deepEqual(await reader.cutOff(), []);
      },
      { width },
    ));
}

test("names stay text wherever they appear", () => {
  const [, image = ""] = HOSTILE;
  const rows = [...HOSTILE, "a\u202eb\n", "x".repeat(1 << 20)].flatMap((name, at) =>
    calls(name, 9000 - at),
  );
  const csv = `${results(rows).replace("VALUBusy", "<b>Busy")}9,k,<i>,7,1,1,1,1,1,1,1,1,1,1,1,1,1\n`;
  return withPage(
    csv,
    async (reader) => {
      const titles = await reader.page.$$eval(`${ALL} .name`, (names) =>
        names.map((name) => name.getAttribute("title")),
      );
      assert.deepEqual(titles.slice(0, -1), [...HOSTILE, "a\\u{202e}b"]);
      for (const [at, name] of HOSTILE.entries()) {
        await reader.click(`${ALL} tr:nth-child(${at + 1}) td`);
        assert.equal(await reader.text(".whole-name"), name);
      }
      assert.ok((await reader.cells(region("Kernel"))).includes("<b>Busy"));
      assert.match(await reader.text(".warnings li"), /whole number: <i>$/);
      assert.equal(await reader.text("h1"), image);
      assert.deepEqual(await reader.texts("img, b, i"), []);
      assert.equal((await reader.texts("script")).length, 2);
      assert.equal(await reader.page.evaluate(() => "broken" in window), false);
      await reader.click(`${ALL} td`, "xxx");
      assert.ok(!(await reader.cutOff()).includes("the page"));
    },
    { name: image },
  );
});
