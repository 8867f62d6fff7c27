use std::{path::PathBuf, time::Duration};

use anyhow::ensure;
use berth_api::parse_go_duration;
use berth_daemon::{BindAddress, CommonFlags};
use berth_estimator_api::{DEFAULT_PORT, TlsFiles};
use berth_node_estimator::report::HEARTBEAT_INTERVAL;
use clap::Parser;

pub const PROGRAM: &str = "karmada-scheduler-estimator";
/// Karmada's flags that take a value, and are accepted but have no effect.
pub const IGNORED_FLAGS: [&str; 1] = ["parallelism"];

/// Estimates for Karmada's scheduler how many replicas fit on the nodes of one member cluster.
#[derive(Debug, Parser)]
#[command(
    name = PROGRAM,
    mut_arg("kubeconfig", |arg| arg.help("Kubeconfig of the member cluster [default: $KUBECONFIG, ~/.kube/config, then in-cluster]")),
    mut_arg("master", |arg| arg.help("Address of the member's API server; overrides the kubeconfig")),
)]
pub struct ServerFlags {
    /// Name of the member's Cluster object in Karmada
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    pub cluster_name: String,

    #[command(flatten)]
    pub common: CommonFlags,

    /// Port of the gRPC server [default: 10352; none with --report-kubeconfig]
    #[arg(long, value_name = "PORT")]
    server_port: Option<u16>,

    /// IP address of the gRPC server [default: all interfaces]
    #[arg(long, value_name = "IP", default_value = "", hide_default_value = true)]
    server_bind_address: String,

    /// Certificate of the gRPC server; enables TLS
    #[arg(long, value_name = "FILE")]
    grpc_auth_cert_file: Option<String>,

    /// Private key of the server certificate
    #[arg(long, value_name = "FILE")]
    grpc_auth_key_file: Option<String>,

    /// Require client certificates signed by this CA
    #[arg(long, value_name = "FILE")]
    grpc_client_ca_file: Option<String>,

    /// Accept any client, even with --grpc-client-ca-file
    #[arg(long)]
    insecure_skip_grpc_client_verify: bool,

    /// Kubeconfig of the Karmada API server; enables publishing the report
    #[arg(long, value_name = "FILE")]
    pub report_kubeconfig: Option<PathBuf>,

    /// Minimum interval between writes of the report
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_report_interval)]
    pub report_interval: Duration,
}

impl ServerFlags {
    /// Returns `None` if the gRPC server is disabled.
    pub fn server_address(&self) -> Option<BindAddress> {
        let port = self.server_port.or(self.report_kubeconfig.is_none().then_some(DEFAULT_PORT))?;
        Some(BindAddress::new(&self.server_bind_address, port))
    }

    pub fn tls_files(&self) -> TlsFiles {
        let ca = self.grpc_client_ca_file.as_ref().map(PathBuf::from);
        let cert = self.grpc_auth_cert_file.as_ref().map(PathBuf::from);
        let key = self.grpc_auth_key_file.as_ref().map(PathBuf::from);
        TlsFiles { ca, cert, key, skip_verify: self.insecure_skip_grpc_client_verify }
    }
}

fn parse_report_interval(text: &str) -> anyhow::Result<Duration> {
    let (min, max) = (Duration::from_secs(1), HEARTBEAT_INTERVAL);
    let interval = parse_go_duration(text)?;
    ensure!((min..=max).contains(&interval), "expected a duration from {min:?} to {max:?}");
    Ok(interval)
}
