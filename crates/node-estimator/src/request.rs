use std::time::Duration;

use berth_api::{Binding, Component, ObjectReference, ReplicaRequirements};
use jiff::Timestamp;

use crate::MemberSnapshot;

/// A request that can be sent to an estimator or evaluated against its report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EstimateRequest {
    pub workload: ObjectReference,
    pub kind: EstimateKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EstimateKind {
    /// The number of additional replicas that fit.
    Replicas(ReplicaRequirements),
    /// The number of additional complete sets of the components that fit.
    ComponentSets(Vec<Component>),
    /// The number of the workload's pods that have been unschedulable for at least this long.
    UnschedulableReplicas(Duration),
}

impl Default for EstimateKind {
    fn default() -> Self {
        Self::Replicas(ReplicaRequirements::default())
    }
}

impl EstimateRequest {
    pub fn from_binding(Binding { spec, .. }: &Binding, is_component_set: bool) -> Self {
        let kind = match is_component_set {
            true => EstimateKind::ComponentSets(spec.components.clone()),
            false => EstimateKind::Replicas(spec.replica_requirements.clone().unwrap_or_default()),
        };
        Self { workload: spec.resource.clone(), kind }
    }

    pub fn evaluate(&self, snapshot: &MemberSnapshot, now: Timestamp) -> u32 {
        use EstimateKind::*;
        let Self { workload, kind } = self;
        match kind {
            Replicas(requirements) => snapshot.max_available_replicas(requirements),
            ComponentSets(set) => snapshot.max_available_component_sets(&workload.namespace, set),
            UnschedulableReplicas(age) => snapshot.unschedulable_pods.count(workload, *age, now),
        }
    }
}
