//! The plugin traits. An error or a panic in a plugin ends the cycle with `SchedulerError`, which
//! keeps `spec.clusters`. A rejection is not an error: rejecting all clusters empties it.

use berth_api::{Placement, Strategy, feature_gates::FeatureGates};

use super::{candidate::Candidate, cycle::Cycle, filter_state::FilterState};
use crate::Fleet;

pub type PluginError = Box<dyn std::error::Error + Send + Sync>;
pub type PluginResult = Result<(), PluginError>;

/// Rejects clusters.
///
/// Bindings are requeued when a cluster's labels, taints, APIs or topology change, so a filter
/// should depend only on those and on the binding.
pub trait Filter: Send + Sync {
    /// The name in `--plugins`, metrics and messages.
    fn name(&self) -> &'static str;

    fn filter(&self, cycle: &Cycle, state: &mut FilterState) -> PluginResult;

    /// False if the plugin's feature gate is off.
    fn is_enabled(&self, _gates: FeatureGates) -> bool {
        true
    }

    /// The change that lets a rejected cluster pass, as an imperative for `berth explain`.
    fn suggestion(&self) -> Option<&'static str> {
        None
    }

    /// Queueing hint: false if the filter rejects the changed cluster in both `versions`, before
    /// and after. Each is a fleet of that cluster alone, or empty if it did not exist.
    fn requeues_on_cluster_change(&self, _placement: &Placement, _versions: &[Fleet; 2]) -> bool {
        true
    }

    /// Queueing hint: true if the filter reads [`Cycle::find_group_clusters`].
    fn requeues_on_affinity_group_change(&self) -> bool {
        false
    }
}

/// Ranks feasible clusters. The scores of all plugins are summed.
pub trait Score: Send + Sync {
    /// The name in `--plugins`, metrics and messages.
    fn name(&self) -> &'static str;

    /// Adds between 0 and 100 to each candidate's `score`.
    fn score(&self, cycle: &Cycle, candidates: &mut [Candidate]) -> PluginResult;

    /// False if the plugin's feature gate is off.
    fn is_enabled(&self, _gates: FeatureGates) -> bool {
        true
    }
}

/// Assigns replicas to the selected clusters.
pub trait Assign: Send + Sync {
    /// The name in error messages; by default, that of the implementing type.
    fn name(&self) -> &'static str {
        std::any::type_name::<Self>().rsplit("::").next().unwrap_or_default()
    }

    /// The `replicaScheduling` strategy that the plugin implements.
    fn strategy(&self) -> Strategy;

    fn properties(&self) -> AssignmentProperties;

    /// Overrides the `weight` by which `candidates` are ranked, before any is selected.
    fn set_weights(&self, _cycle: &Cycle, _candidates: &mut [Candidate]) -> PluginResult {
        Ok(())
    }

    /// Sets `assigned_replicas`. For a capacity-aware plugin, `replicas` always fit on `selected`.
    fn assign(&self, cycle: &Cycle, replicas: u32, selected: &mut [Candidate]) -> PluginResult;
}

/// What cluster selection and other programs need to know about an assignment plugin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AssignmentProperties {
    /// Completes "The replicas are …".
    pub description: &'static str,
    /// The replicas must fit into the selected clusters' available capacity.
    pub is_capacity_aware: bool,
    /// Every selected cluster runs all replicas.
    pub duplicates_replicas: bool,
    /// Weights come from the placement, and spread constraints select no cluster of weight 0.
    pub uses_static_weights: bool,
}

/// The plugin registry, in execution order.
#[derive(Default)]
pub struct Plugins {
    pub filters: Vec<Box<dyn Filter>>,
    pub scores: Vec<Box<dyn Score>>,
    /// The last plugin for a strategy is used, so an appended one overrides the built-in one.
    pub assigners: Vec<Box<dyn Assign>>,
}

impl Plugins {
    pub(crate) fn find_assigner(&self, placement: &Placement) -> Option<&dyn Assign> {
        let strategy = placement.strategy();
        self.assigners.iter().rfind(|plugin| plugin.strategy() == strategy).map(Box::as_ref)
    }
}
