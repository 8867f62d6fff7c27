//! The `main` function and the startup steps of every daemon.

use std::{path::Path, process::ExitCode, sync::Arc};

use berth_kube_util::{
    ApiClient, RateLimit, RequestMetrics, VERSION, load_daemon_config, load_kubeconfig,
};
use clap::Parser;
use prometheus::Registry;

use crate::{
    CommonFlags, ProbeState, logging::init_logging, metrics::new_registry, parse_args, probes,
    runtime::block_on,
};

/// Parses the command line, initializes logging, executes `run` and reports its error in one line.
pub fn run_main<F: Parser>(
    extra_ignored_flags: &[&'static str],
    get_common_flags: fn(&mut F) -> &mut CommonFlags,
    run: impl AsyncFnOnce(F) -> anyhow::Result<()>,
) -> ExitCode {
    match parse_args(std::env::args_os(), extra_ignored_flags) {
        Ok(Some((mut flags, ignored_flags))) => {
            let common = get_common_flags(&mut flags);
            common.ignored_flags = ignored_flags;
            init_logging(common);
            let Err(error) = block_on(run(flags)) else { return ExitCode::SUCCESS };
            tracing::error!("{error:#}");
        }
        Ok(None) => return ExitCode::SUCCESS,
        Err(error) => eprintln!("error: {error:#}"),
    }
    ExitCode::FAILURE
}

/// The API client and the metrics registry of a process.
pub struct Daemon<'a> {
    pub client: ApiClient,
    pub registry: Registry,
    program: &'static str,
    flags: &'a CommonFlags,
    request_metrics: RequestMetrics,
}

impl<'a> Daemon<'a> {
    /// Loads the kubeconfig. It sends no request yet.
    pub async fn new(program: &'static str, flags: &'a CommonFlags) -> anyhow::Result<Self> {
        let registry = new_registry()?;
        let request_metrics = RequestMetrics::register(&registry)?;
        let config = load_daemon_config(flags.kubeconfig.as_deref(), flags.master.as_deref());
        let rate_limit = RateLimit { qps: flags.kube_api_qps, burst: flags.kube_api_burst };
        let client = ApiClient::for_daemon(config.await?, program, rate_limit, &request_metrics)?;
        Ok(Self { client, registry, program, flags, request_metrics })
    }

    /// A client of another API server, without a QPS limit.
    pub async fn connect_to(&self, kubeconfig: &Path) -> anyhow::Result<ApiClient> {
        let config = load_kubeconfig(Some(kubeconfig), None).await?;
        ApiClient::for_daemon(config, self.program, RateLimit::default(), &self.request_metrics)
    }

    /// Serves `/healthz`, `/readyz` and `/metrics`.
    pub fn serve_probes(&self) -> anyhow::Result<Arc<ProbeState>> {
        probes::serve(self.flags, self.registry.clone())
    }

    /// Writes the first log lines. Call it after the flags are validated.
    pub fn log_startup(&self, name: &str) {
        tracing::info!(version = VERSION, name, server = self.client.server(), "starting berth");
        let flags = self.flags.ignored_flags.join(" ");
        if !flags.is_empty() {
            tracing::info!(flags, "these flags have no effect");
        }
    }
}
