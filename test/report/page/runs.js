// Imagined runs, as results CSVs. Equal arguments give equal text.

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

/**
 * One rank of a solver that writes a checkpoint now and then. Rank 2 has more cells.
 * @param {number} rank
 */
export function solver(rank) {
  let seed = rank + 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  /** @type {[name: string, microseconds: number, calls: number][]} */
  const step = [
    ["void flux::reconstruct<double, 5>(Field<double>, Field<double>, Mesh)", 410, 3],
    ["void flux::riemann<double, HLLC>(Field<double>, Field<double>)", 260, 3],
    ["halo_pack(double const*, double*, int)", 14, 6],
    ["void poisson::smooth<double>(Grid<double>, double)", 62, 10],
    ["void poisson::restrict_grid<double>(Grid<double>, Grid<double>)", 35, 4],
    ["update_state(double*, double const*, double, int)", 120, 3],
    ["void reduce<Max, 256>(double const*, double*, int)", 24, 1],
  ];
  const rows = [HEADER];
  let now = 0;
  for (let at = 0; at < 12; at++) {
    now = Math.max(now, at * 4.3e6 + Math.floor(at / 6) * 8e6 + 1e4);
    for (const [name, microseconds, calls] of step) {
      for (let call = 0; call < calls; call++) {
        const noise = 1 + 0.25 * random() * random() * random() + 0.03 * (random() + random());
        const size = microseconds * (rank === 2 ? 1.2 : 0.95) * (at === 0 ? 1.25 : 1);
        const [begin, end] = [now + 4000, now + 4000 + Math.round(1000 * size * noise)];
        const counters = [32768, size * 310 * noise, 71 / noise, 88 / noise];
        const launch = `${rank + 2},${5200 + rank},2097152,256,8192,0,96,48`;
        const values = counters.map((value) => value.toFixed(2)).join();
        rows.push(`${rows.length - 1},${quoted(name)},${launch},${values},${now},${begin},${end}`);
        now = end;
      }
    }
  }
  return rows.join("\n");
}
