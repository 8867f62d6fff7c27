//! The flags that change scheduling results, which every program that runs the engine accepts.

use berth_api::feature_gates::{FeatureGates, parse_go_bool};
use berth_engine::{Engine, Plugins};
use berth_plugins::{UnknownPluginError, build_engine};
use clap::{ArgAction, Args};

#[derive(Debug, Args)]
pub struct EngineFlags {
    /// Filter and score plugins to run: * for all, Name to enable one, -Name to disable one
    #[arg(long, value_name = "NAMES", default_value = "*")]
    #[arg(value_delimiter = ',', allow_hyphen_values = true)]
    plugins: Vec<String>,

    /// Keep a selected cluster in spec.clusters even when it is assigned no replicas
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = parse_go_bool)]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    enable_empty_workload_propagation: bool,
}

impl EngineFlags {
    /// Builds an engine with the `plugins` that these flags and the `gates` enable.
    pub fn build_engine(
        &self,
        plugins: Plugins,
        gates: FeatureGates,
    ) -> Result<Engine, UnknownPluginError> {
        build_engine(plugins, &self.plugins, gates, self.enable_empty_workload_propagation)
    }
}
