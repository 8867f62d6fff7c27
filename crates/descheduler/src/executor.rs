//! Sends patches, and tracks each rebalancing until it completes or is rolled back.

use std::{
    collections::{VecDeque, hash_map::Entry},
    future::pending,
    sync::Arc,
    time::{Duration, Instant},
};

use berth_api::{Binding, Object, Uid};
use berth_daemon::{EventRecorder, EventType};
use berth_descheduler_core::{RebalanceProgress, RebalanceProgress::*, rebalance_progress};
use berth_kube_util::{ApiClient, KubeErrorExt};
use berth_scheduler_cache::{Now, SchedulerCache};
use foldhash::{HashMap, HashSet};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};

use crate::{
    action::Action::{self, *},
    metrics::{DeschedulerMetrics, MoveResult::*},
};

const FAILED_REASON: &str = "DescheduleBindingFailed";
const SUCCEEDED_REASON: &str = "DescheduleBindingSucceed";
const RETRY_DELAY: Duration = Duration::from_secs(10);

type Rebalances = Vec<(Arc<Binding>, RebalanceProgress)>;
type PatchResponse = (Arc<Binding>, Action, kube::Result<()>);

/// A patch whose result the informer has not delivered yet.
struct UnobservedPatch {
    base_resource_version: u64,
    /// Set once the patch has failed.
    retry_time: Option<Instant>,
    starts_rebalance: bool,
}

pub struct PatchExecutor {
    client: ApiClient,
    metrics: DeschedulerMetrics,
    queue: VecDeque<(Arc<Binding>, Action)>,
    in_flight: FuturesUnordered<BoxFuture<'static, PatchResponse>>,
    /// The cached versions of these bindings are stale, so they get no second patch.
    unobserved: HashMap<Uid, UnobservedPatch>,
    rebalancing: HashSet<Uid>,
    /// The subset of `rebalancing` that is [`RebalanceProgress::Overdue`].
    overdue: HashSet<Uid>,
}

impl PatchExecutor {
    pub fn new(client: ApiClient, metrics: DeschedulerMetrics) -> Self {
        let (queue, in_flight, unobserved, rebalancing, overdue) = Default::default();
        Self { client, metrics, queue, in_flight, unobserved, rebalancing, overdue }
    }

    pub fn handle_binding_change(&mut self, binding: &Binding, now: Timestamp) {
        if rebalance_progress(binding, now).is_some() {
            self.rebalancing.insert(binding.key());
        }
    }

    /// The number of rebalancings that count against `--max-rebalances`.
    pub fn count_rebalances(&self) -> usize {
        let starting = self.unobserved.iter().filter(|(_, patch)| patch.starts_rebalance);
        let starting = starting.filter(|(uid, _)| !self.rebalancing.contains(*uid));
        self.rebalancing.difference(&self.overdue).count() + starting.count()
    }

    pub fn is_busy(&self) -> bool {
        !(self.queue.is_empty() && self.in_flight.is_empty())
    }

    pub fn enqueue(&mut self, binding: Arc<Binding>, action: Action) {
        if let Entry::Vacant(entry) = self.unobserved.entry(binding.key()) {
            entry.insert(UnobservedPatch {
                base_resource_version: binding.resource_version_number(),
                retry_time: None,
                starts_rebalance: matches!(action, StartRebalance(..)),
            });
            self.queue.push_back((binding, action));
        }
    }

    /// Drops observed patches and finished rebalancings. Returns the progress of the other
    /// rebalancings, with `Overdue` only once for each.
    pub fn refresh(&mut self, cache: &SchedulerCache, now: Now) -> Rebalances {
        self.unobserved.retain(|uid, patch| {
            let cached = cache.binding(uid).map(|binding| binding.resource_version_number());
            cached == Some(patch.base_resource_version)
                && patch.retry_time.is_none_or(|time| time > now.instant)
        });
        let mut rebalances = Vec::new();
        self.rebalancing.retain(|uid| {
            let Some(binding) = cache.binding(uid) else { return false };
            let Some(progress) = rebalance_progress(binding, now.time) else { return false };
            if progress != Overdue || self.overdue.insert(uid.clone()) {
                rebalances.push((binding.clone(), progress));
            }
            true
        });
        self.overdue.retain(|uid| self.rebalancing.contains(uid));
        rebalances
    }

    /// Makes a new leader warn about the rebalancings that became overdue during its standby.
    pub fn reset_overdue(&mut self) {
        self.overdue.clear();
    }

    /// Completes, rolls back or warns about the `rebalances` that [`Self::refresh`] returned.
    pub fn advance(&mut self, rebalances: Rebalances, recorder: &mut EventRecorder) {
        for (binding, progress) in rebalances {
            match progress {
                InProgress => {}
                Ready { task_indexes } => self.enqueue(binding, CompleteRebalance { task_indexes }),
                Rollback(rollback) => self.enqueue(binding, RollBack(rollback)),
                Overdue => {
                    let message =
                        "The rebalanced replicas are still not ready; keeping the old replicas";
                    tracing::warn!(binding = binding.full_name(), "{message}");
                    let targets = binding.event_targets();
                    recorder.record(targets, EventType::Warning, FAILED_REASON, message.into());
                }
            }
        }
        self.metrics.moves_in_progress.set(self.count_rebalances() as i64);
    }

    /// Sends queued patches and waits for a response; indefinitely if there is none. Cancel-safe.
    pub async fn next_response(&mut self) -> PatchResponse {
        while self.in_flight.len() < self.client.max_in_flight_writes()
            && let Some((binding, action)) = self.queue.pop_front()
        {
            self.in_flight.push(send_patch(self.client.clone(), binding, action).boxed());
        }
        match self.in_flight.next().await {
            Some(response) => response,
            None => pending().await,
        }
    }

    pub fn handle_response(&mut self, response: PatchResponse, recorder: &mut EventRecorder) {
        let (binding, action, result) = response;
        if result.is_err()
            && let Some(patch) = self.unobserved.get_mut(&binding.metadata.uid)
        {
            patch.retry_time = Some(Instant::now() + RETRY_DELAY);
        }
        let Some((kind, move_result, message)) = action.describe(&binding) else { return };
        let name = binding.full_name();
        let (move_result, message) = match result {
            Ok(()) => (move_result, message),
            Err(error) if is_concurrent_change(&error) => {
                let error = error.message();
                return tracing::debug!(binding = name, error, "binding changed before the patch");
            }
            Err(error) => (Failed, format!("Cannot patch the binding: {}", error.message())),
        };
        self.metrics.move_counter(kind, move_result).inc();
        let (event_type, reason) = match move_result {
            Started | Completed => {
                tracing::info!(binding = name, detail = message, "moved replicas");
                (EventType::Normal, SUCCEEDED_REASON)
            }
            RolledBack | Failed => {
                tracing::warn!(binding = name, detail = message, "failed to move replicas");
                (EventType::Warning, FAILED_REASON)
            }
        };
        recorder.record(binding.event_targets(), event_type, reason, message.into());
    }

    /// Drops the queued patches, and waits for those in flight.
    pub async fn drain(&mut self, recorder: &mut EventRecorder) {
        self.queue.clear();
        while let Some(response) = self.in_flight.next().await {
            self.handle_response(response, recorder);
        }
    }
}

async fn send_patch(client: ApiClient, binding: Arc<Binding>, action: Action) -> PatchResponse {
    let patch = Patch::<()>::Json(action.build_patch(&binding, Timestamp::now()).build());
    let api = client.api::<Binding>(binding.resource_type(), &binding.metadata.namespace);
    let result = api.patch(&binding.metadata.name, &PatchParams::default(), &patch).await;
    (binding, action, result.map(drop))
}

/// Whether another client changed or deleted the binding first. kube-apiserver returns 422 both for
/// a failed JSON Patch `test` and for an invalid object, but lists causes only for the latter.
fn is_concurrent_change(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    let has_empty_causes = status.details.as_ref().is_some_and(|details| details.causes.is_empty());
    matches!(status.code, 404 | 409) || (status.code == 422 && has_empty_causes)
}
