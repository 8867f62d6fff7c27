use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    BindingMeta, BindingSpec, BindingStatus, DecodeError, DeschedulerAnnotations, Name, Object,
    ObjectReference, PlacementHash, PolicyRef, ResourceType, TargetCluster, Uid,
};

/// A ResourceBinding or a ClusterResourceBinding.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Binding {
    pub metadata: BindingMeta,
    pub spec: BindingSpec,
    #[serde(deserialize_with = "BindingStatus::deserialize_existing")]
    pub status: BindingStatus,
    #[serde(skip)]
    pub decode_error: Option<Box<DecodeError>>,
}

/// Why a scheduler ignores a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoreReason {
    Deleted,
    OtherScheduler,
    NoPlacement,
    NoOwnerLabel,
    Suspended,
}

impl Binding {
    pub fn resource_type(&self) -> ResourceType {
        match self.metadata.namespace.as_str() {
            "" => ResourceType::CLUSTER_BINDINGS,
            _ => ResourceType::BINDINGS,
        }
    }

    /// `namespace/name`, or `name` for a ClusterResourceBinding.
    pub fn full_name(&self) -> String {
        match self.metadata.namespace.as_str() {
            "" => self.metadata.name.to_string(),
            namespace => format!("{namespace}/{}", self.metadata.name),
        }
    }

    /// The objects that events are recorded on: the binding and its resource template.
    pub fn event_targets(&self) -> [ObjectReference; 2] {
        let binding = ObjectReference {
            api_version: self.resource_type().api_version().into(),
            kind: self.resource_type().kind.into(),
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
            uid: self.metadata.uid.clone(),
        };
        [binding, self.spec.resource.clone()]
    }

    /// Whether the scheduler named `scheduler_name` has no reason to ignore the binding.
    pub fn belongs_to(&self, scheduler_name: &str) -> bool {
        self.ignore_reason(scheduler_name).is_none()
    }

    pub fn ignore_reason(&self, scheduler_name: &str) -> Option<IgnoreReason> {
        let has_placement = self.spec.placement.is_some() || self.decode_error.is_some();
        let reasons = [
            (self.metadata.deletion_timestamp.is_some(), IgnoreReason::Deleted),
            (self.spec.effective_scheduler_name() != scheduler_name, IgnoreReason::OtherScheduler),
            (!has_placement, IgnoreReason::NoPlacement),
            (!self.metadata.has_owner_label, IgnoreReason::NoOwnerLabel),
            (self.spec.suspension.scheduling, IgnoreReason::Suspended),
        ];
        reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }

    /// The hash of the applied-placement annotation, unless it is absent or invalid.
    pub fn applied_placement(&self) -> Option<&PlacementHash> {
        self.metadata.annotations.as_ref()?.applied_placement.as_ref()
    }

    /// Whether the annotation equals `spec.placement`, including unused affinity terms.
    pub fn is_placement_applied(&self) -> bool {
        self.applied_placement() == self.spec.placement.as_ref().map(|placement| &placement.hash)
    }

    /// Sets the annotation to `spec.placement`, in memory only.
    pub fn mark_placement_applied(&mut self) {
        let hash = self.spec.placement.as_ref().map(|placement| placement.hash.clone());
        self.metadata.annotations.get_or_insert_default().applied_placement = hash;
    }

    /// The policy that claims the binding.
    pub fn policy_ref(&self) -> Option<&PolicyRef> {
        self.metadata.annotations.as_ref()?.policy_ref.as_deref()
    }

    pub fn set_policy_ref(&mut self, policy: Option<PolicyRef>) {
        if self.policy_ref() != policy.as_ref() {
            self.metadata.annotations.get_or_insert_default().policy_ref = policy.map(Box::new);
        }
    }

    fn descheduler_annotations(&self) -> Option<&DeschedulerAnnotations> {
        self.metadata.annotations.as_ref()?.descheduler.as_deref()
    }

    /// When the descheduler last started to rebalance the binding.
    pub fn rebalanced_at(&self) -> Option<Timestamp> {
        self.descheduler_annotations()?.rebalanced_at
    }

    /// The clusters from which the descheduler removed unschedulable replicas, and when.
    pub fn unschedulable_clusters(&self) -> &[(Name, Timestamp)] {
        self.descheduler_annotations().map_or(&[], |values| &values.unschedulable_clusters)
    }

    pub fn set_unschedulable_clusters(&mut self, clusters: Box<[(Name, Timestamp)]>) {
        let annotations = self.metadata.annotations.get_or_insert_default();
        annotations.descheduler.get_or_insert_default().unschedulable_clusters = clusters;
    }

    /// `spec.rescheduleTriggeredAt`, if it is later than `status.lastScheduledTime`.
    pub fn pending_trigger(&self) -> Option<Timestamp> {
        // `lastScheduledTime` is truncated to seconds, so a fraction would stay pending forever.
        let last_scheduled = self.status.last_scheduled_time?.as_second();
        self.spec.reschedule_triggered_at.filter(|trigger| trigger.as_second() > last_scheduled)
    }

    /// Whether an eviction is in progress and a target cluster is reported healthy with fewer
    /// replicas than it is assigned. Karmada would then delete the evicted workload too early.
    pub fn has_stale_health_during_eviction(&self) -> bool {
        let is_stale = |target: &TargetCluster| {
            self.status.aggregated_status_for(&target.name).is_some_and(|status| {
                status.is_healthy() && status.replicas().is_some_and(|n| n < target.replicas)
            })
        };
        !self.spec.graceful_eviction_tasks.is_empty() && self.spec.clusters.iter().any(is_stale)
    }
}

impl Object for Binding {
    type Key = Uid;

    fn key(&self) -> Uid {
        self.metadata.uid.clone()
    }

    fn resource_version(&self) -> &Name {
        &self.metadata.resource_version
    }

    fn set_decode_error(&mut self, error: DecodeError) {
        self.decode_error = Some(Box::new(error));
    }

    fn decode(json: &str) -> serde_json::Result<Self> {
        let mut binding: Self = crate::decode_partially(json)?;
        // serde over-allocates vectors, and the scheduler caches every binding.
        binding.spec.clusters.shrink_to_fit();
        binding.status.conditions.iter_mut().for_each(Vec::shrink_to_fit);
        let ObjectReference { api_version, kind, .. } = &binding.spec.resource;
        let omits_zero_replicas = matches!(&**kind, "Deployment" | "StatefulSet" | "ReplicaSet");
        if api_version == "apps/v1" && omits_zero_replicas {
            binding.status.default_omitted_replicas_to_zero();
        }
        Ok(binding)
    }
}
