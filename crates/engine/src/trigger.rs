//! Whether a binding needs a scheduling cycle, and why.

use std::fmt;

use berth_api::{Binding, GracefulEvictionTask, Strategy};
use jiff::Timestamp;

use crate::Fleet;

/// All reasons to schedule a binding. The default has none, and yields the current placement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScheduleTriggers {
    placement_changed: bool,
    replicas_changed: bool,
    reschedule_triggered: bool,
    cluster_removed: bool,
    reschedules_on_cluster_change: bool,
    not_scheduled: bool,
    has_new_eviction: bool,
    has_no_clusters: bool,
    was_scheduled_before: bool,
}

impl ScheduleTriggers {
    /// `fleet` must be fully synced, because a cluster that is missing from it counts as removed.
    pub fn from_binding(binding: &Binding, fleet: &Fleet, now: Timestamp) -> Self {
        let (spec, status) = (&binding.spec, &binding.status);
        let Some(placement) = &spec.placement else { return Self::default() };
        // The API defines what the counts in `spec.clusters` mean, whichever plugin wrote them.
        let is_duplicated = placement.parsed.strategy() == Strategy::Duplicated;
        let expected = if spec.has_replica_count() { u64::from(spec.replicas) } else { 0 };
        let mut counts = spec.clusters.iter().map(|target| u64::from(target.replicas));
        let counts_differ = match is_duplicated {
            true => counts.any(|count| count != expected),
            false => counts.sum::<u64>() != expected,
        };
        let term = &status.scheduler_observing_affinity_name;
        let has_no_clusters = spec.clusters.is_empty();
        let mut clusters = spec.clusters.iter().map(|target| fleet.get(&target.name));
        Self {
            placement_changed: (binding.applied_placement())
                .is_none_or(|applied| applied.differs_from(&placement.hash, term)),
            replicas_changed: counts_differ || (has_no_clusters && !spec.components.is_empty()),
            reschedule_triggered: binding.pending_trigger().is_some_and(|time| time <= now),
            cluster_removed: clusters.any(|cluster| cluster.is_none_or(|c| c.is_terminating())),
            reschedules_on_cluster_change: is_duplicated || !spec.is_workload(),
            not_scheduled: !status.is_scheduled(),
            has_new_eviction: has_new_eviction_task(binding),
            has_no_clusters,
            was_scheduled_before: status.last_scheduled_time.is_some() || !has_no_clusters,
        }
    }

    pub fn needs_cycle(self) -> bool {
        self.requests_change() || self.reschedules_on_cluster_change || self.not_scheduled
    }

    /// Whether the cycle is more than the re-evaluation of a scheduled binding.
    pub fn needs_placement(self) -> bool {
        self.needs_cycle() && (self.not_scheduled || !self.is_reevaluation())
    }

    /// True for Duplicated bindings and for resources that are not workloads.
    pub fn reschedules_on_cluster_change(self) -> bool {
        self.reschedules_on_cluster_change
    }

    /// A fresh cycle starts from the first affinity term and reassigns all replicas.
    pub fn is_fresh(self) -> bool {
        self.reschedule_triggered
    }

    /// Whether Karmada's metrics count the cycle as a `ScaleSchedule`.
    pub fn is_scale_schedule(self) -> bool {
        self.replicas_changed && !self.placement_changed
    }

    pub(crate) fn needs_spec_patch(self) -> bool {
        self.replicas_changed || self.placement_changed
    }

    fn requests_change(self) -> bool {
        self.needs_spec_patch() || self.reschedule_triggered || self.cluster_removed
    }

    /// Whether a running binding is scheduled only because the clusters may have changed.
    pub(crate) fn is_reevaluation(self) -> bool {
        self.reschedules_on_cluster_change
            && !(self.requests_change() || self.has_no_clusters || self.has_new_eviction)
    }

    /// Whether the current placement is the result.
    pub(crate) fn is_up_to_date(self) -> bool {
        !(self.reschedules_on_cluster_change
            || self.requests_change()
            || (self.has_no_clusters && self.not_scheduled))
    }

    /// Whether a running workload scales or has lost a cluster, so that `Unschedulable` would cost
    /// replicas. A cluster that a changed placement filters out is not lost: it keeps its replicas.
    pub(crate) fn is_scale_or_failover(self, has_infeasible_cluster: bool) -> bool {
        let is_failover = self.cluster_removed
            || self.has_new_eviction
            || ((has_infeasible_cluster || self.has_no_clusters) && !self.placement_changed);
        self.was_scheduled_before && (self.replicas_changed || is_failover)
    }
}

/// An eviction task can remain indefinitely, so it only triggers the first cycle after it.
fn has_new_eviction_task(Binding { metadata, spec, status, .. }: &Binding) -> bool {
    let is_new = |task: &GracefulEvictionTask| {
        let times = task.creation_timestamp.zip(status.last_scheduled_time);
        times.is_none_or(|(created, scheduled)| created >= scheduled)
    };
    status.scheduler_observed_generation != metadata.generation
        && spec.graceful_eviction_tasks.iter().any(is_new)
}

/// The most significant trigger.
impl fmt::Display for ScheduleTriggers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let handles_eviction = self.replicas_changed || self.reschedules_on_cluster_change;
        f.write_str(match self {
            Self { placement_changed: true, was_scheduled_before: false, .. } => "new binding",
            Self { placement_changed: true, .. } => "placement changed",
            Self { reschedule_triggered: true, .. } => "reschedule triggered",
            Self { cluster_removed: true, .. } => "a cluster left the fleet",
            Self { has_new_eviction: true, .. } if handles_eviction => "evicted from a cluster",
            Self { not_scheduled: true, has_no_clusters: true, .. } => "not scheduled yet",
            Self { replicas_changed: true, .. } => "replicas changed",
            Self { not_scheduled: true, .. } => "not marked as scheduled",
            Self { reschedules_on_cluster_change: true, .. } => "re-evaluated on cluster changes",
            _ => "up to date",
        })
    }
}
