//! The log line and the event for a written result.

use std::sync::Arc;

use berth_api::{ObjectReference, ScheduledReason, TargetCluster};
use berth_daemon::EventType;
use berth_engine::Assignment;

use super::operation::BindOperation;

/// Recorded on the binding and on its resource.
pub struct BindEvent {
    pub objects: [ObjectReference; 2],
    pub r#type: EventType,
    pub reason: &'static str,
    pub message: Arc<str>,
}

impl BindEvent {
    /// Logs the result, and returns its event.
    pub fn log(operation: &BindOperation) -> Self {
        let BindOperation { binding, triggers, update, warning, .. } = operation;
        let (name, trigger) = (binding.full_name(), triggers.to_string());
        let objects = binding.event_targets();
        if update.reason != ScheduledReason::Success {
            let error = binding.status.scheduled_condition().map_or("", |stored| &stored.message);
            let reason = update.reason.as_str();
            tracing::warn!(binding = name, trigger, reason, error, "not scheduled");
            let reason = "ScheduleBindingFailed";
            return Self { objects, r#type: EventType::Warning, reason, message: error.into() };
        }
        let result = TargetCluster::format_list(&binding.spec.clusters);
        let message = format!("{} Result: {result}{warning}", Assignment::SUCCESS_MESSAGE).into();
        let term = &binding.status.scheduler_observing_affinity_name;
        let [affinity_term, warning] =
            [term, warning.trim()].map(|text| (!text.is_empty()).then_some(text));
        tracing::info!(binding = name, trigger, result, affinity_term, warning, "scheduled");
        Self { objects, r#type: EventType::Normal, reason: "ScheduleBindingSucceed", message }
    }
}
