// Imagined runs, as the files that profilers write. Equal arguments give equal text.

const HEADER =
  "Index,KernelName,gpu-id,pid,grd,wgr,lds,scr,arch_vgpr,sgpr," +
  "SQ_WAVES,FETCH_SIZE,VALUBusy,L2CacheHit,DispatchNs,BeginNs,EndNs";

/** Names that would be markup, script, a formula or another direction, were they not text. */
export const HOSTILE = [
  "</script><script>window.broken = 1</script>",
  '<img src="image.png" onerror="window.broken = 1">',
  "<!--<script>",
  "\"'&amp;${1}`</style>\\u003c",
  "__proto__",
  "日本語 🚀",
];

/** @type {(name: string) => string} */
const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

/**
 * Calls of the given durations, each 1 µs after the one before.
 * @param {[name: string, ns: number, pid?: number][]} calls
 */
export function results(calls) {
  let now = 1000;
  const rows = calls.map(([name, ns, pid = 7], index) => {
    const [begin, end] = [now, now + ns];
    now = end + 1000;
    return `${index},${quoted(name)},2,${pid},64,64,0,0,8,16,${ns},2.5,50,90,1,${begin},${end}`;
  });
  return [HEADER, ...rows, ""].join("\n");
}

/** @type {(name: string, ns: number, calls?: number) => [string, number][]} */
export const calls = (name, ns, calls = 1) => Array.from({ length: calls }, () => [name, ns]);

export const THREE = results([
  ...calls("beta10", 1_000_000),
  ...calls("Alpha", 900, 10),
  ...calls("beta9", 20_000, 3),
  ...calls("beta9", 80_000),
]);

/** Families whose names differ only far from both of their ends, each with what tells it apart. */
export const LOOKALIKES = [
  ...["MulFunctor", "DivFunctor", "CompareEqFunctor"].map((part) => ({
    part,
    name:
      "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<c10::BFloat16, " +
      `c10::BFloat16, c10::BFloat16, at::native::binary_internal::${part}<float> >, ` +
      "std::array<char*, 3ul> >(int, std::array<char*, 3ul>)",
  })),
  ...["GRVW4", "GRVW8"].map((part) => ({
    part,
    name:
      "Cijk_Alik_Bljk_BBS_BH_MT16x16x512_MI16x16x16x1_SN_1LDSB1_APM1_ABV0_ACED0_AF0EM8_AF1EM1_" +
      `AMAS0_ASE_ASGT_ASLT133_ASM_${part}_GSU1_GSUASB_GLS1_ISA942_IU1_K1_KLA_LBSPPA1024_WGM8`,
  })),
  ...["float", "double"].map((part) => ({
    part,
    name: `apply_boundary_conditions(Mesh const*, unsigned long, unsigned long, ${part}*, int, int)`,
  })),
];

/**
 * Kernels of 1 ms on an MI250X, with the counters of a roofline. `copy` moves 1,311 GB/s, `dense`
 * does 19.2 TFLOP/s, and `spill` has 256 registers and uses scratch memory.
 */
export function counted() {
  const operations = ["ADD", "MUL", "TRANS", "FMA"];
  const flops = ["F16", "F32", "F64"].flatMap((type) =>
    operations.map((operation) => `SQ_INSTS_VALU_${operation}_${type}`),
  );
  const header =
    "Index,KernelName,gpu-id,pid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,wave_size,SQ_WAVES," +
    `GRBM_GUI_ACTIVE,FETCH_SIZE,WRITE_SIZE,VALUBusy,TCP_TOTAL_CACHE_ACCESSES_sum,${flops},BeginNs,EndNs`;
  const rows = [
    { name: "copy", vgprs: 32, scratch: 0, kilobytes: 640_000, busy: 10, fmas: 1_024_000 },
    { name: "dense", vgprs: 32, scratch: 0, kilobytes: 64_000, busy: 90, fmas: 150e6 },
    { name: "spill", vgprs: 256, scratch: 512, kilobytes: 128_000, busy: 10, fmas: 4e6 },
  ].map(({ name, vgprs, scratch, kilobytes, busy, fmas }, at) => {
    const launch = [16_777_216, 256, 0, scratch, vgprs, 0, 32, 64];
    const counters = [262_144, 1_700_000, kilobytes, kilobytes, busy, 64 * kilobytes];
    const arithmetic = [...Array(11).fill(0), fmas];
    return [at, name, 2, 7, launch, counters, arithmetic, (2 * at + 1) * 1e6, (2 * at + 2) * 1e6];
  });
  return {
    "results.csv": [header, ...rows, ""].join("\n"),
    "results.gpus.csv":
      "format_version,pid,gpu_id,target,product,cus,clock_mhz,command\n" +
      "1,7,2,gfx90a,AMD Instinct MI250X,110,1700,[]\n",
  };
}

/**
 * The sampler's profile of these call paths, each of which is followed by those that it calls.
 * @param {[depth: number, name: string, total_ms: number][]} paths
 */
export function samples(paths) {
  const rows = paths.map(([depth, name, total_ms]) => {
    const prefix = `|0>>> ${"  ".repeat(depth)}${name}`;
    return JSON.stringify({ hash: 0, prefix, depth, entry: { laps: 1, accum: total_ms * 1e6 } });
  });
  return `{"timemory":{"graph":[\n${rows.join(",\n")}\n]}}\n`;
}

/**
 * @typedef {object} Step
 * @property {[name: string, microseconds: number][]} kernels
 * @property {[name: string, microseconds: number]} [host] A range before the launches.
 */

/**
 * PyTorch's trace of a process that waits for its GPU at the end of each step.
 * @param {Step[]} steps
 * @param {number} [rank]
 */
export function trace(steps, rank) {
  const [pid, device] = [5200 + (rank ?? 0), rank ?? 0];
  /** @type {object[]} */
  const traceEvents = [];
  /** @type {(cat: string, name: string, ts: number, dur: number, args?: object) => void} */
  const add = (cat, name, ts, dur, args) =>
    void traceEvents.push({ ph: "X", cat, name, pid, tid: pid, ts, dur, args });
  let now = 1000;
  for (const { kernels, host } of steps) {
    const begin = now;
    if (host) add("user_annotation", host[0], now, host[1]);
    now += host?.[1] ?? 0;
    let free = now + 10;
    for (const [name, microseconds] of kernels) {
      const correlation = traceEvents.length;
      add("cuda_runtime", "hipLaunchKernel", now, 4, { correlation });
      add("kernel", name, free, microseconds, { device, stream: 0, correlation });
      [now, free] = [now + 5, free + microseconds + 2];
    }
    add("cuda_runtime", "hipDeviceSynchronize", now, free - now);
    add("user_annotation", "step", begin, free - begin);
    now = free;
  }
  const distributedInfo = rank === undefined ? undefined : { rank };
  return JSON.stringify({ schemaVersion: 1, distributedInfo, traceEvents });
}

/**
 * Steps of one kernel of 1 ms.
 * @type {(count: number, host?: (step: number) => Step["host"]) => Step[]}
 */
export const steps = (count, host) =>
  Array.from({ length: count }, (_, at) => ({ kernels: [["solve", 1000]], host: host?.(at) }));

/**
 * Four ranks of a solver that warms up, and writes one checkpoint. Rank 2 has more cells, and the
 * others wait for it in a collective.
 * @returns {Record<string, string>}
 */
export function solver() {
  /** @type {Step["kernels"]} */
  const kernels = [
    ["void flux::reconstruct<double, 5>(Field<double>, Field<double>, Mesh)", 1230],
    ["void flux::riemann<double, HLLC>(Field<double>, Field<double>)", 780],
    ["void poisson::smooth<double>(Grid<double>, double)", 620],
    ["update_state(double*, double const*, double, int)", 360],
    ["void poisson::restrict_grid<double>(Grid<double>, Grid<double>)", 140],
    ["halo_pack(double const*, double*, int)", 90],
  ];
  /** @type {Record<number, Step["host"]>} */
  const pauses = { 0: ["read mesh", 6000], 17: ["write checkpoint", 14_000] };
  /** @type {(rank: number) => Step[]} */
  const stepsOf = (rank) =>
    Array.from({ length: 28 }, (_, at) => {
      const size = 1 + ((at * 7) % 5) / 100;
      /** @type {Step["kernels"]} */
      const own = kernels.map(([name, us]) => [
        name,
        Math.round(us * size * (rank === 2 ? 1.25 : 1)),
      ]);
      const wait = Math.round(1.25 * size * 3220) - own.reduce((total, [, us]) => total + us, 0);
      return { kernels: [...own, ["ncclDevKernel_AllReduce", wait + 60]], host: pauses[at] };
    });
  return Object.fromEntries([0, 1, 2, 3].map((at) => [`node${at}`, trace(stepsOf(at), at)]));
}
