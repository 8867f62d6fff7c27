//! The cached state of the member cluster. It does no I/O.

mod objects;
mod owners;
mod store;
#[cfg(test)]
mod tests;

use std::{mem, sync::Arc};

use berth_api::{Name, ResourceType, Resources, Taint};
use berth_kube_util::WatchEvent;
use berth_node_estimator::{MemberSnapshot, NodeInfo, Quota};
use foldhash::HashMap;
use parking_lot::Mutex;

pub use self::{
    objects::{RawNode, RawOwner, RawPod, RawQuota},
    owners::{OWNER_TYPES, REPLICA_SETS},
};
use self::{
    owners::{OwnedObject, UnschedulablePod, attribute_pods},
    store::{ObjectStore, apply_event},
};

/// Exceeds any node's capacity. A sum that overflowed would stay wrong after the pod's deletion.
const MAX_POD_REQUEST: i64 = 1 << 50;

#[derive(PartialEq)]
struct CachedNode {
    name: Name,
    labels: Vec<(Name, Name)>,
    taints: Vec<Taint>,
    allocatable: Resources,
}

#[derive(PartialEq)]
struct BoundPod {
    node: Name,
    request: Resources,
}

/// The parts of the snapshot to rebuild on its next use. Bound pods, which change most often, are
/// applied to it incrementally.
#[derive(Default)]
struct DirtyFlags {
    nodes: bool,
    quotas: bool,
    unschedulable_pods: bool,
}

#[derive(Default)]
pub struct MemberCache {
    /// Requests to the member's API server fail, so the cache may be outdated.
    pub is_disconnected: bool,
    nodes: ObjectStore<CachedNode>,
    bound_pods: ObjectStore<BoundPod>,
    unschedulable_pods: ObjectStore<UnschedulablePod>,
    quotas: ObjectStore<(Name, Quota)>,
    owned_objects: ObjectStore<OwnedObject>,
    /// The sum of the bound pods' requests by node name. The node may not be cached yet.
    requested_by_node: HashMap<Name, Resources>,
    snapshot: MemberSnapshot,
    dirty: DirtyFlags,
}

impl MemberCache {
    pub fn handle_node_event(&mut self, event: WatchEvent<RawNode>) {
        let delta = apply_event(&mut self.nodes, &event, |RawNode { metadata, spec, status }| {
            Some(CachedNode {
                name: metadata.name.clone(),
                labels: metadata.labels.clone().into_iter().collect(),
                taints: spec.effective_taints(),
                allocatable: status.allocatable.clone(),
            })
        });
        self.dirty.nodes |= delta.is_some();
    }

    pub fn handle_pod_event(&mut self, event: WatchEvent<RawPod>) {
        let delta = apply_event(&mut self.unschedulable_pods, &event, UnschedulablePod::from_pod);
        self.dirty.unschedulable_pods |= delta.is_some();

        let delta = apply_event(&mut self.bound_pods, &event, |RawPod { spec, .. }| {
            // The pods of a node share one allocation of its name.
            let entry = self.requested_by_node.get_key_value(&spec.node_name);
            let node = entry.map_or(&spec.node_name, |(name, _)| name).clone();
            let get_request = || spec.request().to_pod_request().clamp_max(MAX_POD_REQUEST);
            (!node.is_empty()).then(|| BoundPod { node, request: get_request() })
        });
        let Some((old, new)) = delta else { return };
        for (pod, sign) in [(old.as_ref(), -1), (new, 1)] {
            let Some(BoundPod { node, request }) = pod else { continue };
            let requested = self.requested_by_node.entry(node.clone()).or_default();
            requested.add(request, sign);
            if requested.get(Resources::PODS) == 0 {
                self.requested_by_node.remove(node);
            }
            if let Some(available) = self.snapshot.nodes.available_resources_mut(node) {
                available.add(request, -sign);
            }
        }
    }

    pub fn handle_owner_event(&mut self, owner_type: ResourceType, event: WatchEvent<RawOwner>) {
        let transform = |owner: &RawOwner| OwnedObject::new(owner_type, owner);
        let delta = apply_event(&mut self.owned_objects, &event, transform);
        self.dirty.unschedulable_pods |= delta.is_some();
    }

    pub fn handle_quota_event(&mut self, event: WatchEvent<RawQuota>) {
        let delta = apply_event(&mut self.quotas, &event, |RawQuota { metadata, spec, status }| {
            let quota = Quota::new(spec.scopes(), &status.hard, &status.used);
            Some((metadata.namespace.clone(), quota))
        });
        self.dirty.quotas |= delta.is_some();
    }

    /// Rebuilds the dirty parts of the snapshot. Returns `None` while `is_disconnected`.
    pub fn get_snapshot(&mut self) -> Option<&MemberSnapshot> {
        let dirty = mem::take(&mut self.dirty);
        if dirty.nodes {
            let nodes = self.nodes.values().map(|node| {
                let CachedNode { name, labels, taints, allocatable } = node;
                let mut available_resources = allocatable.clone();
                if let Some(requested) = self.requested_by_node.get(name) {
                    available_resources.add(requested, -1);
                }
                NodeInfo { name, labels, taints, available_resources }
            });
            self.snapshot.nodes = nodes.collect();
        }
        if dirty.quotas {
            self.snapshot.quotas = self.quotas.values().cloned().collect();
        }
        if dirty.unschedulable_pods {
            self.snapshot.unschedulable_pods =
                attribute_pods(&self.unschedulable_pods, &self.owned_objects);
        }
        (!self.is_disconnected).then_some(&self.snapshot)
    }
}

/// The lock is never held across an `await`, and all its users are on one thread.
pub type SharedCache = Arc<Mutex<MemberCache>>;
