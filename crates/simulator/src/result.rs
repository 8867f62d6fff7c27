//! The simulated result for one workload.

use berth_api::{
    Binding, IgnoreReason, Name, ObjectReference, PolicyRef, Resources, ScheduledReason,
    TargetCluster,
};
use berth_engine::are_same_clusters;
use foldhash::HashMap;
use serde::{Serialize, Serializer};

use crate::{
    text::{join_truncated, pluralize},
    workload::NoBindingReason,
};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadResult {
    pub resource: ObjectReference,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub binding: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyRef>,
    pub priority: i32,
    /// `None` if the resource has no replica count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    pub fits: bool,
    pub reason: ResultReason,
    pub message: String,
    /// `message` without the nearest clusters. On success it has only the spread violations.
    #[serde(skip)]
    pub short_message: String,
    /// Why the scheduler would run a cycle for the binding.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub trigger: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub affinity_name: Name,
    /// `spec.clusters` before scheduling.
    pub before: Vec<TargetCluster>,
    /// `spec.clusters` after scheduling.
    pub clusters: Vec<TargetCluster>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overcommitted: Vec<Overcommit>,
    /// The paths of the binding's fields that the scheduler would write.
    pub writes: Vec<&'static str>,
    /// The requests of one replica.
    #[serde(skip)]
    pub unit_resources: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ResultReason {
    /// The reason of the `Scheduled` condition.
    Condition(ScheduledReason),
    /// The binding exists, but this scheduler does not schedule it.
    #[default]
    Ignored,
    NoBinding(NoBindingReason),
}

impl Serialize for ResultReason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Condition(reason) => reason.as_str(),
            Self::Ignored => "Ignored",
            Self::NoBinding(_) => "NoBinding",
        })
    }
}

/// A cluster that gets more replicas than it has capacity for, from a strategy that ignores capacity.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overcommit {
    pub cluster: Name,
    pub added_replicas: u32,
    pub available_replicas: u32,
}

/// A cluster's replicas before and after scheduling; `None` if it is not in `spec.clusters`.
pub struct ReplicaChange<'a> {
    pub cluster: &'a Name,
    pub before: Option<u32>,
    pub after: Option<u32>,
}

impl ReplicaChange<'_> {
    pub fn delta(&self) -> i64 {
        i64::from(self.after.unwrap_or(0)) - i64::from(self.before.unwrap_or(0))
    }
}

impl WorkloadResult {
    /// A result that leaves `binding` unchanged.
    pub(crate) fn new(binding: &Binding, reason: ResultReason, message: String) -> Self {
        let spec = &binding.spec;
        Self {
            resource: spec.resource.clone(),
            binding: binding.metadata.name.clone(),
            policy: binding.policy_ref().cloned(),
            priority: spec.schedule_priority.priority,
            replicas: spec.has_replica_count().then_some(spec.replicas),
            reason,
            short_message: message.clone(),
            message,
            affinity_name: binding.status.scheduler_observing_affinity_name.clone(),
            before: spec.clusters.clone(),
            clusters: spec.clusters.clone(),
            ..Self::default()
        }
    }

    /// An ignored binding fits if ignoring it is intentional.
    pub(crate) fn from_ignore_reason(binding: &Binding, reason: IgnoreReason) -> Self {
        let scheduler_name = binding.spec.effective_scheduler_name();
        let (fits, message) = match reason {
            IgnoreReason::Deleted => (true, "Its binding is being deleted.".into()),
            IgnoreReason::Suspended => (true, "Its binding has spec.suspension.scheduling set.".into()),
            IgnoreReason::OtherScheduler => (true, format!("Its schedulerName is {scheduler_name}; pass --scheduler-name={scheduler_name} to simulate that scheduler.")),
            IgnoreReason::NoPlacement => (!binding.spec.is_workload(), "Its binding has no placement, so it is propagated only with the objects that depend on it.".into()),
            IgnoreReason::NoOwnerLabel => (false, "Its binding has no propagationpolicy.karmada.io/permanent-id label, and no other owner label.".into()),
        };
        Self { fits, ..Self::new(binding, ResultReason::Ignored, message) }
    }

    pub fn is_scheduled(&self) -> bool {
        self.reason == ResultReason::Condition(ScheduledReason::Success)
    }

    pub fn changes_clusters(&self) -> bool {
        !are_same_clusters(&self.before, &self.clusters)
    }

    /// One item for each cluster in `clusters`, and then for each that is only in `before`.
    pub fn list_replica_changes(&self) -> Vec<ReplicaChange<'_>> {
        let mut before: HashMap<_, _> = self.before.iter().map(|t| (&t.name, t.replicas)).collect();
        let mut changes = Vec::new();
        for TargetCluster { name, replicas, .. } in &self.clusters {
            let (before, after) = (before.remove(name), Some(*replicas));
            changes.push(ReplicaChange { cluster: name, before, after });
        }
        for target in self.before.iter().filter(|target| before.contains_key(&target.name)) {
            let (cluster, before) = (&target.name, Some(target.replicas));
            changes.push(ReplicaChange { cluster, before, after: None });
        }
        changes
    }

    /// Why the workload is not scheduled, and whether that deletes it from its clusters.
    pub fn format_failure(&self) -> String {
        if !self.changes_clusters() {
            return self.short_message.clone();
        }
        let names = join_truncated(3, self.before.iter().map(|target| &target.name));
        format!("{} It will be deleted from {names} and run nowhere.", self.short_message)
    }

    /// `member1 gets 9 more replicas and has capacity for 2`, for the first few clusters.
    pub fn format_overcommitted(&self) -> String {
        let format = |Overcommit { cluster, added_replicas, available_replicas }: &Overcommit| {
            let added = pluralize(*added_replicas, "more replica");
            format!("{cluster} gets {added} and has capacity for {available_replicas}")
        };
        join_truncated(2, self.overcommitted.iter().map(format))
    }
}
