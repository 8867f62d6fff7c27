//! kubectl's connection flags.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use berth_api::parse_go_duration;
use berth_kube_util::load_kubeconfig;
use clap::{Args, ValueHint, builder::NonEmptyStringValueParser};

use super::connection::ClusterConnection;
use crate::terminal::Progress;

#[derive(Clone, Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// Kubeconfig of the Karmada API server [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,

    /// Kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,

    /// Namespace of the workloads [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,

    /// Timeout for each request; 0 disables it
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = parse_go_duration)]
    request_timeout: Duration,

    #[arg(skip = Progress::start())]
    pub progress: Progress,
}

impl ConnectionArgs {
    /// Loads the kubeconfig. It sends no request.
    pub async fn connect(&self) -> Result<ClusterConnection> {
        let config = self.load_config().await?;
        ClusterConnection::new(config, self.request_timeout, self.progress.clone())
    }

    /// The namespace of objects that specify none. This works without a kubeconfig.
    pub async fn get_default_namespace(&self) -> String {
        match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => self.load_config().await.map_or("default".into(), |c| c.default_namespace),
        }
    }

    async fn load_config(&self) -> Result<kube::Config> {
        load_kubeconfig(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }
}
