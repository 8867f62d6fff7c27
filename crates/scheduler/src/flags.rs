//! The command line.

use berth_api::feature_gates::FeatureGates;
use berth_daemon::{CommonFlags, LeaderElectionFlags};
use berth_engine::Plugins;
use berth_estimator_client::EstimatorFlags;
use berth_scheduler_cache::{EngineFlags, estimates::CallPolicy::*};
use clap::{Parser, builder::NonEmptyStringValueParser};

use crate::core::SchedulerConfig;

/// Karmada's flags that are accepted with a value and have no effect.
pub const IGNORED_FLAGS: [&str; 4] = [
    "rate-limiter-base-delay",
    "rate-limiter-bucket-size",
    "rate-limiter-max-delay",
    "rate-limiter-qps",
];

/// Schedules Karmada's ResourceBindings and ClusterResourceBindings on member clusters.
#[derive(Debug, Parser)]
#[command(name = "karmada-scheduler")]
pub struct SchedulerFlags {
    #[command(flatten)]
    pub common: CommonFlags,

    /// Schedule the bindings that have this spec.schedulerName
    #[arg(long, value_name = "NAME", default_value = "default-scheduler", value_parser = NonEmptyStringValueParser::new())]
    pub scheduler_name: String,

    #[command(flatten)]
    engine: EngineFlags,

    #[command(flatten)]
    pub election: LeaderElectionFlags,

    /// Name of the Lease
    #[arg(long, value_name = "NAME", default_value = "karmada-scheduler")]
    pub leader_elect_resource_name: String,

    /// Call each cluster's estimator, or read its report
    #[arg(long)]
    enable_scheduler_estimator: bool,

    /// Never call a Pull cluster's estimator; its report is still used
    #[arg(long)]
    disable_scheduler_estimator_in_pull_mode: bool,

    #[command(flatten)]
    pub estimators: EstimatorFlags,
}

impl SchedulerFlags {
    pub fn build_config(&self, plugins: Plugins) -> anyhow::Result<SchedulerConfig> {
        let gates = FeatureGates::new(&self.common.feature_gates);
        let skips_pull = self.disable_scheduler_estimator_in_pull_mode;
        let call_policy = if skips_pull { PushClusters } else { AllClusters };
        Ok(SchedulerConfig {
            scheduler_name: self.scheduler_name.as_str().into(),
            engine: self.engine.build_engine(plugins, gates)?,
            gates,
            estimators: self.enable_scheduler_estimator.then_some(call_policy),
        })
    }
}

#[cfg(test)]
mod tests {
    use berth_daemon::parse_args;
    use clap::CommandFactory;
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const VALUE: &str =
        "[-+=,:.*_\\[\\]0-9ehmstTé ]{0,12}|NaN|inf|1e400|(Failover|AllBeta)=[a-z]{0,5}";

    fn generate_argument() -> impl Strategy<Value = String> {
        let command = SchedulerFlags::command();
        let names = command.get_arguments().filter_map(|arg| arg.get_long());
        let flag = select(names.map(|name| format!("--{name}")).collect::<Vec<_>>());
        let with_value = (flag.clone(), VALUE).prop_map(|(flag, value)| format!("{flag}={value}"));
        prop_oneof![3 => with_value, 1 => flag, 1 => VALUE]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_command_line_parses_or_gives_a_one_line_error(arguments in vec(generate_argument(), 0..3)) {
            let args = ["karmada-scheduler".into()].into_iter().chain(arguments).map(Into::into);
            let config = parse_args::<SchedulerFlags>(args, &IGNORED_FLAGS).and_then(|invocation| {
                invocation.map(|(flags, _)| flags.build_config(berth_plugins::built_in())).transpose()
            });
            prop_assert!(config.err().is_none_or(|error| error.to_string().lines().count() == 1));
        }
    }
}
