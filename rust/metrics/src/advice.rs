//! The rules that turn a kernel's figures into advice.

use rocprof_text::readable::{readable_bytes, readable_count};
use rocprof_text::shorten;

use crate::doubts::MIN_DURATION_NS;
use crate::kernel::{Bound, Kernel};

/// Advice that could save less of its kernel's time is not worth reading.
const MIN_SAVING: f64 = 0.05;

/// Something to change in a kernel, or a reason not to believe its counters.
#[derive(Debug)]
pub struct Finding<'a> {
    /// Which rule gave it.
    pub kind: &'static str,
    /// The kernel's name.
    pub kernel: &'a str,
    /// The evidence, the usual cause and what to try.
    pub text: String,
    /// The most that it could save in the whole run. `None` if the kernel was not timed.
    pub saving_ns: Option<u64>,
}

/// A rule gives its text, and the greatest share of the kernel's time that could be saved.
type Rule = fn(&Kernel, &Peers) -> Option<(String, f64)>;

const RULES: [(&str, Rule); 9] = [
    ("overfetch", overfetch),
    ("scratch", scratch),
    ("low_occupancy", low_occupancy),
    ("small_grid", small_grid),
    ("partial_waves", partial_waves),
    ("divergence", divergence),
    ("lds_bank_conflicts", bank_conflicts),
    ("uncoalesced", uncoalesced),
    ("latency", latency),
];

/// The kernels that read at least half as much as they write: the bytes that each writes, its reads
/// per byte written, and its name. They are sorted by the first.
pub struct Peers<'a>(Vec<(f64, f64, &'a str)>);

impl<'a> Peers<'a> {
    pub fn of<'k>(kernels: impl Iterator<Item = &'k Kernel<'a>>) -> Self
    where
        'a: 'k,
    {
        let peer = |kernel: &Kernel<'a>| {
            let ratio = kernel.trusted("fetch_to_write_ratio").filter(|&ratio| ratio >= 0.5)?;
            Some((kernel.trusted("hbm_write_bytes")?, ratio, kernel.name))
        };
        let mut peers: Vec<_> = kernels.filter_map(peer).collect();
        peers.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(peers)
    }
}

/// The share of the time that no unit in `units` needs. With none, all units count.
fn headroom(kernel: &Kernel, units: &[&str]) -> f64 {
    let mut loads = kernel.trusted_loads().iter();
    let busiest = loads.find(|load| units.is_empty() || units.contains(&&*load.unit.name));
    busiest.map_or(1.0, |load| 1.0 - load.percent / 100.0)
}

fn load(kernel: &Kernel, unit: &str) -> Option<f64> {
    Some(kernel.trusted_loads().iter().find(|load| load.unit.name == unit)?.percent / 100.0)
}

/// Reading much is no fault in itself, so a kernel is compared with those that write as much.
fn overfetch(kernel: &Kernel, Peers(peers): &Peers) -> Option<(String, f64)> {
    const MIN_EXCESS: f64 = 3.0;
    /// Above this, a kernel reduces its input or multiplies by a matrix.
    const MAX_RATIO: f64 = 32.0;
    const MAX_PEERS: usize = 64;
    let ratio = kernel.trusted("fetch_to_write_ratio").filter(|&ratio| ratio <= MAX_RATIO)?;
    let written = kernel.trusted("hbm_write_bytes").filter(|&bytes| bytes > 0.0)?;
    let place = |bytes: f64| peers.partition_point(|peer| peer.0 < bytes);
    let alike = peers[place(0.8 * written)..place(1.25 * written)].iter().take(MAX_PEERS);
    let mut alike: Vec<_> = alike.filter(|peer| peer.2 != kernel.name).collect();
    alike.sort_by(|a, b| a.1.total_cmp(&b.1));
    let &&(_, usual, other) = alike.get(alike.len() / 2)?;
    let is_idle = load(kernel, "hbm").is_some_and(|load| load < 0.2);
    if ratio < MIN_EXCESS * usual.max(1.0) || is_idle {
        return None;
    }
    let text = format!(
        "It fetches {ratio:.1} times what it writes ({} against {} a call), where {} writes as much \
         and fetches {usual:.2} times that. Data that is used again usually leaves the L2 cache \
         first, as with a long stride. Keep it in registers or LDS, or tile the loop so that \
         neighbouring workgroups share it.",
        readable_bytes(ratio * written),
        readable_bytes(written),
        shorten(other, 60),
    );
    let saving = 1.0 - (usual.max(1.0) + 1.0) / (ratio + 1.0);
    Some((text, saving.min(headroom(kernel, &["valu", "mfma"]))))
}

fn scratch(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    const MIN_BYTES: u64 = 32;
    /// A kernel with fewer registers is not short of them, even in the largest workgroup.
    const MANY_VGPRS: u64 = 128;
    let bytes = kernel.launch.scratch.filter(|&bytes| bytes >= MIN_BYTES)?;
    // Scratch that is hardly touched, such as the stack of a failed assertion, costs nothing.
    if kernel.trusted("buffer_instructions_percent").is_some_and(|percent| percent < 1.0) {
        return None;
    }
    let cause = match kernel.launch.vgprs {
        Some(vgprs @ MANY_VGPRS..) => format!(
            "It has {vgprs} VGPRs, so registers probably spill. Unroll less, use smaller tiles, or \
             allow more registers with __launch_bounds__"
        ),
        _ => "The usual causes are a local array with a variable index, a call that was not inlined, \
              and spilled registers"
            .into(),
    };
    let text = format!(
        "Each work-item has {bytes} bytes of scratch, which is in memory. {cause}; \
         -Rpass-analysis=kernel-resource-usage shows the spills."
    );
    Some((text, headroom(kernel, &["valu", "mfma"])))
}

fn low_occupancy(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    let occupancy =
        kernel.occupancy.as_ref().filter(|_| matches!(kernel.bound(), Bound::Occupancy))?;
    let (next, change) = occupancy.next.as_ref()?;
    let [waves, most, reached] = [occupancy.waves, occupancy.max_waves, *next].map(readable_count);
    let text = format!(
        "No measured unit is near its ceiling, and a SIMD has only {waves} of {most} waves, limited \
         by {}. So few cannot hide the wait for memory. {reached} waves need {change}.",
        occupancy.limiter.names()[1],
    );
    Some((text, (1.0 - occupancy.waves / occupancy.max_waves).min(headroom(kernel, &[]))))
}

fn small_grid(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    let (processors, time) = (kernel.processors?, kernel.mean_ns()?);
    let workgroups = kernel.launch.workgroups().filter(|&count| count < processors)?;
    let unused = kernel.unused_share().filter(|&share| share >= 0.25)?;
    let text = format!(
        "Its grid has {workgroups} of the {processors} workgroups that would give every CU one, so \
         the other CUs idle. Split the work into more workgroups, batch several calls, or run other \
         kernels beside it on another stream."
    );
    // No grid makes a kernel much shorter than its launch.
    Some((text, unused.min(1.0 - MIN_DURATION_NS / time).min(headroom(kernel, &[]))))
}

/// The share of a wave's lanes that the workgroup fills.
fn filled_lanes(kernel: &Kernel) -> Option<f64> {
    let (workgroup, wave) = (kernel.launch.workgroup?, kernel.wave_size?);
    Some(workgroup as f64 / (workgroup.div_ceil(wave) as f64 * wave as f64))
}

fn partial_waves(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    let filled = filled_lanes(kernel).filter(|&share| share <= 0.75)?;
    // A grid of one workgroup has no other work-items to fill the waves with.
    kernel.launch.workgroups().filter(|&count| count > 1)?;
    let (workgroup, wave) = (kernel.launch.workgroup?, kernel.wave_size?);
    let text = format!(
        "Workgroups of {workgroup} leave {:.0}% of the lanes in their waves of {wave} empty, as in \
         code that was tuned for another GPU. Use a multiple of {wave}.",
        100.0 * (1.0 - filled)
    );
    let saving = (1.0 - filled).min(1.0 - MIN_DURATION_NS / kernel.mean_ns().unwrap_or(f64::MAX));
    Some((text, saving.min(headroom(kernel, &["hbm"]))))
}

fn divergence(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    let (threads, wave) = (kernel.trusted("valu_active_threads")?, kernel.wave_size?);
    let active = threads / (wave as f64 * filled_lanes(kernel).unwrap_or(1.0));
    let busy = load(kernel, "valu").filter(|&busy| busy >= 0.3 && active <= 0.6)?;
    let text = format!(
        "A vector instruction has {threads:.0} of {wave} lanes active, and the VALU is {:.0}% busy. \
         The work-items of a wave take different branches, or loop for different lengths. Group \
         the work so that neighbours take the same path.",
        100.0 * busy
    );
    Some((text, (busy.min(1.0) * (1.0 - active)).min(headroom(kernel, &["hbm"]))))
}

fn bank_conflicts(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    let percent = kernel.trusted("lds_conflict_percent").filter(|&percent| percent >= 10.0)?;
    let text = format!(
        "The LDS spends {percent:.0}% of the time in bank conflicts. The lanes of a wave use \
         addresses in one bank, as down a column whose rows are a power of two long. Pad each row \
         by one element, or swizzle the index."
    );
    Some((text, (percent / 100.0).min(headroom(kernel, &["hbm", "valu", "mfma"]))))
}

fn uncoalesced(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    /// An access serves four neighbouring lanes of 64.
    const COALESCED: f64 = 16.0;
    let accesses = kernel.trusted("vl1d_accesses_per_instruction")?;
    load(kernel, "l1").filter(|&busy| busy >= 0.2 && accesses >= 2.5 * COALESCED)?;
    let text = format!(
        "A memory instruction makes {accesses:.0} accesses to the L1 cache, where neighbouring \
         addresses need at most {COALESCED}. The lanes of a wave use a stride, as in an array of \
         structures. Let neighbouring work-items use neighbouring addresses, through LDS if need be."
    );
    Some((text, (1.0 - COALESCED / accesses).min(headroom(kernel, &["valu", "mfma"]))))
}

fn latency(kernel: &Kernel, _: &Peers) -> Option<(String, f64)> {
    let busiest =
        kernel.trusted_loads().first().filter(|_| matches!(kernel.bound(), Bound::Latency))?;
    let text = format!(
        "No measured unit is near its ceiling: the busiest is {} at {:.0}%. The waves mostly wait, \
         usually for a load that the next instruction needs, or at a barrier. Have more loads in \
         flight: load several elements for each work-item, use wider loads, or prefetch.",
        busiest.unit.title, busiest.percent
    );
    Some((text, headroom(kernel, &[])))
}

/// The advice for one kernel, and then the doubts about its counters, which save nothing.
pub fn findings<'a>(kernel: &Kernel<'a>, peers: &Peers) -> Vec<Finding<'a>> {
    let rules = if kernel.is_collective() { &[] } else { &RULES[..] };
    let advice = rules.iter().filter_map(|&(kind, rule)| {
        let (text, share) = rule(kernel, peers).filter(|(_, share)| *share >= MIN_SAVING)?;
        let saving_ns = kernel.total_ns.map(|total| (share * total as f64) as u64);
        Some(Finding { kind, kernel: kernel.name, text, saving_ns })
    });
    let doubts = kernel.doubts.iter().map(|doubt| Finding {
        kind: doubt.kind,
        kernel: kernel.name,
        text: doubt.text.clone(),
        saving_ns: Some(0),
    });
    advice.chain(doubts).collect()
}
