//! Command-line flags.

use std::time::Duration;

use berth_api::parse_go_duration;
use berth_daemon::{CommonFlags, LeaderElectionFlags};
use berth_estimator_client::EstimatorFlags;
use berth_scheduler_cache::EngineFlags;
use clap::{Args, Parser};

/// Deschedules replicas that are unschedulable in a member cluster, and rebalances workloads whose
/// policy enables it.
#[derive(Debug, Parser)]
#[command(name = "karmada-descheduler")]
#[command(mut_arg("health_probe_bind_address", |arg| arg.default_value(":10358")))]
pub struct DeschedulerFlags {
    #[command(flatten)]
    pub common: CommonFlags,

    #[command(flatten)]
    pub descheduling: PassFlags,

    #[command(flatten)]
    pub engine: EngineFlags,

    #[command(flatten)]
    pub election: LeaderElectionFlags,

    #[command(flatten)]
    pub estimators: EstimatorFlags,
}

// The flags that control a pass over all bindings.
#[derive(Clone, Copy, Debug, Args)]
pub struct PassFlags {
    /// Interval between passes over all bindings
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_go_duration)]
    pub descheduling_interval: Duration,

    /// How long a pod must be unschedulable before its replica is descheduled
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_go_duration)]
    pub unschedulable_threshold: Duration,

    /// Maximum number of concurrent rebalancings
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub max_rebalances: usize,

    /// Minimum time between two rebalancings of one binding
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = parse_go_duration)]
    pub rebalance_cool_down: Duration,

    /// Log the actions without writing any binding, event or Lease
    #[arg(long)]
    pub dry_run: bool,
}

#[test]
fn defaults_equal_those_that_berth_explain_assumes() {
    use berth_descheduler_core::{DEFAULT_REBALANCE_COOL_DOWN, DEFAULT_UNSCHEDULABLE_THRESHOLD};
    let flags = DeschedulerFlags::parse_from(["karmada-descheduler"]).descheduling;
    assert_eq!(flags.unschedulable_threshold, DEFAULT_UNSCHEDULABLE_THRESHOLD);
    assert_eq!(flags.rebalance_cool_down, DEFAULT_REBALANCE_COOL_DOWN);
}
