//! `karmada-scheduler-estimator`: how many more replicas fit on the nodes of one member cluster.
//!
//! [`informers`] update the [`cache`], which does no I/O. [`service`] serves gRPC from it, and
//! [`publisher`] writes it to the Karmada API server as a report. Neither uses the cache before it
//! has synced, or while the member's API server is unreachable.

mod cache;
mod flags;
mod informers;
mod metrics;
mod publisher;
mod service;

use std::{future::pending, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use berth_api::feature_gates::FeatureGates;
use berth_daemon::{Daemon, ShutdownSignal};
use berth_estimator_api::serve;
use futures::FutureExt;
use tokio::{net::TcpListener, time::sleep};

use crate::{
    cache::SharedCache,
    flags::{IGNORED_FLAGS, PROGRAM, ServerFlags},
    informers::{MemberInformers, probe_api_server},
    metrics::EstimatorMetrics,
    publisher::ReportPublisher,
    service::EstimatorService,
};

/// The time that in-flight calls have to finish after the shutdown signal.
const SHUTDOWN_GRACE_PERIOD: Duration = Duration::from_secs(2);

fn main() -> std::process::ExitCode {
    berth_daemon::run_main(&IGNORED_FLAGS, |flags: &mut ServerFlags| &mut flags.common, run)
}

/// Validates the flags, syncs the cache, and then serves and publishes until a shutdown signal.
async fn run(flags: ServerFlags) -> anyhow::Result<()> {
    let cluster = flags.cluster_name.as_str();
    ensure!(!cluster.is_empty(), "--cluster-name is missing; set it to the name of the Cluster");
    let tls = flags.tls_files().load_server_tls()?;
    let gates = FeatureGates::new(&flags.common.feature_gates);

    let mut signal = ShutdownSignal::listen()?;
    let shutdown = signal.recv().shared();
    let daemon = Daemon::new(PROGRAM, &flags.common).await?;
    let metrics = Arc::new(EstimatorMetrics::new(&daemon.registry)?);
    let karmada_client = match &flags.report_kubeconfig {
        Some(path) => Some(daemon.connect_to(path).await.context("--report-kubeconfig")?),
        None => None,
    };
    let probes = daemon.serve_probes()?;
    daemon.log_startup(cluster);

    let (client, cache) = (&daemon.client, SharedCache::default());
    let informers = tokio::select! {
        result = MemberInformers::start(client, cache.clone(), gates.resource_quota_estimate) => result?,
        () = shutdown.clone() => return Ok(()),
    };
    let server = async {
        let Some(address) = flags.server_address() else {
            shutdown.clone().await;
            return Ok(());
        };
        // The port opens after the sync, so that an early client falls back instead of getting 0.
        let listener = address.listen("--server-bind-address or --server-port")?;
        let listener = TcpListener::from_std(listener.context("the gRPC server has no address")?)?;
        tracing::info!(address = %listener.local_addr()?, tls = tls.is_some(), "serving gRPC");
        probes.set_ready();
        let service = EstimatorService {
            cluster: cluster.into(),
            cache: cache.clone(),
            metrics: metrics.clone(),
            counts_assumed_workloads: gates.overcommit_protection,
        };
        Ok(serve(service, listener, tls, shutdown.clone()).await?)
    };
    let publisher = async {
        let Some(client) = karmada_client else { return pending().await };
        let publisher = ReportPublisher { client, cluster, cache: &cache, metrics: &metrics };
        publisher.run(flags.report_interval, || probes.set_ready()).await
    };
    tokio::select! {
        result = server => result,
        never = publisher => match never {},
        never = informers.run(&probes) => match never {},
        never = probe_api_server(client, &cache) => match never {},
        () = shutdown.clone().then(|()| sleep(SHUTDOWN_GRACE_PERIOD)) => Ok(()),
    }
}
