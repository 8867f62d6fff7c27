//! The member's objects, with only the fields that estimation uses.

use std::collections::BTreeMap;

use berth_api::{DecodeError, Name, Object, PodSpec, Quantity, Resources, Taint};
use berth_node_estimator::QuotaScope;
use jiff::Timestamp;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

/// A UID, hashed to save memory. Among a million objects, a collision has a probability below 10⁻⁷.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub struct UidHash(u64);

impl From<String> for UidHash {
    fn from(uid: String) -> Self {
        Self(berth_api::hash_value(uid))
    }
}

/// Any object. The parts that are `IgnoredAny` are skipped without allocation.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct RawObject<Spec, Status, Annotations: Default = IgnoredAny, Labels: Default = IgnoredAny>
{
    pub metadata: RawMetadata<Annotations, Labels>,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawMetadata<Annotations, Labels> {
    pub uid: UidHash,
    pub name: Name,
    pub namespace: Name,
    pub labels: Labels,
    pub annotations: Annotations,
    pub deletion_timestamp: Option<IgnoredAny>,
    owner_references: Vec<OwnerReference>,
    resource_version: Name,
}

impl<Annotations, Labels> RawMetadata<Annotations, Labels> {
    /// The controller, or else the first owner.
    pub fn owner(&self) -> Option<OwnerReference> {
        self.owner_references.iter().min_by_key(|owner| !owner.controller).cloned()
    }
}

impl<Spec, Status, Annotations: Default, Labels: Default> Object
    for RawObject<Spec, Status, Annotations, Labels>
where
    Self: DeserializeOwned,
{
    type Key = UidHash;

    fn key(&self) -> UidHash {
        self.metadata.uid
    }

    fn resource_version(&self) -> &Name {
        &self.metadata.resource_version
    }

    fn set_decode_error(&mut self, error: DecodeError) {
        let RawMetadata { namespace, name, .. } = &self.metadata;
        tracing::warn!(%namespace, %name, "ignoring an invalid field: {error}");
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub uid: UidHash,
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub controller: bool,
}

pub type RawNode = RawObject<NodeSpec, NodeStatus, IgnoredAny, BTreeMap<Name, Name>>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

impl NodeSpec {
    /// Includes the taint of a cordoned node, which the node controller adds only after a delay.
    pub fn effective_taints(&self) -> Vec<Taint> {
        let (key, effect) = ("node.kubernetes.io/unschedulable".into(), "NoSchedule".into());
        let cordon = Taint { key, effect, ..Taint::default() };
        let is_missing = self.unschedulable && !self.taints.contains(&cordon);
        self.taints.iter().cloned().chain(is_missing.then_some(cordon)).collect()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    pub allocatable: Resources,
}

pub type RawPod = RawObject<PodSpec, PodStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    conditions: Vec<PodCondition>,
}

impl PodStatus {
    /// The time at which kube-scheduler marked the pod as unschedulable.
    pub fn unschedulable_since(&self) -> Option<Timestamp> {
        let scheduled = self.conditions.iter().find(|entry| entry.r#type == "PodScheduled")?;
        let is_unschedulable = scheduled.status == "False" && scheduled.reason == "Unschedulable";
        scheduled.last_transition_time.filter(|_| is_unschedulable)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodCondition {
    r#type: Name,
    status: Name,
    reason: Name,
    last_transition_time: Option<Timestamp>,
}

/// An object in the owner chain between a pod and the workload that Karmada propagates.
pub type RawOwner = RawObject<IgnoredAny, IgnoredAny, OwnerAnnotations>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct OwnerAnnotations {
    #[serde(rename = "deployment.kubernetes.io/revision")]
    pub revision: Name,
}

pub type RawQuota = RawObject<QuotaSpec, QuotaStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QuotaSpec {
    scopes: Vec<Name>,
    scope_selector: ScopeSelector,
}

impl QuotaSpec {
    pub fn scopes(&self) -> Vec<QuotaScope> {
        let to_exists =
            |scope_name| QuotaScope { scope_name, operator: "Exists".into(), values: vec![] };
        let selected = self.scope_selector.match_expressions.iter().cloned();
        self.scopes.iter().cloned().map(to_exists).chain(selected).collect()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScopeSelector {
    match_expressions: Vec<QuotaScope>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct QuotaStatus {
    pub hard: BTreeMap<Name, Quantity>,
    pub used: BTreeMap<Name, Quantity>,
}
