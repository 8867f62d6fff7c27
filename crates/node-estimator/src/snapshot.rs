use berth_api::{Component, ReplicaRequirements};

use crate::{NodeSet, Quotas, UnschedulablePods};

/// An estimator's view of its member cluster at one point in time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemberSnapshot {
    pub nodes: NodeSet,
    /// Empty unless the feature gate `ResourceQuotaEstimate` is enabled on the estimator.
    pub quotas: Quotas,
    pub unschedulable_pods: UnschedulablePods,
}

impl MemberSnapshot {
    pub fn max_available_replicas(&self, requirements: &ReplicaRequirements) -> u32 {
        let node_limit = self.nodes.max_available_replicas(requirements);
        node_limit.min(self.quotas.max_available_replicas(requirements))
    }

    pub fn max_available_component_sets(&self, namespace: &str, components: &[Component]) -> u32 {
        let node_limit = self.nodes.max_available_component_sets(components);
        node_limit.min(self.quotas.max_available_component_sets(namespace, components))
    }

    /// Subtracts the resources of a workload that is scheduled but has no pods yet.
    pub fn assume(&mut self, namespace: &str, components: &[Component]) {
        self.nodes.assume(components);
        self.quotas.assume(namespace, components);
    }
}
