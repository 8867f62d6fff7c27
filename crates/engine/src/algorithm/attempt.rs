//! The filter, score, select and assign steps within one affinity term.

use std::panic::{AssertUnwindSafe, catch_unwind};

use berth_api::{AffinityTerm, Name, TargetCluster};
use itertools::Itertools;

use super::{available_replicas::set_available_replicas, request::ScheduleRequest};
use crate::{
    AffinityTermAttempt, ClusterId, ClusterSet, Observer, ScheduleStep,
    framework::*,
    result::*,
    spread::{self, RelaxationMode, RequiredReplicas, SelectionError, SelectionRequest},
    tie_breaker::{compute_tie_breaker, stable_hash},
    tiers::fill_tiers,
};

pub type CycleResult<T> = Result<T, SchedulerError>;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum AttemptError {
    Selection(#[from] SelectionError),
    Scheduler(#[from] SchedulerError),
}

/// Returns the result for `term`, and whether any cluster in `spec.clusters` passes the filters.
pub fn try_affinity_term(
    request: &ScheduleRequest,
    term: Option<&AffinityTerm>,
    observer: &mut dyn Observer,
) -> CycleResult<(ScheduleResult, bool)> {
    let &ScheduleRequest { binding, placement, snapshot, ref demand, .. } = request;
    let fleet = snapshot.fleet;
    observer.on_step_start(ScheduleStep::Filter);
    let find_matching = |affinity| fleet.find_matching(affinity);
    let tiers: Vec<_> = match term {
        Some(term) if binding.spec.is_workload() => term.tiers().map(find_matching).collect(),
        Some(term) => vec![find_matching(&term.affinity)],
        None => vec![find_matching(&placement.cluster_affinity)],
    };
    let cycle = Cycle {
        binding,
        placement,
        fleet,
        affinity_groups: snapshot.affinity_groups,
        current_clusters: &request.current_clusters,
        tiers: &tiers,
        is_fresh: request.triggers.is_fresh(),
    };
    let state = run_filters(request, &cycle, observer)?;
    let candidates = &mut build_candidates(request, &tiers, &state);
    let result = if candidates.is_empty() {
        ScheduleResult::NoClusterFit(state.rejections.clone())
    } else {
        observer.on_step_start(ScheduleStep::Score);
        for plugin in &request.plugins.scores {
            run_plugin(plugin.name(), || plugin.score(&cycle, candidates))?;
            observer.on_plugin_finish(plugin.name());
        }
        let name = term.map(|term| term.affinity_name.clone()).unwrap_or_default();
        match select_and_assign(request, &cycle, &name, candidates, observer) {
            Ok(assignment) => ScheduleResult::Scheduled(assignment),
            Err(AttemptError::Scheduler(error)) => return Err(error),
            Err(AttemptError::Selection(error)) => {
                let unschedulable = Unschedulable::new(name, error, candidates, fleet, demand);
                ScheduleResult::Unschedulable(unschedulable)
            }
        }
    };
    let rejections = &state.rejections;
    let attempt = AffinityTermAttempt { term, demand, rejections, candidates, result: &result };
    observer.on_affinity_term_attempt(&attempt);
    Ok((result, state.feasible.intersects(cycle.current_clusters)))
}

fn run_plugin(plugin: &'static str, call: impl FnOnce() -> PluginResult) -> CycleResult<()> {
    catch_unwind(AssertUnwindSafe(call))
        .map_err(|_| SchedulerError::Panic { plugin: Some(plugin) })?
        .map_err(|error| SchedulerError::Plugin { plugin, message: error.to_string() })
}

fn run_filters<'a>(
    request: &ScheduleRequest,
    cycle: &Cycle<'a>,
    observer: &mut dyn Observer,
) -> CycleResult<FilterState<'a>> {
    let index = cycle.fleet.index();
    let mut state = FilterState::new(index.all().clone(), cycle.current_clusters);
    state.reject(&index.terminating, CurrentClusterPolicy::Reject, RejectionReason::Terminating);
    state.reject(&index.undecodable, CurrentClusterPolicy::Allow, RejectionReason::DecodeError);
    // A cluster with a decode error has unreliable fields, so no filter may remove its replicas.
    let exempt = index.undecodable.intersection(&state.feasible);
    for plugin in &request.plugins.filters {
        let name = plugin.name();
        if !request.skipped_filters.contains(&name) {
            state.running_plugin = name;
            run_plugin(name, || plugin.filter(cycle, &mut state))?;
            observer.on_plugin_finish(name);
        }
    }
    state.feasible.union_with(&exempt);
    Ok(state)
}

/// The feasible clusters, sorted by id.
fn build_candidates(
    ScheduleRequest { binding, snapshot, demand, .. }: &ScheduleRequest,
    tiers: &[ClusterSet],
    state: &FilterState,
) -> Vec<Candidate> {
    let (fleet, resource) = (snapshot.fleet, &binding.spec.resource);
    let index = fleet.index();
    let workload_hash =
        stable_hash(if resource.uid.is_empty() { &resource.name } else { &resource.uid });
    let unschedulable = binding.unschedulable_clusters();
    let mut deprioritized = fleet.find_by_names(unschedulable.iter().map(|(name, _)| name));
    deprioritized.union_with(&state.deprioritized);
    let build_candidate = |&id: &ClusterId| {
        let (name_order, name_hash) = index.name_keys[id.slot()];
        Candidate {
            id,
            tier: tiers.iter().position(|tier| tier.contains(id)).unwrap_or(tiers.len() - 1) as u32,
            deprioritized: deprioritized.contains(id),
            has_decode_error: index.undecodable.contains(id),
            name_order,
            tie_breaker: compute_tie_breaker(workload_hash, name_hash),
            ..Candidate::default()
        }
    };
    // Collecting from a slice constructs each candidate in place.
    let mut ids = Vec::with_capacity(state.feasible.len());
    ids.extend(state.feasible.iter());
    let mut candidates: Vec<_> = ids.iter().map(build_candidate).collect();
    for (spec_index, target) in binding.spec.clusters.iter().enumerate() {
        if let Some(Ok(position)) = fleet.id(&target.name).map(|id| ids.binary_search(&id)) {
            let candidate = &mut candidates[position];
            let replicas = demand.normalize_replicas(target.replicas);
            candidate.current_replicas = candidate.current_replicas.saturating_add(replicas);
            candidate.spec_index.get_or_insert(spec_index as u32);
        }
    }
    candidates
}

fn select_and_assign(
    request: &ScheduleRequest,
    cycle: &Cycle,
    affinity_term: &Name,
    candidates: &mut [Candidate],
    observer: &mut dyn Observer,
) -> Result<Assignment, AttemptError> {
    observer.on_step_start(ScheduleStep::Select);
    let &ScheduleRequest { binding, placement, properties, .. } = request;
    let (spec, fleet) = (&binding.spec, cycle.fleet);
    let plugin = request.plugins.find_assigner(placement).ok_or(SelectionError::NoAssignPlugin)?;
    let has_constraints = !placement.spread_constraints.is_empty();
    if properties.is_capacity_aware || (properties.duplicates_replicas && has_constraints) {
        set_available_replicas(request, candidates);
    }
    run_plugin(plugin.name(), || plugin.set_weights(cycle, candidates))?;
    let selection = build_selection_request(request, candidates);
    let mut subset = spread::select_clusters(&selection, candidates)?;
    let selected = subset.as_deref_mut().unwrap_or(candidates);

    observer.on_step_start(ScheduleStep::Assign);
    if spec.has_replica_count() {
        run_plugin(plugin.name(), || fill_tiers(plugin, cycle, selected))?;
        let (replicas, assigned) =
            (spec.replicas, Candidate::sum(selected, |c| c.assigned_replicas));
        if assigned < replicas.into() {
            return Err(SelectionError::IncompleteAssignment { replicas, assigned }.into());
        }
        spread::enforce_min_groups(&selection, selected)?;
    }
    observer.on_replicas_assigned(selected);
    let clusters = build_targets(request, selected);
    let spread_violations = match selection.relaxation {
        RelaxationMode::Strict => Vec::new(),
        _ => spread::find_violations(binding, placement, properties, fleet, &clusters),
    };
    Ok(Assignment { clusters, affinity_term: affinity_term.clone(), spread_violations })
}

fn build_selection_request<'a>(
    request: &ScheduleRequest<'a>,
    candidates: &[Candidate],
) -> SelectionRequest<'a> {
    let &ScheduleRequest { binding, properties, triggers, ref demand, .. } = request;
    let current_count = candidates.iter().filter(|candidate| candidate.is_current()).count();
    let has_lost_cluster = current_count < binding.spec.clusters.len();
    let relaxation = if triggers.is_reevaluation() && current_count > 0 {
        RelaxationMode::KeepCurrent { has_lost_cluster }
    } else if candidates.iter().any(|candidate| candidate.has_decode_error) {
        RelaxationMode::KeepUndecodable
    } else if triggers.is_reevaluation() || triggers.is_scale_or_failover(has_lost_cluster) {
        RelaxationMode::BestEffort
    } else {
        RelaxationMode::Strict
    };
    let replicas = if binding.spec.has_replica_count() { binding.spec.replicas } else { 0 };
    let count = if properties.is_capacity_aware { demand.normalize_replicas(replicas) } else { 0 };
    SelectionRequest {
        constraints: &request.placement.spread_constraints,
        fleet: request.snapshot.fleet,
        properties,
        relaxation,
        replicas,
        required: RequiredReplicas { count: count.into(), is_set: demand.is_component_set() },
        is_fresh: triggers.is_fresh(),
    }
}

/// The new `spec.clusters`, sorted by name.
fn build_targets(request: &ScheduleRequest, selected: &[Candidate]) -> Vec<TargetCluster> {
    let spec = &request.binding.spec;
    let keeps_empty = request.options.keep_empty_clusters || !spec.has_replica_count();
    let has_components = request.demand.is_component_set() && spec.components.len() > 1;
    let build_target = |candidate: &Candidate| TargetCluster {
        name: request.snapshot.fleet.name(candidate.id),
        replicas: candidate.assigned_replicas,
        components: if has_components { spec.component_counts() } else { Box::default() },
    };
    let used = selected.iter().filter(|c| c.assigned_replicas > 0 || keeps_empty);
    used.sorted_unstable_by_key(|candidate| candidate.name_order).map(build_target).collect()
}
