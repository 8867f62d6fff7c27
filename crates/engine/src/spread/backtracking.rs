//! The general solver, for several topologies or overlapping groups.
//!
//! Each step takes the first unmet minimum and branches on every cluster that contributes to it.
//! A cluster whose branch failed is excluded from the later branches.

use std::cmp::Reverse;

use super::{partial_selection::PartialSelection, problem::*};

/// Extends `pinned` to a valid selection, with the earliest clusters that contribute to a minimum.
pub fn solve(pinned: &PartialSelection, bounds: &Bounds, budget: &mut StepBudget) -> SearchResult {
    let mut selection = pinned.clone();
    let is_solved = extend_selection(&mut selection, bounds, pinned.unselected(), budget)?;
    is_solved.then_some(selection.clusters).ok_or(SearchError::Infeasible)
}

fn extend_selection(
    selection: &mut PartialSelection,
    bounds: &Bounds,
    mut remaining: Vec<usize>,
    budget: &mut StepBudget,
) -> Result<bool, SearchError> {
    let is_within_maximums =
        bounds.iter().all(|b| b.min <= b.max) && selection.meets_maximums(bounds, budget);
    budget.consume(1)?;
    if !is_within_maximums || selection.meets_minimums(bounds) {
        return Ok(is_within_maximums);
    }
    budget.consume(selection.problem.clusters().len() * bounds.len())?;
    remaining.retain(|&cluster| may_add_cluster(selection, bounds, cluster));
    if is_infeasible(selection, bounds, &remaining) {
        return Ok(false);
    }
    for cluster in find_branches(selection, bounds, &remaining) {
        remaining.retain(|&other| other != cluster);
        budget.consume(remaining.len() / 8)?;
        selection.push(cluster);
        if extend_selection(selection, bounds, remaining.clone(), budget)? {
            return Ok(true);
        }
        selection.pop();
    }
    Ok(false)
}

/// False if adding `cluster` certainly exceeds a maximum.
fn may_add_cluster(selection: &PartialSelection, bounds: &Bounds, cluster: usize) -> bool {
    selection.problem.topologies.iter().enumerate().all(|(index, topology)| {
        let used = selection.groups(index, false);
        topology.has_overlap()
            || used.count < bounds[index].max
            || topology.groups_of(cluster).iter().all(|&group| used.contains(group))
    })
}

/// The `remaining` clusters that reduce the first group deficit or, without one, add capacity.
fn find_branches(selection: &PartialSelection, bounds: &Bounds, remaining: &[usize]) -> Vec<usize> {
    let (problem, deficit) = (selection.problem, find_deficits(selection, bounds).next());
    let contributes = |&cluster: &usize| match deficit {
        Some(deficit) => deficit.find_new_groups(selection, cluster).next().is_some(),
        None => problem.capacity(cluster) > 0,
    };
    let mut branches: Vec<_> = remaining.iter().copied().filter(contributes).collect();
    if selection.capacity < problem.required_capacity {
        branches.sort_by_key(|&cluster| Reverse(problem.capacity(cluster)));
    }
    branches
}

/// An unmet `min` or `min_with_capacity` of one topology.
#[derive(Clone, Copy)]
struct Deficit {
    topology: usize,
    with_capacity: bool,
    missing_groups: usize,
}

impl Deficit {
    /// The groups by which `cluster` would reduce the deficit.
    fn find_new_groups(
        self,
        selection: &PartialSelection,
        cluster: usize,
    ) -> impl Iterator<Item = u32> {
        let qualifies = !self.with_capacity || selection.problem.capacity(cluster) > 0;
        let used = selection.groups(self.topology, self.with_capacity);
        let groups = selection.problem.topologies[self.topology].groups_of(cluster);
        groups.iter().copied().filter(move |&group| qualifies && !used.contains(group))
    }
}

/// `BY_CLUSTER` comes last, because reducing any other deficit also reduces that one.
fn find_deficits(selection: &PartialSelection, bounds: &Bounds) -> impl Iterator<Item = Deficit> {
    (bounds.iter().enumerate().rev())
        .flat_map(|(topology, b)| [(topology, true, b.min_with_capacity), (topology, false, b.min)])
        .filter_map(|(topology, with_capacity, min)| {
            let count = min.saturating_sub(selection.groups(topology, with_capacity).count);
            (count > 0).then_some(Deficit { topology, with_capacity, missing_groups: count })
        })
}

/// Whether upper bounds prove that no `remaining` clusters make `selection` valid.
pub fn is_infeasible(selection: &PartialSelection, bounds: &Bounds, remaining: &[usize]) -> bool {
    let (problem, selected_count) = (selection.problem, selection.clusters.len());
    let max_new_clusters = bounds[BY_CLUSTER].max.saturating_sub(selected_count);
    let is_unreachable = |deficit: Deficit| {
        let topology = &problem.topologies[deficit.topology];
        let mut is_new = vec![false; topology.group_count];
        for group in remaining.iter().flat_map(|&c| deficit.find_new_groups(selection, c)) {
            is_new[group as usize] = true;
        }
        let max_new_groups = max_new_clusters.saturating_mul(topology.max_groups_per_cluster);
        deficit.missing_groups > max_new_groups.min(is_new.iter().filter(|&&new| new).count())
    };
    let is_max_too_low = |(topology, &GroupBounds { min, max, .. }): (usize, _)| {
        let added_clusters = selection.max_gain(topology, max, remaining, |_| 1) as usize;
        let added_capacity = selection.max_gain(topology, max, remaining, |c| problem.capacity(c));
        min > max
            || selected_count + added_clusters < bounds[BY_CLUSTER].min
            || selection.capacity + added_capacity < problem.required_capacity
    };
    find_deficits(selection, bounds).any(is_unreachable)
        || bounds.iter().enumerate().any(is_max_too_low)
}
