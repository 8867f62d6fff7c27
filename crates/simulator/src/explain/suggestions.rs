//! Changes that would make a workload fit. Each is found by running the engine with that change.

use berth_api::{Binding, RawPlacement, Resources};
use berth_engine::{Filter, ScheduleResult};
use itertools::Itertools;
use serde_json::Value;

use super::trace::TracedCycle;
use crate::text::{format_resources, join_truncated, parenthesize, pluralize, to_sentence};

const OVERCOMMIT_SUGGESTION: &str = "Use a dynamicWeight or Aggregated, which respect capacity. Duplicated and static weights ignore it, so they neither overflow nor fall back when a cluster is full.";

pub fn find_suggestions(cycle: TracedCycle) -> Vec<String> {
    let TracedCycle { result, trace, scheduler, .. } = cycle;
    if !result.overcommitted.is_empty() {
        return vec![OVERCOMMIT_SUGGESTION.into()];
    }
    if result.is_scheduled() || trace.terms.is_empty() {
        return Vec::new();
    }
    if scheduler.fleet().index().all().is_empty() {
        return vec!["Join a cluster to the fleet.".into()];
    }
    let mut suggestions = suggest_capacity(cycle);
    suggestions.extend(suggest_replicas(cycle));
    suggestions.extend(suggest_spread_bounds(cycle));
    suggestions.extend(suggest_filter_changes(cycle));
    suggestions
}

fn suggest_capacity(TracedCycle { binding, trace, scheduler, .. }: TracedCycle) -> Vec<String> {
    let ScheduleResult::Unschedulable(result) = scheduler.schedule(binding, &[]) else {
        return vec![];
    };
    let Some(shortfall) = result.shortfall else { return Vec::new() };
    // With estimates, `missing_replicas` is only the smallest increase that is worth a retry.
    let feasible_terms = trace.terms.iter().filter(|term| !term.candidates.is_empty());
    let deficits = feasible_terms.filter_map(|term| {
        let capacities = term.candidates.iter().map(|c| u64::from(c.max_assignable_replicas()));
        u64::from(binding.spec.replicas).checked_sub(capacities.sum())
    });
    let missing_count = shortfall.missing_replicas.max(deficits.min().unwrap_or(0));
    let (clusters, demand) = (&shortfall.clusters, &shortfall.demand);

    let mut requests = Resources::default();
    requests.add(demand.unit_resources(), missing_count as i64);
    let has_spread = binding.spec.placement.iter().any(|p| !p.parsed.spread_constraints.is_empty());
    let unit = if demand.is_component_set() { "more component set" } else { "more replica" };
    let mut suggestions = vec![format!(
        "Free or add capacity for {}{}{} on {}.",
        if has_spread { "at least " } else { "" },
        pluralize(missing_count, unit),
        parenthesize("", format_resources(&requests)),
        join_truncated(3, clusters.iter().map(|id| scheduler.fleet().name(id)).sorted())
    )];
    let reserved: u64 = (clusters.iter())
        .map(|id| scheduler.availability(id, binding, demand))
        .map(|cluster| u64::from(cluster.without_reservations - cluster.available_replicas))
        .sum();
    if reserved >= missing_count {
        suggestions.push(format!("Scale down or move a recently scheduled workload: those reserve capacity for {reserved} of these replicas."));
    }
    suggestions
}

fn suggest_replicas(TracedCycle { binding, scheduler, .. }: TracedCycle) -> Option<String> {
    let mut scaled = binding.clone();
    let replicas = find_largest_below(binding.spec.replicas.into(), |replicas| {
        scaled.spec.replicas = replicas as u32;
        scheduler.fits(&scaled)
    })?;
    Some(format!("Scale it to {replicas}."))
}

fn suggest_spread_bounds(TracedCycle { binding, scheduler, .. }: TracedCycle) -> Vec<String> {
    let constraints = binding.spec.placement.iter().flat_map(|p| &p.parsed.spread_constraints);
    let cluster_count = scheduler.fleet().index().all().len() as u64;
    let mut suggestions = Vec::new();
    for (index, constraint) in constraints.enumerate() {
        let fits_with = |field, bound| {
            with_spread_bound(binding, index, field, bound).is_some_and(|b| scheduler.fits(&b))
        };
        let (by, min, max) = (&constraint.by, constraint.min_groups, constraint.max_groups as u64);
        if let Some(min) = find_largest_below(min as u64, |min| fits_with("minGroups", min)) {
            suggestions.push(format!("Lower minGroups by {by} to {min}."));
        }
        if max < cluster_count && fits_with("maxGroups", cluster_count) {
            let is_too_low = |bound| bound <= max || !fits_with("maxGroups", bound);
            let max = find_largest_below(cluster_count, is_too_low).unwrap_or(max) + 1;
            suggestions.push(format!("Raise maxGroups by {by} to {max}."));
        }
    }
    suggestions
}

fn with_spread_bound(binding: &Binding, index: usize, field: &str, bound: u64) -> Option<Binding> {
    let mut copy = binding.clone();
    let mut placement: Value = serde_json::from_str(&copy.spec.placement?.json).ok()?;
    placement["spreadConstraints"][index][field] = bound.into();
    copy.spec.placement = RawPlacement::deserialize(placement).ok()?;
    Some(copy)
}

/// Each filter that is the only obstacle, or else a minimal set of filters that are together.
fn suggest_filter_changes(cycle: TracedCycle) -> Vec<String> {
    let TracedCycle { binding, trace, scheduler, .. } = cycle;
    let try_without = |filters: &[&dyn Filter]| {
        let names = filters.iter().map(|filter| filter.name()).collect_vec();
        let ScheduleResult::Scheduled(assignment) = scheduler.schedule(binding, &names) else {
            return None;
        };
        let changes = filters.iter().filter_map(|filter| filter.suggestion()).join(", and ");
        let clusters = join_truncated(3, assignment.clusters.iter().map(|target| &target.name));
        Some(to_sentence(format!("{changes}: it would then be scheduled to {clusters}")))
    };
    let filters = scheduler.config.engine.plugins.filters.iter().map(Box::as_ref);
    let filters = filters.filter(|filter| filter.suggestion().is_some());
    let rejections = trace.terms.iter().flat_map(|term| &term.rejections);
    let suggestions = (filters.clone())
        .filter(|filter| rejections.clone().any(|rejection| rejection.plugin == filter.name()))
        .filter_map(|filter| try_without(&[filter]))
        .collect_vec();
    if !suggestions.is_empty() {
        return suggestions;
    }
    let mut skipped = filters.clone().collect_vec();
    for filter in filters {
        let mut others = skipped.clone();
        others.retain(|other| other.name() != filter.name());
        if try_without(&others).is_some() {
            skipped = others;
        }
    }
    try_without(&skipped).into_iter().collect()
}

/// Binary search for the largest number in `1..limit` that satisfies a monotonic `predicate`.
fn find_largest_below(limit: u64, mut predicate: impl FnMut(u64) -> bool) -> Option<u64> {
    let (mut low, mut high) = (0, limit);
    while low + 1 < high {
        let middle = low.midpoint(high);
        if predicate(middle) { low = middle } else { high = middle }
    }
    (low > 0).then_some(low)
}
