use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Placement, RawPlacement, ReplicaRequirements, Uid};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingSpec {
    pub resource: ObjectReference,
    pub replicas: u32,
    pub replica_requirements: Option<ReplicaRequirements>,
    pub components: Vec<Component>,
    #[schemars(with = "Placement")]
    #[serde(deserialize_with = "RawPlacement::deserialize")]
    pub placement: Option<Arc<RawPlacement>>,
    pub clusters: Vec<TargetCluster>,
    pub graceful_eviction_tasks: Vec<GracefulEvictionTask>,
    pub schedule_priority: SchedulePriority,
    pub workload_affinity_groups: WorkloadAffinityGroups,
    pub reschedule_triggered_at: Option<Timestamp>,
    pub scheduler_name: Name,
    pub(crate) suspension: Suspension,
}

impl BindingSpec {
    pub fn effective_scheduler_name(&self) -> &str {
        if self.scheduler_name.is_empty() { "default-scheduler" } else { &self.scheduler_name }
    }

    /// Whether the resource has a pod template, even if it is scaled to zero.
    pub fn is_workload(&self) -> bool {
        self.replicas > 0 || self.replica_requirements.is_some() || !self.components.is_empty()
    }

    /// Whether each entry of `clusters` has a replica count.
    pub fn has_replica_count(&self) -> bool {
        (self.replicas > 0 || self.replica_requirements.is_some()) && self.components.len() <= 1
    }

    pub fn component_counts(&self) -> Box<[ComponentCount]> {
        let components = self.components.iter();
        components.map(|c| ComponentCount { name: c.name.clone(), replicas: c.replicas }).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectReference {
    pub api_version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
}

/// One pod template of a multi-template workload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Component {
    pub name: Name,
    pub replicas: u32,
    pub replica_requirements: ReplicaRequirements,
}

/// An entry of `spec.clusters`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct TargetCluster {
    pub name: Name,
    #[serde(skip_serializing_if = "is_zero")]
    pub replicas: u32,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub components: Box<[ComponentCount]>,
}

impl TargetCluster {
    /// Formats `targets` as `{a:4, b:2}`, truncated after 50 clusters.
    pub fn format_list(targets: &[Self]) -> String {
        let (listed, omitted) = targets.split_at(targets.len().min(50));
        let entries = listed.iter().map(|target| format!("{}:{}", target.name, target.replicas));
        let suffix = (!omitted.is_empty()).then(|| format!("and {} more", omitted.len()));
        format!("{{{}}}", entries.chain(suffix).collect::<Vec<_>>().join(", "))
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ComponentCount {
    pub name: Name,
    pub replicas: u32,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GracefulEvictionTask {
    pub from_cluster: Name,
    pub replicas: u32,
    pub producer: Name,
    pub suppress_deletion: bool,
    pub creation_timestamp: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SchedulePriority {
    pub priority: i32,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadAffinityGroups {
    pub affinity_group: Name,
    pub anti_affinity_group: Name,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Suspension {
    pub scheduling: bool,
}
