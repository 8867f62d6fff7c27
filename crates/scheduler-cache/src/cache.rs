//! The clusters, bindings and policies, with the reservations and affinity groups that they imply.

use std::{cmp::Reverse, sync::Arc};

use berth_api::{
    Binding, Cluster, Object, Policy, PolicyOptions, PolicyRef, TargetCluster, Uid,
    feature_gates::FeatureGates,
};
use berth_engine::{
    AffinityGroup, AffinityGroupIndex, BindingReservation, CapacityIncrease, ClusterId, Demand,
    EngineOptions, Estimates, Fleet, ReservationCache, ScheduleTriggers, SchedulingSnapshot,
    is_status_patch_pending, reservation_expiry,
};
use foldhash::HashMap;
use jiff::Timestamp;

use crate::{clock::Now, deadline_queue::DeadlineQueue};

/// The order in which bindings are scheduled, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueOrder {
    /// True if the cycle is only expected to confirm the previous result.
    pub is_recheck: bool,
    pub priority: Reverse<i32>,
}

/// It contains the bindings of all schedulers, since they all use the same capacity.
#[derive(Clone, Default)]
pub struct SchedulerCache {
    options: EngineOptions,
    gates: FeatureGates,
    fleet: Fleet,
    bindings: HashMap<Uid, Arc<Binding>>,
    policies: HashMap<PolicyRef, PolicyOptions>,
    /// Scheduling results whose spec patch has not been confirmed.
    assumed: HashMap<Uid, Vec<TargetCluster>>,
    /// When a binding last gained replicas. Its `lastScheduledTime` is written only later.
    scale_up_times: HashMap<Uid, Timestamp>,
    reservations: ReservationCache,
    reservation_deadlines: DeadlineQueue,
    affinity_groups: AffinityGroupIndex,
}

impl SchedulerCache {
    pub fn new(options: EngineOptions, gates: FeatureGates) -> Self {
        Self { options, gates, ..Self::default() }
    }

    pub fn snapshot<'a>(&'a self, estimates: &'a dyn Estimates) -> SchedulingSnapshot<'a> {
        SchedulingSnapshot { fleet: &self.fleet, affinity_groups: &self.affinity_groups, estimates }
    }

    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    /// Adds or updates a cluster, and returns its previous version.
    pub fn apply_cluster(&mut self, cluster: Cluster) -> Option<Cluster> {
        let name = cluster.name().clone();
        let has_new_summary = (self.fleet.get(&name))
            .is_none_or(|old| old.status.resource_summary != cluster.status.resource_summary);
        let previous = self.fleet.apply(cluster);
        if has_new_summary {
            self.reservations.handle_summary_change(&mut self.fleet, &name);
        }
        previous
    }

    pub fn remove_cluster(&mut self, name: &str) -> Option<Cluster> {
        self.fleet.remove(name)
    }

    pub fn binding(&self, uid: &Uid) -> Option<&Arc<Binding>> {
        self.bindings.get(uid)
    }

    pub fn bindings(&self) -> impl ExactSizeIterator<Item = &Arc<Binding>> {
        self.bindings.values()
    }

    /// Adds or updates a binding. Like the next three methods, it returns the affinity groups whose
    /// clusters this changes.
    pub fn apply_binding(&mut self, binding: Binding, now: Now) -> Vec<AffinityGroup> {
        let uid = binding.metadata.uid.clone();
        let has_scaled_up = match self.bindings.get(&uid) {
            Some(old) => has_gained_replicas(&old.spec.clusters, &binding.spec.clusters),
            None => is_status_patch_pending(&binding, &self.fleet, now.time),
        };
        if has_scaled_up {
            self.scale_up_times.insert(uid.clone(), now.time);
        }
        self.bindings.insert(uid.clone(), Arc::new(binding));
        self.update_indexes(&uid, now)
    }

    pub fn remove_binding(&mut self, uid: &Uid, now: Now) -> Vec<AffinityGroup> {
        self.bindings.remove(uid);
        self.assumed.remove(uid);
        self.scale_up_times.remove(uid);
        self.update_indexes(uid, now)
    }

    /// Counts the binding on `clusters` too, while their spec patch may or may not be applied.
    pub fn assume(
        &mut self,
        uid: &Uid,
        clusters: Vec<TargetCluster>,
        now: Now,
    ) -> Vec<AffinityGroup> {
        self.assumed.insert(uid.clone(), clusters);
        self.update_indexes(uid, now)
    }

    /// Reverts [`assume`](Self::assume), so that only `spec.clusters` counts.
    pub fn forget(&mut self, uid: &Uid, now: Now) -> Vec<AffinityGroup> {
        self.assumed.remove(uid).map(|_| self.update_indexes(uid, now)).unwrap_or_default()
    }

    pub fn assumed_clusters(&self, uid: &Uid) -> Option<&[TargetCluster]> {
        self.assumed.get(uid).map(Vec::as_slice)
    }

    /// Releases the reservations that have timed out, and returns the clusters whose available
    /// resources may have increased since the last call. These accumulate, so call it periodically.
    pub fn expire(&mut self, now: Now) -> Vec<(ClusterId, CapacityIncrease)> {
        self.reservations.expire(&mut self.fleet, now.instant);
        while let Some(uid) = self.reservation_deadlines.pop_expired(now.instant) {
            self.update_reservation(&uid, now);
        }
        self.fleet.take_capacity_increases()
    }

    pub fn apply_policy(&mut self, policy: Policy) {
        self.policies.insert(policy.key(), policy.options().clone());
    }

    pub fn remove_policy(&mut self, policy: &PolicyRef) {
        self.policies.remove(policy);
    }

    /// `None` if the binding's policy is not in the cache.
    pub fn policy_options(&self, binding: &Binding) -> Option<&PolicyOptions> {
        self.policies.get(binding.policy_ref()?)
    }

    /// Zero for every binding when `PriorityBasedScheduling` is off.
    pub fn priority(&self, binding: &Binding) -> i32 {
        if self.gates.priority_scheduling { binding.spec.schedule_priority.priority } else { 0 }
    }

    pub fn queue_order(&self, binding: &Binding, now: Timestamp) -> QueueOrder {
        let triggers = ScheduleTriggers::from_binding(binding, &self.fleet, now);
        let priority = Reverse(self.priority(binding));
        QueueOrder { is_recheck: !triggers.needs_placement(), priority }
    }

    fn update_indexes(&mut self, uid: &Uid, now: Now) -> Vec<AffinityGroup> {
        self.update_reservation(uid, now);
        let Some(binding) = self.bindings.get(uid) else { return self.affinity_groups.remove(uid) };
        self.affinity_groups.set(binding, self.assumed.get(uid).map(Vec::as_slice))
    }

    fn update_reservation(&mut self, uid: &Uid, now: Now) {
        let binding = self.bindings.get(uid).filter(|_| self.gates.overcommit_protection);
        let assumed = self.assumed_clusters(uid);
        let scheduled_time = binding.and_then(|binding| match assumed {
            Some(_) => Some(now.time),
            None => binding.status.last_scheduled_time.max(self.scale_up_times.get(uid).copied()),
        });
        let expiry = scheduled_time.and_then(|time| reservation_expiry(time, now.time));
        let reservation = binding.filter(|_| expiry.is_some()).map(|binding| {
            let demand = Demand::from_binding(binding, &self.options);
            BindingReservation::new(binding, assumed.unwrap_or_default(), demand)
        });
        self.reservations.set(&mut self.fleet, uid, reservation, now.instant);
        match expiry.filter(|_| self.reservations.has_reservation(uid)) {
            Some(expiry) => self.reservation_deadlines.insert(uid, now.to_deadline(expiry)),
            None => drop(self.reservation_deadlines.remove(uid)),
        }
    }
}

fn has_gained_replicas(old: &[TargetCluster], new: &[TargetCluster]) -> bool {
    if old == new {
        return false;
    }
    let old: HashMap<_, _> = old.iter().map(|target| (&target.name, target.replicas)).collect();
    new.iter().any(|target| old.get(&target.name).is_none_or(|&count| count < target.replicas))
}
