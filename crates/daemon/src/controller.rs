//! The lifecycle of a leader-elected daemon: preflight checks, standby, leadership and handover.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use berth_kube_util::{
    ApiClient,
    preflight::{self, Permission},
};
use prometheus::Registry;

use crate::{
    CommonFlags, Daemon, EventRecorder, LeaderElectionFlags, ProbeState, ShutdownSignal,
    election::LeaderElector,
};

/// Maximum time that a stopping leader waits for its writes in flight.
pub const WRITE_DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ControllerOptions<'a> {
    pub program: &'static str,
    /// The `source.component` of events.
    pub component: &'a str,
    pub common_flags: &'a CommonFlags,
    pub election_flags: &'a LeaderElectionFlags,
    pub lease_name: &'a str,
}

pub struct ControllerContext {
    pub client: ApiClient,
    /// Sends writes only while this process holds the Lease.
    pub fenced_client: ApiClient,
    pub registry: Registry,
    pub probes: Arc<ProbeState>,
    pub recorder: EventRecorder,
}

#[expect(async_fn_in_trait, reason = "controllers run on one thread")]
pub trait Controller {
    /// Startup fails if one of these is denied, or its resource type is not served.
    fn required_permissions(&self) -> Vec<Permission>;

    /// Runs once, after the preflight checks and before the election.
    async fn prepare(&mut self) -> Result<()>;

    /// Keeps the caches in sync until the future is dropped.
    async fn run_standby(&mut self);

    /// Runs until `shutdown`, and returns the handover data for the next leader. `handover` is
    /// `Some` if another leader may have written since the informers started: it is that leader's
    /// handover data, or empty if there is none.
    async fn run_leader(&mut self, handover: Option<String>, shutdown: ShutdownSignal) -> String;
}

/// Runs the controller that `build` returns. `build` validates flags and must send no request.
pub async fn run_controller<C: Controller>(
    options: ControllerOptions<'_>,
    build: impl FnOnce(ControllerContext) -> Result<C>,
) -> Result<()> {
    let mut shutdown = ShutdownSignal::listen()?;
    let daemon = Daemon::new(options.program, options.common_flags).await?;
    let (client, registry, flags) = (&daemon.client, &daemon.registry, options.election_flags);
    let new_elector = || LeaderElector::new(client, flags, options.lease_name, registry);
    let elector = flags.leader_elect.then(new_elector).transpose()?;
    let fence = elector.as_ref().map(LeaderElector::fence);
    let fenced_client = fence.map_or_else(|| client.clone(), |fence| client.with_fence(fence));
    let mut controller = build(ControllerContext {
        recorder: EventRecorder::new(fenced_client.clone(), options.component, registry)?,
        probes: daemon.serve_probes()?,
        client: client.clone(),
        fenced_client,
        registry: registry.clone(),
    })?;

    daemon.log_startup(options.component);
    let prepare = async {
        let lease_permission = elector.as_ref().map(LeaderElector::required_permission);
        run_preflight_checks(client, controller.required_permissions(), lease_permission).await?;
        controller.prepare().await
    };
    tokio::select! {
        result = prepare => result?,
        () = shutdown.recv() => return Ok(()),
    }
    let Some(mut elector) = elector else {
        controller.run_leader(None, shutdown).await;
        return Ok(());
    };

    let mut handover = None;
    // Lists that start after the Lease is acquired include all writes of earlier leaders.
    if !elector.try_acquire().await {
        tokio::select! {
            data = elector.acquire() => handover = Some(data),
            () = controller.run_standby() => bail!("the informers stopped during standby"),
            () = shutdown.recv() => {
                // The cancelled request may have acquired the Lease.
                elector.release("").await;
                return Ok(());
            }
        }
    }
    let handover = tokio::select! {
        error = elector.renew_until_lost() => return Err(error),
        data = controller.run_leader(handover, shutdown) => data,
    };
    elector.release(&handover).await;
    Ok(())
}

async fn run_preflight_checks(
    client: &ApiClient,
    mut permissions: Vec<Permission>,
    lease_permission: Option<Permission>,
) -> Result<()> {
    for group in permissions.chunk_by(|a, b| a.resource_type == b.resource_type) {
        preflight::require_served(client, group[0].resource_type).await?;
    }
    permissions.extend(lease_permission);
    preflight::require_permissions(client, &permissions).await?;
    let events = [EventRecorder::required_permission()];
    if let Some(error) = preflight::find_missing_permissions(client, &events).await? {
        tracing::warn!("events will be dropped: {error}");
    }
    Ok(())
}
