use std::{mem, sync::OnceLock};

use berth_api::{Cluster, ClusterAffinity, Name, Placement, SelectorOperator, TargetCluster};
use foldhash::HashMap;

use super::{cluster_set::*, index::ClusterIndex};
use crate::capacity::*;

/// The member clusters, with their available capacity.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    ids: HashMap<Name, ClusterId>,
    /// By slot. A slot without a cluster is free, or has reservations for a missing cluster.
    clusters: Vec<Option<Cluster>>,
    /// By slot. Separate from `clusters`, so that a cycle reads one dense array.
    capacity: Vec<ClusterCapacity>,
    grades: GradeInterner,
    free_slots: Vec<ClusterId>,
    /// Rebuilt lazily after scheduling attributes change, which routine status updates do not.
    index: OnceLock<ClusterIndex>,
    increases: HashMap<ClusterId, CapacityIncrease>,
}

impl Fleet {
    /// Adds or updates a cluster, and returns its previous version.
    pub fn apply(&mut self, cluster: Cluster) -> Option<Cluster> {
        let id = self.get_or_allocate_slot(cluster.name());
        let previous = self.clusters[id.slot()].take();
        if previous.as_ref().is_none_or(|old| !old.has_same_scheduling_attributes(&cluster)) {
            self.index.take();
        }
        let increase = self.increases.entry(id).or_default();
        self.capacity[id.slot()].update(Some(&cluster), &mut self.grades, increase);
        self.clusters[id.slot()] = Some(cluster);
        previous
    }

    pub fn remove(&mut self, name: &str) -> Option<Cluster> {
        let id = self.id(name)?;
        self.index.take();
        self.capacity[id.slot()].update(None, &mut self.grades, &mut CapacityIncrease::default());
        let removed = self.clusters[id.slot()].take();
        self.free_slot_if_unused(name, id);
        removed
    }

    pub fn id(&self, name: &str) -> Option<ClusterId> {
        self.ids.get(name).copied().filter(|id| self.clusters[id.slot()].is_some())
    }

    pub fn cluster(&self, id: ClusterId) -> Option<&Cluster> {
        self.clusters.get(id.slot())?.as_ref()
    }

    pub fn get(&self, name: &str) -> Option<&Cluster> {
        self.cluster(self.id(name)?)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.iter().flatten()
    }

    pub fn name(&self, id: ClusterId) -> Name {
        self.cluster(id).map(|cluster| cluster.name().clone()).unwrap_or_default()
    }

    pub fn index(&self) -> &ClusterIndex {
        self.index.get_or_init(|| ClusterIndex::new(&self.clusters))
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.clusters.len()
    }

    pub fn set_of(&self, ids: impl IntoIterator<Item = ClusterId>) -> ClusterSet {
        let mut set = ClusterSet::with_capacity(self.slot_count());
        ids.into_iter().for_each(|id| set.insert(id));
        set
    }

    /// Ignores unknown `names`.
    pub fn find_by_names<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> ClusterSet {
        self.set_of(names.into_iter().filter_map(|name| self.id(name)))
    }

    pub(crate) fn find_targets(&self, targets: &[TargetCluster]) -> ClusterSet {
        self.find_by_names(targets.iter().map(|target| &target.name))
    }

    pub fn find_matching(&self, affinity: &ClusterAffinity) -> ClusterSet {
        use SelectorOperator::*;
        let index = self.index();
        let mut matches = match &*affinity.cluster_names {
            [] => index.all().clone(),
            names => self.find_by_names(names),
        };
        if !affinity.exclude.is_empty() {
            matches.difference_with(&self.find_by_names(&affinity.exclude));
        }
        let labels = affinity.label_selector.iter().map(|label| (label, index.label(&label.key)));
        let fields = affinity.field_selector.iter().map(|field| (field, index.field(&field.key)));
        for (requirement, clusters) in labels.chain(fields) {
            let values = &requirement.values;
            let find_listed = || self.set_of(values.iter().flat_map(|value| clusters.with(value)));
            match (requirement.operator, values.is_empty()) {
                (In, false) => matches.intersect_with(&find_listed()),
                (NotIn, false) => matches.difference_with(&find_listed()),
                (Exists, true) => matches.intersect_with(clusters.with_any_value()),
                (DoesNotExist, true) => matches.difference_with(clusters.with_any_value()),
                // The requirement is invalid in Kubernetes, and matches nothing in Karmada.
                _ => return ClusterSet::default(),
            }
        }
        matches
    }

    /// Whether any affinity term or overflow tier of `placement` matches any cluster.
    pub fn has_match_for(&self, placement: &Placement) -> bool {
        let has_match = |affinity| !self.find_matching(affinity).is_empty();
        match placement.cluster_affinities.as_slice() {
            [] => has_match(&placement.cluster_affinity),
            terms => terms.iter().flat_map(|term| term.tiers()).any(has_match),
        }
    }

    pub(crate) fn capacity(&self, id: ClusterId) -> &ClusterCapacity {
        &self.capacity[id.slot()]
    }

    /// Reserves `delta` replicas on a cluster, which need not exist. A negative `delta` releases.
    pub(crate) fn reserve(&mut self, name: &Name, demand: &Demand, delta: i64) {
        let id = self.get_or_allocate_slot(name);
        self.capacity[id.slot()].reserve(demand, delta);
        if delta < 0 {
            self.increases.entry(id).or_default().record_release(demand, -delta);
            self.free_slot_if_unused(name, id);
        }
    }

    /// The replicas of all bindings that are reserved on the cluster.
    pub fn reserved_replicas(&self, name: &str) -> i64 {
        self.id(name).map_or(0, |id| self.capacity(id).total_reserved_replicas())
    }

    /// The clusters whose capacity may have increased since the last call.
    pub fn take_capacity_increases(&mut self) -> Vec<(ClusterId, CapacityIncrease)> {
        let increases = mem::take(&mut self.increases).into_iter();
        increases.filter(|(_, increase)| !increase.is_empty()).collect()
    }

    /// An upper bound of the replicas of `demand` for which `increase` has added capacity.
    pub fn count_gained_replicas(
        &self,
        id: ClusterId,
        increase: &CapacityIncrease,
        demand: &Demand,
        with_estimators: bool,
    ) -> u32 {
        let count =
            |ignores_models| self.capacity(id).count_gained(increase, demand, ignores_models);
        // An estimator overrides the resource models, which may show no gain.
        if with_estimators { count(false).max(count(true)) } else { count(false) }
    }

    /// The cluster's exact capacity for `demand`, given its estimator's response, if any.
    pub fn availability(
        &self,
        id: ClusterId,
        demand: &Demand,
        estimate: Option<u32>,
    ) -> Availability {
        let availability = self.capacity(id).availability(demand, estimate);
        let limiting_factor = match self.cluster(id) {
            _ if availability.limiting_factor == LimitingFactor::None => LimitingFactor::None,
            Some(cluster) if cluster.decode_error.is_some() => LimitingFactor::DecodeError,
            Some(c) if c.status.resource_summary.is_none() => LimitingFactor::NoResourceSummary,
            _ => availability.limiting_factor,
        };
        Availability { limiting_factor, ..availability }
    }

    fn get_or_allocate_slot(&mut self, name: &Name) -> ClusterId {
        *self.ids.entry(name.clone()).or_insert_with(|| {
            self.free_slots.pop().unwrap_or_else(|| {
                self.clusters.push(None);
                self.capacity.push(ClusterCapacity::default());
                ClusterId::from_slot(self.clusters.len() - 1)
            })
        })
    }

    fn free_slot_if_unused(&mut self, name: &str, id: ClusterId) {
        if self.clusters[id.slot()].is_none() && !self.capacity(id).has_reservations() {
            self.ids.remove(name);
            self.free_slots.push(id);
        }
    }
}

impl FromIterator<Cluster> for Fleet {
    fn from_iter<I: IntoIterator<Item = Cluster>>(clusters: I) -> Self {
        let mut fleet = Self::default();
        for cluster in clusters {
            fleet.apply(cluster);
        }
        fleet
    }
}
