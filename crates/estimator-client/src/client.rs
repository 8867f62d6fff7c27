//! Sends calls, and turns responses and reports into events.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use berth_api::{Name, ObjectReference};
use berth_engine::Fleet;
use berth_kube_util::ApiClient;
use berth_node_estimator::{EstimateKind, EstimateRequest};
use berth_scheduler_cache::{
    Now,
    estimates::{EstimatorCall, EstimatorEvent},
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use prometheus::Registry;
use tokio::sync::oneshot;

use crate::{
    circuit_breaker::CircuitBreakers, connector::Connector, error::CallError,
    flags::EstimatorFlags, reports::ReportStore,
};

enum CallPurpose {
    Estimate { requirements_hash: u64 },
    CountUnschedulable(oneshot::Sender<u32>),
    Probe,
}

struct CompletedCall {
    cluster: Name,
    purpose: CallPurpose,
    duration: Duration,
    result: Result<u32, CallError>,
}

pub struct EstimatorClient {
    connector: Arc<Connector>,
    breakers: CircuitBreakers,
    reports: ReportStore,
    calls: FuturesUnordered<BoxFuture<'static, CompletedCall>>,
    events: VecDeque<EstimatorEvent>,
}

impl EstimatorClient {
    /// Connects to an estimator only on the first call to it.
    pub fn new(client: &ApiClient, flags: &EstimatorFlags, registry: &Registry) -> Result<Self> {
        Ok(Self {
            connector: Connector::new(client, flags)?.into(),
            breakers: CircuitBreakers::new(registry)?,
            reports: ReportStore::new(client),
            calls: FuturesUnordered::new(),
            events: VecDeque::new(),
        })
    }

    /// Starts the report informer if RBAC permits it. Returns the events of the initial list, which
    /// the cache must handle before the first cycle.
    pub async fn watch_reports(&mut self) -> Result<Vec<EstimatorEvent>> {
        self.reports.start().await
    }

    pub fn send(&mut self, EstimatorCall { cluster, requirements_hash, request }: EstimatorCall) {
        self.start_call(cluster, CallPurpose::Estimate { requirements_hash }, request);
    }

    /// Counts the pods of `workload` that have been unschedulable in `cluster` for `threshold`.
    /// Resolves to `None` if there is neither a fresh report nor a successful call.
    pub fn count_unschedulable_pods(
        &mut self,
        cluster: &Name,
        workload: &ObjectReference,
        threshold: Duration,
    ) -> BoxFuture<'static, Option<u32>> {
        let kind = EstimateKind::UnschedulableReplicas(threshold);
        let request = EstimateRequest { workload: workload.clone(), kind };
        let (sender, receiver) = oneshot::channel();
        if let Some(report) = self.reports.get_fresh(cluster) {
            let _ = sender.send(request.evaluate(report, Timestamp::now()));
        } else if !self.breakers.is_open(cluster) {
            let purpose = CallPurpose::CountUnschedulable(sender);
            self.start_call(cluster.clone(), purpose, request.into());
        }
        receiver.map(Result::ok).boxed()
    }

    /// Drives the calls and the report informer until there is an event. Cancel-safe.
    pub async fn next_event(&mut self) -> EstimatorEvent {
        loop {
            if let Some(event) = self.events.pop_front() {
                return event;
            }
            tokio::select! {
                Some(call) = self.calls.next() => self.complete_call(call),
                event = self.reports.next_event() => return event,
            }
        }
    }

    /// Expires reports, updates the metrics, and sends the probes that are due.
    pub fn tick(&mut self, fleet: &Fleet, now: Now) {
        self.events.extend(self.reports.expire(now.time).map(EstimatorEvent::ReportExpired));
        let reset_clusters = self.breakers.remove_deleted_clusters(fleet);
        self.events.extend(reset_clusters.into_iter().map(EstimatorEvent::CircuitClosed));
        for cluster in fleet.clusters().map(|cluster| cluster.name()) {
            let has_report = self.reports.get_fresh(cluster).is_some();
            if self.breakers.tick(cluster, has_report, now.instant) {
                // Any working estimator accepts the empty request.
                self.start_call(cluster.clone(), CallPurpose::Probe, Arc::default());
            }
        }
    }

    fn start_call(&mut self, cluster: Name, purpose: CallPurpose, request: Arc<EstimateRequest>) {
        let (channel, connector) = (self.breakers.get_channel(&cluster), self.connector.clone());
        self.calls.push(Box::pin(async move {
            let start = Instant::now();
            let result = connector.call(&channel, &cluster, &request).await;
            CompletedCall { cluster, purpose, duration: start.elapsed(), result }
        }));
    }

    fn complete_call(&mut self, call: CompletedCall) {
        use EstimatorEvent::{CircuitClosed, CircuitOpened, Response};
        let CompletedCall { cluster, purpose, duration, result } = call;
        let was_open = self.breakers.is_open(&cluster);
        let is_probe = matches!(purpose, CallPurpose::Probe);
        self.breakers.record_result(&cluster, &result, duration, is_probe);
        // This precedes the response, so that the cycles that it resumes skip a failed estimator.
        match (was_open, self.breakers.is_open(&cluster)) {
            (false, true) => self.events.push_back(CircuitOpened(cluster.clone())),
            (true, false) => self.events.push_back(CircuitClosed(cluster.clone())),
            _ => {}
        }
        match (purpose, result.ok()) {
            (CallPurpose::Estimate { requirements_hash }, available_replicas) => {
                self.events.push_back(Response { cluster, requirements_hash, available_replicas });
            }
            (CallPurpose::CountUnschedulable(sender), Some(count)) => _ = sender.send(count),
            _ => {}
        }
    }
}
