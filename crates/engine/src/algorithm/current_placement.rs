//! The result for a binding that is up to date.

use berth_api::{AffinityTerm, Binding, Name, Placement};

use crate::{Assignment, AssignmentProperties, ClusterSet, Fleet, spread::find_violations};

pub fn get_current_placement(
    binding: &Binding,
    placement: &Placement,
    properties: AssignmentProperties,
    fleet: &Fleet,
) -> Assignment {
    let Binding { metadata, spec, status, .. } = binding;
    let mut clusters = spec.clusters.clone();
    for target in clusters.iter_mut().filter(|target| !target.components.is_empty()) {
        target.components = spec.component_counts();
    }
    // Once the status is patched, its term is correct even if cluster labels have changed since.
    let affinity_term = match status.scheduler_observed_generation == metadata.generation {
        true => status.scheduler_observing_affinity_name.clone(),
        false => find_covering_term(binding, placement, fleet),
    };
    let spread_violations = find_violations(binding, placement, properties, fleet, &clusters);
    Assignment { clusters, affinity_term, spread_violations }
}

/// The affinity term in the status, unless only another term matches all of `spec.clusters`, as
/// after a crash between the spec patch and the status patch.
pub fn find_covering_term(binding: &Binding, placement: &Placement, fleet: &Fleet) -> Name {
    let observed_name = &binding.status.scheduler_observing_affinity_name;
    let terms = &placement.cluster_affinities;
    let current_clusters = fleet.find_targets(&binding.spec.clusters);
    let covers = |term: &&AffinityTerm| {
        let subtract = |rest: ClusterSet, tier| rest.difference(&fleet.find_matching(tier));
        term.tiers().fold(current_clusters.clone(), subtract).is_empty()
    };
    let observed = terms.iter().find(|term| term.affinity_name == *observed_name);
    let term = observed.filter(covers).or_else(|| terms.iter().find(covers)).or(observed);
    term.map(|term| term.affinity_name.clone()).unwrap_or_default()
}
