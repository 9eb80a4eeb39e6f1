//! Divides a run among several tasks, each of which reads some of its ranks.

use std::collections::BTreeSet;

/// One task's share of some keys, such as ranks. The different keys go to the tasks in turn.
pub fn share_of<K: Ord>(keys: impl Iterator<Item = K>, task: u32, tasks: u32) -> BTreeSet<K> {
    BTreeSet::from_iter(keys).into_iter().skip(task as usize).step_by(tasks as usize).collect()
}

/// Keeps the items whose key is in the task's share. `key` gets an item's place too.
pub fn keep<T, K: Ord>(
    items: &mut Vec<T>,
    (task, tasks): (u32, u32),
    key: impl Fn(usize, &T) -> K,
) {
    let keys: Vec<_> = items.iter().enumerate().map(|(at, item)| key(at, item)).collect();
    let (own, mut keys) = (share_of(keys.iter(), task, tasks), keys.iter());
    items.retain(|_| keys.next().is_some_and(|key| own.contains(key)));
}
