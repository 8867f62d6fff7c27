//! Chooses the algorithm and the bounds for each relaxation mode.

use berth_api::SpreadBy;

use super::{
    error::*,
    greedy::select_greedily,
    partial_selection::PartialSelection,
    problem::*,
    request::{RelaxationMode::*, SelectionRequest},
    search::{find_best_selection, relax_bounds},
};
use crate::Candidate;

/// The selected subset of `candidates`, which it may reorder; `None` selects all.
pub fn select_clusters(
    request: &SelectionRequest,
    candidates: &mut [Candidate],
) -> Result<Option<Vec<Candidate>>, SelectionError> {
    if Candidate::sum(candidates, Candidate::max_assignable_replicas) < request.required.count {
        return Err(SelectionError::InsufficientCapacity {
            required: request.required,
            cluster_count: candidates.len(),
            current: Candidate::sum(candidates, |candidate| candidate.current_replicas),
            available: Candidate::sum(candidates, |candidate| candidate.available_replicas),
        });
    }
    if request.constraints.is_empty() {
        return Ok(None);
    }
    // A radix sort keeps the cycle linear in the number of clusters.
    radsort::sort_by_key(candidates, Candidate::rank);
    let selector = ClusterSelector { request, candidates };
    let indexes = match request.relaxation {
        Strict => selector.select_strict(),
        BestEffort => selector.select_strict().or_else(|_| selector.select_relaxed()),
        KeepCurrent { has_lost_cluster } => {
            selector.select_pinned(Candidate::is_current, has_lost_cluster)
        }
        KeepUndecodable => selector.select_pinned(|c| c.has_decode_error, true),
    }?;
    Ok(Some(indexes.into_iter().map(|index| candidates[index].clone()).collect()))
}

struct ClusterSelector<'a> {
    request: &'a SelectionRequest<'a>,
    /// Sorted by rank.
    candidates: &'a [Candidate],
}

impl ClusterSelector<'_> {
    fn select_strict(&self) -> SelectionResult {
        let request = self.request;
        // Only a current cluster passes the filters without a topology's label.
        let is_grouped = |candidate: &Candidate| {
            let mut indexes =
                request.constraints.iter().filter_map(|c| request.fleet.index().topology(&c.by));
            !candidate.is_current() || indexes.all(|i| i.with_any_value().contains(candidate.id))
        };
        let (problem, bounds) = self.build_problem(|c| self.has_weight(c) && is_grouped(c));
        // Greedy selection would drop running replicas for a larger group. Karmada never does that
        // for a topology that it ignores.
        let must_keep_current = !request.is_fresh
            && problem.topologies[BY_GROUP..].iter().any(|t| request.is_ignored_by_karmada(&t.by));
        let is_acceptable = |selected: &Vec<usize>| {
            !must_keep_current || problem.find(Candidate::is_current).all(|c| selected.contains(&c))
        };
        match select_greedily(&problem, &bounds, request).filter(is_acceptable) {
            Some(selected) => Ok(problem.to_candidate_indexes(&selected)),
            None => self.search(PartialSelection::new(&problem, []), &bounds),
        }
    }

    fn select_relaxed(&self) -> SelectionResult {
        let (problem, bounds) = self.build_problem(|candidate| self.has_weight(candidate));
        let empty = PartialSelection::new(&problem, []);
        let bounds = relax_bounds(&empty, &bounds, |by| self.request.is_ignored_by_karmada(by));
        self.search(empty, &bounds)
    }

    /// Selects every cluster that `is_pinned`, and relaxes the bounds as far as that requires.
    fn select_pinned(
        &self,
        is_pinned: fn(&Candidate) -> bool,
        may_add_regions: bool,
    ) -> SelectionResult {
        let request = self.request;
        let (problem, mut bounds) = self.build_problem(|c| is_pinned(c) || self.has_weight(c));
        let mut selection = PartialSelection::new(&problem, problem.find(is_pinned));
        // Karmada only fills the regions that it selected. Adding one for a constraint that it
        // ignores would make a switch of schedulers change placements.
        let keeps_regions =
            !may_add_regions && request.constraints.iter().any(|c| c.by == SpreadBy::Region);
        for (topology, bounds) in bounds.iter_mut().enumerate() {
            if !selection.is_within_max(topology, bounds.max, &mut StepBudget::small()) {
                bounds.max = selection.group_count(topology);
            }
            if keeps_regions && request.is_ignored_by_karmada(&problem.topologies[topology].by) {
                bounds.min = bounds.min.min(selection.group_count(topology));
            }
        }
        if !selection.meets_minimums(&bounds) {
            if let Some(selected) = select_greedily(&problem, &bounds, request)
                && selection.clusters.iter().all(|cluster| selected.contains(cluster))
            {
                return Ok(problem.to_candidate_indexes(&selected));
            }
            bounds = relax_bounds(&selection, &bounds, |_| true);
        }
        if !selection.meets_minimums(&bounds) {
            return self.search(selection, &bounds);
        }
        selection.fill_groups(bounds[BY_CLUSTER].max);
        Ok(problem.to_candidate_indexes(&selection.clusters))
    }

    fn search(&self, pinned: PartialSelection, bounds: &Bounds) -> SelectionResult {
        let problem = pinned.problem;
        find_best_selection(pinned, bounds)
            .map(|selected| problem.to_candidate_indexes(&selected))
            .map_err(|error| SelectionError::diagnose(error, problem, bounds, self.request))
    }

    fn has_weight(&self, candidate: &Candidate) -> bool {
        !self.request.properties.uses_static_weights || candidate.weight > 0
    }

    fn build_problem(
        &self,
        is_eligible: impl Fn(&Candidate) -> bool,
    ) -> (SelectionProblem<'_>, Vec<GroupBounds>) {
        let SelectionRequest { constraints, fleet, properties, required, .. } = *self.request;
        let (problem, mut bounds) =
            SelectionProblem::new(constraints, fleet, self.candidates, is_eligible, required.count);
        // With several topologies and few replicas, a large selection may have no subset that gets
        // one replica per cluster and still meets every minimum.
        let replicas = self.request.replicas as usize;
        let minimums = || bounds.iter().map(|bounds| bounds.min);
        let has_few_replicas = minimums().all(|min| min <= replicas) && replicas < minimums().sum();
        if has_few_replicas && bounds.len() > 2 && !properties.duplicates_replicas {
            bounds[BY_CLUSTER].max = bounds[BY_CLUSTER].max.min(replicas);
        }
        (problem, bounds)
    }
}
