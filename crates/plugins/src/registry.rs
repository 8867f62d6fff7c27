use berth_api::feature_gates::FeatureGates;
use berth_engine::{Engine, EngineOptions, Plugins};

use crate::{assign, filter, score};

/// All built-in plugins. A cluster that several filters reject is reported for the first.
pub fn built_in() -> Plugins {
    Plugins {
        filters: vec![
            Box::new(filter::cluster_affinity::ClusterAffinityFilter),
            Box::new(filter::api_enablement::ApiEnablementFilter),
            Box::new(filter::taint_toleration::TaintToleration),
            Box::new(filter::spread_constraint::SpreadConstraintFilter),
            Box::new(filter::cluster_eviction::ClusterEviction),
            Box::new(filter::workload_affinity::WorkloadAffinity { is_anti_affinity: false }),
            Box::new(filter::workload_affinity::WorkloadAffinity { is_anti_affinity: true }),
        ],
        scores: vec![Box::new(score::cluster_locality::ClusterLocality)],
        assigners: vec![
            Box::new(assign::duplicated::Duplicated),
            Box::new(assign::static_weight::StaticWeight),
            Box::new(assign::capacity_aware::CapacityAware { aggregates: false }),
            Box::new(assign::capacity_aware::CapacityAware { aggregates: true }),
        ],
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown plugin {name:?} in --plugins; choose from {}", known.join(", "))]
pub struct UnknownPluginError {
    name: String,
    known: Vec<&'static str>,
}

/// Builds an engine with the filter and score plugins that both `gates` and `enabled` allow.
/// `enabled` is the value of `--plugins`: `*` enables all, `Name` one, and `-Name` disables one.
pub fn build_engine(
    mut plugins: Plugins,
    enabled: &[String],
    gates: FeatureGates,
    keep_empty_clusters: bool,
) -> Result<Engine, UnknownPluginError> {
    let entries: Vec<_> = enabled.iter().map(|entry| entry.trim()).collect();
    let filters = plugins.filters.iter().map(|plugin| plugin.name());
    let known: Vec<_> = filters.chain(plugins.scores.iter().map(|plugin| plugin.name())).collect();
    let mut names = entries.iter().filter(|e| **e != "*").map(|e| e.trim_start_matches('-'));
    if let Some(name) = names.find(|name| !known.contains(name)) {
        return Err(UnknownPluginError { name: name.into(), known });
    }
    let is_listed = |name: &str| {
        let last_entry = entries.iter().rfind(|entry| entry.trim_start_matches('-') == name);
        last_entry.map_or(entries.contains(&"*"), |entry| !entry.starts_with('-'))
    };
    plugins.filters.retain(|plugin| is_listed(plugin.name()) && plugin.is_enabled(gates));
    plugins.scores.retain(|plugin| is_listed(plugin.name()) && plugin.is_enabled(gates));
    let (resource_models, component_sets) = (gates.resource_modeling, gates.multiple_pod_templates);
    let options = EngineOptions { resource_models, component_sets, keep_empty_clusters };
    Ok(Engine { plugins, options })
}
