//! The flags and feature gates that change a scheduling result.

#[derive(Clone, Copy, Debug)]
pub struct EngineOptions {
    /// Whether a cluster's resource models refine its resource summary.
    pub resource_models: bool,
    /// Whether a workload's components are scheduled as whole sets.
    pub component_sets: bool,
    /// Whether a selected cluster that is assigned no replica stays in the result.
    pub keep_empty_clusters: bool,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self { resource_models: true, component_sets: false, keep_empty_clusters: false }
    }
}
