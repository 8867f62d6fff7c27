use berth_api::{Binding, Placement, SpreadBy, TargetCluster};

use super::{error::format_groups, partial_selection::PartialSelection, problem::*};
use crate::{AssignmentProperties, Candidate, Fleet};

/// A spread constraint that a scheduled workload does not satisfy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpreadViolation {
    #[error("runs in {} (minGroups: {min})", format_groups(*found, by))]
    TooFewGroups { by: SpreadBy, min: usize, found: usize },
    #[error("runs in {} (maxGroups: {max})", format_groups(*found, by))]
    TooManyGroups { by: SpreadBy, max: usize, found: usize },
    #[error("runs in {} with no {by}", format_groups(*count, &SpreadBy::Cluster))]
    UngroupedClusters { by: SpreadBy, count: usize },
}

/// The constraints of `placement` that `targets` violate.
pub fn find_violations(
    binding: &Binding,
    placement: &Placement,
    properties: AssignmentProperties,
    fleet: &Fleet,
    targets: &[TargetCluster],
) -> Vec<SpreadViolation> {
    let constraints = &placement.spread_constraints;
    if constraints.is_empty() {
        return Vec::new();
    }
    let is_divided = binding.spec.has_replica_count() && !properties.duplicates_replicas;
    let replicas = if is_divided { binding.spec.replicas as usize } else { usize::MAX };
    let used: Vec<_> = (targets.iter().filter(|target| !is_divided || target.replicas > 0))
        .filter_map(|target| Some(Candidate { id: fleet.id(&target.name)?, ..Default::default() }))
        .collect();
    let (problem, bounds) = SelectionProblem::new(constraints, fleet, &used, |_| true, 0);
    let selection = PartialSelection::new(&problem, problem.clusters());
    let check_topology = |(index, &GroupBounds { min, max, .. }): (usize, _)| {
        let topology = &problem.topologies[index];
        let (by, found) = (topology.by.clone(), selection.group_count(index));
        if found < min && replicas >= min {
            Some(SpreadViolation::TooFewGroups { by, min, found })
        } else if !selection.is_within_max(index, max, &mut StepBudget::small()) {
            Some(SpreadViolation::TooManyGroups { by, max, found })
        } else {
            let count = problem.clusters().filter(|&c| topology.groups_of(c).is_empty()).count();
            (count > 0).then_some(SpreadViolation::UngroupedClusters { by, count })
        }
    };
    bounds.iter().enumerate().filter_map(check_topology).collect()
}
