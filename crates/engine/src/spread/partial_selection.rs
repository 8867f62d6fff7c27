use std::{cmp::Reverse, iter::zip};

use super::problem::*;

/// A stack of selected clusters, with incrementally updated group counts.
#[derive(Clone)]
pub struct PartialSelection<'a> {
    pub problem: &'a SelectionProblem<'a>,
    pub clusters: Vec<usize>,
    pub capacity: u64,
    /// By topology: the groups of all selected clusters, and of those with nonzero capacity.
    groups: Vec<[GroupMultiset; 2]>,
}

#[derive(Clone)]
pub struct GroupMultiset {
    cluster_counts: Vec<i32>,
    /// The number of distinct groups.
    pub count: usize,
}

impl GroupMultiset {
    pub fn contains(&self, group: u32) -> bool {
        self.cluster_counts[group as usize] > 0
    }

    fn add(&mut self, group: u32, delta: i32) {
        self.count -= usize::from(self.contains(group));
        self.cluster_counts[group as usize] += delta;
        self.count += usize::from(self.contains(group));
    }
}

impl<'a> PartialSelection<'a> {
    pub fn new(problem: &'a SelectionProblem, clusters: impl IntoIterator<Item = usize>) -> Self {
        let new_set = |size| GroupMultiset { cluster_counts: vec![0; size], count: 0 };
        let groups = problem.topologies.iter().map(|t| [t.group_count; 2].map(new_set)).collect();
        let mut selection = Self { problem, clusters: Vec::new(), capacity: 0, groups };
        clusters.into_iter().for_each(|cluster| selection.push(cluster));
        selection
    }

    pub fn contains(&self, cluster: usize) -> bool {
        self.groups(BY_CLUSTER, false).contains(cluster as u32)
    }

    pub fn unselected(&self) -> Vec<usize> {
        self.problem.clusters().filter(|&cluster| !self.contains(cluster)).collect()
    }

    pub fn push(&mut self, cluster: usize) {
        self.clusters.push(cluster);
        self.capacity += self.problem.capacity(cluster);
        self.update_groups(cluster, 1);
    }

    pub fn pop(&mut self) {
        if let Some(cluster) = self.clusters.pop() {
            self.capacity -= self.problem.capacity(cluster);
            self.update_groups(cluster, -1);
        }
    }

    fn update_groups(&mut self, cluster: usize, delta: i32) {
        let has_capacity = self.problem.capacity(cluster) > 0;
        for (topology, [all, with_capacity]) in zip(&self.problem.topologies, &mut self.groups) {
            for &group in topology.groups_of(cluster) {
                all.add(group, delta);
                with_capacity.add(group, delta * i32::from(has_capacity));
            }
        }
    }

    pub fn groups(&self, topology: usize, with_capacity: bool) -> &GroupMultiset {
        &self.groups[topology][usize::from(with_capacity)]
    }

    pub fn group_count(&self, topology: usize) -> usize {
        self.groups(topology, false).count
    }

    /// Whether the required capacity and every lower bound are reached.
    pub fn meets_minimums(&self, bounds: &Bounds) -> bool {
        self.capacity >= self.problem.required_capacity
            && bounds.iter().zip(&self.groups).all(|(bounds, [all, with_capacity])| {
                all.count >= bounds.min && with_capacity.count >= bounds.min_with_capacity
            })
    }

    pub fn meets_maximums(&self, bounds: &Bounds, budget: &mut StepBudget) -> bool {
        (0..bounds.len()).all(|topology| self.is_within_max(topology, bounds[topology].max, budget))
    }

    /// Whether `max` groups cover the selected clusters. False if `budget` is exhausted first.
    pub fn is_within_max(&self, topology: usize, max: usize, budget: &mut StepBudget) -> bool {
        self.group_count(topology) <= max
            || (self.problem.topologies[topology].has_overlap()
                && self.has_set_cover(topology, &self.clusters, max, budget))
    }

    fn has_set_cover(
        &self,
        topology: usize,
        uncovered: &[usize],
        max_groups: usize,
        budget: &mut StepBudget,
    ) -> bool {
        let groups_of = |cluster: &usize| self.problem.topologies[topology].groups_of(*cluster);
        let grouped = uncovered.iter().map(groups_of).filter(|groups| !groups.is_empty());
        let Some(fewest_groups) = grouped.min_by_key(|groups| groups.len()) else { return true };
        if max_groups == 0 || budget.consume(uncovered.len()).is_err() {
            return false;
        }
        let cluster_counts = &self.groups(topology, false).cluster_counts;
        let mut branches = fewest_groups.to_vec();
        branches.sort_by_key(|&group| Reverse(cluster_counts[group as usize]));
        branches.iter().any(|group| {
            let rest = uncovered.iter().copied().filter(|c| !groups_of(c).contains(group));
            self.has_set_cover(topology, &rest.collect::<Vec<_>>(), max_groups - 1, budget)
        })
    }

    /// Adds the clusters that need no additional group, in order, up to `max_clusters` in total.
    pub fn fill_groups(&mut self, max_clusters: usize) {
        for cluster in self.problem.clusters() {
            let can_add = self.clusters.len() < max_clusters && !self.contains(cluster);
            if can_add && self.is_covered(cluster) {
                self.push(cluster);
            }
        }
    }

    /// Whether in every topology, any groups that cover the selected clusters also cover `cluster`.
    fn is_covered(&self, cluster: usize) -> bool {
        self.problem.topologies.iter().enumerate().skip(BY_GROUP).all(|(index, topology)| {
            let groups = topology.groups_of(cluster);
            let has_subset_of_groups = |&selected: &usize| {
                let subset = topology.groups_of(selected);
                !subset.is_empty() && subset.iter().all(|group| groups.contains(group))
            };
            groups.iter().any(|&group| self.groups(index, false).contains(group))
                && (!topology.has_overlap() || self.clusters.iter().any(has_subset_of_groups))
        })
    }

    /// An upper bound of the sum of `value` over the `remaining` clusters that can be added without
    /// exceeding `max_groups` in `topology`.
    pub fn max_gain(
        &self,
        topology: usize,
        max_groups: usize,
        remaining: &[usize],
        value: impl Fn(usize) -> u64,
    ) -> u64 {
        let (used, topology) = (self.groups(topology, false), &self.problem.topologies[topology]);
        let (mut unconstrained, mut by_new_group) = (0, vec![0; topology.group_count]);
        for &cluster in remaining {
            match topology.groups_of(cluster) {
                &[group] if !topology.has_overlap() && !used.contains(group) => {
                    by_new_group[group as usize] += value(cluster);
                }
                _ => unconstrained += value(cluster),
            }
        }
        let max_new_groups = max_groups.saturating_sub(used.count);
        if max_new_groups < by_new_group.len() {
            by_new_group.select_nth_unstable_by_key(max_new_groups, |&sum| Reverse(sum));
            by_new_group.truncate(max_new_groups);
        }
        unconstrained + by_new_group.iter().sum::<u64>()
    }
}
