//! The flags that Karmada's daemons share.

use std::{path::PathBuf, time::Duration};

use berth_api::{feature_gates::FeatureGateSetting, parse_go_duration};
use clap::{Args, ValueEnum};

use crate::bind_address::BindAddress;

#[derive(Debug, Args)]
pub struct CommonFlags {
    /// Kubeconfig of the Karmada API server [default: $KUBECONFIG, ~/.kube/config, then in-cluster]
    // clap's own path parser rejects an empty value, which Go accepts.
    #[arg(long, value_name = "FILE", value_parser = str::parse::<PathBuf>)]
    pub kubeconfig: Option<PathBuf>,

    /// URL of the Karmada API server; overrides the kubeconfig's server
    #[arg(long, value_name = "URL")]
    pub master: Option<String>,

    /// Maximum API requests per second [default: unlimited; 40 if only --kube-api-burst is set]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub kube_api_qps: Option<f64>,

    /// Maximum burst of API requests above --kube-api-qps [default: 60]
    #[arg(long, value_name = "N")]
    pub kube_api_burst: Option<u32>,

    /// Address that serves /metrics; 0 disables it
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub metrics_bind_address: BindAddress,
    /// Address that serves /healthz and /readyz; 0 disables them
    #[arg(long, value_name = "ADDRESS", default_value = ":10351")]
    pub health_probe_bind_address: BindAddress,

    /// Feature gates, as Name=true or Name=false
    #[arg(long, value_name = "GATES", value_delimiter = ',')]
    pub feature_gates: Vec<FeatureGateSetting>,

    /// Format of the log on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub logging_format: LogFormat,

    /// Log verbosity: 5 adds berth's debug logs, 8 adds the libraries' debug logs
    #[arg(short = 'v', long = "v", value_name = "LEVEL", default_value_t = 0)]
    pub verbosity: u32,
    /// The flags that were set but have no effect.
    #[arg(skip)]
    pub ignored_flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, Args)]
pub struct LeaderElectionFlags {
    /// Enable leader election: write only while holding the Lease
    #[arg(long, default_value = "true")]
    pub leader_elect: bool,

    /// Namespace of the Lease
    #[arg(long = "leader-elect-resource-namespace", default_value = "karmada-system")]
    pub namespace: String,

    /// Time after the last renewal at which a standby replica acquires the Lease
    #[arg(long = "leader-elect-lease-duration", default_value = "15s")]
    #[arg(value_name = "DURATION", value_parser = parse_go_duration)]
    pub lease_duration: Duration,

    /// Time after the last renewal at which the leader exits
    #[arg(long = "leader-elect-renew-deadline", default_value = "10s")]
    #[arg(value_name = "DURATION", value_parser = parse_go_duration)]
    pub renew_deadline: Duration,

    /// Interval between attempts to acquire or renew the Lease
    #[arg(long = "leader-elect-retry-period", default_value = "2s")]
    #[arg(value_name = "DURATION", value_parser = parse_go_duration)]
    pub retry_period: Duration,
}
