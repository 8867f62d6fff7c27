//! The inputs of a decision, and the checks that all decisions share.

use berth_api::{Binding, Name, PolicyOptions, TargetCluster};
use berth_engine::{Assignment, Engine, ScheduleResult, ScheduleTriggers, SchedulingSnapshot};
use jiff::Timestamp;

use crate::skip_reason::*;

#[derive(Clone, Copy)]
pub struct DeschedulingContext<'a> {
    pub binding: &'a Binding,
    pub policy_options: &'a PolicyOptions,
    pub engine: &'a Engine,
    pub snapshot: SchedulingSnapshot<'a>,
    pub now: Timestamp,
}

impl DeschedulingContext<'_> {
    pub(crate) fn triggers_for(&self, binding: &Binding) -> ScheduleTriggers {
        ScheduleTriggers::from_binding(binding, self.snapshot.fleet, self.now)
    }

    /// The scheduler's assignment for `patched`, or `None` if scheduling would fail.
    pub(crate) fn simulate(&self, patched: &Binding) -> Option<Assignment> {
        match self.engine.schedule(patched, self.triggers_for(patched), self.snapshot, &mut ()) {
            ScheduleResult::Scheduled(assignment) => Some(assignment),
            _ => None,
        }
    }

    /// Fails during an eviction, and until the scheduler has processed the last change.
    pub(crate) fn check_settled(&self) -> SkipResult<()> {
        let binding = self.binding;
        if let Some(task) = binding.spec.graceful_eviction_tasks.first() {
            return Err(SkipReason::Evicting { cluster: task.from_cluster.clone() });
        }
        let is_settled = binding.status.scheduler_observed_generation
            == binding.metadata.generation
            && binding.pending_trigger().is_none()
            && !self.triggers_for(binding).needs_placement();
        if is_settled { Ok(()) } else { Err(SkipReason::NotSettled) }
    }
}

/// Whether the descheduler evaluates `binding`. Its `schedulerName` does not matter.
pub fn is_eligible(binding: &Binding) -> bool {
    binding.belongs_to(binding.spec.effective_scheduler_name())
        && binding.decode_error.is_none()
        && !binding.spec.clusters.is_empty()
}

pub(crate) fn replicas_in(targets: &[TargetCluster], cluster: &Name) -> u32 {
    targets.iter().find(|target| target.name == *cluster).map_or(0, |target| target.replicas)
}
