//! The exact solver for at most one topology besides `BY_CLUSTER`, without overlapping groups.
//!
//! Within a group the largest clusters are always optimal, so a selection is a cluster count per
//! group. Each layer of the table adds one group, and keeps the largest capacity for each number of
//! selected groups and clusters.

use std::{cmp::Reverse, iter::once};

use foldhash::HashMap;

use super::{backtracking::is_infeasible, partial_selection::PartialSelection, problem::*};

struct ClusterGroup {
    /// The pinned clusters, then the others by descending capacity.
    clusters: Vec<usize>,
    pinned_count: usize,
    /// True for the clusters that are in no group.
    is_ungrouped: bool,
}

/// A number of selected groups or clusters.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct SelectedCount {
    total: usize,
    with_capacity: usize,
}

impl SelectedCount {
    /// `None` above `bounds.max`. Counts saturate where that merges equivalent entries.
    fn checked_add(self, added: usize, with_capacity: usize, bounds: &GroupBounds) -> Option<Self> {
        let sum = self.total + added;
        let total = if bounds.max == usize::MAX { sum.min(bounds.min) } else { sum };
        let with_capacity = (self.with_capacity + with_capacity).min(bounds.min_with_capacity);
        (sum <= bounds.max).then_some(Self { total, with_capacity })
    }

    fn meets_minimums(self, bounds: &GroupBounds) -> bool {
        self.total >= bounds.min && self.with_capacity >= bounds.min_with_capacity
    }
}

#[derive(Clone, Copy, Default)]
struct TableEntry {
    clusters: SelectedCount,
    groups: SelectedCount,
    capacity: u64,
    /// The index of the entry in the previous layer.
    parent: usize,
    /// The number of clusters selected from this layer's group.
    added: usize,
}

/// Extends `pinned` to a valid selection.
pub fn solve(pinned: &PartialSelection, bounds: &Bounds, budget: &mut StepBudget) -> SearchResult {
    let problem = pinned.problem;
    budget.consume(problem.clusters().len())?;
    if is_infeasible(pinned, bounds, &pinned.unselected()) {
        return Err(SearchError::Infeasible);
    }
    let effective_bounds = [BY_CLUSTER, BY_GROUP].map(|topology| match bounds.get(topology) {
        Some(&bounds) if bounds.max < problem.topologies[topology].group_count => bounds,
        Some(&bounds) => GroupBounds { max: usize::MAX, ..bounds },
        None => GroupBounds::at_least(0),
    });
    let is_valid = |entry: &TableEntry| {
        entry.capacity >= problem.required_capacity
            && entry.clusters.meets_minimums(&effective_bounds[BY_CLUSTER])
            && entry.groups.meets_minimums(&effective_bounds[BY_GROUP])
    };

    let groups = build_groups(pinned, bounds);
    let mut layers = vec![vec![TableEntry::default()]];
    for (depth, group) in groups.iter().enumerate() {
        let layer = build_layer(problem, &layers[depth], group, &effective_bounds, budget)?;
        let includes_all_pinned = groups.get(depth + 1).is_none_or(|next| next.pinned_count == 0);
        let solution = layer.iter().position(is_valid).filter(|_| includes_all_pinned);
        layers.push(layer);
        if let Some(mut index) = solution {
            let mut selected = Vec::new();
            for (layer, group) in layers[1..].iter().zip(&groups).rev() {
                selected.extend(&group.clusters[..layer[index].added]);
                index = layer[index].parent;
            }
            return Ok(selected);
        }
    }
    Err(SearchError::Infeasible)
}

/// Groups with pinned clusters first, then by descending capacity, to reach a solution early.
fn build_groups(pinned: &PartialSelection, bounds: &Bounds) -> Vec<ClusterGroup> {
    let (problem, topology) = (pinned.problem, pinned.problem.topologies.get(BY_GROUP));
    let ungrouped =
        problem.clusters().filter(|&c| topology.is_none_or(|t| t.groups_of(c).is_empty()));
    // If every required group must have capacity, a full cluster contributes nothing.
    let includes_full = bounds.iter().any(|bounds| bounds.min_with_capacity < bounds.min);
    let build_group = |mut clusters: Vec<usize>, is_ungrouped| {
        clusters.retain(|&c| includes_full || problem.capacity(c) > 0 || pinned.contains(c));
        clusters.sort_by_key(|&c| Reverse((pinned.contains(c), problem.capacity(c))));
        let pinned_count = clusters.partition_point(|&cluster| pinned.contains(cluster));
        ClusterGroup { clusters, pinned_count, is_ungrouped }
    };
    let mut groups: Vec<_> = (topology.into_iter().flat_map(|t| t.clusters_by_group()))
        .map(|clusters| build_group(clusters, false))
        .chain([build_group(ungrouped.collect(), true)])
        .filter(|group| !group.clusters.is_empty())
        .collect();
    groups.sort_by_cached_key(|group| {
        let capacity: u64 = group.clusters.iter().map(|&cluster| problem.capacity(cluster)).sum();
        Reverse((group.pinned_count > 0, capacity))
    });
    groups
}

fn build_layer(
    problem: &SelectionProblem,
    previous: &[TableEntry],
    group: &ClusterGroup,
    [cluster_bounds, group_bounds]: &[GroupBounds; 2],
    budget: &mut StepBudget,
) -> Result<Vec<TableEntry>, SearchError> {
    // For each prefix of the group: its capacity, and how many of its clusters have capacity.
    let prefix_sums = group.clusters.iter().scan((0, 0), |(capacity, with_capacity), &cluster| {
        *capacity += problem.capacity(cluster);
        *with_capacity += usize::from(problem.capacity(cluster) > 0);
        Some((*capacity, *with_capacity))
    });
    let is_all_or_nothing = cluster_bounds.max == usize::MAX;
    let prefixes: Vec<_> = (once((0, 0)).chain(prefix_sums).enumerate())
        .filter(|&(length, _)| !is_all_or_nothing || length == 0 || length == group.clusters.len())
        .filter(|(length, _)| (group.pinned_count..=cluster_bounds.max).contains(length))
        .collect();
    budget.consume(previous.len() * prefixes.len())?;

    let to_groups = |cluster_count: usize| usize::from(!group.is_ungrouped && cluster_count > 0);
    let (mut layer, mut index_by_counts) = (Vec::<TableEntry>::new(), HashMap::default());
    for (parent, &TableEntry { clusters, groups, capacity, .. }) in previous.iter().enumerate() {
        for &(added, (added_capacity, with_capacity)) in &prefixes {
            let clusters = clusters.checked_add(added, with_capacity, cluster_bounds);
            let groups =
                groups.checked_add(to_groups(added), to_groups(with_capacity), group_bounds);
            let Some((clusters, groups)) = clusters.zip(groups) else { break };
            let capacity = capacity + added_capacity;
            let entry = TableEntry { clusters, groups, capacity, parent, added };
            let index = *index_by_counts.entry((clusters, groups)).or_insert(layer.len());
            match layer.get_mut(index) {
                None => layer.push(entry),
                Some(best) if best.capacity < capacity => *best = entry,
                Some(_) => {}
            }
        }
    }
    Ok(layer)
}
