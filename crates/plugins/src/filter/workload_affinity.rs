use berth_api::feature_gates::FeatureGates;
use berth_engine::{AffinityGroup, CurrentClusterPolicy::Allow, framework::*};

/// Passes the clusters that run every scheduled member of the binding's affinity group, or no other
/// member of its anti-affinity group.
pub struct WorkloadAffinity {
    pub is_anti_affinity: bool,
}

impl Filter for WorkloadAffinity {
    fn name(&self) -> &'static str {
        if self.is_anti_affinity { "WorkloadAntiAffinity" } else { "WorkloadAffinity" }
    }

    fn filter(&self, cycle: &Cycle, state: &mut FilterState) -> PluginResult {
        let group = AffinityGroup::new(cycle.binding, self.is_anti_affinity);
        match group.and_then(|group| cycle.find_group_clusters(&group)) {
            None => {}
            Some(occupied) if self.is_anti_affinity => {
                state.reject(&occupied, Allow, RejectionReason::WorkloadAntiAffinity)
            }
            Some(shared) => state.retain(&shared, Allow, RejectionReason::WorkloadAffinity),
        }
        Ok(())
    }

    fn suggestion(&self) -> Option<&'static str> {
        match self.is_anti_affinity {
            true => Some("remove the workload from its anti-affinity group"),
            false => Some("remove the workload from its affinity group"),
        }
    }

    fn is_enabled(&self, gates: FeatureGates) -> bool {
        gates.workload_affinity
    }

    fn requeues_on_affinity_group_change(&self) -> bool {
        true
    }
}
