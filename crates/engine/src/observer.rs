//! Tracing hooks. `berth explain` records this trace instead of reimplementing the algorithm.

use berth_api::AffinityTerm;

use crate::{Candidate, Demand, Rejection, ScheduleResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleStep {
    Filter,
    Score,
    Select,
    Assign,
}

/// Receives a cycle's progress. The engine has no clock, so callers also time the steps with it.
pub trait Observer {
    /// Also marks the end of the previous step. The steps repeat for each affinity term.
    fn on_step_start(&mut self, _step: ScheduleStep) {}

    /// Called after each filter or score plugin.
    fn on_plugin_finish(&mut self, _name: &'static str) {}

    /// Called with the selected clusters once their `assigned_replicas` are final.
    fn on_replicas_assigned(&mut self, _selected: &[Candidate]) {}

    /// Called after each affinity term, unless a plugin failed.
    fn on_affinity_term_attempt(&mut self, _attempt: &AffinityTermAttempt) {}
}

impl Observer for () {}

/// The outcome of scheduling within one affinity term.
pub struct AffinityTermAttempt<'a> {
    /// `None` for a placement without `clusterAffinities`.
    pub term: Option<&'a AffinityTerm>,
    pub demand: &'a Demand,
    pub rejections: &'a [Rejection],
    /// The feasible clusters, in unspecified order.
    pub candidates: &'a [Candidate],
    pub result: &'a ScheduleResult,
}
