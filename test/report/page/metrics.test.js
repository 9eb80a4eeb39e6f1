// The roofline, and what bounds a kernel.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";
import { THREE, counted } from "./runs.js";

const [ROOFLINE, DETAIL] = [region("Roofline"), region("Kernel")];

test("a kernel has its verdict, loads, occupancy, traffic and advice", () =>
  withPage(counted(), async (reader) => {
    assert.equal(await reader.text(".verdict"), "Bound by memory bandwidth (80% of its ceiling)");
    const [[whole = 0], [load = 0]] = await Promise.all([
      reader.widths(".loads .track"),
      reader.widths(".loads .track > *"),
    ]);
    assert.equal((load / whole).toFixed(2), "0.80");
    const traffic =
      /L1 2.62 GB 2.62 TB\/s.*memory reads 655 MB memory writes 655 MB Together 1.31 TB\/s/;
    assert.match(await reader.text(DETAIL), traffic);
    await reader.click(`${DETAIL} summary`);
    await reader.settle();
    await reader.click(".bar", "spill");
    const text = await reader.text(DETAIL);
    assert.match(text, /VALU FLOPs, GFLOP\/s 512 2.1%/);
    assert.match(text, /2 of 8 waves a SIMD, limited by VGPRs; 3 need/);
    assert.match((await reader.texts(".advice")).join("\n"), /^Up to \d+ µs\. .*scratch/m);
    assert.deepEqual(await reader.cutOff(), []);
  }));

test("counters that took turns have intervals, or no value", () => {
  const rows = Array.from({ length: 23 }, (_, at) => {
    const counters = at % 2 === 0 ? "700,None" : "None,900";
    return `${at},${at < 20 ? "often" : "seldom"},${counters},${1000 * at + 1},${1000 * at + 501}`;
  });
  return withPage(
    ["Index,KernelName,A,B,BeginNs,EndNs", ...rows, ""].join("\n"),
    async (reader) => {
      assert.match(await reader.text(DETAIL), /95% confidence.*700 700 700 10.*900 900 900 10/);
      await reader.click(".bar", "seldom");
      const text = await reader.text(DETAIL);
      assert.match(text, /It ran too seldom for estimates/);
      assert.doesNotMatch(text, /700|900/);
    },
  );
});

test("the roofline puts each kernel under the ceilings, and the mouse chooses one", () =>
  withPage(counted(), async (reader) => {
    const roofs = await reader.texts(".roof-name");
    assert.deepEqual(roofs, ["memory 1.64 TB/s", "VALU F64 23.9 TFLOP/s"]);
    const below = await reader.page.$eval(ROOFLINE, (card) => {
      const ceiling = [...card.querySelectorAll("line.roof")].at(-1)?.getAttribute("y1");
      const dots = [0, 1].map((at) => card.querySelector(`.dot[data-kernel="${at}"]`));
      return dots.map((dot) => Number(dot?.getAttribute("cy")) - Number(ceiling));
    });
    const expected = Math.log(23_936 / 131.072) / Math.log(23_936 / 19_200);
    assert.equal(((below[0] ?? 0) / (below[1] ?? 0)).toFixed(1), expected.toFixed(1));
    await reader.click(".dot[data-kernel='1']");
    assert.equal(await reader.text(".whole-name"), "dense");
    assert.match(await reader.readout(ROOFLINE), /^dense: 19.2 TFLOP\/s at 146.5 FLOPs per byte/);
    await reader.click(`${ROOFLINE} button`, "L1");
    await reader.hover(".dot[aria-current=true]");
    assert.match(await reader.readout(ROOFLINE), /^dense: 19.2 TFLOP\/s at 73.24 FLOPs per byte/);
  }));

test("the keyboard and a finger choose from the roofline", () =>
  withPage(
    counted(),
    async (reader) => {
      await reader.page.focus(".roofline");
      await reader.press("Home", "ArrowRight", "Enter");
      assert.equal(await reader.text(".whole-name"), "spill");
      await reader.tap(".dot[data-kernel='1']");
      assert.equal(await reader.text(".whole-name"), "dense");
      assert.deepEqual(await reader.cutOff(), []);
    },
    { width: 400 },
  ));

test("without FLOPs there is no roofline", () =>
  withPage(THREE, async (reader) => assert.deepEqual(await reader.texts(ROOFLINE), [])));
