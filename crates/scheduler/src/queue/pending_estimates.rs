//! The bindings whose cycles wait for estimators, by requirements hash and by priority.

use std::{cmp::Reverse, collections::BTreeSet};

use berth_api::Uid;
use berth_scheduler_cache::QueueOrder;

#[derive(Default)]
pub struct PendingEstimateQueue {
    by_hash: BTreeSet<(u64, Uid)>,
    by_priority: BTreeSet<(Reverse<i32>, u64, Uid)>,
}

impl PendingEstimateQueue {
    pub fn insert(&mut self, uid: &Uid, order: QueueOrder, hash: u64) {
        self.by_hash.insert((hash, uid.clone()));
        self.by_priority.insert((order.priority, hash, uid.clone()));
    }

    pub fn remove(&mut self, uid: &Uid, order: QueueOrder, hash: u64) {
        self.by_hash.remove(&(hash, uid.clone()));
        self.by_priority.remove(&(order.priority, hash, uid.clone()));
    }

    pub fn find_waiting(&self, hash: u64) -> Vec<Uid> {
        let entries = self.by_hash.range((hash, Uid::default())..);
        entries.take_while(|(other, _)| *other == hash).map(|(_, uid)| uid.clone()).collect()
    }

    /// The hash that the highest-priority binding waits for, if it precedes `priority`.
    pub fn find_higher_priority(&self, priority: Reverse<i32>) -> Option<u64> {
        self.by_priority.first().filter(|(first, ..)| *first < priority).map(|&(_, hash, _)| hash)
    }
}
