//! The flags of `berth estimator`.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use berth_api::{feature_gates::FeatureGateSetting, parse_go_duration};
use clap::{Args, ValueHint, value_parser};

#[derive(Args)]
pub struct TargetArgs {
    /// Clusters, by their names in Karmada
    #[arg(value_name = "CLUSTER", required_unless_present = "all")]
    pub clusters: Vec<String>,

    /// Every registered cluster
    #[arg(long, conflicts_with_all = ["clusters", "member_context"])]
    pub all: bool,

    /// Run all checks and list the objects, but change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Kubeconfig of the member clusters [default: the same as --kubeconfig]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub member_kubeconfig: Option<PathBuf>,

    /// Context of the member cluster [default: the one with the cluster's name]
    #[arg(long, value_name = "NAME")]
    pub member_context: Option<String>,

    #[command(flatten)]
    pub host: HostArgs,
}

#[derive(Args)]
pub struct HostArgs {
    /// Kubeconfig of the host cluster, which runs Karmada's pods [default: the same as --kubeconfig]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub host_kubeconfig: Option<PathBuf>,

    /// Context of the host cluster [default: karmada-host]
    #[arg(long, value_name = "NAME")]
    pub host_context: Option<String>,

    /// Namespace of Karmada's pods on the host cluster
    #[arg(long, value_name = "NAME", default_value = "karmada-system")]
    pub host_namespace: String,
}

#[derive(Default, Args)]
pub struct InstallArgs {
    /// Image that contains berth's /bin/karmada-scheduler-estimator
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub image: String,

    /// Replicas of a Push member's estimator
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub replicas: u16,

    /// Feature gates of the estimator, such as ResourceQuotaEstimate=true
    #[arg(long, value_name = "GATES", value_parser = parse_feature_gates)]
    pub feature_gates: Option<String>,

    /// Secret on the host with the estimator's certificate, key and CA [default: Karmada's own]
    #[arg(long, value_name = "NAME")]
    pub tls_secret: Option<String>,

    /// Serve a Push member's estimator without TLS or client authentication
    #[arg(long, conflicts_with = "tls_secret")]
    pub no_tls: bool,

    /// Address at which Pull members reach the Karmada API server [default: the kubeconfig's]
    #[arg(long, value_name = "URL", value_parser = parse_https_url)]
    pub karmada_server: Option<String>,

    /// How long to wait for the estimators to be ready; 0 does not wait
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse_go_duration)]
    pub timeout: Duration,

    /// The volume source of the certificate, which is looked up on the host. `None` without TLS.
    #[arg(skip)]
    pub tls_volume: Option<serde_json::Value>,
}

fn parse_feature_gates(text: &str) -> Result<String> {
    for gate in text.split(',') {
        gate.parse::<FeatureGateSetting>().map_err(anyhow::Error::msg)?;
    }
    Ok(text.into())
}

fn parse_https_url(text: &str) -> Result<String> {
    let is_https = text.parse::<http::Uri>().is_ok_and(|url| url.scheme_str() == Some("https"));
    anyhow::ensure!(is_https, "expected https://host:port");
    Ok(text.into())
}
