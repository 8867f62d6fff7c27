//! The read-only inputs of a scheduling cycle.

use berth_api::{Binding, Placement};

use crate::{AffinityGroup, AffinityGroupIndex, ClusterId, ClusterSet, Fleet};

/// The estimators' responses for the binding being scheduled. `()` has none.
pub trait Estimates {
    /// How many more replicas fit on the cluster's nodes; `None` falls back to its resource models.
    /// Called only where the response could change the result.
    fn max_available_replicas(&self, cluster: ClusterId) -> Option<u32>;
}

impl Estimates for () {
    fn max_available_replicas(&self, _: ClusterId) -> Option<u32> {
        None
    }
}

/// Everything that a cycle reads apart from its binding.
#[derive(Clone, Copy)]
pub struct SchedulingSnapshot<'a> {
    pub fleet: &'a Fleet,
    pub affinity_groups: &'a AffinityGroupIndex,
    pub estimates: &'a dyn Estimates,
}

/// A plugin's input: one attempt to schedule a binding within one affinity term.
pub struct Cycle<'a> {
    pub binding: &'a Binding,
    pub placement: &'a Placement,
    pub fleet: &'a Fleet,
    pub(crate) affinity_groups: &'a AffinityGroupIndex,
    /// The clusters in `spec.clusters`.
    pub current_clusters: &'a ClusterSet,
    /// The clusters that match the affinity term, then those of each of its overflow tiers.
    pub tiers: &'a [ClusterSet],
    /// Whether all replicas are reassigned, after `rescheduleTriggeredAt`.
    pub is_fresh: bool,
}

impl Cycle<'_> {
    /// The clusters that run all other scheduled members of an affinity `group`, or any of an
    /// anti-affinity `group`. `None` if no other member is scheduled.
    pub fn find_group_clusters(&self, group: &AffinityGroup) -> Option<ClusterSet> {
        self.affinity_groups.find_clusters(group, &self.binding.metadata.uid, self.fleet)
    }
}
