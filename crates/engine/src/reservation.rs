//! Reservations: resources of assigned replicas that a cluster's summary does not count yet.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use berth_api::{Binding, Name, Resources, TargetCluster, Uid};
use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use crate::{Demand, Fleet, ScheduleTriggers};

/// How long after it was scheduled a binding reserves the replicas that members do not report.
const RESERVATION_WINDOW: SignedDuration = SignedDuration::from_mins(5);
/// Maximum time that reported replicas stay reserved while the cluster's summary is unchanged.
pub const RESERVATION_GRACE_PERIOD: Duration = Duration::from_secs(15);

/// The end of the reservation window that starts at `scheduled_at`, unless it has passed.
pub fn reservation_expiry(scheduled_at: Timestamp, now: Timestamp) -> Option<Timestamp> {
    scheduled_at.checked_add(RESERVATION_WINDOW).ok().filter(|expiry| *expiry > now)
}

/// Whether a scheduler has patched the spec but not the status, so `lastScheduledTime` is stale.
pub fn is_status_patch_pending(binding: &Binding, fleet: &Fleet, now: Timestamp) -> bool {
    let Binding { metadata, spec, status, .. } = binding;
    let is_stale = (1..metadata.generation).contains(&status.scheduler_observed_generation);
    let is_spec_patched =
        || !ScheduleTriggers::from_binding(binding, fleet, now).needs_spec_patch();
    !spec.clusters.is_empty()
        && (status.last_scheduled_time.is_none() || (is_stale && is_spec_patched()))
}

/// One binding's replicas on each cluster that `status.aggregatedStatus` does not report yet.
#[derive(Clone, Debug)]
pub struct BindingReservation {
    demand: Demand,
    /// Sorted by cluster name.
    clusters: Vec<ClusterReservation>,
}

#[derive(Clone, Debug)]
struct ClusterReservation {
    name: Name,
    assigned: u32,
    reported: u32,
}

impl ClusterReservation {
    fn reserved(&self) -> u32 {
        self.assigned.saturating_sub(self.reported)
    }
}

impl BindingReservation {
    /// The patch of an `assumed` placement may fail, so each cluster reserves the larger of its
    /// current and assumed replicas.
    pub fn new(binding: &Binding, assumed: &[TargetCluster], demand: Demand) -> Self {
        let pods_per_replica =
            if demand.is_component_set() { demand.unit_resources.get(Resources::PODS) } else { 1 };
        let reserve = |target: &TargetCluster| {
            let assigned = demand.normalize_replicas(target.replicas);
            let status = binding.status.aggregated_status_for(&target.name);
            let reported = status.map_or(0, |status| match status.replicas() {
                Some(pods) => (i64::from(pods) / pods_per_replica) as u32,
                None if status.is_healthy() => assigned,
                None => 0,
            });
            ClusterReservation { name: target.name.clone(), assigned, reported }
        };
        let targets = binding.spec.clusters.iter().chain(assumed);
        let mut clusters: Vec<_> = targets.map(reserve).collect();
        clusters.retain(|cluster| cluster.assigned > 0);
        clusters.sort_unstable_by(|a, b| a.name.cmp(&b.name).then(b.assigned.cmp(&a.assigned)));
        clusters.dedup_by(|a, b| a.name == b.name);
        clusters.shrink_to_fit();
        Self { demand, clusters }
    }

    fn get_cluster(&self, name: &Name) -> Option<&ClusterReservation> {
        self.clusters.get(self.clusters.binary_search_by(|cluster| cluster.name.cmp(name)).ok()?)
    }

    /// The replicas that each cluster reserves beyond those of `other` with the same requirements.
    fn difference(&self, other: Option<&Self>) -> impl Iterator<Item = (&ClusterReservation, u32)> {
        let hash = self.demand.requirements_hash();
        let other = other.filter(|other| other.demand.requirements_hash() == hash);
        self.clusters.iter().filter_map(move |cluster| {
            let common = other.and_then(|other| other.get_cluster(&cluster.name));
            let replicas = cluster.reserved().saturating_sub(common.map_or(0, |c| c.reserved()));
            (replicas > 0).then_some((cluster, replicas))
        })
    }
}

/// Keeps the fleet's reserved resources equal to the sum of all reservations.
#[derive(Clone, Debug, Default)]
pub struct ReservationCache {
    by_uid: HashMap<Uid, BindingReservation>,
    /// By cluster, oldest first: the deadline, demand and count of newly reported replicas.
    in_grace_period: HashMap<Name, VecDeque<(Instant, Demand, u32)>>,
}

impl ReservationCache {
    /// Replaces the reservation of the binding `uid`.
    pub fn set(
        &mut self,
        fleet: &mut Fleet,
        uid: &Uid,
        new: Option<BindingReservation>,
        now: Instant,
    ) {
        let old = self.by_uid.remove(uid);
        // Only differences are applied to the fleet, because a release requeues bindings.
        if let Some(new) = &new {
            for (cluster, added) in new.difference(old.as_ref()) {
                fleet.reserve(&cluster.name, &new.demand, added.into());
            }
        }
        if let Some(old) = &old {
            for (cluster, removed) in old.difference(new.as_ref()) {
                let updated = new.as_ref().and_then(|new| new.get_cluster(&cluster.name));
                let reported = updated.map_or(0, |updated| updated.reported.min(updated.assigned));
                let newly_reported = reported.saturating_sub(cluster.reported).min(removed);
                if newly_reported > 0 {
                    let entry =
                        (now + RESERVATION_GRACE_PERIOD, old.demand.clone(), newly_reported);
                    self.in_grace_period.entry(cluster.name.clone()).or_default().push_back(entry);
                }
                if removed > newly_reported {
                    fleet.reserve(&cluster.name, &old.demand, -i64::from(removed - newly_reported));
                }
            }
        }
        if let Some(new) = new.filter(|new| new.clusters.iter().any(|c| c.reserved() > 0)) {
            self.by_uid.insert(uid.clone(), new);
        }
    }

    pub fn has_reservation(&self, uid: &Uid) -> bool {
        self.by_uid.contains_key(uid)
    }

    /// Releases the reported replicas on `cluster`, which its new resource summary counts.
    pub fn handle_summary_change(&mut self, fleet: &mut Fleet, cluster: &Name) {
        for (_, demand, replicas) in self.in_grace_period.remove(cluster).unwrap_or_default() {
            fleet.reserve(cluster, &demand, -i64::from(replicas));
        }
    }

    /// Releases the reported replicas whose grace period has ended.
    pub fn expire(&mut self, fleet: &mut Fleet, now: Instant) {
        self.in_grace_period.retain(|cluster, queue| {
            while let Some((_, demand, replicas)) = queue.pop_front_if(|(end, ..)| *end <= now) {
                fleet.reserve(cluster, &demand, -i64::from(replicas));
            }
            !queue.is_empty()
        });
    }
}
