//! Leader election on a Lease by client-go's rules, so that Go and Rust replicas can share a Lease.
//!
//! Only the local clock is used: a Lease expires when its spec has not changed for its duration.
//! Every update is conditional on the resourceVersion that was last read.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use berth_api::ResourceType;
use berth_kube_util::{ApiClient, Fence, KubeErrorExt, preflight::Permission};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{
    Api, ResourceExt,
    api::PostParams,
    runtime::{WatchStreamExt, watcher},
};
use prometheus::{IntGauge, Opts, Registry};
use tokio::time::{Instant, sleep, timeout};

use crate::{flags::LeaderElectionFlags, metrics::register};

/// Set on release, as `<leaseTransitions>:<handover data>`.
const HANDOVER_ANNOTATION: &str = "berth/handover";
const LEASES: ResourceType =
    ResourceType { group: "coordination.k8s.io", ..ResourceType::core("Lease", "leases") };
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);
const WATCH_RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct LeaderElector {
    api: Api<Lease>,
    flags: LeaderElectionFlags,
    name: String,
    /// `namespace/name`, for logs.
    full_name: String,
    identity: String,
    /// The Lease as last read or written, and when its spec last changed.
    observed: Option<(Lease, Instant)>,
    fence: Fence,
    /// The previous leader's handover data, if it released the Lease directly before this term.
    handover: Option<String>,
    leader_gauge: IntGauge,
}

impl LeaderElector {
    pub fn new(
        client: &ApiClient,
        flags: &LeaderElectionFlags,
        name: &str,
        registry: &Registry,
    ) -> anyhow::Result<Self> {
        let message =
            "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline";
        ensure!(flags.lease_duration > flags.renew_deadline, message);
        ensure!(
            flags.renew_deadline > flags.retry_period.mul_f64(1.2) && !flags.retry_period.is_zero(),
            "--leader-elect-retry-period must be above 0, and --leader-elect-renew-deadline must \
             exceed 1.2 times its value"
        );
        let opts = Opts::new("leader_election_master_status", "1 if this process holds the Lease");
        Ok(Self {
            api: Api::namespaced(client.without_rate_limit().client(), &flags.namespace),
            flags: flags.clone(),
            name: name.into(),
            full_name: format!("{}/{name}", flags.namespace),
            identity: format!("{}_{}", gethostname::gethostname().display(), uuid::Uuid::new_v4()),
            observed: None,
            fence: Fence::default(),
            handover: None,
            leader_gauge: register(registry, IntGauge::with_opts(opts.const_label("name", name)))?,
        })
    }

    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// `list` and `watch` are optional: they only speed up a handover.
    pub fn required_permission(&self) -> Permission {
        let permission = Permission::new(LEASES, &["get", "create", "update"]);
        permission.with_name(&self.flags.namespace, &self.name)
    }

    /// Acquires the Lease if it is free now.
    pub async fn try_acquire(&mut self) -> bool {
        let result = self.try_acquire_or_renew().await;
        self.log_attempt(&result);
        result.unwrap_or(false)
    }

    /// Waits until the Lease is acquired. Returns the handover data, which may be empty.
    pub async fn acquire(&mut self) -> String {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        let changes = watcher(self.api.clone(), config).applied_objects().then(async |change| {
            if change.is_err() {
                sleep(WATCH_RETRY_INTERVAL).await;
            }
        });
        let (mut changes, mut was_failing) = (changes.boxed(), false);
        loop {
            let delay = self.flags.retry_period.min(self.time_to_expiry().unwrap_or(Duration::MAX));
            // A watch event only triggers an attempt: it may be older than the observed Lease.
            let _ = timeout(delay, changes.next()).await;
            let result = self.try_acquire_or_renew().await;
            if let Ok(true) = result {
                self.log_attempt(&result);
                return self.handover.take().unwrap_or_default();
            } else if result.is_err() && !was_failing {
                self.log_attempt(&result);
            }
            was_failing = result.is_err();
        }
    }

    /// Renews the Lease periodically, and returns the reason when it is lost.
    pub async fn renew_until_lost(&mut self) -> anyhow::Error {
        let mut cause = String::from("this process was suspended or starved of CPU");
        loop {
            sleep(self.flags.retry_period.min(self.fence.remaining())).await;
            if !self.fence.is_open() {
                break;
            }
            match with_timeout(self.fence.remaining(), self.try_acquire_or_renew()).await {
                Ok(true) => {}
                Ok(false) => {
                    cause = format!("{:?} acquired it", self.holder());
                    break;
                }
                Err(error) => cause = error.message(),
            }
        }
        self.fence.close();
        anyhow!("lost the Lease {} ({cause}); exiting to avoid two writers", self.full_name)
    }

    /// Releases the Lease if this process holds it, so that a standby need not wait for its expiry.
    pub async fn release(&mut self, handover: &str) {
        self.fence.close();
        let release = async {
            // A cancelled renewal may have been applied, so the observed Lease may be stale.
            self.get_lease().await?;
            let observed = self.observed.clone().filter(|_| self.is_holder());
            let Some((mut lease, _)) = observed else { return Ok(()) };
            let spec = lease.spec.get_or_insert_default();
            (spec.holder_identity, spec.lease_duration_seconds) = (Some(String::new()), Some(1));
            let annotation = format!("{}:{handover}", spec.lease_transitions.unwrap_or(0));
            lease.annotations_mut().insert(HANDOVER_ANNOTATION.into(), annotation);
            self.api.replace(&self.name, &PostParams::default(), &lease).await.map(drop)
        };
        if let Err(error) = with_timeout(RELEASE_TIMEOUT, release).await {
            let error = error.message();
            tracing::warn!(error, "cannot release the Lease; a standby acquires it after expiry");
        }
    }

    /// Returns false if another process holds the Lease.
    async fn try_acquire_or_renew(&mut self) -> kube::Result<bool> {
        // Half of the deadline, so that a dead connection leaves time to try a new one.
        with_timeout(self.flags.renew_deadline / 2, async {
            if self.is_holder() && self.write_lease().await.is_ok() {
                return Ok(true);
            }
            self.get_lease().await?;
            if !self.is_holder() && self.time_to_expiry().is_some() {
                return Ok(false);
            }
            self.write_lease().await.map(|()| true)
        })
        .await
    }

    /// Creates or updates the Lease with this process as its holder.
    async fn write_lease(&mut self) -> kube::Result<()> {
        let (start_time, now) = (Instant::now(), Some(MicroTime(Timestamp::now())));
        let mut lease = self.observed.clone().map(|(lease, _)| lease).unwrap_or_default();
        let mut spec = lease.spec.take().unwrap_or_default();
        if !self.is_holder() {
            let transitions = spec.lease_transitions.unwrap_or(0);
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(transitions + i32::from(self.observed.is_some()));
            // An intermediate Go leader keeps the annotation, but increments `leaseTransitions`.
            let annotation = lease.annotations_mut().remove(HANDOVER_ANNOTATION);
            let prefix = format!("{transitions}:");
            self.handover = annotation.and_then(|value| Some(value.strip_prefix(&prefix)?.into()));
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(self.flags.lease_duration.as_secs_f64().ceil() as i32);
        spec.renew_time = now;
        (lease.metadata.name, lease.spec) = (Some(self.name.clone()), Some(spec));
        let written = match self.observed {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        self.observe_lease(Some(written));
        self.fence.open_until(start_time + self.flags.renew_deadline);
        self.leader_gauge.set(1);
        Ok(())
    }

    async fn get_lease(&mut self) -> kube::Result<()> {
        self.api.get_opt(&self.name).await.map(|lease| self.observe_lease(lease))
    }

    fn observe_lease(&mut self, lease: Option<Lease>) {
        self.observed = lease.map(|lease| match &self.observed {
            Some((previous, change_time)) if previous.spec == lease.spec => (lease, *change_time),
            _ => (lease, Instant::now()),
        });
    }

    fn holder(&self) -> &str {
        let spec = self.observed.as_ref().and_then(|(lease, _)| lease.spec.as_ref());
        spec.and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
    }

    fn is_holder(&self) -> bool {
        self.holder() == self.identity
    }

    /// `None` if the Lease has no holder or has expired.
    fn time_to_expiry(&self) -> Option<Duration> {
        let (lease, change_time) = self.observed.as_ref().filter(|_| !self.holder().is_empty())?;
        let seconds = lease.spec.as_ref()?.lease_duration_seconds?.try_into().ok()?;
        let remaining = Duration::from_secs(seconds).saturating_sub(change_time.elapsed());
        (!remaining.is_zero()).then_some(remaining)
    }

    fn log_attempt(&self, result: &kube::Result<bool>) {
        let lease = &self.full_name;
        match result.as_ref().map_err(|error| (error.status_code(), error.message())) {
            Ok(true) => tracing::info!(lease, identity = self.identity, "acquired the Lease"),
            Ok(false) | Err((Some(409), _)) => {
                tracing::info!(lease, leader = self.holder(), "running as a standby");
            }
            Err((Some(404), error)) => tracing::warn!(
                "cannot create the Lease {lease} ({error}); create the namespace or change \
                 --leader-elect-resource-namespace"
            ),
            Err((_, error)) => tracing::warn!(lease, error, "cannot acquire the Lease; retrying"),
        }
    }
}

async fn with_timeout<T>(
    duration: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> kube::Result<T> {
    timeout(duration, request).await.map_err(|elapsed| kube::Error::Service(elapsed.into()))?
}
