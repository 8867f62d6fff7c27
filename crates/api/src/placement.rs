//! A policy's `placement`: the eligible clusters and how replicas are divided among them.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{ClusterAffinity, Name, Toleration};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub cluster_affinity: ClusterAffinity,
    pub cluster_affinities: Vec<AffinityTerm>,
    pub cluster_tolerations: Vec<Toleration>,
    pub spread_constraints: Vec<SpreadConstraint>,
    replica_scheduling: ReplicaScheduling,
}

impl Placement {
    pub fn strategy(&self) -> Strategy {
        let scheduling = &self.replica_scheduling;
        match (scheduling.replica_scheduling_type, scheduling.replica_division_preference) {
            (SchedulingType::Duplicated, _) => Strategy::Duplicated,
            (_, DivisionPreference::Aggregated) => Strategy::Aggregated,
            _ if scheduling.weight_preference.dynamic_weight.is_empty() => Strategy::StaticWeight,
            _ => Strategy::DynamicWeight,
        }
    }

    pub fn static_weights(&self) -> &[StaticClusterWeight] {
        &self.replica_scheduling.weight_preference.static_weight_list
    }
}

/// How replicas are assigned to the selected clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Duplicated,
    StaticWeight,
    DynamicWeight,
    Aggregated,
}

/// An entry of `clusterAffinities`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AffinityTerm {
    pub affinity_name: Name,
    #[serde(flatten)]
    pub affinity: ClusterAffinity,
    #[serde(default)]
    overflow_affinities: Vec<ClusterAffinity>,
}

impl AffinityTerm {
    /// The term's own affinity, followed by its overflow affinities.
    pub fn tiers(&self) -> impl Iterator<Item = &ClusterAffinity> {
        std::iter::once(&self.affinity).chain(&self.overflow_affinities)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ReplicaScheduling {
    replica_scheduling_type: SchedulingType,
    replica_division_preference: DivisionPreference,
    weight_preference: WeightPreference,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
enum SchedulingType {
    #[default]
    Duplicated,
    Divided,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
enum DivisionPreference {
    #[default]
    Weighted,
    Aggregated,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct WeightPreference {
    static_weight_list: Box<[StaticClusterWeight]>,
    dynamic_weight: Name,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StaticClusterWeight {
    pub target_cluster: ClusterAffinity,
    pub weight: u64,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "RawSpreadConstraint")]
#[schemars(with = "RawSpreadConstraint")]
pub struct SpreadConstraint {
    pub by: SpreadBy,
    pub min_groups: usize,
    /// `usize::MAX` when there is no limit.
    pub max_groups: usize,
}

/// Deserializes from `spreadByField`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SpreadBy {
    #[default]
    Cluster,
    Region,
    Zone,
    Provider,
    #[serde(skip)]
    Label(Name),
}

impl fmt::Display for SpreadBy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("cluster"),
            Self::Region => f.write_str("region"),
            Self::Zone => f.write_str("zone"),
            Self::Provider => f.write_str("provider"),
            Self::Label(key) => write!(f, "label {key}"),
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RawSpreadConstraint {
    #[schemars(with = "String")]
    spread_by_field: SpreadBy,
    spread_by_label: Name,
    min_groups: usize,
    max_groups: usize,
}

impl From<RawSpreadConstraint> for SpreadConstraint {
    fn from(raw: RawSpreadConstraint) -> Self {
        let label = raw.spread_by_label;
        let by = if label.is_empty() { raw.spread_by_field } else { SpreadBy::Label(label) };
        let max_groups = if raw.max_groups == 0 { usize::MAX } else { raw.max_groups };
        Self { by, min_groups: raw.min_groups.max(1), max_groups }
    }
}
