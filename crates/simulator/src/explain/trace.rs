//! Records what the engine does in one cycle.

use berth_api::{AffinityTerm, Binding, Name, ScheduledReason::*};
use berth_engine::{
    AffinityTermAttempt, Candidate, ClusterId, Observer, Rejection, ScheduleResult,
};

use crate::{result::WorkloadResult, scheduler::SimulatedScheduler};

/// A binding, the result and the trace of its cycle, and the state in which that cycle ran.
#[derive(Clone, Copy)]
pub struct TracedCycle<'a> {
    pub binding: &'a Binding,
    pub result: &'a WorkloadResult,
    pub trace: &'a CycleTrace,
    pub scheduler: &'a SimulatedScheduler,
}

#[derive(Default)]
pub struct CycleTrace {
    pub terms: Vec<TermTrace>,
    /// The clusters selected by the attempt that is in progress.
    selected: Vec<ClusterId>,
}

pub struct TermTrace {
    /// `None` for a placement without `clusterAffinities`.
    pub term: Option<AffinityTerm>,
    pub name: Name,
    pub rejections: Vec<Rejection>,
    pub candidates: Vec<Candidate>,
    /// Empty unless the attempt succeeded.
    pub selected: Vec<ClusterId>,
    pub result: ScheduleResult,
}

impl CycleTrace {
    pub fn find_term(&self, name: &str) -> Option<&TermTrace> {
        self.terms.iter().find(|term| term.name == name)
    }

    /// The term that determines the cycle's result.
    pub fn find_decisive_term(&self) -> Option<&TermTrace> {
        let find = |reason| self.terms.iter().find(|term| term.result.reason() == reason);
        find(Success).or(find(Unschedulable)).or(self.terms.first())
    }
}

impl Observer for CycleTrace {
    fn on_replicas_assigned(&mut self, selected: &[Candidate]) {
        self.selected = selected.iter().map(|candidate| candidate.id).collect();
    }

    fn on_affinity_term_attempt(&mut self, attempt: &AffinityTermAttempt) {
        self.terms.push(TermTrace {
            term: attempt.term.cloned(),
            name: attempt.term.map_or_default(|term| term.affinity_name.clone()),
            rejections: attempt.rejections.to_vec(),
            candidates: attempt.candidates.to_vec(),
            selected: std::mem::take(&mut self.selected),
            result: attempt.result.clone(),
        });
    }
}
