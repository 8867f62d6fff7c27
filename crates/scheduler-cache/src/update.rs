//! The rules for what a scheduling result writes to its binding.
//!
//! An update takes two patches, of the spec and then of the status. They touch only the scheduler's
//! own fields, and only those that differ.

use berth_api::{
    Binding, Condition, Name, RawPlacement, SCHEDULED, ScheduledReason, TargetCluster,
    annotations::APPLIED_PLACEMENT,
};
use berth_engine::{ScheduleResult, ScheduleTriggers, are_same_clusters};
use jiff::Timestamp;
use json_patch::Patch;
use serde_json::{Map, json};

use crate::patch::BindingPatch;

/// An admission webhook can return an error of any length.
const MAX_MESSAGE_BYTES: usize = 1024;

/// What a scheduler knows about a binding beyond the object itself.
#[derive(Clone, Copy, Debug)]
pub struct BindingHistory {
    /// This is its first cycle since the scheduler became the leader.
    pub is_inherited: bool,
    /// The spec patch of an earlier cycle was applied, and its status patch was not.
    pub has_pending_status: bool,
}

impl BindingHistory {
    pub const AT_STARTUP: Self = Self { is_inherited: true, has_pending_status: false };
}

#[derive(Clone, Debug)]
pub struct BindingUpdate {
    /// `None` leaves the spec and the annotations unchanged.
    pub clusters: Option<Vec<TargetCluster>>,
    /// Whether `spec.placement` is copied to the applied-placement annotation.
    applies_placement: bool,
    pub reason: ScheduledReason,
    /// `None` leaves the `Scheduled` condition unchanged.
    pub message: Option<String>,
    /// Written on success only.
    affinity_term: Name,
    /// The new `lastScheduledTime`; `None` unless this is a new placement.
    pub scheduled_time: Option<Timestamp>,
}

/// The status fields that differ from an update.
#[derive(Default, PartialEq)]
struct StatusDiff {
    condition: Option<Condition>,
    affinity_term: Option<Name>,
    observed_generation: Option<i64>,
    scheduled_time: Option<Timestamp>,
}

impl BindingUpdate {
    pub fn new(
        binding: &Binding,
        triggers: ScheduleTriggers,
        result: &ScheduleResult,
        history: BindingHistory,
        now: Timestamp,
    ) -> Self {
        // A stored message that describes the same result stays, even in an earlier wording.
        let message = match binding.status.scheduled_condition() {
            Some(stored) if result.matches_message(&stored.message) => stored.message.to_string(),
            _ => result.message(),
        };
        let mut update = Self {
            clusters: result.clusters().map(<[_]>::to_vec),
            applies_placement: triggers.needs_cycle(),
            reason: result.reason(),
            message: Some(message),
            affinity_term: Name::default(),
            scheduled_time: None,
        };
        if let ScheduleResult::Scheduled(assignment) = result {
            update.affinity_term = assignment.affinity_term.clone();
            // Starting over up-to-date bindings writes nothing, not even their spread violations.
            let is_up_to_date_at_startup = history.is_inherited
                && binding.status.scheduler_observed_generation == binding.metadata.generation;
            if assignment.is_new_placement(binding, triggers) || history.has_pending_status {
                update.message = Some(result.message());
                update.scheduled_time = Timestamp::from_second(now.as_second()).ok();
            } else if is_up_to_date_at_startup || !triggers.needs_cycle() {
                update.message = None;
            }
        }
        update
    }

    /// An update that only sets the `Scheduled` condition.
    pub fn from_error(reason: ScheduledReason, message: &str) -> Self {
        Self {
            clusters: None,
            applies_placement: false,
            reason,
            message: Some(message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into()),
            affinity_term: Name::default(),
            scheduled_time: None,
        }
    }

    /// Whether the spec patch changes `spec.clusters`, and so increments the generation.
    pub fn changes_clusters(&self, binding: &Binding) -> bool {
        self.diff_spec(binding).0.is_some()
    }

    /// Whether the spec or the annotations differ from this update.
    pub fn changes_spec(&self, binding: &Binding) -> bool {
        !matches!(self.diff_spec(binding), (None, None))
    }

    pub fn spec_patch(&self, binding: &Binding) -> Option<Patch> {
        let mut patch = self.changes_spec(binding).then(|| BindingPatch::new(binding))?;
        let (clusters, placement) = self.diff_spec(binding);
        match clusters {
            Some([]) => patch.remove("/spec/clusters"),
            Some(clusters) => patch.add("/spec/clusters", clusters),
            None => {}
        }
        if let Some(placement) = placement {
            patch.set_annotation(APPLIED_PLACEMENT, &placement.json);
        }
        Some(patch.build())
    }

    /// `None` if the status already matches. `binding` must have the spec patch applied.
    pub fn status_patch(&self, binding: &Binding, now: Timestamp) -> Option<Patch> {
        const AFFINITY_TERM: &str = "schedulerObservingAffinityName";
        let diff = self.diff_status(binding, now);
        let mut patch = (diff != StatusDiff::default()).then(|| BindingPatch::new(binding))?;
        if diff.affinity_term.as_ref().is_some_and(Name::is_empty) {
            patch.remove(&format!("/status/{AFFINITY_TERM}"));
        }
        let fields = [
            ("lastScheduledTime", json!(diff.scheduled_time)),
            ("schedulerObservedGeneration", json!(diff.observed_generation)),
            (AFFINITY_TERM, json!(diff.affinity_term.filter(|term| !term.is_empty()))),
        ];
        let fields = fields.into_iter().filter(|(_, value)| !value.is_null());
        if binding.status.exists {
            fields.for_each(|(name, value)| patch.add(&format!("/status/{name}"), value));
            if let Some(condition) = diff.condition {
                set_condition(&mut patch, binding.status.conditions.as_deref(), condition);
            }
        } else {
            let fields = fields.chain(diff.condition.map(|only| ("conditions", json!([only]))));
            let status: Map<_, _> = fields.map(|(name, value)| (name.into(), value)).collect();
            patch.create("/status", status);
        }
        Some(patch.build())
    }

    /// Changes `binding` as the two patches would, and returns the paths of the changed fields.
    pub fn apply_to(&self, binding: &mut Binding, now: Timestamp) -> Vec<&'static str> {
        let mut paths = Vec::new();
        let (clusters, placement) = self.diff_spec(binding);
        let applies_placement = placement.is_some();
        if let Some(clusters) = clusters {
            binding.spec.clusters = clusters.to_vec();
            binding.metadata.generation += 1;
            paths.push("spec.clusters");
        }
        if applies_placement {
            binding.mark_placement_applied();
            paths.push("metadata.annotations");
        }
        let (diff, status) = (self.diff_status(binding, now), &mut binding.status);
        if let Some(condition) = diff.condition {
            let conditions = status.conditions.get_or_insert_default();
            conditions.retain(|other| other.r#type != SCHEDULED);
            conditions.insert(0, condition);
            paths.push("status.conditions");
        }
        if let Some(term) = diff.affinity_term {
            status.scheduler_observing_affinity_name = term;
            paths.push("status.schedulerObservingAffinityName");
        }
        if let Some(generation) = diff.observed_generation {
            status.scheduler_observed_generation = generation;
            paths.push("status.schedulerObservedGeneration");
        }
        if diff.scheduled_time.is_some() {
            status.last_scheduled_time = diff.scheduled_time;
            paths.push("status.lastScheduledTime");
        }
        paths
    }

    fn diff_spec<'a>(
        &self,
        binding: &'a Binding,
    ) -> (Option<&[TargetCluster]>, Option<&'a RawPlacement>) {
        let Some(clusters) = self.clusters.as_deref() else { return (None, None) };
        let is_annotation_stale = self.applies_placement && !binding.is_placement_applied();
        let placement = binding.spec.placement.as_deref().filter(|_| is_annotation_stale);
        ((!are_same_clusters(clusters, &binding.spec.clusters)).then_some(clusters), placement)
    }

    fn diff_status(&self, binding: &Binding, now: Timestamp) -> StatusDiff {
        let (status, generation) = (&binding.status, binding.metadata.generation);
        let condition = self.diff_condition(status.scheduled_condition(), now);
        if self.reason != ScheduledReason::Success {
            return StatusDiff { condition, ..StatusDiff::default() };
        }
        // Once the generation is observed, Karmada trusts the reported health and ends an eviction.
        let observes_generation = status.scheduler_observed_generation < generation
            && !binding.has_stale_health_during_eviction();
        let has_new_term = self.affinity_term != status.scheduler_observing_affinity_name;
        StatusDiff {
            condition,
            affinity_term: has_new_term.then(|| self.affinity_term.clone()),
            observed_generation: observes_generation.then_some(generation),
            scheduled_time: self.scheduled_time.filter(|&t| Some(t) != status.last_scheduled_time),
        }
    }

    fn diff_condition(&self, stored: Option<&Condition>, now: Timestamp) -> Option<Condition> {
        let status = self.reason.condition_status();
        let condition = Condition {
            r#type: SCHEDULED.into(),
            status: status.into(),
            reason: self.reason.as_str().into(),
            message: self.message.as_deref()?.into(),
            last_transition_time: match stored {
                Some(stored) if stored.status == status => stored.last_transition_time.clone(),
                _ => format!("{now:.0}").into(),
            },
        };
        (stored != Some(&condition)).then_some(condition)
    }
}

/// The list has no merge key, so the `Scheduled` item is addressed by its index.
fn set_condition(patch: &mut BindingPatch, stored: Option<&[Condition]>, condition: Condition) {
    let Some(stored) = stored else { return patch.create("/status/conditions", [condition]) };
    let index = stored.iter().position(|other| other.r#type == SCHEDULED);
    // A new item goes first, so that the test fails if this same patch is applied twice.
    let path = format!("/status/conditions/{}", index.unwrap_or(0));
    match stored.get(index.unwrap_or(0)) {
        Some(item) => patch.test(&format!("{path}/type"), &item.r#type),
        None => patch.test("/status/conditions", stored),
    }
    if index.is_some() {
        patch.remove(&path);
    }
    patch.add(&path, condition);
}
