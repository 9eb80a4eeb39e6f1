// The findings, and the evidence that each leads to.

import assert from "node:assert/strict";
import { test } from "node:test";

import { region, withPage } from "./browser.js";
import { counted, solver, steps, trace } from "./runs.js";

const FINDINGS = region("Findings");
const TIMELINE = region("GPU activity over time");
const [GPU_TIME, GAPS] = [region("GPU time"), region("Longest gaps")];
const [ITERATIONS, RANKS] = [region("Iterations"), region("Ranks")];

/** The first of 20 steps warms up, and the thirteenth writes a checkpoint for 10 ms. */
const CHECKPOINT = {
  "t.json": trace(
    steps(20, (at) => (at === 0 ? ["<b>load", 900] : at === 12 ? ["<i>save", 10_000] : undefined)),
  ),
};

/**
 * Whether the keyboard's focus is in a part, and the part's top is in the window.
 * @type {(reader: import("./browser.js").Reader, part: string) => Promise<boolean>}
 */
const isShown = (reader, part) =>
  reader.page.$eval(part, (element) => {
    const { top } = element.getBoundingClientRect();
    return element.matches(":focus-within") && top >= 0 && top < innerHeight / 2;
  });

test("a healthy run says so first", () =>
  withPage({ "t.json": trace(steps(20)) }, async (reader) => {
    assert.match(await reader.text("main section"), /^Findings healthy The run takes .* healthy/);
    assert.deepEqual(await reader.texts(".finding"), []);
  }));

test("a click on a finding zooms to its gap, which is marked with its cause", () =>
  withPage(CHECKPOINT, async (reader) => {
    await reader.click(".finding > p", "<i>save");
    assert.ok(await isShown(reader, TIMELINE));
    const gap = "GPU 0 is idle for 10.0 ms between solve and solve: host work, in range '<i>save'";
    assert.equal(await reader.readout(TIMELINE), gap);
    assert.match(await reader.text(`${TIMELINE} .extent`), /^16.0 ms of/);
    const [[lane = 0], marks] = [await reader.widths(".lane"), await reader.widths(".marker")];
    assert.ok(Math.abs((marks[0] ?? 0) / lane - 10 / 16) < 0.01);
    assert.equal(await reader.text(".marker"), "10.0 ms · host work");
    assert.deepEqual(await reader.texts("b, i"), []);
  }));

test("the keyboard follows findings to the idle time and to the slow iteration", () =>
  withPage(CHECKPOINT, async (reader) => {
    assert.match(await reader.text(".finding code"), /^--time [\d.:]+$/);
    await reader.tabTo(".link", "Idle time");
    await reader.press("Enter");
    assert.ok(await isShown(reader, GPU_TIME));
    assert.match(
      await reader.text(`${GPU_TIME} [aria-current=true]`),
      /^host work .* 10.0 ms 33.\d%$/,
    );
    await reader.page.focus(FINDINGS);
    await reader.tabTo(".link", "Iterations");
    await reader.press("Enter");
    assert.ok(await isShown(reader, ITERATIONS));
    assert.match(
      await reader.readout(ITERATIONS),
      /^Iteration 13: 11.0 ms, 10.\d\d× .*\(outlier\)$/,
    );
    await reader.press("Home");
    assert.match(await reader.readout(ITERATIONS), /^Iteration 1: 1.91 ms, .*\(warm-up\)$/);
    await reader.press("ArrowRight", "Enter");
    assert.ok(await isShown(reader, TIMELINE));
    assert.match(await reader.text(`${TIMELINE} .extent`), /^1.62 ms of/);
  }));

test("on a phone, a tap follows a finding or a gap, and nothing is cut off", () =>
  withPage(
    CHECKPOINT,
    async (reader) => {
      await reader.tap(".link", "Iterations");
      assert.ok(await isShown(reader, ITERATIONS));
      await reader.tap(`${GAPS} button`, "Show more");
      assert.equal((await reader.texts(".gap")).length, 10);
      await reader.tap(".gap", "10.0 ms");
      assert.match(await reader.readout(TIMELINE), /^GPU 0 is idle for 10.0 ms/);
      assert.deepEqual(await reader.cutOff(), []);
    },
    { width: 400 },
  ));

test("a kernel's finding leads to the kernel, and gaps that counters made are not explained", () =>
  withPage(counted(), async (reader) => {
    await reader.click(".finding > p", "spill");
    assert.ok(await isShown(reader, region("Kernel")));
    assert.equal(await reader.text(".whole-name"), "spill");
    assert.deepEqual(await reader.texts(`.marker, ${GAPS}`), []);
  }));

test("a narrowed run keeps the whole run's times", () =>
  withPage(
    CHECKPOINT,
    async (reader) => {
      assert.match(await reader.text(".gap"), /^10.0 ms .* at 13.0 ms/);
      assert.match(await reader.text(`${TIMELINE} .axis > *`), /^10.0\d* ms$/);
      await reader.click(".gap");
      assert.match(await reader.readout(TIMELINE), /^GPU 0 is idle for 10.0 ms/);
    },
    { options: ["--time", "0.01:"] },
  ));

test("of very many iterations, the chart still has the outlier", () => {
  const many = steps(1000, (at) => (at === 777 ? ["save", 100_000] : undefined));
  return withPage({ "t.json": trace(many) }, async (reader) => {
    await reader.click(".link", "Iterations");
    assert.match(await reader.readout(ITERATIONS), /^Iteration 778: 101 ms/);
  });
});

test("the manual's example has its late rank marked, and each GPU's time", () =>
  withPage(solver(), async (reader) => {
    await reader.click(".link", "Ranks");
    assert.ok(await isShown(reader, RANKS));
    const ranks = (await reader.texts(`${RANKS} .bar`)).slice(1);
    assert.deepEqual(
      ranks.map((text) => text.includes("late")),
      [false, false, true, false],
    );
    assert.match(
      await reader.text(RANKS),
      /rank 2, pid 5202 on node2 is 22.\d ms late, on the GPU/,
    );
    assert.match(await reader.text(GPU_TIME), /communication 100.0% exposed 1.\d\d ms .* of GPU 2/);
    await reader.page.select(`${GPU_TIME} select`, "GPU 0 on node0");
    assert.match(await reader.text(GPU_TIME), /communication 100.0% exposed 24.\d ms .* of GPU 0/);
    assert.deepEqual(await reader.cutOff(), []);
    // The axis counts as the findings do, from the first record of the late rank.
    assert.equal(await reader.text(`${TIMELINE} .axis > *`), "6.01 ms");
  }));
