//! Attributes unschedulable pods to the workloads that own them, directly or transitively.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter::successors,
};

use berth_api::{Name, ResourceType};
use berth_node_estimator::{UnschedulablePods, WorkloadKey};
use jiff::Timestamp;

use super::{RawOwner, RawPod, objects::OwnerReference, store::ObjectStore};

pub const REPLICA_SETS: ResourceType =
    ResourceType { group: "apps", version: "v1", kind: "ReplicaSet", plural: "replicasets" };
/// The types whose `ownerReferences` are followed. An owner of any other type ends the chain.
pub const OWNER_TYPES: [ResourceType; 4] = [
    REPLICA_SETS,
    ResourceType { group: "apps", version: "v1", kind: "Deployment", plural: "deployments" },
    ResourceType { group: "apps", version: "v1", kind: "StatefulSet", plural: "statefulsets" },
    ResourceType { group: "batch", version: "v1", kind: "Job", plural: "jobs" },
];

#[derive(PartialEq)]
pub struct UnschedulablePod {
    namespace: Name,
    /// The pod itself, if it has no owner.
    owner: OwnerReference,
    since: Timestamp,
}

impl UnschedulablePod {
    pub fn from_pod(RawPod { metadata, spec, status }: &RawPod) -> Option<Self> {
        let is_pending = spec.node_name.is_empty() && metadata.deletion_timestamp.is_none();
        let since = status.unschedulable_since().filter(|_| is_pending)?;
        let (api_version, kind, name) = ("v1".into(), "Pod".into(), metadata.name.clone());
        let pod_reference = OwnerReference { api_version, kind, name, ..Default::default() };
        let owner = metadata.owner().unwrap_or(pod_reference);
        Some(Self { namespace: metadata.namespace.clone(), owner, since })
    }
}

/// An object of one of [`OWNER_TYPES`] that has an owner itself.
#[derive(PartialEq)]
pub struct OwnedObject {
    owner: OwnerReference,
    /// The Deployment revision of a ReplicaSet.
    revision: Option<u64>,
}

impl OwnedObject {
    pub fn new(resource_type: ResourceType, RawOwner { metadata, .. }: &RawOwner) -> Option<Self> {
        // Deployments have the annotation too, but there it does not order siblings.
        let revision = metadata.annotations.revision.parse().ok();
        let revision = revision.filter(|_| resource_type == REPLICA_SETS);
        Some(Self { owner: metadata.owner()?, revision })
    }
}

/// Counts each pod for every owner in its chain. Pods of an old ReplicaSet do not count for the
/// Deployment: its rollout deletes them, and moving replicas would not.
pub fn attribute_pods(
    pods: &ObjectStore<UnschedulablePod>,
    owned_objects: &ObjectStore<OwnedObject>,
) -> UnschedulablePods {
    let mut latest_revisions = BTreeMap::new();
    for object in owned_objects.values() {
        let latest = latest_revisions.entry(object.owner.uid).or_default();
        *latest = object.revision.max(*latest);
    }
    let get_owner = |reference: &OwnerReference| {
        let OwnedObject { owner, revision } = owned_objects.get(&reference.uid)?;
        (revision.is_none() || latest_revisions.get(&owner.uid) == Some(revision)).then_some(owner)
    };
    let mut attributed = Vec::new();
    for UnschedulablePod { namespace, owner, since } in pods.values() {
        // Owner references can form a cycle.
        let mut visited = BTreeSet::new();
        let chain = successors(Some(owner), |owner| get_owner(owner));
        for owner in chain.take_while(|owner| visited.insert(owner.uid)) {
            let key = WorkloadKey::new(&owner.api_version, &owner.kind, namespace, &owner.name);
            attributed.push((key, *since));
        }
    }
    attributed.into_iter().collect()
}
