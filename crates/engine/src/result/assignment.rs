use berth_api::{Binding, Name, TargetCluster};
use itertools::Itertools;

use crate::{ScheduleTriggers, SpreadViolation};

/// A successful result.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub clusters: Vec<TargetCluster>,
    /// The name of the `clusterAffinities` term in use; empty if the placement has none.
    pub affinity_term: Name,
    pub spread_violations: Vec<SpreadViolation>,
}

impl Assignment {
    pub const SUCCESS_MESSAGE: &str = "Binding has been scheduled successfully.";

    /// The sentences that follow [`Self::SUCCESS_MESSAGE`], each with a leading space.
    pub fn format_violations(&self) -> String {
        let violations = self.spread_violations.iter();
        violations.map(|violation| format!(" Unmet spread constraint: {violation}.")).collect()
    }

    /// False if this only confirms the binding, which then gets no event or `lastScheduledTime`.
    pub fn is_new_placement(&self, binding: &Binding, triggers: ScheduleTriggers) -> bool {
        let status = &binding.status;
        let is_placement_changed = !binding.is_placement_applied()
            || self.affinity_term != status.scheduler_observing_affinity_name;
        !are_same_clusters(&self.clusters, &binding.spec.clusters)
            || (triggers.needs_cycle() && is_placement_changed)
            || triggers.is_fresh()
            || !status.is_scheduled()
            || status.last_scheduled_time.is_none()
    }
}

/// Whether two values of `spec.clusters` are equal, ignoring order.
pub fn are_same_clusters<'a>(a: &'a [TargetCluster], b: &'a [TargetCluster]) -> bool {
    let sort = |targets: &'a [TargetCluster]| targets.iter().sorted_unstable_by_key(|t| &t.name);
    a == b || (a.len() == b.len() && sort(a).eq(sort(b)))
}
