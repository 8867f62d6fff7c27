//! The output of filter plugins.

use std::{borrow::Cow, fmt};

use berth_api::{SpreadBy, Taint};

use crate::ClusterSet;

/// How a rejection applies to a cluster that is already in `spec.clusters`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CurrentClusterPolicy {
    Reject,
    Allow,
    /// It passes, but gets more replicas only if they fit on no other selected cluster.
    Deprioritize,
}

/// The clusters that are still feasible, and why the others were rejected.
pub struct FilterState<'a> {
    current_clusters: &'a ClusterSet,
    pub(crate) feasible: ClusterSet,
    pub(crate) deprioritized: ClusterSet,
    pub(crate) rejections: Vec<Rejection>,
    pub(crate) running_plugin: &'static str,
}

impl<'a> FilterState<'a> {
    pub(crate) fn new(feasible: ClusterSet, current_clusters: &'a ClusterSet) -> Self {
        let (deprioritized, rejections) = Default::default();
        Self { current_clusters, feasible, deprioritized, rejections, running_plugin: "" }
    }

    /// Rejects the `failing` clusters.
    pub fn reject(
        &mut self,
        failing: &ClusterSet,
        policy: CurrentClusterPolicy,
        reason: RejectionReason,
    ) {
        if !failing.intersects(&self.feasible) {
            return;
        }
        let mut clusters = failing.intersection(&self.feasible);
        if policy == CurrentClusterPolicy::Deprioritize {
            self.deprioritized.union_with(&clusters);
        }
        if policy != CurrentClusterPolicy::Reject {
            clusters.difference_with(self.current_clusters);
        }
        if !clusters.is_empty() {
            self.feasible.difference_with(&clusters);
            self.rejections.push(Rejection { plugin: self.running_plugin, reason, clusters });
        }
    }

    /// Rejects all but the `passing` clusters.
    pub fn retain(
        &mut self,
        passing: &ClusterSet,
        policy: CurrentClusterPolicy,
        reason: RejectionReason,
    ) {
        self.reject(&self.feasible.difference(passing), policy, reason);
    }
}

/// The clusters that one filter rejected for one reason.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// Empty if the engine itself rejected them.
    pub plugin: &'static str,
    pub reason: RejectionReason,
    pub clusters: ClusterSet,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RejectionReason {
    Terminating,
    DecodeError,
    ClusterAffinity,
    MissingApi,
    UntoleratedTaint(Taint),
    /// The cluster lacks the field or label of a spread constraint.
    MissingTopology(SpreadBy),
    Evicting,
    WorkloadAffinity,
    WorkloadAntiAffinity,
    /// For custom plugins. The text completes "3 cluster(s) …".
    Other(Cow<'static, str>),
}

/// Completes "3 cluster(s) …". Stored conditions contain this text, so a change rewrites them.
impl fmt::Display for RejectionReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use RejectionReason::*;
        f.write_str(match self {
            Terminating => "were terminating",
            DecodeError => "could not be read",
            ClusterAffinity => "did not match the placement cluster affinity constraint",
            MissingApi => "did not have the API resource",
            UntoleratedTaint(taint) => return write!(f, "had untolerated taint {{{taint}}}"),
            MissingTopology(by @ SpreadBy::Label(_)) => return write!(f, "did not have {by}"),
            MissingTopology(SpreadBy::Zone) => "did not have zones property",
            MissingTopology(by) => return write!(f, "did not have {by} property"),
            Evicting => "is in the process of eviction",
            WorkloadAffinity => "did not run the rest of the workload's affinity group",
            WorkloadAntiAffinity => "already ran a member of the workload's anti-affinity group",
            Other(text) => text,
        })
    }
}
