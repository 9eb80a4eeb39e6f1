//! Every profiling context of a run, and the stage that each is at.
//!
//! A context keeps its slot for life, because the host is told the slot when the context is opened
//! and hands it back to the completion handler. This is plain data; `wait_list` adds the lock.

use std::mem;

use crate::host::Queue;

enum Slot<T> {
    Vacant,
    /// Finished, and waiting to be used again.
    Idle(T),
    /// A thread is filling in or reading the context outside the lock.
    Held(Queue),
    Running(Queue, T),
    /// Given up on. The GPU may yet write to the context, and its handler may yet fire, so
    /// neither it nor the slot is used again.
    Abandoned(Option<T>),
}

pub struct ContextArray<T> {
    slots: Vec<Slot<T>>,
    vacant: Vec<usize>,
    /// For each pool, its idle slots. The contexts of a pool can stand in for each other.
    idle: Vec<Vec<usize>>,
    /// Running slots whose handler has fired.
    signalled: Vec<usize>,
    /// Held and running slots.
    outstanding: usize,
    /// How many times a slot has stopped being outstanding.
    releases: u64,
}

impl<T> ContextArray<T> {
    pub fn new(pools: usize) -> Self {
        let idle = vec![Vec::new(); pools];
        Self { slots: vec![], vacant: vec![], idle, signalled: vec![], outstanding: 0, releases: 0 }
    }

    pub fn outstanding(&self) -> usize {
        self.outstanding
    }

    pub fn outstanding_on(&self, queue: Queue) -> usize {
        self.slots.iter().filter(|slot| slot.queue() == Some(queue)).count()
    }

    pub fn releases(&self) -> u64 {
        self.releases
    }

    /// Holds a slot for a new dispatch: an idle one of `pool` with its context, or an empty one.
    #[inline]
    pub fn hold(&mut self, pool: usize, queue: Queue) -> (usize, Option<T>) {
        let slot = self.idle[pool].pop().or_else(|| self.vacant.pop()).unwrap_or_else(|| {
            self.slots.push(Slot::Vacant);
            self.slots.len() - 1
        });
        self.outstanding += 1;
        match mem::replace(&mut self.slots[slot], Slot::Held(queue)) {
            Slot::Idle(context) => (slot, Some(context)),
            _ => (slot, None),
        }
    }

    /// Puts a context into its held slot to await its handler.
    #[inline]
    pub fn launch(&mut self, slot: usize, context: T) {
        self.slots[slot] = match self.slots[slot] {
            Slot::Held(queue) => Slot::Running(queue, context),
            _ => Slot::Abandoned(Some(context)),
        };
    }

    /// Notes that the slot's handler has fired.
    #[inline]
    pub fn signal(&mut self, slot: usize) {
        if matches!(self.slots.get(slot), Some(Slot::Running(..))) {
            self.signalled.push(slot);
        }
    }

    /// Holds a signalled slot whose context is ready to be read.
    #[inline]
    pub fn take_ready(&mut self, is_ready: impl Fn(&T) -> bool) -> Option<(usize, T)> {
        let ready = |&slot: &usize| matches!(&self.slots[slot], Slot::Running(_, c) if is_ready(c));
        let slot = self.signalled.swap_remove(self.signalled.iter().position(ready)?);
        let held = Slot::Held(self.slots[slot].queue()?);
        match mem::replace(&mut self.slots[slot], held) {
            Slot::Running(_, context) => Some((slot, context)),
            _ => None,
        }
    }

    /// Frees a held slot, leaving it empty or idle in a pool.
    #[inline]
    pub fn release(&mut self, slot: usize, kept: Option<(usize, T)>) {
        if !matches!(self.slots[slot], Slot::Held(_)) {
            self.slots[slot] = Slot::Abandoned(kept.map(|(_, context)| context));
            return;
        }
        self.outstanding -= 1;
        self.releases += 1;
        let (list, state) = match kept {
            Some((pool, context)) => (&mut self.idle[pool], Slot::Idle(context)),
            None => (&mut self.vacant, Slot::Vacant),
        };
        list.push(slot);
        self.slots[slot] = state;
    }

    /// Gives up on what is outstanding on one queue, or on all, and visits what was running.
    pub fn abandon(&mut self, only: Option<Queue>, mut visit: impl FnMut(&T)) {
        for slot in &mut self.slots {
            if slot.queue().is_some_and(|queue| only.is_none_or(|only| only == queue)) {
                self.outstanding -= 1;
                self.releases += 1;
                if let Slot::Running(_, context) = mem::replace(slot, Slot::Abandoned(None)) {
                    *slot = Slot::Abandoned(Some(context));
                }
                if let Slot::Abandoned(Some(context)) = slot {
                    visit(context);
                }
            }
        }
        self.signalled.retain(|&slot| matches!(self.slots[slot], Slot::Running(..)));
    }

    pub fn take_idle(&mut self) -> Vec<T> {
        let mut contexts = Vec::new();
        for slot in self.idle.iter_mut().flat_map(mem::take) {
            if let Slot::Idle(context) = mem::replace(&mut self.slots[slot], Slot::Vacant) {
                contexts.push(context);
            }
            self.vacant.push(slot);
        }
        contexts
    }
}

impl<T> Slot<T> {
    /// The queue of an outstanding slot.
    fn queue(&self) -> Option<Queue> {
        match self {
            Self::Held(queue) | Self::Running(queue, _) => Some(*queue),
            _ => None,
        }
    }
}
