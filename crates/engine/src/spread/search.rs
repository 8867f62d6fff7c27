//! Optimizes a selection, or relaxes bounds, through repeated feasibility queries to [`solve`].
//!
//! The first query yields a valid selection, so exhausting a later budget only costs optimality.

use berth_api::SpreadBy;

use super::{backtracking, dynamic_programming, partial_selection::PartialSelection, problem::*};

/// A valid superset of `pinned`. Prefers current clusters, then fewer groups, then rank.
pub fn find_best_selection(pinned: PartialSelection, bounds: &Bounds) -> SearchResult {
    let problem = pinned.problem;
    let initial = solve(&pinned, bounds, &mut StepBudget::large())?;
    let best = PartialSelection::new(problem, initial);
    let current = problem.find(|candidate| candidate.is_current());
    let current: Vec<_> = current.filter(|&cluster| !pinned.contains(cluster)).collect();
    let mut optimizer = SelectionOptimizer { bounds: bounds.to_vec(), pinned, best };
    if !optimizer.try_pin_all(&current, &mut StepBudget::large()) {
        optimizer.try_pin_each(current.into_iter(), &mut StepBudget::large());
    }
    let budget = &mut StepBudget::small();
    for topology in BY_GROUP..bounds.len() {
        optimizer.minimize_groups(topology, budget);
    }
    optimizer.try_pin_each(problem.clusters(), budget);
    optimizer.best.fill_groups(bounds[BY_CLUSTER].max);
    Ok(optimizer.best.clusters)
}

struct SelectionOptimizer<'a> {
    bounds: Vec<GroupBounds>,
    /// The clusters that the result must include.
    pinned: PartialSelection<'a>,
    /// A valid superset of `pinned`.
    best: PartialSelection<'a>,
}

impl SelectionOptimizer<'_> {
    fn try_pin_each(&mut self, clusters: impl Iterator<Item = usize>, budget: &mut StepBudget) {
        for cluster in clusters {
            if !self.pinned.contains(cluster) && !budget.is_exhausted() {
                self.try_pin_all(&[cluster], budget);
            }
        }
    }

    /// Pins `clusters` if a valid selection includes them all.
    fn try_pin_all(&mut self, clusters: &[usize], budget: &mut StepBudget) -> bool {
        clusters.iter().for_each(|&cluster| self.pinned.push(cluster));
        let is_feasible = self.pinned.meets_maximums(&self.bounds, budget)
            && (self.try_extend_best(clusters, budget) || self.try_replace_best(budget));
        if !is_feasible {
            clusters.iter().for_each(|_| self.pinned.pop());
        }
        is_feasible
    }

    fn try_extend_best(&mut self, clusters: &[usize], budget: &mut StepBudget) -> bool {
        let added: Vec<_> = clusters.iter().copied().filter(|&c| !self.best.contains(c)).collect();
        added.iter().for_each(|&cluster| self.best.push(cluster));
        let is_valid = added.is_empty() || self.best.meets_maximums(&self.bounds, budget);
        if !is_valid {
            added.iter().for_each(|_| self.best.pop());
        }
        is_valid
    }

    fn try_replace_best(&mut self, budget: &mut StepBudget) -> bool {
        let problem = self.best.problem;
        let solution = solve(&self.pinned, &self.bounds, budget);
        solution.map(|clusters| self.best = PartialSelection::new(problem, clusters)).is_ok()
    }

    /// Lowers the maximum of `topology` as far as a valid selection exists.
    fn minimize_groups(&mut self, topology: usize, budget: &mut StepBudget) {
        let GroupBounds { min, max, .. } = self.bounds[topology];
        let used = max.min(self.best.group_count(topology)).max(1);
        let reduction = find_max_feasible(used.saturating_sub(min.max(1)), |reduction| {
            self.bounds[topology].max = used - reduction;
            self.try_replace_best(budget)
        });
        self.bounds[topology].max = used - reduction;
    }
}

/// The bounds closest to `requested` that a superset of `pinned` satisfies, or else the loosest.
/// Only `min_with_capacity` and the topologies that pass `is_relaxable` are relaxed.
pub fn relax_bounds(
    pinned: &PartialSelection,
    requested: &Bounds,
    is_relaxable: impl Fn(&SpreadBy) -> bool,
) -> Vec<GroupBounds> {
    let problem = pinned.problem;
    let mut bounds: Vec<_> = (problem.topologies.iter().zip(requested))
        .map(|(topology, requested)| match is_relaxable(&topology.by) {
            true => GroupBounds::at_least(usize::from(topology.by == SpreadBy::Cluster)),
            false => GroupBounds { min_with_capacity: 0, ..*requested },
        })
        .collect();
    // There are many queries, so after one exhausts its budget the rest get a small one.
    let mut new_budget: fn() -> StepBudget = StepBudget::large;
    let mut is_feasible = |bounds: &Bounds| {
        let solution = solve(pinned, bounds, &mut new_budget());
        if solution == Err(SearchError::BudgetExhausted) {
            new_budget = StepBudget::small;
        }
        solution.is_ok()
    };

    for (topology, requested) in requested.iter().enumerate() {
        let relaxed_max = std::mem::replace(&mut bounds[topology].max, requested.max);
        if relaxed_max != requested.max && !is_feasible(&bounds) {
            bounds[topology].max = relaxed_max;
        }
    }
    let minimums: [fn(&mut GroupBounds) -> &mut usize; 2] =
        [|bounds| &mut bounds.min, |bounds| &mut bounds.min_with_capacity];
    for minimum in minimums {
        for (topology, mut requested) in requested.iter().copied().enumerate() {
            let low = *minimum(&mut bounds[topology]);
            let high = (*minimum(&mut requested)).min(problem.topologies[topology].group_count);
            let increase = find_max_feasible(high.saturating_sub(low), |increase| {
                *minimum(&mut bounds[topology]) = low + increase;
                is_feasible(&bounds)
            });
            *minimum(&mut bounds[topology]) = low + increase;
        }
    }
    bounds
}

/// Binary search in `0..=max`, starting at `max`. `is_feasible` must be monotonic and true for 0.
fn find_max_feasible(max: usize, mut is_feasible: impl FnMut(usize) -> bool) -> usize {
    let (mut low, mut high, mut next) = (0, max + 1, max);
    while low + 1 < high {
        (low, high) = if is_feasible(next) { (next, high) } else { (low, next) };
        next = low.midpoint(high);
    }
    low
}

/// Extends `pinned` to any valid selection.
fn solve(pinned: &PartialSelection, bounds: &Bounds, budget: &mut StepBudget) -> SearchResult {
    let topologies = &pinned.problem.topologies;
    match topologies.len() > 2 || topologies.iter().any(Topology::has_overlap) {
        true => backtracking::solve(pinned, bounds, budget),
        false => dynamic_programming::solve(pinned, bounds, budget),
    }
}
