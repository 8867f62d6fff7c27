//! Karmada's selection algorithm.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;

use super::{partial_selection::PartialSelection, problem::*, request::SelectionRequest};

/// `None` if the selection is invalid, or if there are several topologies besides `BY_CLUSTER`.
pub fn select_greedily(
    problem: &SelectionProblem,
    bounds: &Bounds,
    request: &SelectionRequest,
) -> Option<Vec<usize>> {
    let max_clusters = bounds[BY_CLUSTER].max;
    let selected = match bounds {
        [_] => select_by_rank(problem, max_clusters),
        [_, groups] if (1..=groups.max).contains(&groups.min) => {
            select_by_group(problem, bounds, request)
        }
        _ => return None,
    };
    let is_within_max = selected.len() <= max_clusters;
    let selection = PartialSelection::new(problem, selected);
    (is_within_max && selection.meets_minimums(bounds)).then_some(selection.clusters)
}

/// The first `max_clusters`, with the last ones swapped for larger ones until the replicas fit.
fn select_by_rank(problem: &SelectionProblem, max_clusters: usize) -> Vec<usize> {
    let mut selected: Vec<_> = problem.clusters().take(max_clusters).collect();
    let mut total: u64 = selected.iter().map(|&cluster| problem.capacity(cluster)).sum();
    if total >= problem.required_capacity {
        return selected;
    }
    let unselected = problem.clusters().skip(max_clusters);
    let mut heap = BinaryHeap::from_iter(unselected.map(|c| (problem.capacity(c), Reverse(c), c)));
    for cluster in selected.iter_mut().rev() {
        let capacity = problem.capacity(*cluster);
        if total < problem.required_capacity
            && let Some(mut largest) = heap.peek_mut().filter(|largest| largest.0 > capacity)
        {
            // The cluster that is swapped out inherits the rank of its replacement.
            let (larger_capacity, rank, replacement) = *largest;
            *largest = (capacity, rank, *cluster);
            *cluster = replacement;
            total += larger_capacity - capacity;
        }
    }
    selected
}

/// The best cluster of each of the best `min_groups` groups, then those groups' other clusters.
fn select_by_group(
    problem: &SelectionProblem,
    bounds: &Bounds,
    request: &SelectionRequest,
) -> Vec<usize> {
    let mut groups = problem.topologies[BY_GROUP].clusters_by_group();
    // The sort is stable, so ties stay in the order of the groups' names.
    groups.sort_by_cached_key(|g| Reverse((score_group(problem, g, bounds, request), g.len())));
    groups.truncate(bounds[BY_GROUP].min);

    let mut selected = groups.iter().map(|group| group[0]).sorted_unstable().dedup().collect_vec();
    let others = groups.iter().flatten().filter(|cluster| selected.binary_search(cluster).is_err());
    let max_others = bounds[BY_CLUSTER].max.saturating_sub(selected.len());
    selected.extend(others.sorted_unstable().dedup().take(max_others));
    selected
}

fn score_group(
    problem: &SelectionProblem,
    group: &[usize],
    bounds: &Bounds,
    &SelectionRequest { properties, replicas, .. }: &SelectionRequest,
) -> (i64, u64) {
    if properties.uses_static_weights {
        // Static weights ignore capacity, so a group scores as its best cluster.
        let best = problem.candidate(group[0]);
        return (best.score, best.weight);
    }
    let candidates = group.iter().map(|&cluster| problem.candidate(cluster));
    let (mut cluster_count, mut score_sum, mut capacity) = (0_i64, 0, 0);
    let size = if properties.duplicates_replicas {
        for candidate in candidates.filter(|c| c.max_assignable_replicas() >= replicas) {
            (cluster_count, score_sum) = (cluster_count + 1, score_sum + candidate.score);
        }
        cluster_count
    } else {
        let replicas_per_group = u64::from(replicas).div_ceil(bounds[BY_GROUP].min as u64) as i64;
        let min_clusters = bounds[BY_CLUSTER].min.max(bounds[BY_GROUP].min);
        for candidate in candidates {
            (cluster_count, score_sum) = (cluster_count + 1, score_sum + candidate.score);
            capacity += i64::from(candidate.max_assignable_replicas());
            if cluster_count as usize >= min_clusters && capacity >= replicas_per_group {
                break;
            }
        }
        replicas_per_group.min(capacity)
    };
    (1000 * size + score_sum / cluster_count.max(1), 0)
}
