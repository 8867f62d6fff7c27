//! The progress of a rebalancing, derived from the binding alone.

use berth_api::{Binding, Name, ScheduledReason, TargetCluster};
use jiff::{SignedDuration, Timestamp};

/// The `producer` of the descheduler's graceful eviction tasks.
pub const EVICTION_PRODUCER: &str = "berth-descheduler";
/// A rebalancing is rolled back if no scheduler processes its trigger within this time.
const SCHEDULER_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
const READINESS_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RebalanceProgress {
    InProgress,
    /// The new replicas are not ready after `READINESS_TIMEOUT`. The old replicas keep running, and
    /// the rebalancing no longer counts against `--max-rebalances`.
    Overdue,
    /// The new replicas are ready, so these eviction tasks may delete the old ones.
    Ready {
        task_indexes: Vec<usize>,
    },
    Rollback(Rollback),
}

/// Reverts a rebalancing: removes its eviction tasks and restores their clusters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollback {
    pub task_indexes: Vec<usize>,
    /// The new `spec.clusters`.
    pub clusters: Vec<TargetCluster>,
    /// Whether to remove `spec.rescheduleTriggeredAt`.
    pub removes_trigger: bool,
    pub cause: RollbackCause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RollbackCause {
    #[error("Scheduling failed with {reason}: {}", .message.trim_end_matches('.'))]
    SchedulingFailed { reason: Name, message: String },
    #[error("No scheduler processed the binding within {SCHEDULER_TIMEOUT:#}")]
    SchedulerTimeout,
    /// The number of unschedulable replicas in each destination cluster.
    #[error("Replicas are unschedulable in {}", .0.first().map_or("", |(cluster, _)| cluster))]
    UnschedulableReplicas(Vec<(Name, u32)>),
}

impl Rollback {
    /// Adds the evicted clusters back to `clusters`.
    pub fn new(binding: &Binding, mut clusters: Vec<TargetCluster>, cause: RollbackCause) -> Self {
        let task_indexes = own_task_indexes(binding);
        for &index in &task_indexes {
            let task = &binding.spec.graceful_eviction_tasks[index];
            if clusters.iter().all(|target| target.name != task.from_cluster) {
                let (name, replicas) = (task.from_cluster.clone(), task.replicas);
                clusters.push(TargetCluster { name, replicas, ..TargetCluster::default() });
            }
        }
        Self { task_indexes, clusters, removes_trigger: is_own_trigger_pending(binding), cause }
    }
}

/// The descheduler's eviction tasks that still suppress deletion.
fn own_task_indexes(binding: &Binding) -> Vec<usize> {
    let tasks = &binding.spec.graceful_eviction_tasks;
    let is_own = |&i: &usize| tasks[i].producer == EVICTION_PRODUCER && tasks[i].suppress_deletion;
    (0..tasks.len()).filter(is_own).collect()
}

/// A trigger later than `berth/rebalanced-at` belongs to another client, and must not be removed.
fn is_own_trigger_pending(binding: &Binding) -> bool {
    binding.pending_trigger().is_some_and(|trigger_time| match binding.rebalanced_at() {
        Some(start_time) => trigger_time <= start_time,
        None => !own_task_indexes(binding).is_empty(),
    })
}

/// `None` if the descheduler is not rebalancing `binding`.
pub fn rebalance_progress(binding: &Binding, now: Timestamp) -> Option<RebalanceProgress> {
    let task_indexes = own_task_indexes(binding);
    let has_tasks = !task_indexes.is_empty();
    let is_trigger_pending = is_own_trigger_pending(binding);
    let has_exceeded =
        |timeout| binding.rebalanced_at().is_none_or(|start| now.duration_since(start) > timeout);
    let roll_back = |cause| {
        RebalanceProgress::Rollback(Rollback::new(binding, binding.spec.clusters.clone(), cause))
    };
    // In later cycles too, an eviction task may exclude the only cluster that has capacity.
    let task_may_cause = |reason: &str| {
        let reasons = [ScheduledReason::NoClusterFit, ScheduledReason::Unschedulable];
        has_tasks && reasons.iter().any(|candidate| candidate.as_str() == reason)
    };
    if let Some(condition) = binding.status.scheduled_condition()
        && condition.status == "False"
        && (is_trigger_pending || task_may_cause(&condition.reason))
    {
        let (reason, message) = (condition.reason.clone(), condition.message.to_string());
        Some(roll_back(RollbackCause::SchedulingFailed { reason, message }))
    } else if is_trigger_pending && has_exceeded(SCHEDULER_TIMEOUT) {
        Some(roll_back(RollbackCause::SchedulerTimeout))
    } else if is_trigger_pending {
        Some(RebalanceProgress::InProgress)
    } else if is_ready(binding) {
        has_tasks.then_some(RebalanceProgress::Ready { task_indexes })
    } else if has_exceeded(READINESS_TIMEOUT) {
        has_tasks.then_some(RebalanceProgress::Overdue)
    } else {
        Some(RebalanceProgress::InProgress)
    }
}

/// Whether all replicas are assigned, and every cluster reports its replicas ready.
pub(crate) fn is_ready(binding: &Binding) -> bool {
    let (spec, status) = (&binding.spec, &binding.status);
    let is_cluster_ready = |target: &TargetCluster| match status.aggregated_status_for(&target.name)
    {
        _ if spec.has_replica_count() && target.replicas == 0 => true,
        Some(item) if item.replicas().is_some() => item.ready_replicas() >= target.replicas,
        Some(item) => item.is_healthy(),
        None => false,
    };
    let assigned: u64 = spec.clusters.iter().map(|target| u64::from(target.replicas)).sum();
    let is_assigned = match spec.has_replica_count() {
        true => assigned >= spec.replicas.into(),
        false => !spec.clusters.is_empty(),
    };
    status.is_scheduled() && is_assigned && spec.clusters.iter().all(is_cluster_ready)
}
