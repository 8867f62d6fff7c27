use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::IgnoredAny};

use crate::{Name, PlacementHash, PolicyRef, RawPlacement, Uid};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingMeta {
    pub name: Name,
    /// Empty for a ClusterResourceBinding.
    pub namespace: Name,
    pub uid: Uid,
    pub generation: i64,
    /// `None` if the object has no annotations, in which case a JSON Patch must create the map.
    pub annotations: Option<BindingAnnotations>,
    pub(crate) resource_version: Name,
    pub(crate) deletion_timestamp: Option<IgnoredAny>,
    /// Whether a label says that a policy or another controller manages the binding.
    #[serde(rename = "labels", deserialize_with = "deserialize_has_owner_label")]
    pub has_owner_label: bool,
}

fn deserialize_has_owner_label<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct OwnerLabels {
        #[serde(rename = "propagationpolicy.karmada.io/permanent-id")]
        policy: Name,
        #[serde(rename = "clusterpropagationpolicy.karmada.io/permanent-id")]
        cluster_policy: Name,
        #[serde(rename = "binding.karmada.io/managed-by")]
        manager: Name,
    }
    let OwnerLabels { policy, cluster_policy, manager } = OwnerLabels::deserialize(input)?;
    Ok(!(policy.is_empty() && cluster_policy.is_empty() && manager.is_empty()))
}

/// Users can edit annotations, so an invalid value is treated as absent. Optional parts are boxed
/// because the scheduler caches every binding.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "RawBindingAnnotations")]
pub struct BindingAnnotations {
    pub(crate) applied_placement: Option<PlacementHash>,
    pub(crate) policy_ref: Option<Box<PolicyRef>>,
    pub(crate) descheduler: Option<Box<DeschedulerAnnotations>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DeschedulerAnnotations {
    pub rebalanced_at: Option<Timestamp>,
    pub unschedulable_clusters: Box<[(Name, Timestamp)]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawBindingAnnotations {
    #[serde(rename = "policy.karmada.io/applied-placement")]
    applied_placement: Option<String>,
    #[serde(rename = "propagationpolicy.karmada.io/namespace")]
    policy_namespace: Name,
    #[serde(rename = "propagationpolicy.karmada.io/name")]
    policy_name: Option<Name>,
    #[serde(rename = "clusterpropagationpolicy.karmada.io/name")]
    cluster_policy_name: Option<Name>,
    #[serde(rename = "berth/rebalanced-at")]
    rebalanced_at: Option<String>,
    #[serde(rename = "berth/stuck-on")]
    stuck_on: String,
}

impl From<RawBindingAnnotations> for BindingAnnotations {
    fn from(raw: RawBindingAnnotations) -> Self {
        let parse_entry = |entry: &str| {
            let (cluster, time) = entry.split_once('=')?;
            Some((cluster.trim().into(), time.trim().parse().ok()?))
        };
        let descheduler = DeschedulerAnnotations {
            rebalanced_at: raw.rebalanced_at.and_then(|time| time.trim().parse().ok()),
            unschedulable_clusters: raw.stuck_on.split(',').filter_map(parse_entry).collect(),
        };
        let policy_ref = match raw.policy_name {
            Some(name) => Some(PolicyRef { namespace: raw.policy_namespace, name }),
            None => raw.cluster_policy_name.map(|name| PolicyRef { name, ..Default::default() }),
        };
        let hash_placement = |json| match RawPlacement::find_interned(json) {
            Some(placement) => Some(placement.hash.clone()),
            None => PlacementHash::from_json(json),
        };
        Self {
            applied_placement: raw.applied_placement.as_deref().and_then(hash_placement),
            policy_ref: policy_ref.map(Box::new),
            descheduler: (descheduler != Default::default()).then(|| descheduler.into()),
        }
    }
}
