//! The changes that the descheduler makes to a binding, with their patches and event messages.

use berth_api::{
    Binding, TargetCluster,
    annotations::{REBALANCED_AT, STUCK_ON},
};
use berth_descheduler_core::{
    EVICTION_PRODUCER, Rebalance, ReplicaReduction, Rollback, RollbackCause, Violation,
    format_stuck_on,
};
use berth_scheduler_cache::BindingPatch;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::metrics::{MoveResult, REBALANCE_KIND, UNSCHEDULABLE_KIND};

const CLUSTERS_PATH: &str = "/spec/clusters";
const TASKS_PATH: &str = "/spec/gracefulEvictionTasks";
const TRIGGER_PATH: &str = "/spec/rescheduleTriggeredAt";
const MAX_CLUSTERS_IN_EVENT: usize = 20;

pub enum Action {
    ReduceReplicas(ReplicaReduction),
    ClearStuckOn,
    StartRebalance(Violation, Rebalance),
    CompleteRebalance { task_indexes: Vec<usize> },
    RollBack(Rollback),
}

impl Action {
    pub fn build_patch(&self, binding: &Binding, now: Timestamp) -> BindingPatch {
        let mut patch = BindingPatch::new(binding);
        match self {
            Self::ReduceReplicas(ReplicaReduction { clusters, removed, .. }) => {
                patch.add(CLUSTERS_PATH, clusters);
                patch.set_annotation(STUCK_ON, &format_stuck_on(binding, removed, now));
            }
            Self::ClearStuckOn => patch.remove_annotation(STUCK_ON),
            Self::StartRebalance(violation, Rebalance { evicted, retained, trigger_time, .. }) => {
                let now = format!("{now:.0}");
                if !evicted.is_empty() {
                    let to_task = |target| build_eviction_task(target, *violation, &now);
                    patch.add(CLUSTERS_PATH, retained);
                    patch.add(TASKS_PATH, evicted.iter().map(to_task).collect::<Vec<_>>());
                }
                patch.add(TRIGGER_PATH, trigger_time);
                patch.set_annotation(REBALANCED_AT, &now);
            }
            Self::CompleteRebalance { task_indexes } => {
                for index in task_indexes {
                    patch.add(&format!("{TASKS_PATH}/{index}/suppressDeletion"), false);
                }
            }
            Self::RollBack(Rollback { task_indexes, clusters, removes_trigger, cause }) => {
                // A successful cycle may change only the status, which leaves the generation as is.
                patch.test("/status/lastScheduledTime", binding.status.last_scheduled_time);
                patch.add(CLUSTERS_PATH, clusters);
                for index in task_indexes.iter().rev() {
                    patch.remove(&format!("{TASKS_PATH}/{index}"));
                }
                if *removes_trigger {
                    patch.remove(TRIGGER_PATH);
                }
                if let RollbackCause::UnschedulableReplicas(removed) = cause {
                    patch.set_annotation(STUCK_ON, &format_stuck_on(binding, removed, now));
                }
            }
        }
        patch
    }

    /// The metric labels and the event message of a successful patch; `None` if nothing moves.
    pub fn describe(&self, binding: &Binding) -> Option<(&'static str, MoveResult, String)> {
        let current = TargetCluster::format_list(&binding.spec.clusters);
        Some(match self {
            Self::ClearStuckOn => return None,
            Self::ReduceReplicas(ReplicaReduction { removed, .. }) => {
                // Karmada's wording.
                let mut message = String::from("Binding has been descheduled");
                for (cluster, count) in removed.iter().take(MAX_CLUSTERS_IN_EVENT) {
                    message += &format!(", {count} replica(s) in cluster({cluster})");
                }
                let total: u64 = removed.iter().map(|(_, count)| u64::from(*count)).sum();
                message += &format!(", {total} total descheduled replica(s)");
                (UNSCHEDULABLE_KIND, MoveResult::Started, message)
            }
            Self::StartRebalance(violation, rebalance) => {
                let expected = TargetCluster::format_list(&rebalance.expected);
                let message = format!("{violation}: rebalancing from {current} to {expected}");
                (REBALANCE_KIND, MoveResult::Started, message)
            }
            Self::CompleteRebalance { .. } => {
                let message = format!("Rebalanced: {current} is ready; deleting the old replicas");
                (REBALANCE_KIND, MoveResult::Completed, message)
            }
            Self::RollBack(Rollback { clusters, cause, .. }) => {
                let restored = TargetCluster::format_list(clusters);
                let message = format!("{cause}: rolled the rebalancing back to {restored}");
                (REBALANCE_KIND, MoveResult::RolledBack, message)
            }
        })
    }
}

/// Karmada's `GracefulEvictionTask`.
fn build_eviction_task(target: &TargetCluster, violation: Violation, timestamp: &str) -> Value {
    json!({
        "fromCluster": target.name,
        "replicas": target.replicas,
        "producer": EVICTION_PRODUCER,
        "reason": "Rebalance",
        "message": violation.to_string(),
        "purgeMode": "Gracefully",
        // Otherwise Karmada deletes the old replicas on a stale `Healthy`, or at its timeout.
        "suppressDeletion": true,
        "creationTimestamp": timestamp,
    })
}
