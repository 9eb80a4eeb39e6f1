//! Which memory instructions each wait instruction waited for.
//!
//! A wave is replayed with a queue of outstanding instructions for each hardware counter. Counters
//! have their gfx12 names here: `lgkmcnt` is [`DS`], `vmcnt` is [`LOAD`] and `vscnt` is [`STORE`].

use std::collections::VecDeque;

type Counter = u8;
const LOAD: Counter = 0;
const STORE: Counter = 1;
const DS: Counter = 2;
const KM: Counter = 3;
const EXP: Counter = 4;
const BVH: Counter = 5;
const SAMPLE: Counter = 6;

/// The generations that count differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Gfx9,
    Gfx10,
    Gfx12,
}

impl Family {
    pub fn of(gfx_major: u64) -> Option<Self> {
        match gfx_major {
            9 => Some(Self::Gfx9),
            10 | 11 => Some(Self::Gfx10),
            12 => Some(Self::Gfx12),
            _ => None,
        }
    }

    /// In the order in which a wait on several is reported.
    fn counters(self) -> &'static [(&'static str, Counter)] {
        match self {
            Self::Gfx9 => &[("lgkmcnt", DS), ("vmcnt", LOAD)],
            Self::Gfx10 => &[("vscnt", STORE), ("vmcnt", LOAD), ("lgkmcnt", DS)],
            Self::Gfx12 => &[
                ("samplecnt", SAMPLE),
                ("bvhcnt", BVH),
                ("expcnt", EXP),
                ("kmcnt", KM),
                ("storecnt", STORE),
                ("loadcnt", LOAD),
                ("dscnt", DS),
            ],
        }
    }
}

/// What an instruction does to the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// The instruction is unknown, so the counters cannot be tracked past it.
    Unknown,
    Ordered(Counter),
    /// It adds two to the counter.
    Twice(Counter),
    /// It may complete out of order, so only a wait for zero shows that it is done.
    Unordered(Counter),
    /// It counts on this counter and on [`DS`], in no order.
    Flat(Counter),
    /// Each counter, and how many may still be outstanding.
    Wait([Option<(Counter, u16)>; 3]),
    WaitIdle,
}

impl Effect {
    pub fn of(text: &str, family: Family) -> Self {
        let name = text.split(' ').next().unwrap_or_default();
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let gfx12 = family == Family::Gfx12;
        let scalar = if gfx12 { KM } else { DS };
        let is_store = name.contains("store") || name.starts_with("global_wb");
        let vector = if is_store && family != Family::Gfx9 { STORE } else { LOAD };
        match name {
            "" => Self::Unknown,
            "s_wait_idle" if gfx12 => Self::WaitIdle,
            _ if starts(&["s_wait"]) => Self::wait(name, text, family),
            _ if starts(&["s_load", "s_store", "s_buffer_load", "s_buffer_store"]) => {
                Self::Unordered(scalar)
            }
            _ if starts(&["s_sendmsg_rtn"]) && family != Family::Gfx9 => Self::Twice(scalar),
            _ if starts(&["s_sendmsg"]) => Self::Ordered(scalar),
            _ if gfx12 && starts(&["ds_param_load", "ds_direct"]) => Self::Ordered(EXP),
            _ if starts(&["ds_"]) => Self::Ordered(DS),
            _ if gfx12 && name.contains("_bvh") => Self::Ordered(BVH),
            _ if gfx12
                && starts(&["image_sample", "image_gather", "image_msaa", "image_get_lod"]) =>
            {
                Self::Ordered(SAMPLE)
            }
            _ if starts(&["global_", "buffer_", "tbuffer_", "scratch_", "image_"]) => {
                Self::Ordered(vector)
            }
            _ if starts(&["flat_"]) => Self::Flat(vector),
            _ => Self::None,
        }
    }

    fn wait(name: &str, text: &str, family: Family) -> Self {
        let mut waits = family.counters().iter().filter_map(|&(counter_name, counter)| {
            if !name.contains(counter_name) {
                // `s_waitcnt vmcnt(1) lgkmcnt(0)`
                let (_, rest) = text.split_once(counter_name).filter(|_| name == "s_waitcnt")?;
                return Some((counter, number(rest.trim_start_matches('('))));
            }
            // `s_wait_loadcnt 0x1` or `s_waitcnt_vscnt null, 0x1`
            let count = number(text.trim_end().rsplit(' ').next()?);
            Some(match (name.ends_with("cnt_dscnt"), counter) {
                (true, DS) => (counter, count & 0x3f),
                (true, _) => (counter, count >> 8 & 0x3f),
                (false, _) => (counter, count),
            })
        });
        Self::Wait(std::array::from_fn(|_| waits.next()))
    }
}

/// The decimal or hex number that the text begins with, or 0.
fn number(text: &str) -> u16 {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    let digits = digits.split(|c: char| !c.is_digit(radix)).next().unwrap_or_default();
    u16::from_str_radix(digits, radix).unwrap_or(0)
}

#[derive(Default)]
struct Queue {
    lines: VecDeque<u32>,
    /// Flat instructions, which only [`LOAD`] and [`STORE`] hold.
    flat: Vec<u32>,
    unordered: bool,
}

/// The waits of one wave. The buffers are reused for the next wave.
#[derive(Default)]
pub struct Waits {
    queues: [Queue; 7],
    /// Each wait's line, and where its part of `producers` ends.
    waits: Vec<(u32, usize)>,
    producers: Vec<u32>,
}

impl Waits {
    pub fn clear(&mut self) {
        self.queues = Default::default();
        self.waits.clear();
        self.producers.clear();
    }

    /// Replays a wave, given each instruction's line and effect.
    pub fn replay(&mut self, wave: impl Iterator<Item = (u32, Effect)>) {
        self.clear();
        for (line, effect) in wave {
            match effect {
                Effect::None => {}
                Effect::Unknown => break,
                Effect::Ordered(counter) => self.queue(counter).lines.push_back(line),
                Effect::Twice(counter) => self.queue(counter).lines.extend([line; 2]),
                Effect::Unordered(counter) => {
                    self.queue(counter).unordered = true;
                    self.queue(counter).lines.push_back(line);
                }
                Effect::Flat(counter) => {
                    self.queue(DS).unordered = true;
                    self.queue(counter).unordered = true;
                    self.queue(counter).flat.push(line);
                }
                Effect::Wait(counters) => {
                    for (counter, outstanding) in counters.into_iter().flatten() {
                        self.release(counter, outstanding.into());
                        self.close(line);
                    }
                }
                Effect::WaitIdle => {
                    (LOAD..=SAMPLE).for_each(|counter| self.release(counter, 0));
                    self.close(line);
                }
            }
        }
    }

    /// Each wait that released something: its line, and those of what it released.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &[u32])> {
        let mut start = 0;
        let part =
            move |&(line, end)| (line, &self.producers[std::mem::replace(&mut start, end)..end]);
        self.waits.iter().map(part)
    }

    fn queue(&mut self, counter: Counter) -> &mut Queue {
        &mut self.queues[usize::from(counter)]
    }

    fn release(&mut self, counter: Counter, outstanding: usize) {
        if outstanding > 0 && self.queue(counter).unordered {
            return;
        }
        let Self { queues, producers, .. } = self;
        producers.append(&mut queues[usize::from(if counter == DS { LOAD } else { counter })].flat);
        let queue = &mut queues[usize::from(counter)];
        queue.unordered = false;
        producers.extend(queue.lines.drain(..queue.lines.len().saturating_sub(outstanding)));
        if counter == DS {
            producers.append(&mut queues[usize::from(STORE)].flat);
        }
    }

    fn close(&mut self, line: u32) {
        if self.producers.len() > self.waits.last().map_or(0, |&(_, end)| end) {
            self.waits.push((line, self.producers.len()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Instructions are separated by `;` and numbered from 0.
    fn check(gfx_major: u64, program: &str, expected: &[(u32, &[u32])]) {
        let effect = |text: &str| Effect::of(text.trim(), Family::of(gfx_major).unwrap());
        let mut waits = Waits::default();
        waits.replay((0..).zip(program.split(';').map(effect)));
        assert_eq!(waits.iter().collect::<Vec<_>>(), expected, "{program}");
    }

    #[test]
    fn a_wait_leaves_the_newest_outstanding() {
        let program = "global_load_dword; buffer_store_dword; tbuffer_load; scratch_load; ds_read;
            s_waitcnt vmcnt(12); s_waitcnt vmcnt(3); s_waitcnt vmcnt(1) expcnt(0) lgkmcnt(0)";
        check(9, program, &[(6, &[0]), (7, &[4]), (7, &[1, 2])]);
    }

    #[test]
    fn scalar_and_flat_instructions_are_done_only_at_zero() {
        let scalar =
            "s_load_dword; s_buffer_load_dword; s_waitcnt lgkmcnt(1); s_waitcnt lgkmcnt(0);
            ds_read; s_sendmsg; s_waitcnt lgkmcnt(1)";
        check(9, scalar, &[(3, &[0, 1]), (6, &[4])]);
        let flat = "global_load; flat_store; global_load; s_waitcnt vmcnt(1); s_waitcnt vmcnt(0)";
        check(9, flat, &[(4, &[1, 0, 2])]);
    }

    #[test]
    fn gfx10_and_gfx11_count_stores_apart() {
        for major in [10, 11] {
            let program = "global_store; global_store; global_load; s_waitcnt_vscnt null, 0x1;
                s_sendmsg_rtn_b32; s_waitcnt_depctr 0xffe3; s_waitcnt vmcnt(0) lgkmcnt(1)";
            check(major, program, &[(3, &[0]), (6, &[2]), (6, &[4])]);
            check(major, "flat_store; flat_load; s_waitcnt lgkmcnt(0)", &[(2, &[1, 0])]);
            check(major, "flat_store; s_waitcnt lgkmcnt(0)", &[(1, &[0])]);
        }
    }

    #[test]
    fn gfx12_has_a_counter_for_each_kind() {
        let program =
            "s_load_b32; ds_param_load; image_bvh_intersect_ray; global_wb; global_load_b32;
            ds_bvh_stack_rtn_b32; s_wait_alu 0xfffe; s_wait_dscnt 0x0; s_wait_loadcnt 0x0;
            s_wait_storecnt 0x0; s_wait_bvhcnt 0x0; s_wait_expcnt 0x0; s_wait_kmcnt 0x0";
        check(12, program, &[(7, &[5]), (8, &[4]), (9, &[3]), (10, &[2]), (11, &[1]), (12, &[0])]);
        check(12, "s_load_b32; flat_store_b32; ds_load_b32; s_wait_idle", &[(3, &[1, 2, 0])]);
    }

    #[test]
    fn image_instructions_are_outstanding_too() {
        let program = "global_load; image_sample; image_store; s_waitcnt vmcnt(1)";
        check(9, program, &[(3, &[0, 1])]);
        check(11, program, &[(3, &[0])]);
        let program = "image_sample_lz; image_load; image_store; s_wait_storecnt 0x0;
            s_wait_loadcnt 0x0; s_wait_samplecnt 0x0";
        check(12, program, &[(3, &[2]), (4, &[1]), (5, &[0])]);
    }

    #[test]
    fn a_combined_gfx12_wait_is_unpacked() {
        let program = "global_load; global_load; global_load; ds_load; ds_load; ds_load;
            s_wait_loadcnt_dscnt 0x201; global_store; global_store; s_wait_storecnt_dscnt 0x100";
        check(12, program, &[(6, &[0]), (6, &[3, 4]), (9, &[7]), (9, &[5])]);
    }

    #[test]
    fn an_instruction_without_text_ends_the_analysis() {
        check(9, "ds_read; s_waitcnt lgkmcnt(0); ds_read; ; s_waitcnt lgkmcnt(0)", &[(1, &[0])]);
    }
}
