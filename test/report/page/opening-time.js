// Measures how long the largest pages take to open, for docs/benchmarks.md. It asserts no time.
// scripts/test-page --time runs this.

import { test } from "node:test";

import { withPage } from "./browser.js";
import { LOOKALIKES } from "./runs.js";

const REPEATS = 9;

/**
 * A CSV in which some processes, each with its own GPU, launch the same kernels in turn.
 * @param {{dispatches: number, kernels: number, counters: number, processes: number}} sizes
 */
function largeRun({ dispatches, kernels, counters, processes }) {
  const columns = Array.from({ length: counters }, (_, at) => `,TCC_COUNTER_${at}`).join("");
  const rows = [`Index,KernelName,gpu-id,pid,BeginNs,EndNs${columns}`];
  const template = LOOKALIKES[0]?.name ?? "";
  for (let at = 0; at < dispatches; at++) {
    const [process, step] = [at % processes, Math.floor(at / processes)];
    const name = template.replace("MulFunctor", `Functor${step % kernels}`);
    const [begin, length] = [1000 + step * 50_000, 10_000 + ((at * 7919) % 30_000)];
    const values = Array.from(
      { length: counters },
      (_, column) => `,${(length * column) % 99_991}`,
    );
    rows.push(
      `${step},"${name}",${process},${process + 1},${begin},${begin + length}${values.join("")}`,
    );
  }
  return rows.join("\n");
}

for (const sizes of [
  { dispatches: 1_000_000, kernels: 200, counters: 0, processes: 8 },
  { dispatches: 10_000, kernels: 5000, counters: 1000, processes: 1 },
]) {
  test(JSON.stringify(sizes), (context) =>
    withPage(largeRun(sizes), async (reader) => {
      const [address, times] = [reader.page.url(), /** @type {number[]} */ ([])];
      for (let repeat = 0; repeat < REPEATS; repeat++) {
        await reader.page.goto("about:blank");
        await reader.page.goto(address);
        await reader.settle();
        times.push(Math.round(await reader.page.evaluate(() => performance.now())));
      }
      times.sort((a, b) => a - b);
      const bytes = await reader.page.evaluate(() => document.body.textContent?.length ?? 0);
      const spread = `${times[0]} to ${times.at(-1)}`;
      const size = `${(bytes / 1e6).toFixed(1)} MB`;
      context.diagnostic(`${size}, drawn after ${times[(REPEATS - 1) / 2]} ms (${spread})`);
    }),
  );
}
