//! Chooses each dispatch's counter set, so that one run of a program collects all the sets.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use foldhash::fast::FixedState;
use rocprof_guest::{identity, lock};
use rocprof_input::MAX_ROTATING_SETS;

use crate::selection::Selected;

/// At this many keys, all blocks begin anew, so that a program whose launch sizes never repeat needs
/// no more memory. Every set stays equally likely for every dispatch.
const MAX_KEYS: usize = 7000;

/// Dispatches that are expected to do the same work.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The address of the kernel's name, of which a run has one copy.
    name: usize,
    gpu: usize,
    grid: [u32; 3],
    workgroup: [u16; 3],
}

struct State {
    random: fastrand::Rng,
    /// For each key, a bit for each set that its current block has yet to use.
    unused: HashMap<Key, u64, FixedState>,
}

/// Rotates counter sets over the dispatches of each kernel, GPU and launch size.
///
/// With `n` sets, each block of `n` such dispatches uses every set once. The order is drawn anew for
/// each block, because a fixed one would give a set the same step of a program's loop every time.
pub struct Rotation {
    /// A bit for each set.
    all_sets: u64,
    state: Mutex<State>,
}

impl Rotation {
    /// A rotation of 1 to [`MAX_ROTATING_SETS`] sets. Without a `seed`, each process has an order of
    /// its own. With one, the order is the same in every run, and still differs between ranks.
    pub fn new(sets: usize, seed: Option<u64>) -> Self {
        // A forked child inherits std's random keys, so its pid is needed too.
        let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(std::process::id()));
        let rank = fastrand::Rng::with_seed(identity::rank().unwrap_or(0).into()).u64(..);
        let random = fastrand::Rng::with_seed(seed ^ rank).fork();
        Self {
            all_sets: u64::MAX >> (MAX_ROTATING_SETS - sets),
            state: Mutex::new(State { random, unused: HashMap::default() }),
        }
    }

    /// The index of a dispatch's set among `sets`. Without a rotation, the sets are for dispatch 0, 1
    /// and so on, and the last one is for all later dispatches.
    #[inline]
    pub fn set_of(rotation: Option<&Self>, sets: usize, selected: &Selected) -> usize {
        match rotation {
            Some(rotation) => rotation.next_set(selected),
            None => selected.launch.index.0.min(sets as u64 - 1) as usize,
        }
    }

    /// The index of the set for a dispatch.
    #[inline]
    pub fn next_set(&self, Selected { launch, kernel }: &Selected) -> usize {
        let name = kernel.name.as_ptr().addr();
        self.next(Key { name, gpu: kernel.gpu, grid: launch.grid, workgroup: launch.workgroup })
    }

    #[inline]
    fn next(&self, key: Key) -> usize {
        let State { random, unused } = &mut *lock(&self.state);
        if unused.len() == MAX_KEYS {
            unused.clear();
        }
        let sets = unused.entry(key).or_insert(self.all_sets);
        let skipped = random.u32(..sets.count_ones());
        let set = (0..skipped).fold(*sets, |sets, _| sets & (sets - 1)).trailing_zeros();
        *sets = Some(*sets & !(1 << set)).filter(|&left| left != 0).unwrap_or(self.all_sets);
        set as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(grid: u32) -> Key {
        Key { name: 1, gpu: 0, grid: [grid, 1, 1], workgroup: [64, 1, 1] }
    }

    #[test]
    fn each_block_of_each_size_has_every_set_once() {
        for sets in [1, 2, 7, MAX_ROTATING_SETS] {
            let rotation = Rotation::new(sets, Some(1));
            for _ in 0..5 {
                let pairs = (0..sets).map(|_| (rotation.next(key(64)), rotation.next(key(128))));
                let (small, large): (Vec<_>, Vec<_>) = pairs.unzip();
                for mut block in [small, large] {
                    block.sort_unstable();
                    assert_eq!(block, Vec::from_iter(0..sets));
                }
            }
        }
    }

    #[test]
    fn a_set_sees_every_step_of_a_loop_of_any_length() {
        for period in 2..=12 {
            let (rotation, mut counts) = (Rotation::new(4, Some(2)), vec![[0; 4]; period]);
            (0..period * 1000).for_each(|call| counts[call % period][rotation.next(key(64))] += 1);
            assert!(counts.as_flattened().iter().all(|n| (190..310).contains(n)), "{counts:?}");
        }
    }

    #[test]
    fn only_a_seed_repeats_the_order() {
        let order = |seed| {
            let rotation = Rotation::new(8, seed);
            Vec::from_iter((0..64).map(|_| rotation.next(key(64))))
        };
        assert_eq!(order(Some(3)), order(Some(3)));
        assert_ne!(order(Some(3)), order(Some(4)));
        assert_ne!(order(None), order(None));
    }

    #[test]
    fn sizes_that_never_repeat_get_all_sets_in_bounded_memory() {
        let (rotation, mut counts) = (Rotation::new(4, Some(5)), [0; 4]);
        (0..40_000).for_each(|grid| counts[rotation.next(key(grid))] += 1);
        assert!(counts.iter().all(|count| (9600..10_400).contains(count)), "{counts:?}");
        assert!(lock(&rotation.state).unused.len() <= MAX_KEYS);
    }
}
