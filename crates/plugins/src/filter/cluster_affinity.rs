use berth_api::Placement;
use berth_engine::{ClusterSet, Fleet, framework::*};

/// Passes the clusters that match the current affinity term or one of its overflow tiers.
pub struct ClusterAffinityFilter;

impl Filter for ClusterAffinityFilter {
    fn name(&self) -> &'static str {
        "ClusterAffinity"
    }

    fn filter(&self, cycle: &Cycle, state: &mut FilterState) -> PluginResult {
        let mut matching = ClusterSet::default();
        cycle.tiers.iter().for_each(|tier| matching.union_with(tier));
        state.retain(&matching, CurrentClusterPolicy::Reject, RejectionReason::ClusterAffinity);
        Ok(())
    }

    fn suggestion(&self) -> Option<&'static str> {
        Some("let the cluster affinity match more clusters")
    }

    fn requeues_on_cluster_change(&self, placement: &Placement, versions: &[Fleet; 2]) -> bool {
        versions.iter().any(|fleet| fleet.has_match_for(placement))
    }
}
