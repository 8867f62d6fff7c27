//! The estimator flags of the scheduler and the descheduler.

use std::time::Duration;

use berth_api::parse_go_duration;
use berth_estimator_api::{DEFAULT_PORT, TlsFiles};
use clap::Args;

#[derive(Clone, Debug, Args)]
pub struct EstimatorFlags {
    /// Timeout of a call to an estimator
    #[arg(long = "scheduler-estimator-timeout", default_value = "3s")]
    #[arg(value_name = "DURATION", value_parser = parse_go_duration)]
    pub timeout: Duration,

    /// Namespace of the estimators' Services
    #[arg(long = "scheduler-estimator-service-namespace", value_name = "NAMESPACE")]
    #[arg(default_value = "karmada-system")]
    pub service_namespace: String,

    /// Prefix of the estimators' Services, which are named PREFIX-CLUSTER
    #[arg(long = "scheduler-estimator-service-prefix", value_name = "PREFIX")]
    #[arg(default_value = "karmada-scheduler-estimator")]
    pub service_prefix: String,

    /// Port of the estimators' Services
    #[arg(long = "scheduler-estimator-port", default_value_t = DEFAULT_PORT)]
    pub port: u16,

    /// Use TLS, and verify estimators against this CA
    #[arg(long = "scheduler-estimator-ca-file", value_name = "FILE")]
    ca: Option<String>,

    /// Client certificate for mutual TLS
    #[arg(long = "scheduler-estimator-cert-file", value_name = "FILE")]
    cert: Option<String>,

    /// Private key of the client certificate
    #[arg(long = "scheduler-estimator-key-file", value_name = "FILE")]
    key: Option<String>,

    /// Use TLS without verifying estimators
    #[arg(long = "insecure-skip-estimator-verify")]
    skip_verify: bool,
}

impl EstimatorFlags {
    pub(crate) fn tls_files(&self) -> TlsFiles {
        let [ca, cert, key] =
            [&self.ca, &self.cert, &self.key].map(|path| path.as_ref().map(Into::into));
        TlsFiles { ca, cert, key, skip_verify: self.skip_verify }
    }
}
