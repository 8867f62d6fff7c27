//! The bind operations in progress, and the pacing of their requests.
//!
//! A status patch is deferred until the watch has delivered its spec patch. The API server first
//! applies a patch to the copy in its watch cache; while that copy is stale, the patch fails there,
//! and the server reads etcd and applies it again.

mod events;
mod operation;

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use berth_api::{Binding, Name, Object, ScheduledReason::*, Uid};
use berth_engine::ScheduleTriggers;
use berth_kube_util::KubeErrorExt;
use berth_scheduler_cache::{DeadlineQueue, Now};
use foldhash::HashMap;

use self::operation::{BindAction, BindOutcome, BindOutcome::*};
pub use self::{
    events::BindEvent,
    operation::{BindOperation, BindRequest},
};
use crate::metrics::BindMetrics;

/// Maximum time that a status patch waits for the watch event of its spec patch.
pub const STATUS_DEFERRAL_TIMEOUT: Duration = Duration::from_millis(250);
/// Scheduling pauses at this many deferred patches, so that the watch cache can catch up.
pub const MAX_DEFERRED_STATUS_PATCHES: usize = 64;
/// Karmada's quota webhook returns 500 when writes in one namespace conflict. For this long after
/// a 500, the namespace has one spec patch in flight at a time.
const SERIALIZATION_PERIOD: Duration = Duration::from_secs(60);

/// The state of an operation after a step, and what the queue does once it has ended.
pub enum BindProgress {
    /// A request is in flight, or the status patch is deferred.
    InProgress,
    /// The binding changed during the operation.
    Requeue,
    /// Retry after a backoff. There is no error if the binding's condition reports the failure.
    Retry(Option<kube::Error>),
    /// The result is written.
    Done { is_new_placement: bool, needs_status_patch: bool },
}

pub struct Binder {
    metrics: BindMetrics,
    operations: HashMap<Uid, BindOperation>,
    /// Operations whose spec patch has an unknown outcome. They resume after their backoff.
    suspended: HashMap<Uid, BindOperation>,
    deferred: DeadlineQueue,
    /// The triggers of each placement whose spec patch is applied and whose status patch is not.
    pending_statuses: HashMap<Uid, ScheduleTriggers>,
    serialized_until: HashMap<Name, Instant>,
    /// The requests to send. Each response goes to [`Self::handle_response`].
    pub requests: Vec<(Arc<Binding>, BindRequest)>,
    pub events: Vec<BindEvent>,
}

impl Binder {
    pub fn new(metrics: BindMetrics) -> Self {
        Self {
            metrics,
            operations: HashMap::default(),
            suspended: HashMap::default(),
            deferred: DeadlineQueue::default(),
            pending_statuses: HashMap::default(),
            serialized_until: HashMap::default(),
            requests: Vec::new(),
            events: Vec::new(),
        }
    }

    pub fn start(&mut self, mut operation: BindOperation, now: Now) -> BindProgress {
        let metadata = &operation.binding.metadata;
        if let Some(triggers) = self.pending_statuses.get(&metadata.uid)
            && !operation.triggers.needs_placement()
        {
            operation.triggers = *triggers;
        }
        operation.is_serialized = self.serialized_until.contains_key(&metadata.namespace);
        self.perform(operation.start(now.time), operation, now)
    }

    /// Resumes the binding's suspended operation with a GET, and returns whether it had one.
    pub fn resume(&mut self, uid: &Uid, now: Now) -> bool {
        let Some(operation) = self.suspended.remove(uid) else { return false };
        self.perform(BindAction::SendRequest(BindRequest::Get), operation, now);
        true
    }

    /// Drops the binding's suspended operation, and returns whether it had one.
    pub fn cancel_suspended(&mut self, uid: &Uid) -> bool {
        self.suspended.remove(uid).is_some()
    }

    /// `response` has the generation that the API server returned. `binding` is the newest copy.
    pub fn handle_response(
        &mut self,
        binding: &Arc<Binding>,
        response: kube::Result<i64>,
        now: Now,
    ) -> BindProgress {
        let Some(mut operation) = self.take(binding) else { return BindProgress::InProgress };
        let is_500 = response.as_ref().is_err_and(|error| error.status_code() == Some(500));
        if is_500 && operation.is_patching_spec() {
            let namespace = binding.metadata.namespace.clone();
            self.serialized_until.insert(namespace, now.instant + SERIALIZATION_PERIOD);
        }
        let action = operation.step(response, now.time);
        self.metrics.spec_errors.inc_by(mem::take(&mut operation.is_spec_rejected).into());
        self.perform(action, operation, now)
    }

    /// Makes the binding's status patch due, if it is deferred.
    pub fn end_deferral(&mut self, uid: &Uid, now: Instant) {
        if self.deferred.remove(uid) {
            self.deferred.insert(uid, now);
        }
    }

    /// A binding whose deferral has ended, to pass to [`Self::patch_status`].
    pub fn pop_deferred(&mut self, now: Instant) -> Option<Uid> {
        self.deferred.pop_expired(now)
    }

    pub fn patch_status(&mut self, binding: &Arc<Binding>, now: Now) -> BindProgress {
        let Some(mut operation) = self.take(binding) else { return BindProgress::InProgress };
        self.perform(operation.patch_status(now.time), operation, now)
    }

    /// Drops all state of a deleted binding.
    pub fn remove(&mut self, uid: &Uid) {
        self.operations.remove(uid);
        self.suspended.remove(uid);
        self.deferred.remove(uid);
        self.pending_statuses.remove(uid);
    }

    /// Ends the serialization of the namespaces that have had no recent 500 and no `has_backlog`.
    pub fn expire(&mut self, now: Instant, has_backlog: impl Fn(&Name) -> bool) {
        self.serialized_until.retain(|namespace, until| *until > now || has_backlog(namespace));
    }

    /// Whether a spec patch in `namespace` must wait for the one in flight.
    pub fn is_blocked(&self, namespace: &Name) -> bool {
        let mut patching = self.operations.values().filter(|other| other.is_patching_spec());
        self.serialized_until.contains_key(namespace)
            && patching.any(|other| other.binding.metadata.namespace == *namespace)
    }

    pub fn is_in_progress(&self, uid: &Uid) -> bool {
        self.operations.contains_key(uid)
    }

    pub fn is_spec_outcome_unknown(&self, uid: &Uid) -> bool {
        self.suspended.contains_key(uid)
            || self.operations.get(uid).is_some_and(BindOperation::is_spec_outcome_unknown)
    }

    pub fn has_pending_status(&self, uid: &Uid) -> bool {
        self.pending_statuses.contains_key(uid)
    }

    pub fn deferred_count(&self) -> usize {
        self.deferred.len()
    }

    /// Whether the outcome of every patch is known.
    pub fn is_idle(&self) -> bool {
        self.operations.is_empty() && self.suspended.is_empty()
    }

    /// Removes the binding's operation, and gives it this newest copy.
    fn take(&mut self, binding: &Arc<Binding>) -> Option<BindOperation> {
        let mut operation = self.operations.remove(&binding.metadata.uid)?;
        operation.binding = binding.clone();
        Some(operation)
    }

    fn perform(&mut self, action: BindAction, operation: BindOperation, now: Now) -> BindProgress {
        let (binding, uid) = (&operation.binding, operation.binding.key());
        match action {
            BindAction::Finish(outcome) => return self.finish(operation, outcome, now),
            BindAction::SendRequest(request) => self.requests.push((binding.clone(), request)),
            BindAction::SpecApplied => {
                match operation.update.reason {
                    Success => self.pending_statuses.insert(uid.clone(), operation.triggers),
                    _ => self.pending_statuses.remove(&uid),
                };
                self.deferred.insert(&uid, now.instant + STATUS_DEFERRAL_TIMEOUT);
            }
        }
        self.operations.insert(uid, operation);
        BindProgress::InProgress
    }

    fn finish(&mut self, operation: BindOperation, outcome: BindOutcome, now: Now) -> BindProgress {
        let BindOperation { ref binding, triggers, records_event, started_at, .. } = operation;
        let reason = operation.update.reason;
        let is_scheduled = matches!(outcome, Written) && reason == Success;
        if triggers.needs_cycle() && !matches!(outcome, Outdated) {
            self.metrics.observe_attempt(triggers, is_scheduled, now.instant - started_at);
        }
        if is_scheduled {
            self.pending_statuses.remove(&binding.metadata.uid);
        }
        match &outcome {
            SpecUnconfirmed(error) if is_write_error(error) => self.metrics.spec_errors.inc(),
            Failed(error) if is_write_error(error) => self.metrics.status_errors.inc(),
            Written if records_event => self.events.push(BindEvent::log(&operation)),
            Written => {
                tracing::debug!(binding = binding.full_name(), trigger = %triggers, "result is unchanged")
            }
            _ => {}
        }
        // A decode error lasts until the binding changes.
        let is_transient =
            matches!(reason, QuotaExceeded | SchedulerError) && binding.decode_error.is_none();
        match outcome {
            SpecUnconfirmed(error) if operation.is_spec_outcome_unknown() => {
                self.suspended.insert(binding.key(), operation);
                BindProgress::Retry(Some(error))
            }
            _ if operation.is_outdated() => BindProgress::Requeue,
            Outdated => BindProgress::Requeue,
            SpecUnconfirmed(error) | Failed(error) => BindProgress::Retry(Some(error)),
            Written if is_transient => BindProgress::Retry(None),
            Written => BindProgress::Done {
                is_new_placement: is_scheduled && records_event,
                // The stale health that withheld the observed generation may have been replaced
                // during the status patch.
                needs_status_patch: is_scheduled
                    && binding.status.scheduler_observed_generation < operation.generation
                    && !binding.spec.graceful_eviction_tasks.is_empty()
                    && !binding.has_stale_health_during_eviction(),
            },
        }
    }
}

/// Whether `error` counts in `berth_write_errors_total`.
fn is_write_error(error: &kube::Error) -> bool {
    !error.is_not_leader() && !matches!(error.status_code(), Some(404 | 429))
}
