//! Deschedules replicas whose pods fit no node in their cluster.

use std::{collections::BTreeMap, time::Duration};

use berth_api::{Binding, Name, TargetCluster};
use jiff::Timestamp;

use crate::{context::*, progress::*, skip_reason::*};

/// The default of `--unschedulable-threshold`.
pub const DEFAULT_UNSCHEDULABLE_THRESHOLD: Duration = Duration::from_mins(5);
/// Replicas that become unschedulable this soon after a rebalancing are attributed to it.
const REBALANCE_ATTRIBUTION_WINDOW: Duration = Duration::from_hours(1);

/// A number of replicas for each cluster.
type ReplicaCounts = Vec<(Name, u32)>;
type ReductionPlan = SkipResult<ReplicaReduction>;
/// When replicas were last descheduled from each cluster.
type DescheduleTimes = BTreeMap<Name, Timestamp>;

/// Lowers counts in `spec.clusters`, so that the scheduler assigns the difference elsewhere.
#[derive(Clone, Debug)]
pub struct ReplicaReduction {
    /// The new `spec.clusters`.
    pub clusters: Vec<TargetCluster>,
    pub removed: ReplicaCounts,
    /// The simulated result of the scheduler's next cycle.
    pub expected: Vec<TargetCluster>,
}

/// The clusters that have unready replicas, with their number.
pub fn unready_replicas(binding: &Binding) -> impl Iterator<Item = (&Name, u32)> {
    let targets = binding.spec.clusters.iter().filter(|_| binding.spec.has_replica_count());
    targets
        .map(|target| (&target.name, target.replicas - ready_replicas(binding, target)))
        .filter(|(_, count)| *count > 0)
}

fn ready_replicas(binding: &Binding, target: &TargetCluster) -> u32 {
    let item = binding.status.aggregated_status_for(&target.name);
    item.map_or(0, |item| item.ready_replicas()).min(target.replicas)
}

/// The value of `berth/stuck-on` after the `removed` replicas are descheduled.
pub fn format_stuck_on(binding: &Binding, removed: &[(Name, u32)], now: Timestamp) -> String {
    let entries = merge_stuck_on(binding, removed, now).into_iter();
    entries.map(|(cluster, time)| format!("{cluster}={time:.0}")).collect::<Vec<_>>().join(",")
}

fn merge_stuck_on(binding: &Binding, removed: &[(Name, u32)], now: Timestamp) -> DescheduleTimes {
    let added = removed.iter().map(|(cluster, _)| (cluster.clone(), now));
    binding.unschedulable_clusters().iter().cloned().chain(added).collect()
}

impl DeschedulingContext<'_> {
    /// How to deschedule the binding's unschedulable replicas; `None` if it has none. `count_pods`
    /// returns the number of unschedulable pods in a cluster, or `None` without an estimator.
    pub fn evaluate_unschedulable(
        &self,
        count_pods: impl Fn(&Name) -> Option<u32>,
    ) -> Option<SkipResult<ReplicaReduction>> {
        let unschedulable = self.count_unschedulable(&count_pods);
        if !unschedulable.is_empty() {
            return Some(self.plan_reduction(&unschedulable));
        }
        // A kind that reports no replica count always appears unready.
        let (cluster, _) = unready_replicas(self.binding).find(|(name, _)| {
            count_pods(name).is_none() && self.reported_replicas(name).is_some()
        })?;
        Some(Err(SkipReason::NoEstimator { cluster: cluster.clone() }))
    }

    /// The rollback of a rebalancing whose new replicas are unschedulable. The old replicas are
    /// still running, so it needs neither the policy's opt-in nor free capacity.
    pub fn evaluate_rollback(&self, count_pods: impl Fn(&Name) -> Option<u32>) -> Option<Rollback> {
        let unschedulable = self.count_unschedulable(count_pods);
        unschedulable.first()?;
        let (mut clusters, removed) = self.remove_replicas(&unschedulable, u32::MAX);
        clusters.retain(|target| target.replicas > 0);
        let cause = RollbackCause::UnschedulableReplicas(removed.clone());
        let rollback = Rollback::new(self.binding, clusters, cause);
        rollback.task_indexes.first()?;

        // With no eviction task, a cluster that the next cycle drops loses its replicas at once.
        let mut patched = self.patch_clusters(rollback.clusters.clone(), &removed);
        patched.spec.reschedule_triggered_at.take_if(|_| rollback.removes_trigger);
        let (tasks, indexes) = (&mut patched.spec.graceful_eviction_tasks, &rollback.task_indexes);
        let restored: Vec<_> = indexes.iter().rev().map(|&index| tasks.remove(index)).collect();
        let expected = self.simulate(&patched)?.clusters;
        let keeps_all = restored.iter().all(|task| replicas_in(&expected, &task.from_cluster) > 0);
        keeps_all.then_some(rollback)
    }

    /// Whether `berth/stuck-on` is no longer needed. It stays if a rebalancing caused an entry:
    /// otherwise rebalancing and descheduling would alternate forever.
    pub fn can_clear_stuck_on(&self, unschedulable_threshold: Duration) -> bool {
        let (binding, entries) = (self.binding, self.binding.unschedulable_clusters());
        let window = unschedulable_threshold + REBALANCE_ATTRIBUTION_WINDOW;
        let is_caused_by_rebalance = |(_, time): &(Name, Timestamp)| {
            let elapsed = binding.rebalanced_at().map(|start| time.duration_since(start));
            elapsed.is_some_and(|elapsed| !elapsed.is_negative() && elapsed.unsigned_abs() < window)
        };
        !entries.is_empty()
            && self.check_settled().is_ok()
            && unready_replicas(binding).next().is_none()
            && is_ready(binding)
            && !entries.iter().any(is_caused_by_rebalance)
    }

    fn reported_replicas(&self, cluster: &Name) -> Option<u32> {
        self.binding.status.aggregated_status_for(cluster)?.replicas()
    }

    fn is_in_stuck_on(&self, cluster: &Name) -> bool {
        self.binding.unschedulable_clusters().iter().any(|(name, _)| name == cluster)
    }

    /// A copy of the binding on `clusters`, with the clusters of `removed` in `berth/stuck-on`.
    fn patch_clusters(&self, clusters: Vec<TargetCluster>, removed: &[(Name, u32)]) -> Binding {
        let mut patched = self.binding.clone();
        patched.spec.clusters = clusters;
        let stuck_on = merge_stuck_on(self.binding, removed, self.now);
        patched.set_unschedulable_clusters(stuck_on.into_iter().collect());
        patched
    }

    /// The counts from `count_pods`, capped at each cluster's unready replicas.
    fn count_unschedulable(&self, count_pods: impl Fn(&Name) -> Option<u32>) -> ReplicaCounts {
        unready_replicas(self.binding)
            .filter_map(|(name, unready)| Some((name.clone(), count_pods(name)?.min(unready))))
            .filter(|(_, count)| *count > 0)
            .collect()
    }

    fn plan_reduction(&self, unschedulable: &[(Name, u32)]) -> ReductionPlan {
        let (spec, resource) = (&self.binding.spec, &self.binding.spec.resource);
        let placement = spec.placement.as_ref().ok_or(SkipReason::FixedStrategy)?;
        if !self.engine.assignment_properties(&placement.parsed).is_capacity_aware {
            return Err(SkipReason::FixedStrategy);
        }
        let is_stateless =
            resource.kind == "Deployment" && resource.api_version.starts_with("apps/");
        if !self.policy_options.deschedule_stuck()?.unwrap_or(is_stateless) {
            return Err(SkipReason::NoStuckConsent { kind: resource.kind.clone() });
        }
        self.check_settled()?;
        // Until the member has scaled down, its estimator still counts the descheduled pods.
        let is_scaling_down = |(name, _): &(Name, u32)| {
            self.is_in_stuck_on(name)
                && self.reported_replicas(name) > Some(replicas_in(&spec.clusters, name))
        };
        if unschedulable.iter().any(is_scaling_down) {
            return Err(SkipReason::NotSettled);
        }

        // Binary search for the largest number of replicas that fit elsewhere.
        let total = unschedulable.iter().fold(0, |sum, (_, count)| count.saturating_add(sum));
        let mut best = self.simulate_reduction(unschedulable, total);
        let (mut feasible, mut infeasible) = (0, if best.is_ok() { 0 } else { total });
        while feasible + 1 < infeasible {
            let middle = feasible.midpoint(infeasible);
            match self.simulate_reduction(unschedulable, middle) {
                Ok(reduction) => (feasible, best) = (middle, Ok(reduction)),
                Err(_) => infeasible = middle,
            }
        }
        let best = best?;
        let loses_replicas = |(name, _): &(Name, u32)| {
            replicas_in(&best.expected, name) < replicas_in(&spec.clusters, name)
        };
        let has_moved = unschedulable.iter().any(loses_replicas);
        if has_moved { Ok(best) } else { Err(SkipReason::NowhereElse) }
    }

    /// `spec.clusters` without up to `limit` of the `unschedulable` replicas, and those removed.
    fn remove_replicas(
        &self,
        unschedulable: &[(Name, u32)],
        mut limit: u32,
    ) -> (Vec<TargetCluster>, ReplicaCounts) {
        let (mut clusters, mut removed) = (self.binding.spec.clusters.clone(), Vec::new());
        for target in &mut clusters {
            let entry = unschedulable.iter().find(|(name, _)| *name == target.name);
            let count = entry.map_or(0, |(_, count)| limit.min(*count));
            target.replicas -= count;
            limit -= count;
            removed.extend((count > 0).then(|| (target.name.clone(), count)));
        }
        (clusters, removed)
    }

    fn simulate_reduction(&self, unschedulable: &[(Name, u32)], limit: u32) -> ReductionPlan {
        let (clusters, removed) = self.remove_replicas(unschedulable, limit);
        let patched = self.patch_clusters(clusters, &removed);
        let expected = self.simulate(&patched).ok_or(SkipReason::NowhereElse)?.clusters;
        let current_clusters = &self.binding.spec.clusters;
        let stuck_on = self.binding.unschedulable_clusters().iter().map(|(name, _)| name);
        for cluster in unschedulable.iter().map(|(name, _)| name).chain(stuck_on) {
            if replicas_in(&expected, cluster) > replicas_in(current_clusters, cluster) {
                return Err(match self.is_in_stuck_on(cluster) {
                    true => SkipReason::WouldBounce { cluster: cluster.clone() },
                    false => SkipReason::NowhereElse,
                });
            }
        }
        for target in current_clusters {
            if replicas_in(&expected, &target.name) < ready_replicas(self.binding, target) {
                return Err(SkipReason::WouldDisrupt { cluster: target.name.clone() });
            }
        }
        Ok(ReplicaReduction { clusters: patched.spec.clusters, removed, expected })
    }
}
