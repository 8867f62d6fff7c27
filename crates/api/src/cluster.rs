use std::{collections::BTreeMap, slice};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::IgnoredAny};

use crate::{DecodeError, Name, Object, Quantity, ResourceList, Resources, Taint, hash_value};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub metadata: ClusterMeta,
    pub spec: ClusterSpec,
    pub status: ClusterStatus,
    #[serde(skip)]
    pub decode_error: Option<DecodeError>,
}

impl Cluster {
    pub fn name(&self) -> &Name {
        &self.metadata.name
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// A Pull cluster may be unreachable from the control plane.
    pub fn is_pull_mode(&self) -> bool {
        self.spec.sync_mode == "Pull"
    }

    /// `spec.zones`, or the deprecated `spec.zone` if only that is set.
    pub fn zones(&self) -> &[Name] {
        let ClusterSpec { zone, zones, .. } = &self.spec;
        if zones.is_empty() && !zone.is_empty() { slice::from_ref(zone) } else { zones }
    }

    /// Compares the inputs of filters and spread constraints. Capacity is not compared.
    pub fn has_same_scheduling_attributes(&self, other: &Self) -> bool {
        self.metadata.labels == other.metadata.labels
            && self.is_terminating() == other.is_terminating()
            && self.decode_error.is_some() == other.decode_error.is_some()
            && self.spec.provider == other.spec.provider
            && self.spec.region == other.spec.region
            && self.zones() == other.zones()
            && self.spec.taints == other.spec.taints
            && self.status.api_enablements == other.status.api_enablements
    }
}

impl Object for Cluster {
    type Key = Name;

    fn key(&self) -> Name {
        self.metadata.name.clone()
    }

    fn resource_version(&self) -> &Name {
        &self.metadata.resource_version
    }

    fn set_decode_error(&mut self, error: DecodeError) {
        self.decode_error = Some(error);
    }

    fn decode(json: &str) -> serde_json::Result<Self> {
        crate::decode_partially(json)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterMeta {
    pub name: Name,
    pub labels: BTreeMap<Name, Name>,
    resource_version: Name,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    sync_mode: Name,
    pub provider: Name,
    pub region: Name,
    zone: Name,
    zones: Vec<Name>,
    pub taints: Vec<Taint>,
    pub resource_models: Vec<ResourceModel>,
}

/// A grade of nodes, defined by ranges of available resources.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceModel {
    pub grade: u32,
    pub ranges: Vec<ResourceModelRange>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceModelRange {
    pub name: Name,
    /// The minimum that is available on every node of the grade.
    pub min: Quantity,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    /// Sorted.
    #[serde(deserialize_with = "deserialize_gvk_hashes")]
    #[schemars(with = "Vec<ApiEnablement>")]
    pub api_enablements: Vec<GvkHash>,
    pub resource_summary: Option<ResourceSummary>,
}

/// The hash of a group, version and kind. A cluster lists hundreds, which are only compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GvkHash(u64);

impl GvkHash {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self(hash_value((api_version, kind)))
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ApiEnablement {
    group_version: Name,
    resources: Vec<EnabledResource>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct EnabledResource {
    kind: Name,
}

fn deserialize_gvk_hashes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<GvkHash>, D::Error> {
    let mut hashes = Vec::new();
    for ApiEnablement { group_version, resources } in Vec::deserialize(input)? {
        hashes.extend(resources.iter().map(|api| GvkHash::new(&group_version, &api.kind)));
    }
    hashes.sort_unstable();
    Ok(hashes)
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "RawResourceSummary")]
#[schemars(with = "RawResourceSummary")]
pub struct ResourceSummary {
    /// `allocatable - allocated - allocating`, which can be negative.
    pub available_resources: Resources,
    pub nodes_by_grade: Vec<GradeCount>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GradeCount {
    pub grade: u32,
    pub count: u32,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RawResourceSummary {
    allocatable: ResourceList,
    allocated: ResourceList,
    allocating: ResourceList,
    allocatable_modelings: Vec<GradeCount>,
}

impl From<RawResourceSummary> for ResourceSummary {
    fn from(raw: RawResourceSummary) -> Self {
        let get = |list: &ResourceList, name| list.get(name).copied().unwrap_or_default();
        let available = raw.allocatable.iter().map(|(name, allocatable)| {
            (name, *allocatable - get(&raw.allocated, name) - get(&raw.allocating, name))
        });
        Self { available_resources: available.collect(), nodes_by_grade: raw.allocatable_modelings }
    }
}
