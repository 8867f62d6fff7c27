//! A priority queue of timers, with at most one for each binding.

use std::{collections::BTreeSet, time::Instant};

use berth_api::Uid;
use foldhash::HashMap;

#[derive(Clone, Debug, Default)]
pub struct DeadlineQueue {
    ordered: BTreeSet<(Instant, Uid)>,
    deadlines: HashMap<Uid, Instant>,
}

impl DeadlineQueue {
    pub fn insert(&mut self, uid: &Uid, deadline: Instant) {
        self.remove(uid);
        self.deadlines.insert(uid.clone(), deadline);
        self.ordered.insert((deadline, uid.clone()));
    }

    /// Returns whether the binding had a timer.
    pub fn remove(&mut self, uid: &Uid) -> bool {
        self.deadlines.remove(uid).is_some_and(|old| self.ordered.remove(&(old, uid.clone())))
    }

    pub fn pop_expired(&mut self, now: Instant) -> Option<Uid> {
        let uid = self.ordered.first().filter(|(deadline, _)| *deadline <= now)?.1.clone();
        self.remove(&uid);
        Some(uid)
    }

    pub fn len(&self) -> usize {
        self.deadlines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.deadlines.is_empty()
    }
}
