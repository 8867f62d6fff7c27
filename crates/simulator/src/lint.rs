//! Warnings about placements that are valid but probably do not do what their author intended.

use berth_api::{Binding, ClusterAffinity, Name, Placement, SelectorOperator};
use berth_engine::{ClusterSet, Fleet};
use itertools::Itertools;

use crate::{
    scheduler::SimulatedScheduler,
    text::{join_truncated, pluralize, suggest_spelling, to_sentence},
};

const DISABLED_GATE_WARNING: &str = "workloadAffinity has no effect without the feature gate WorkloadAffinity. If your Karmada enables it, pass --feature-gates=WorkloadAffinity=true.";
const NO_REQUESTS_WARNING: &str =
    "Its pods request no resources, so only the pod count limits capacity.";

/// The warnings that depend only on the placement and the fleet.
pub fn lint_placement(binding: &Binding, scheduler: &SimulatedScheduler) -> Vec<String> {
    let Some(raw) = &binding.spec.placement else { return Vec::new() };
    let (placement, fleet) = (&raw.parsed, scheduler.fleet());
    let weight_targets = placement.static_weights().iter().map(|weight| &weight.target_cluster);
    let mut warnings: Vec<_> = (list_affinities(placement).chain(weight_targets.clone()))
        .flat_map(|affinity| find_unknown_values(affinity, fleet))
        .collect();

    for [previous, next] in placement.cluster_affinities.array_windows() {
        let [before, after] = [previous, next].map(|term| match_any(term.tiers(), fleet));
        let has_same_clusters = !after.is_empty() && before.iter().eq(after.iter());
        if has_same_clusters || previous.tiers().eq(next.tiers()) {
            let (previous, next) = (&previous.affinity_name, &next.affinity_name);
            warnings.push(format!("Affinity term {next} matches the same clusters as {previous}, so it is useless as a fallback."));
        }
    }

    let properties = scheduler.config.engine.assignment_properties(placement);
    if properties.uses_static_weights {
        let allowed = match_any(list_affinities(placement), fleet);
        for target in weight_targets {
            let is_used = fleet.find_matching(target).intersects(&allowed);
            if !is_used && find_unknown_values(target, fleet).is_empty() {
                let target = format_affinity(target);
                warnings.push(format!("The weight for {target} matches no allowed cluster."));
            }
        }
    } else if !placement.static_weights().is_empty() {
        let strategy = properties.description;
        warnings.push(format!("staticWeightList has no effect, because replicas are {strategy}."));
    }

    if raw.json.contains("\"workloadAffinity\"") && !scheduler.config.gates.workload_affinity {
        warnings.push(DISABLED_GATE_WARNING.into());
    }
    warnings.into_iter().unique().collect()
}

/// The warnings that depend on the workload, and on the clusters that were `selected` for it.
pub fn lint_selection(
    Binding { spec, .. }: &Binding,
    selected: &ClusterSet,
    scheduler: &SimulatedScheduler,
) -> Vec<String> {
    let Some(raw) = spec.placement.as_ref().filter(|_| spec.has_replica_count()) else {
        return Vec::new();
    };
    let (placement, fleet, mut warnings) = (&raw.parsed, scheduler.fleet(), Vec::new());
    let properties = scheduler.config.engine.assignment_properties(placement);
    let mut requests = spec.replica_requirements.iter().flat_map(|r| r.resource_request.iter());
    if properties.is_capacity_aware && requests.next().is_none() {
        warnings.push(NO_REQUESTS_WARNING.into());
    }
    for constraint in &placement.spread_constraints {
        let (by, min) = (&constraint.by, constraint.min_groups);
        if !properties.duplicates_replicas && (1..min).contains(&(spec.replicas as usize)) {
            let replicas = pluralize(spec.replicas, "replica");
            warnings.push(format!("{replicas} cannot satisfy minGroups: {min} by {by}."));
        }
    }
    // With several affinity terms, the weights for the terms that are not in use match nothing.
    let has_single_term = placement.cluster_affinities.len() < 2;
    if properties.uses_static_weights && !selected.is_empty() && has_single_term {
        let allowed = match_any(list_affinities(placement), fleet);
        for weight in placement.static_weights() {
            let matching = fleet.find_matching(&weight.target_cluster);
            if matching.intersects(&allowed) && !matching.intersects(selected) {
                let target = format_affinity(&weight.target_cluster);
                warnings.push(format!("The weight for {target} matches no selected cluster."));
            }
        }
    }
    warnings
}

/// The tiers of all affinity terms, or else the single `clusterAffinity`.
fn list_affinities(placement: &Placement) -> impl Iterator<Item = &ClusterAffinity> {
    let single = placement.cluster_affinities.is_empty().then_some(&placement.cluster_affinity);
    placement.cluster_affinities.iter().flat_map(|term| term.tiers()).chain(single)
}

/// The clusters that match any of the `tiers`.
fn match_any<'a>(tiers: impl Iterator<Item = &'a ClusterAffinity>, fleet: &Fleet) -> ClusterSet {
    let mut clusters = ClusterSet::default();
    tiers.for_each(|affinity| clusters.union_with(&fleet.find_matching(affinity)));
    clusters
}

/// Returns a warning for each name, label and field value in `affinity` that no cluster has.
fn find_unknown_values(affinity: &ClusterAffinity, fleet: &Fleet) -> Vec<String> {
    let (index, mut warnings) = (fleet.index(), Vec::new());
    for name in affinity.cluster_names.iter().chain(&affinity.exclude) {
        if fleet.id(name).is_none() {
            let hint = suggest_spelling(name, fleet.clusters().map(|c| c.name().as_str()));
            warnings.push(format!("no cluster is named {name}{hint}"));
        }
    }
    let labels = affinity.label_selector.iter().map(|requirement| (requirement, true));
    let fields = affinity.field_selector.iter().map(|requirement| (requirement, false));
    for (requirement, is_label) in labels.chain(fields) {
        let key = &requirement.key;
        let [label, field] = [("label", index.label(key)), ("field", index.field(key))];
        let [(noun, values), (other_noun, other_values)] =
            if is_label { [label, field] } else { [field, label] };
        // Excluding a label or value that is not in use is normal, unless it looks misspelled.
        let is_required =
            matches!(requirement.operator, SelectorOperator::In | SelectorOperator::Exists);
        let mut warn = |missing: String, hint: String| {
            if is_required || !hint.is_empty() {
                warnings.push(format!("no cluster has {missing}{hint}"));
            }
        };
        if !values.with_any_value().is_empty() {
            for value in requirement.values.iter().filter(|v| values.with(v).next().is_none()) {
                let hint = suggest_spelling(value, values.values().map(Name::as_str));
                warn(format!("{key}={value}"), hint);
            }
        } else if other_values.with_any_value().is_empty() {
            let keys = fleet.clusters().flat_map(|cluster| cluster.metadata.labels.keys());
            warn(format!("the {noun} {key}"), suggest_spelling(key, keys.map(Name::as_str)));
        } else {
            let hint = format!("; for the {other_noun}, use {other_noun}Selector");
            warn(format!("the {noun} {key}"), hint);
        }
    }
    warnings.into_iter().map(to_sentence).collect()
}

fn format_affinity(affinity: &ClusterAffinity) -> String {
    let names = affinity.cluster_names.iter().map(ToString::to_string);
    let requirements = affinity.label_selector.iter().chain(&affinity.field_selector);
    let excluded = affinity.exclude.iter().map(|name| format!("not {name}"));
    join_truncated(3, names.chain(requirements.map(ToString::to_string)).chain(excluded))
}
