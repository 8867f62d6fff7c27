use std::fmt;

use berth_api::{SpreadBy, SpreadConstraint};

use crate::{AssignmentProperties, Fleet};

pub struct SelectionRequest<'a> {
    pub constraints: &'a [SpreadConstraint],
    pub fleet: &'a Fleet,
    pub properties: AssignmentProperties,
    pub relaxation: RelaxationMode,
    /// `spec.replicas`, or 0 for a resource without a replica count.
    pub replicas: u32,
    pub required: RequiredReplicas,
    pub is_fresh: bool,
}

impl SelectionRequest<'_> {
    /// Running workloads may never have satisfied a constraint that Karmada ignores.
    pub fn is_ignored_by_karmada(&self, by: &SpreadBy) -> bool {
        self.properties.uses_static_weights || !matches!(by, SpreadBy::Cluster | SpreadBy::Region)
    }
}

/// Which violations of the spread constraints a cycle accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelaxationMode {
    /// Every constraint must be satisfied.
    Strict,
    /// Constraints that Karmada ignores are relaxed if they cannot be satisfied.
    BestEffort,
    /// Every feasible cluster in `spec.clusters` is selected, regardless of the constraints.
    KeepCurrent { has_lost_cluster: bool },
    /// Every cluster in `spec.clusters` that has a decode error is selected.
    KeepUndecodable,
}

/// What must fit on the selected clusters. `count` is 0 unless assignment is capacity-aware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequiredReplicas {
    pub count: u64,
    /// Whether `count` counts whole sets of components.
    pub is_set: bool,
}

impl fmt::Display for RequiredReplicas {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let noun = if self.is_set { "component set" } else { "replica" };
        write!(f, "{} {noun}{}", self.count, if self.count == 1 { "" } else { "s" })
    }
}
