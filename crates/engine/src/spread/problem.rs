//! The solvers' input. They identify a cluster by its index among the eligible candidates, which
//! are in order of preference, and a topology by its index in `topologies`.

use std::ops::Range;

use berth_api::{SpreadBy, SpreadConstraint};
use smallvec::SmallVec;

use crate::{Candidate, Fleet};

/// The index of the topology in which each cluster is its own group. Every problem has it.
pub const BY_CLUSTER: usize = 0;
/// The index of the first topology by region, zone, provider or label, if there is one.
pub const BY_GROUP: usize = 1;

pub struct SelectionProblem<'a> {
    /// Each eligible candidate, with its index among all candidates.
    clusters: Vec<(usize, &'a Candidate)>,
    pub topologies: Vec<Topology>,
    /// The minimum sum of the selected clusters' capacity, in replicas.
    pub required_capacity: u64,
}

/// Groups are numbered in the order of their names.
pub struct Topology {
    pub by: SpreadBy,
    /// By cluster.
    groups: Vec<SmallVec<u32, 4>>,
    pub group_count: usize,
    /// More than 1 only for zones, since a cluster can be in several.
    pub max_groups_per_cluster: usize,
}

impl Topology {
    fn new(by: SpreadBy, groups: Vec<SmallVec<u32, 4>>, group_count: usize) -> Self {
        let max_groups_per_cluster = groups.iter().map(SmallVec::len).fold(1, usize::max);
        Self { by, groups, group_count, max_groups_per_cluster }
    }

    pub fn groups_of(&self, cluster: usize) -> &[u32] {
        &self.groups[cluster]
    }

    pub fn has_overlap(&self) -> bool {
        self.max_groups_per_cluster > 1
    }

    pub fn clusters_by_group(&self) -> Vec<Vec<usize>> {
        let mut clusters = vec![Vec::new(); self.group_count];
        for (cluster, groups) in self.groups.iter().enumerate() {
            groups.iter().for_each(|&group| clusters[group as usize].push(cluster));
        }
        clusters
    }
}

/// Indexed like `topologies`.
pub type Bounds = [GroupBounds];

/// The constraints on one topology.
#[derive(Clone, Copy, Debug)]
pub struct GroupBounds {
    /// At least this many groups have a selected cluster.
    pub min: usize,
    /// At most this many groups are needed to cover the selected clusters.
    pub max: usize,
    /// At least this many groups have a selected cluster with nonzero capacity.
    pub min_with_capacity: usize,
}

impl GroupBounds {
    pub fn at_least(min: usize) -> Self {
        Self { min, max: usize::MAX, min_with_capacity: 0 }
    }
}

impl<'a> SelectionProblem<'a> {
    pub fn new(
        constraints: &[SpreadConstraint],
        fleet: &Fleet,
        candidates: &'a [Candidate],
        is_eligible: impl Fn(&Candidate) -> bool,
        required_capacity: u64,
    ) -> (Self, Vec<GroupBounds>) {
        let clusters: Vec<_> =
            candidates.iter().enumerate().filter(|(_, c)| is_eligible(c)).collect();
        let mut cluster_by_slot = vec![None; fleet.slot_count()];
        for (cluster, (_, candidate)) in clusters.iter().enumerate() {
            cluster_by_slot[candidate.id.slot()] = Some(cluster);
        }

        let singletons = (0..clusters.len() as u32).map(|cluster| [cluster].into()).collect();
        let mut topologies = vec![Topology::new(SpreadBy::Cluster, singletons, clusters.len())];
        let mut bounds = vec![GroupBounds::at_least(1)];
        for SpreadConstraint { by, min_groups, max_groups } in constraints {
            let existing = topologies.iter().position(|topology| topology.by == *by);
            if let (None, Some(index)) = (existing, fleet.index().topology(by)) {
                let (mut groups, mut group_count) = (vec![SmallVec::new(); clusters.len()], 0);
                for ids in index.groups() {
                    let eligible = ids.iter().filter_map(|id| cluster_by_slot[id.slot()]);
                    let size = eligible.inspect(|&c| groups[c].push(group_count as u32)).count();
                    group_count += usize::from(size > 0);
                }
                topologies.push(Topology::new(by.clone(), groups, group_count));
                bounds.push(GroupBounds::at_least(0));
            }
            let bounds = &mut bounds[existing.unwrap_or(topologies.len() - 1)];
            bounds.min = bounds.min.max(*min_groups);
            bounds.max = bounds.max.min(*max_groups);
            bounds.min_with_capacity = bounds.min.min(required_capacity as usize);
        }
        (Self { clusters, topologies, required_capacity }, bounds)
    }

    pub fn clusters(&self) -> Range<usize> {
        0..self.clusters.len()
    }

    pub fn find(&self, predicate: impl Fn(&Candidate) -> bool) -> impl Iterator<Item = usize> {
        self.clusters().filter(move |&cluster| predicate(self.candidate(cluster)))
    }

    pub fn candidate(&self, cluster: usize) -> &'a Candidate {
        self.clusters[cluster].1
    }

    /// The cluster's current plus available replicas.
    pub fn capacity(&self, cluster: usize) -> u64 {
        self.candidate(cluster).max_assignable_replicas().into()
    }

    pub fn to_candidate_indexes(&self, clusters: &[usize]) -> Vec<usize> {
        clusters.iter().map(|&cluster| self.clusters[cluster].0).collect()
    }
}

/// The selected clusters.
pub type SearchResult = Result<Vec<usize>, SearchError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchError {
    Infeasible,
    BudgetExhausted,
}

/// Limits a search by steps instead of time, so that its result is the same on every machine.
pub struct StepBudget(usize);

impl StepBudget {
    /// For finding any valid selection: tens of milliseconds.
    pub fn large() -> Self {
        Self(5_000_000)
    }

    /// For improving a valid selection: about a millisecond.
    pub fn small() -> Self {
        Self(200_000)
    }

    pub fn consume(&mut self, steps: usize) -> Result<(), SearchError> {
        self.0 = self.0.saturating_sub(steps);
        if self.is_exhausted() { Err(SearchError::BudgetExhausted) } else { Ok(()) }
    }

    pub fn is_exhausted(&self) -> bool {
        self.0 == 0
    }
}
