//! Computes the candidates' available replicas, only as precisely as the result requires.

use berth_api::SpreadBy;

use super::request::ScheduleRequest;
use crate::{Candidate, Fleet, capacity::FitCache};

/// Sets `available_replicas`, `estimate` and `weight`. May reorder `candidates`.
pub fn set_available_replicas(request: &ScheduleRequest, candidates: &mut [Candidate]) {
    let (fleet, estimates) = (request.snapshot.fleet, request.snapshot.estimates);
    let needs_estimates = can_capacity_change_result(request, candidates);
    let selects_best_only = request.demand.is_component_set()
        && request.placement.spread_constraints.len() == 1
        && !request.binding.spec.has_replica_count();
    let cache = &mut FitCache::new(&request.demand);
    for candidate in candidates.iter_mut() {
        let (id, capacity) = (candidate.id, fleet.capacity(candidate.id));
        let get_estimate = || {
            candidate.estimate =
                needs_estimates.then(|| estimates.max_available_replicas(id)).flatten();
            candidate.estimate
        };
        candidate.available_replicas = match selects_best_only {
            true => capacity.compute_upper_bound(cache, get_estimate),
            false => capacity.count_available(cache, get_estimate),
        };
        candidate.weight = candidate.max_assignable_replicas().into();
    }
    if selects_best_only {
        refine_upper_bounds(fleet, cache, candidates);
    }
}

/// Bin packing is slow, and only the best candidate of each tier and score can be selected. One
/// whose upper bound ranks below an exact count keeps that bound.
fn refine_upper_bounds(fleet: &Fleet, cache: &mut FitCache, candidates: &mut [Candidate]) {
    candidates.sort_unstable_by_key(Candidate::rank);
    for tied in candidates.chunk_by_mut(|a, b| (a.tier, a.score) == (b.tier, b.score)) {
        let mut best_rank = None;
        for candidate in tied {
            if best_rank.is_some_and(|best_rank| best_rank < candidate.rank()) {
                break;
            }
            candidate.available_replicas =
                fleet.capacity(candidate.id).count_available(cache, || candidate.estimate);
            candidate.weight = candidate.max_assignable_replicas().into();
            best_rank = best_rank.into_iter().chain([candidate.rank()]).min();
        }
    }
}

fn can_capacity_change_result(request: &ScheduleRequest, candidates: &[Candidate]) -> bool {
    let (spec, constraints) = (&request.binding.spec, &request.placement.spread_constraints);
    if request.properties.is_capacity_aware {
        let current_replicas = Candidate::sum(candidates, |c| c.current_replicas);
        return current_replicas < request.demand.normalize_replicas(spec.replicas).into()
            || request.triggers.is_fresh()
            || !constraints.is_empty()
            || candidates.iter().any(|candidate| candidate.tier > 0);
    }
    let current_count = candidates.iter().filter(|candidate| candidate.is_current()).count();
    let keeps_current = request.triggers.is_reevaluation() && current_count == spec.clusters.len();
    let selects_subset =
        constraints.iter().any(|c| c.by != SpreadBy::Cluster || c.max_groups < candidates.len());
    let is_at_max_clusters =
        constraints.iter().any(|c| c.by == SpreadBy::Cluster && c.max_groups <= current_count);
    selects_subset && !(keeps_current && is_at_max_clusters)
}
