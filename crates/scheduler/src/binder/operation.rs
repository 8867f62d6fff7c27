//! The requests that write one result, as a state machine: the spec patch, then the status patch,
//! and a GET after either fails, to tell a lost response from a conflict from a rejection.

use std::{mem, sync::Arc, time::Instant};

use berth_api::{Binding, ScheduledReason};
use berth_engine::ScheduleTriggers;
use berth_kube_util::KubeErrorExt;
use berth_scheduler_cache::{BindingUpdate, Now};
use jiff::Timestamp;
use json_patch::Patch;

use self::{BindAction::*, BindOutcome::*, BindPhase::*};

/// A status patch conflicts only when another controller adds or removes a field that it tests.
const MAX_STATUS_PATCHES: u8 = 6;

#[derive(Debug)]
pub enum BindRequest {
    Get,
    PatchSpec(Patch),
    PatchStatus(Patch),
}

pub enum BindAction {
    SendRequest(BindRequest),
    /// The spec patch is applied. [`BindOperation::patch_status`] is next.
    SpecApplied,
    Finish(BindOutcome),
}

pub enum BindOutcome {
    Written,
    /// The result no longer applies to the binding, which needs another cycle.
    Outdated,
    /// The spec patch failed, and so did the GET after it.
    SpecUnconfirmed(kube::Error),
    Failed(kube::Error),
}

enum BindPhase {
    PatchingSpec,
    GettingAfterSpecError(kube::Error),
    PatchingStatus,
    GettingAfterStatusError(kube::Error),
}

pub struct BindOperation {
    phase: BindPhase,
    /// The newest copy, which the binder replaces before each step.
    pub binding: Arc<Binding>,
    pub update: BindingUpdate,
    pub triggers: ScheduleTriggers,
    /// Appended to the event's message.
    pub warning: String,
    pub started_at: Instant,
    /// The generation that `update` is for.
    pub generation: i64,
    /// Whether the patches change more than the message, and so get an event.
    pub records_event: bool,
    /// Whether the API server rejected the spec patch for a reason other than a conflict or quota.
    pub is_spec_rejected: bool,
    /// Whether no other spec patch in the namespace can be in flight.
    pub is_serialized: bool,
    increments_generation: bool,
    had_annotations: bool,
    status_patch_count: u8,
}

impl BindOperation {
    pub fn new(
        binding: Arc<Binding>,
        triggers: ScheduleTriggers,
        update: BindingUpdate,
        now: Now,
    ) -> Self {
        Self {
            phase: PatchingSpec,
            triggers,
            warning: String::new(),
            started_at: now.instant,
            generation: binding.metadata.generation,
            records_event: update.scheduled_time.is_some(),
            is_spec_rejected: false,
            is_serialized: false,
            increments_generation: update.changes_clusters(&binding),
            had_annotations: binding.metadata.annotations.is_some(),
            status_patch_count: 0,
            binding,
            update,
        }
    }

    pub fn start(&mut self, now: Timestamp) -> BindAction {
        match self.update.spec_patch(&self.binding) {
            Some(patch) => SendRequest(BindRequest::PatchSpec(patch)),
            None => self.patch_status(now),
        }
    }

    pub fn is_patching_spec(&self) -> bool {
        matches!(self.phase, PatchingSpec)
    }

    /// Whether the spec patch may or may not have been applied.
    pub fn is_spec_outcome_unknown(&self) -> bool {
        match &self.phase {
            GettingAfterSpecError(error) => error.status_code().is_none_or(|code| code >= 500),
            _ => self.is_patching_spec(),
        }
    }

    /// `response` has the generation that the API server returned.
    pub fn step(&mut self, response: kube::Result<i64>, now: Timestamp) -> BindAction {
        match (mem::replace(&mut self.phase, PatchingStatus), response) {
            (PatchingSpec, Ok(generation)) => self.confirm_spec(generation),
            (PatchingSpec, Err(kube::Error::Api(status)))
                if status.code == 403 && status.reason == "QuotaExceeded" =>
            {
                self.report_error(ScheduledReason::QuotaExceeded, &status.message, now)
            }
            // After a 429, the client's limiter delays the next request as the server asked.
            (PatchingSpec, Err(error)) if error.status_code() == Some(429) => Finish(Outdated),
            (PatchingSpec, Err(error)) if error.is_not_leader() => Finish(Failed(error)),
            (PatchingSpec, Err(error)) => self.send_get(GettingAfterSpecError(error)),
            (GettingAfterSpecError(_), Ok(generation))
                if !self.update.changes_spec(&self.binding) =>
            {
                self.confirm_spec(generation)
            }
            (GettingAfterSpecError(error), Ok(_)) if self.is_conflict(&error) => Finish(Outdated),
            (GettingAfterSpecError(error), Ok(_)) => {
                self.is_spec_rejected = true;
                let message = format!("The placement could not be written: {}", error.message());
                self.report_error(ScheduledReason::SchedulerError, &message, now)
            }
            (phase @ GettingAfterSpecError(_), Err(error)) => {
                self.phase = phase;
                Finish(SpecUnconfirmed(error))
            }
            (PatchingStatus, Ok(_)) => Finish(Written),
            (PatchingStatus, Err(error)) if error.status_code() == Some(429) => {
                self.status_patch_count -= 1;
                self.patch_status(now)
            }
            (PatchingStatus, Err(error)) => self.send_get(GettingAfterStatusError(error)),
            (GettingAfterStatusError(error), Ok(_)) => {
                let can_retry = matches!(error.status_code(), Some(409 | 422))
                    && self.status_patch_count < MAX_STATUS_PATCHES;
                match self.patch_status(now) {
                    SendRequest(_) if !can_retry => Finish(Failed(error)),
                    action => action,
                }
            }
            (GettingAfterStatusError(_), Err(error)) => Finish(Failed(error)),
        }
    }

    pub fn patch_status(&mut self, now: Timestamp) -> BindAction {
        self.phase = PatchingStatus;
        if self.is_outdated() {
            return Finish(Outdated);
        }
        let Some(patch) = self.update.status_patch(&self.binding, now) else {
            return Finish(Written);
        };
        let (stored, reason) = (self.binding.status.scheduled_condition(), self.update.reason);
        self.records_event |= stored.is_none_or(|stored| stored.reason != reason.as_str());
        self.status_patch_count += 1;
        SendRequest(BindRequest::PatchStatus(patch))
    }

    /// Whether another writer has changed the spec.
    pub fn is_outdated(&self) -> bool {
        self.binding.metadata.generation != self.generation
    }

    fn send_get(&mut self, phase: BindPhase) -> BindAction {
        self.phase = phase;
        SendRequest(BindRequest::Get)
    }

    fn confirm_spec(&mut self, generation: i64) -> BindAction {
        // Any later generation is another writer's spec.
        self.generation = generation.min(self.generation + i64::from(self.increments_generation));
        self.records_event = true;
        SpecApplied
    }

    /// Whether the spec patch failed only because of a concurrent write.
    fn is_conflict(&self, error: &kube::Error) -> bool {
        self.is_outdated()
            || self.binding.metadata.annotations.is_some() != self.had_annotations
            || error.status_code() == Some(409)
            || (error.status_code() == Some(500) && !self.is_serialized)
    }

    fn report_error(&mut self, reason: ScheduledReason, error: &str, now: Timestamp) -> BindAction {
        self.update = BindingUpdate::from_error(reason, error);
        self.records_event = false;
        self.patch_status(now)
    }
}
