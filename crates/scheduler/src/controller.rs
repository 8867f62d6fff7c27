//! The event loop: passes watch events and responses to the core, and sends its requests.

use std::{
    future::pending,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use berth_api::{Binding, Object, ResourceType, Uid};
use berth_daemon::{
    Controller, ControllerContext, ControllerOptions, ShutdownSignal, WRITE_DRAIN_TIMEOUT,
    new_ticker, run_controller,
};
use berth_engine::Plugins;
use berth_estimator_client::EstimatorClient;
use berth_kube_util::{ApiClient, preflight::Permission};
use berth_scheduler_cache::{Now, estimates::EstimatorEvent};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use kube::api::{GetParams, Patch, PatchParams};
use tokio::time::{Interval, timeout};

use crate::{
    binder::{BindEvent, BindRequest, STATUS_DEFERRAL_TIMEOUT},
    core::SchedulerCore,
    flags::SchedulerFlags,
    informers::{BINDING_TYPES, Informers},
};

const TICK_INTERVAL: Duration = Duration::from_millis(100);
/// Maximum time that cycles run without yielding to I/O.
const TIME_SLICE: Duration = Duration::from_millis(5);
/// Under a backlog, cycles wait for up to this many free request slots. Consecutive cycles find the
/// CPU caches warm, and their patches are sent together.
const BATCH_SIZE: usize = 8;
/// How long a new leader waits for its informers to reach the previous leader's resourceVersions.
const HANDOVER_TIMEOUT: Duration = Duration::from_millis(500);

type BindResponse = (Uid, kube::Result<Binding>);

pub async fn run(flags: SchedulerFlags, plugins: Plugins) -> anyhow::Result<()> {
    let config = flags.build_config(plugins)?;
    let options = ControllerOptions {
        program: "karmada-scheduler",
        component: &flags.scheduler_name,
        common_flags: &flags.common,
        election_flags: &flags.election,
        lease_name: &flags.leader_elect_resource_name,
    };
    let build = |context: ControllerContext| {
        let new_client =
            |_| EstimatorClient::new(&context.client, &flags.estimators, &context.registry);
        Ok(Scheduler {
            estimators: config.estimators.map(new_client).transpose()?,
            core: SchedulerCore::new(config, &context.registry)?,
            informers: Informers::new(&context.client),
            context,
            ticker: new_ticker(TICK_INTERVAL),
            requests: FuturesUnordered::new(),
            is_batching: false,
        })
    };
    run_controller(options, build).await
}

struct Scheduler {
    context: ControllerContext,
    core: SchedulerCore,
    informers: Informers,
    estimators: Option<EstimatorClient>,
    ticker: Interval,
    requests: FuturesUnordered<BoxFuture<'static, BindResponse>>,
    /// Set when all request slots are full. Each tick clears it, in case some requests hang.
    is_batching: bool,
}

impl Controller for Scheduler {
    fn required_permissions(&self) -> Vec<Permission> {
        let mut permissions = vec![Permission::new(ResourceType::CLUSTERS, &["list", "watch"])];
        for bindings in BINDING_TYPES {
            permissions.push(Permission::new(bindings, &["get", "list", "watch", "patch"]));
            permissions.push(Permission::new(bindings, &["patch"]).with_subresource("status"));
        }
        permissions
    }

    async fn prepare(&mut self) -> anyhow::Result<()> {
        if let Some(estimators) = &mut self.estimators {
            for event in estimators.watch_reports().await? {
                self.core.handle_estimator_event(event, Now::read());
            }
        }
        Ok(())
    }

    async fn run_standby(&mut self) {
        self.sync_until(|_| false).await;
    }

    async fn run_leader(&mut self, handover: Option<String>, mut stop: ShutdownSignal) -> String {
        let mut signal = pin!(stop.recv());
        tokio::select! {
            () = self.wait_for_cache_sync(handover) => self.core.start_leading(Now::read()),
            () = &mut signal => return String::new(),
        }
        let cache = &self.core.cache;
        let (clusters, bindings) = (cache.fleet().clusters().count(), cache.bindings().len());
        tracing::info!(clusters, bindings, "scheduling");
        loop {
            let has_yielded = self.fill_request_slots();
            tokio::select! {
                () = self.handle_next_event(has_yielded) => {}
                () = &mut signal => break,
            }
        }
        tracing::info!(requests_in_flight = self.requests.len(), "stopping");
        let _ = timeout(WRITE_DRAIN_TIMEOUT, self.drain_requests()).await;
        self.context.recorder.flush().await;
        let is_drained = self.requests.is_empty() && self.core.binder.is_idle();
        if is_drained { self.informers.format_handover() } else { String::new() }
    }
}

impl Scheduler {
    /// Handles one response, watch event, estimate or tick. If `has_backlog`, it only yields and
    /// does not block. Cancel-safe.
    async fn handle_next_event(&mut self, has_backlog: bool) {
        let is_writing = !self.requests.is_empty() || self.core.binder.deferred_count() > 0;
        tokio::select! {
            Some(response) = self.requests.next() => self.handle_response(response),
            () = self.informers.dispatch_event(&mut self.core) => {}
            event = next_estimator_event(&mut self.estimators) => {
                self.core.handle_estimator_event(event, Now::read());
            }
            () = self.context.recorder.send_next(has_backlog || is_writing) => {}
            _ = self.ticker.tick() => self.tick(),
            () = tokio::task::yield_now(), if has_backlog => {}
        }
    }

    /// Updates the cache, and schedules nothing.
    async fn sync_until(&mut self, is_done: impl Fn(&Informers) -> bool) {
        while !is_done(&self.informers) {
            self.handle_next_event(false).await;
        }
    }

    async fn wait_for_cache_sync(&mut self, handover: Option<String>) {
        if let Some(versions) = handover {
            let limit = if versions.is_empty() { Duration::ZERO } else { HANDOVER_TIMEOUT };
            let catch_up = self.sync_until(|informers| informers.has_reached(&versions));
            if timeout(limit, catch_up).await.is_err() {
                tracing::info!("relisting, to observe all writes of the previous leader");
                self.informers.relist();
            }
        }
        self.sync_until(Informers::has_synced).await;
        self.context.probes.set_ready();
    }

    /// Sends deferred status patches, then runs cycles. Returns whether the time slice ran out.
    fn fill_request_slots(&mut self) -> bool {
        let slot_count = self.context.fenced_client.max_in_flight_writes();
        if self.is_batching && self.requests.len() + BATCH_SIZE.min(slot_count / 2) > slot_count {
            return false;
        }
        let (deadline, mut is_over_deadline) = (Instant::now() + TIME_SLICE, false);
        while !is_over_deadline && self.requests.len() < slot_count {
            let now = Now::read();
            if !self.core.flush_deferred_status(now.instant, now) && !self.core.schedule_one(now) {
                break;
            }
            self.send_output();
            is_over_deadline = now.instant > deadline;
        }
        self.is_batching = self.requests.len() >= slot_count;
        is_over_deadline
    }

    fn handle_response(&mut self, (uid, response): BindResponse) {
        if let Ok(binding) = &response {
            self.informers.record_response(binding);
        }
        self.core.handle_response(&uid, response, Now::read());
        self.send_output();
    }

    /// Starts the requests, estimator calls and events that the core has produced.
    fn send_output(&mut self) {
        for (binding, request) in self.core.binder.requests.drain(..) {
            let client = self.context.fenced_client.clone();
            self.requests.push(send_request(client, binding, request).boxed());
        }
        for BindEvent { objects, r#type, reason, message } in self.core.binder.events.drain(..) {
            self.context.recorder.record(objects, r#type, reason, message);
        }
        if let (Some(estimates), Some(client)) = (&mut self.core.estimates, &mut self.estimators) {
            estimates.take_calls().into_iter().for_each(|call| client.send(call));
        }
    }

    fn tick(&mut self) {
        let now = Now::read();
        self.is_batching = false;
        self.context.probes.record_heartbeat();
        if self.informers.has_synced() {
            self.context.probes.set_ready();
        }
        self.core.tick(now);
        if let Some(estimators) = &mut self.estimators {
            estimators.tick(self.core.cache.fleet(), now);
        }
    }

    async fn drain_requests(&mut self) {
        loop {
            let now = Now::read();
            while self.core.flush_deferred_status(now.instant + STATUS_DEFERRAL_TIMEOUT, now) {}
            self.send_output();
            let Some(response) = self.requests.next().await else { return };
            self.handle_response(response);
        }
    }
}

async fn send_request(api: ApiClient, binding: Arc<Binding>, request: BindRequest) -> BindResponse {
    let (name, params) = (&binding.metadata.name, &PatchParams::default());
    let build = |builder: &kube::core::Request| match request {
        BindRequest::Get => builder.get(name, &GetParams::default()),
        BindRequest::PatchSpec(patch) => builder.patch(name, params, &Patch::<()>::Json(patch)),
        BindRequest::PatchStatus(patch) => {
            builder.patch_subresource("status", name, params, &Patch::<()>::Json(patch))
        }
    };
    let namespace = &binding.metadata.namespace;
    (binding.key(), api.request_object(binding.resource_type(), namespace, build).await)
}

async fn next_estimator_event(estimators: &mut Option<EstimatorClient>) -> EstimatorEvent {
    match estimators {
        Some(estimators) => estimators.next_event().await,
        None => pending().await,
    }
}
