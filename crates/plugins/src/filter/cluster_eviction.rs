use berth_engine::framework::*;

/// Rejects the clusters in `spec.gracefulEvictionTasks`.
pub struct ClusterEviction;

impl Filter for ClusterEviction {
    fn name(&self) -> &'static str {
        "ClusterEviction"
    }

    fn filter(&self, cycle: &Cycle, state: &mut FilterState) -> PluginResult {
        let tasks = &cycle.binding.spec.graceful_eviction_tasks;
        let evicting = cycle.fleet.find_by_names(tasks.iter().map(|task| &task.from_cluster));
        state.reject(&evicting, CurrentClusterPolicy::Reject, RejectionReason::Evicting);
        Ok(())
    }

    fn suggestion(&self) -> Option<&'static str> {
        Some("wait for the eviction to end")
    }
}
