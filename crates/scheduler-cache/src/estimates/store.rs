//! The estimates by requirements hash and cluster, and the limit on pending calls.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use berth_api::Name;
use berth_node_estimator::{EstimateRequest, MemberSnapshot};
use foldhash::{HashMap, HashSet};

use super::messages::{EstimateChange, EstimatorCall};

/// Counted from the last response for a requirements hash. With a TTL for each estimate, one could
/// expire whenever another is pending, and the cycle would never complete.
const ESTIMATE_TTL: Duration = Duration::from_secs(2);
/// Further requests wait in the backlog. Calls that queued in this process would time out, and
/// open the circuits of healthy estimators.
const MAX_PENDING_CALLS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CachedEstimate {
    Pending,
    /// `None` falls back to the cluster's resource summary and models.
    Complete(Option<u32>),
}

/// The estimates for one requirements hash.
#[derive(Clone, Default)]
struct EstimateSet {
    by_cluster: HashMap<Name, CachedEstimate>,
    pending_calls: usize,
    expires_at: Option<Instant>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct BacklogEntry {
    priority: i32,
    sequence: Reverse<u64>,
    requirements_hash: u64,
    call_count: usize,
}

#[derive(Clone, Default)]
pub struct EstimateStore {
    pub unsent_calls: Vec<EstimatorCall>,
    pub changes: VecDeque<EstimateChange>,
    sets: HashMap<u64, EstimateSet>,
    pending_calls: usize,
    /// The calls that requests released from the backlog are about to make.
    reserved_calls: usize,
    backlog: BinaryHeap<BacklogEntry>,
    backlog_hashes: HashSet<u64>,
    backlog_sequence: u64,
}

impl EstimateStore {
    pub fn get(&self, requirements_hash: u64, cluster: &Name) -> Option<CachedEstimate> {
        self.sets.get(&requirements_hash)?.by_cluster.get(cluster).copied()
    }

    /// Caches an estimate that was computed from a report.
    pub fn insert(&mut self, requirements_hash: u64, cluster: &Name, replicas: u32, now: Instant) {
        let set = self.sets.entry(requirements_hash).or_default();
        set.expires_at.get_or_insert(now + ESTIMATE_TTL);
        set.by_cluster.insert(cluster.clone(), CachedEstimate::Complete(Some(replicas)));
    }

    /// Queues a call to each of `clusters`. At `MAX_PENDING_CALLS`, it adds the request to the
    /// backlog instead, from which it is released by an [`EstimateChange::Ready`].
    pub fn queue_calls(
        &mut self,
        requirements_hash: u64,
        request: &Arc<EstimateRequest>,
        clusters: BTreeSet<Name>,
        priority: i32,
    ) {
        let call_count = clusters.len();
        self.reserved_calls = self.reserved_calls.saturating_sub(call_count);
        if self.pending_calls < MAX_PENDING_CALLS {
            let set = self.sets.entry(requirements_hash).or_default();
            set.pending_calls += call_count;
            self.pending_calls += call_count;
            for cluster in clusters {
                set.by_cluster.insert(cluster.clone(), CachedEstimate::Pending);
                let request = request.clone();
                self.unsent_calls.push(EstimatorCall { cluster, requirements_hash, request });
            }
        } else if self.backlog_hashes.insert(requirements_hash) {
            self.backlog_sequence += 1;
            let sequence = Reverse(self.backlog_sequence);
            self.backlog.push(BacklogEntry { priority, sequence, requirements_hash, call_count });
        }
    }

    pub fn complete(&mut self, hash: u64, cluster: &Name, replicas: Option<u32>, now: Instant) {
        if let Some(set) = self.sets.get_mut(&hash)
            && let Some(estimate @ CachedEstimate::Pending) = set.by_cluster.get_mut(cluster)
        {
            *estimate = CachedEstimate::Complete(replicas);
            set.expires_at = Some(now + ESTIMATE_TTL);
            set.pending_calls -= 1;
            self.pending_calls -= 1;
            self.changes.extend((set.pending_calls == 0).then_some(EstimateChange::Ready(hash)));
            self.release_backlog();
        }
    }

    /// Completes the pending calls to `cluster` as failed, without waiting for their timeouts.
    pub fn fail_pending(&mut self, cluster: &Name, now: Instant) {
        for requirements_hash in self.sets.keys().copied().collect::<Vec<_>>() {
            self.complete(requirements_hash, cluster, None, now);
        }
    }

    pub fn invalidate(&mut self, requirements_hash: u64) {
        if self.sets.get(&requirements_hash).is_some_and(|set| set.pending_calls == 0) {
            self.sets.remove(&requirements_hash);
        }
    }

    pub fn invalidate_cluster(&mut self, cluster: Name, previous: Option<Arc<MemberSnapshot>>) {
        for set in self.sets.values_mut() {
            if set.by_cluster.get(&cluster) != Some(&CachedEstimate::Pending) {
                set.by_cluster.remove(&cluster);
            }
        }
        self.changes
            .push_back(EstimateChange::ClusterChanged { cluster, previous_report: previous });
    }

    pub fn expire(&mut self, now: Instant) {
        self.sets.retain(|_, set| set.pending_calls > 0 || Some(now) < set.expires_at);
        // A released request makes no calls if its binding has been deleted.
        self.reserved_calls = 0;
        self.release_backlog();
    }

    fn release_backlog(&mut self) {
        while self.pending_calls + self.reserved_calls < MAX_PENDING_CALLS
            && let Some(entry) = self.backlog.pop()
        {
            self.backlog_hashes.remove(&entry.requirements_hash);
            self.reserved_calls += entry.call_count;
            self.changes.push_back(EstimateChange::Ready(entry.requirements_hash));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{CachedEstimate::*, EstimateChange::Ready, *};

    #[test]
    fn estimates_expire_one_ttl_after_the_last_response() {
        let (mut store, start) = (EstimateStore::default(), Instant::now());
        let [fast, slow] = ["fast", "slow"].map(Name::from);
        store.queue_calls(7, &Arc::default(), [fast.clone(), slow.clone()].into(), 0);
        assert_eq!(store.unsent_calls.len(), 2);
        store.complete(7, &fast, Some(5), start);
        store.expire(start + 2 * ESTIMATE_TTL);
        assert_eq!((store.changes.pop_front(), store.get(7, &slow)), (None, Some(Pending)));
        store.fail_pending(&slow, start + 2 * ESTIMATE_TTL);
        store.expire(start + 2 * ESTIMATE_TTL);
        assert_eq!(store.changes, [Ready(7)]);
        assert_eq!(store.get(7, &fast), Some(Complete(Some(5))));
        store.expire(start + 3 * ESTIMATE_TTL);
        assert_eq!(store.get(7, &fast), None);
    }

    #[test]
    fn backlog_is_released_in_priority_order() {
        let (mut store, now) = (EstimateStore::default(), Instant::now());
        let clusters: BTreeSet<_> = (0..MAX_PENDING_CALLS).map(|n| n.to_string().into()).collect();
        for (requirements_hash, priority) in [(1, 0), (2, 0), (3, 9)] {
            store.queue_calls(requirements_hash, &Arc::default(), clusters.clone(), priority);
            assert_eq!(store.unsent_calls.len(), MAX_PENDING_CALLS);
        }
        store.complete(1, &"0".into(), Some(1), now);
        assert_eq!(store.changes, [Ready(3)]);
        store.expire(now);
        assert_eq!(store.changes, [Ready(3), Ready(2)]);
    }
}
