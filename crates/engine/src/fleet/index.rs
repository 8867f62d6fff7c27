//! Inverted indexes of cluster attributes, so that a filter is a few bitset operations.

use std::collections::BTreeMap;

use berth_api::{Cluster, GvkHash, Name, SpreadBy, Taint};
use foldhash::HashMap;

use super::cluster_set::{ClusterId, ClusterSet};
use crate::tie_breaker::stable_hash;

#[derive(Clone, Debug, Default)]
pub struct ClusterIndex {
    all: ClusterSet,
    pub(crate) terminating: ClusterSet,
    /// The clusters with a decode error.
    pub(crate) undecodable: ClusterSet,
    /// By slot: the index of the cluster's name in sorted order, and its stable hash.
    pub(crate) name_keys: Vec<(u32, u64)>,
    labels: HashMap<Name, ValueIndex>,
    providers: ValueIndex,
    regions: ValueIndex,
    zones: ValueIndex,
    apis: HashMap<GvkHash, ClusterSet>,
    taints: BTreeMap<Taint, ClusterSet>,
    empty: ValueIndex,
}

/// The clusters by their values of one label or field.
#[derive(Clone, Debug, Default)]
pub struct ValueIndex {
    with_any_value: ClusterSet,
    values: BTreeMap<Name, Vec<ClusterId>>,
}

impl ValueIndex {
    pub fn with_any_value(&self) -> &ClusterSet {
        &self.with_any_value
    }

    /// The clusters that have `value`.
    pub fn with(&self, value: &str) -> impl Iterator<Item = ClusterId> + use<'_> {
        self.values.get(value).into_iter().flatten().copied()
    }

    pub fn values(&self) -> impl Iterator<Item = &Name> {
        self.values.keys()
    }

    /// The clusters of each value, in the order of the values.
    pub(crate) fn groups(&self) -> impl Iterator<Item = &[ClusterId]> {
        self.values.values().map(Vec::as_slice)
    }

    fn insert(&mut self, value: &Name, id: ClusterId) {
        self.with_any_value.insert(id);
        let clusters = self.values.entry(value.clone()).or_default();
        if clusters.last() != Some(&id) {
            clusters.push(id);
        }
    }
}

impl ClusterIndex {
    pub(crate) fn new(slots: &[Option<Cluster>]) -> Self {
        let occupied = slots.iter().enumerate().filter_map(|(slot, c)| Some((slot, c.as_ref()?)));
        let mut clusters: Vec<_> = occupied.collect();
        clusters.sort_unstable_by_key(|(_, cluster)| cluster.name());

        let mut index = Self { name_keys: vec![(0, 0); slots.len()], ..Self::default() };
        for (order, (slot, cluster)) in clusters.into_iter().enumerate() {
            index.name_keys[slot] = (order as u32, stable_hash(cluster.name()));
            index.insert(ClusterId::from_slot(slot), cluster);
        }
        index
    }

    fn insert(&mut self, id: ClusterId, cluster: &Cluster) {
        self.all.insert(id);
        if cluster.is_terminating() {
            self.terminating.insert(id);
        }
        if cluster.decode_error.is_some() {
            self.undecodable.insert(id);
        }
        for (key, value) in &cluster.metadata.labels {
            self.labels.entry(key.clone()).or_default().insert(value, id);
        }
        if !cluster.spec.provider.is_empty() {
            self.providers.insert(&cluster.spec.provider, id);
        }
        if !cluster.spec.region.is_empty() {
            self.regions.insert(&cluster.spec.region, id);
        }
        for zone in cluster.zones() {
            self.zones.insert(zone, id);
        }
        for api in &cluster.status.api_enablements {
            self.apis.entry(*api).or_default().insert(id);
        }
        for taint in cluster.spec.taints.iter().filter(|taint| taint.prevents_scheduling()) {
            self.taints.entry(taint.clone()).or_default().insert(id);
        }
    }

    pub fn all(&self) -> &ClusterSet {
        &self.all
    }

    pub fn label(&self, key: &str) -> &ValueIndex {
        self.labels.get(key).unwrap_or(&self.empty)
    }

    /// The index of the `fieldSelector` key `key`.
    pub fn field(&self, key: &str) -> &ValueIndex {
        match key {
            "provider" => &self.providers,
            "region" => &self.regions,
            "zone" => &self.zones,
            _ => &self.empty,
        }
    }

    /// `None` for spreading by cluster, where each cluster is its own group.
    pub fn topology(&self, by: &SpreadBy) -> Option<&ValueIndex> {
        match by {
            SpreadBy::Cluster => None,
            SpreadBy::Provider => Some(&self.providers),
            SpreadBy::Region => Some(&self.regions),
            SpreadBy::Zone => Some(&self.zones),
            SpreadBy::Label(key) => Some(self.label(key)),
        }
    }

    pub fn with_api(&self, api: GvkHash) -> &ClusterSet {
        self.apis.get(&api).unwrap_or(&self.empty.with_any_value)
    }

    /// Each NoSchedule or NoExecute taint, with the clusters that have it.
    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &ClusterSet)> {
        self.taints.iter()
    }
}
