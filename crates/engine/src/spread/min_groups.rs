//! Enforces `minGroups` for the assigned replicas, not only for the selected clusters.

use super::{
    backtracking, error::*, partial_selection::PartialSelection, problem::*, request::*,
    search::relax_bounds,
};
use crate::Candidate;

/// Moves the fewest replicas, from the clusters that have the most, so that `minGroups` groups each
/// run one. A constraint whose `minGroups` exceeds the replica count is exempt.
pub fn enforce_min_groups(
    request: &SelectionRequest,
    selected: &mut [Candidate],
) -> Result<(), SelectionError> {
    let enforced = 2..=request.replicas as usize;
    let applies = request.constraints.iter().any(|c| enforced.contains(&c.min_groups));
    if request.properties.duplicates_replicas || !applies {
        return Ok(());
    }
    selected.sort_unstable_by_key(|c| {
        (c.assigned_replicas == 0, c.deprioritized && c.current_replicas == 0, c.rank())
    });
    let required = find_required_clusters(request, selected)?;

    let mut min_replicas = vec![0; selected.len()];
    required.iter().for_each(|&index| min_replicas[index] = 1);
    // Between equal counts, a replica that is not running yet moves first.
    let donor_priority = |c: &Candidate| {
        (!c.has_decode_error, c.assigned_replicas, c.assigned_replicas > c.current_replicas)
    };
    for index in required {
        let donors =
            (0..selected.len()).filter(|&i| selected[i].assigned_replicas > min_replicas[i]);
        if selected[index].assigned_replicas == 0
            && let Some(donor) = donors.max_by_key(|&donor| donor_priority(&selected[donor]))
        {
            selected[donor].assigned_replicas -= 1;
            selected[index].assigned_replicas = 1;
        }
    }
    Ok(())
}

/// The indexes of clusters that meet every minimum with one replica each; none if already met.
fn find_required_clusters(request: &SelectionRequest, selected: &[Candidate]) -> SelectionResult {
    let replicas = request.replicas as usize;
    let is_eligible = |c: &Candidate| c.assigned_replicas > 0 || c.weight > 0;
    let (problem, mut bounds) =
        SelectionProblem::new(request.constraints, request.fleet, selected, is_eligible, 0);
    for bounds in &mut bounds {
        *bounds = GroupBounds::at_least(if bounds.min <= replicas { bounds.min } else { 0 });
    }
    bounds[BY_CLUSTER].max = replicas;
    let assigned = PartialSelection::new(&problem, problem.find(|c| c.assigned_replicas > 0));
    if assigned.meets_minimums(&bounds) {
        return Ok(Vec::new());
    }
    let empty = &PartialSelection::new(&problem, []);
    if request.relaxation != RelaxationMode::Strict {
        bounds = relax_bounds(empty, &bounds, |_| true);
    }
    find_smallest_superset(&assigned, &bounds)
        .or_else(|_| backtracking::solve(empty, &bounds, &mut StepBudget::large()))
        .map(|clusters| problem.to_candidate_indexes(&clusters))
        .map_err(|error| SelectionError::diagnose(error, &problem, &bounds, request))
}

fn find_smallest_superset(pinned: &PartialSelection, bounds: &Bounds) -> SearchResult {
    let (mut bounds, budget) = (bounds.to_vec(), &mut StepBudget::large());
    let pinned_count = pinned.clusters.len();
    let max_size = pinned_count + bounds.iter().map(|bounds| bounds.min).sum::<usize>();
    for size in pinned_count.max(bounds[BY_CLUSTER].min)..=bounds[BY_CLUSTER].max.min(max_size) {
        bounds[BY_CLUSTER].max = size;
        match backtracking::solve(pinned, &bounds, budget) {
            Err(SearchError::Infeasible) => {}
            result => return result,
        }
    }
    Err(SearchError::Infeasible)
}
