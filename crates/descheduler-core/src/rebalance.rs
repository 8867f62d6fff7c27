//! Plans a fresh reschedule that resolves a [`Violation`].

use std::time::Duration;

use berth_api::{Binding, GracefulEvictionTask, Name, TargetCluster};
use berth_engine::{Assignment, are_same_clusters};
use jiff::{SignedDuration, Timestamp};

use crate::{context::*, skip_reason::*, violation::*};

/// The default of `--rebalance-cool-down`.
pub const DEFAULT_REBALANCE_COOL_DOWN: Duration = Duration::from_mins(30);
/// A trigger is backdated by this much, so that it is also due by the scheduler's clock.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Debug)]
pub struct Rebalance {
    /// How long the violation must last first: the policy's `berth/rebalance-after`.
    pub delay: Duration,
    /// The new `spec.rescheduleTriggeredAt`.
    pub trigger_time: Timestamp,
    /// The clusters that lose all their replicas. Each gets a graceful eviction task.
    pub evicted: Vec<TargetCluster>,
    /// The new `spec.clusters`.
    pub retained: Vec<TargetCluster>,
    /// The simulated result of the reschedule.
    pub expected: Vec<TargetCluster>,
}

impl Rebalance {
    /// The clusters whose replica counts change, possibly repeated.
    pub fn affected_clusters(&self) -> impl Iterator<Item = &Name> {
        let targets = self.evicted.iter().chain(&self.retained).chain(&self.expected);
        let is_unchanged = |t| self.retained.contains(t) && self.expected.contains(t);
        targets.filter(move |&target| !is_unchanged(target)).map(|target| &target.name)
    }
}

/// Fails if the last rebalancing of `binding` started within `period` of `now`.
pub fn check_cool_down(binding: &Binding, period: Duration, now: Timestamp) -> SkipResult<()> {
    let is_recent = |start| now.duration_since(start).unsigned_abs() < period;
    let is_cooling_down = binding.rebalanced_at().is_some_and(is_recent);
    if is_cooling_down { Err(SkipReason::CoolingDown { period }) } else { Ok(()) }
}

impl DeschedulingContext<'_> {
    /// The binding's most severe violation, if any, with the rebalancing that resolves it.
    pub fn evaluate_rebalance(&self) -> Option<(Violation, SkipResult<Rebalance>)> {
        let binding = self.binding;
        let placement = &binding.spec.placement.as_ref()?.parsed;
        let last_scheduled_time = binding.status.last_scheduled_time?;
        // The scheduler is about to change the clusters, which may resolve the violation.
        if self.triggers_for(binding).needs_placement() {
            return None;
        }
        let detector = ViolationDetector::new(self, placement);
        let candidates = detector.find_candidates();
        let most_severe = *candidates.first()?;

        let earliest = last_scheduled_time.checked_add(SignedDuration::from_secs(1)).ok()?;
        let trigger_second = earliest.max(self.now - CLOCK_SKEW).as_second();
        let trigger_time =
            Timestamp::from_second(trigger_second).ok().filter(|time| *time <= self.now)?;
        let mut patched = binding.clone();
        patched.spec.reschedule_triggered_at = Some(trigger_time);
        // The scheduler avoids the clusters in `berth/stuck-on`, which would hide the violation.
        patched.set_unschedulable_clusters(Box::default());
        if let Some(fresh) = self.simulate(&patched)
            && let in_use = self.clusters_in_use(&fresh.clusters)
            && !are_same_clusters(&in_use, &self.clusters_in_use(&binding.spec.clusters))
            && let Some(violation) =
                candidates.into_iter().find(|candidate| detector.is_resolved_by(*candidate, &fresh))
        {
            let resolves = |assignment: &Assignment| detector.is_resolved_by(violation, assignment);
            return Some((violation, self.plan_rebalance(patched, &fresh.clusters, resolves)));
        }
        // Running on a later term because the earlier ones are full is what the policy intends.
        matches!(most_severe, Violation::AffinityMismatch | Violation::TooFewSpreadGroups)
            .then_some((most_severe, Err(SkipReason::NoBetterPlacement)))
    }

    /// False for the empty entries that `--enable-empty-workload-propagation` keeps.
    fn is_in_use(&self, target: &TargetCluster) -> bool {
        target.replicas > 0 || !self.binding.spec.has_replica_count()
    }

    fn clusters_in_use(&self, targets: &[TargetCluster]) -> Vec<TargetCluster> {
        targets.iter().filter(|target| self.is_in_use(target)).cloned().collect()
    }

    fn plan_rebalance(
        &self,
        mut patched: Binding,
        fresh_clusters: &[TargetCluster],
        resolves_violation: impl Fn(&Assignment) -> bool,
    ) -> SkipResult<Rebalance> {
        let delay = self.policy_options.rebalance_after()?.ok_or(SkipReason::NoRebalanceConsent)?;
        self.check_settled()?;
        let is_retained = |current: &TargetCluster, new: &[TargetCluster]| {
            let mut in_use = new.iter().filter(|target| self.is_in_use(target));
            !self.is_in_use(current) || in_use.any(|target| target.name == current.name)
        };
        let current_clusters = &self.binding.spec.clusters;
        let (retained, evicted): (Vec<_>, Vec<_>) =
            current_clusters.iter().cloned().partition(|old| is_retained(old, fresh_clusters));
        let to_task = |target: &TargetCluster| GracefulEvictionTask {
            from_cluster: target.name.clone(),
            ..GracefulEvictionTask::default()
        };
        patched.spec.clusters = retained.clone();
        patched.spec.graceful_eviction_tasks = evicted.iter().map(to_task).collect();

        // The scheduler will see the binding without the evicted clusters, and must drop no other.
        let assignment = self.simulate(&patched).filter(resolves_violation);
        let expected = assignment.ok_or(SkipReason::NoBetterPlacement)?.clusters;
        if !retained.iter().all(|target| is_retained(target, &expected)) {
            return Err(SkipReason::NoBetterPlacement);
        }
        for (cluster, _) in self.binding.unschedulable_clusters() {
            if replicas_in(&expected, cluster) > replicas_in(current_clusters, cluster) {
                return Err(SkipReason::WouldBounce { cluster: cluster.clone() });
            }
        }
        let trigger_time = patched.spec.reschedule_triggered_at.unwrap_or(self.now);
        Ok(Rebalance { delay, trigger_time, evicted, retained, expected })
    }
}
