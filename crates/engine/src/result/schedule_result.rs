use std::{cmp::Reverse, fmt};

use berth_api::{DecodeError, ScheduledReason, TargetCluster};
use itertools::Itertools;

use super::{assignment::Assignment, unschedulable::Unschedulable};
use crate::{Rejection, SelectionError};

const MAX_FAILURE_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub enum ScheduleResult {
    Scheduled(Assignment),
    /// No cluster passes the filters in any affinity term. Has the rejections of the first one tried.
    NoClusterFit(Vec<Rejection>),
    /// Capacity is insufficient, or the spread constraints cannot be satisfied.
    Unschedulable(Unschedulable),
    Error(SchedulerError),
}

impl ScheduleResult {
    pub fn reason(&self) -> ScheduledReason {
        match self {
            Self::Scheduled(_) => ScheduledReason::Success,
            Self::NoClusterFit(_) => ScheduledReason::NoClusterFit,
            Self::Unschedulable(_) => ScheduledReason::Unschedulable,
            Self::Error(_) => ScheduledReason::SchedulerError,
        }
    }

    /// The new `spec.clusters`; `None` leaves it unchanged.
    pub fn clusters(&self) -> Option<&[TargetCluster]> {
        match self {
            Self::Scheduled(assignment) => Some(&assignment.clusters),
            Self::NoClusterFit(_) => Some(&[]),
            Self::Unschedulable(_) | Self::Error(_) => None,
        }
    }

    /// The condition's message: the `Display` text, truncated to 1,024 bytes for a failure.
    pub fn message(&self) -> String {
        self.truncate_message(self.to_string())
    }

    pub(super) fn truncate_message(&self, mut message: String) -> String {
        if !matches!(self, Self::Scheduled(_)) {
            message.truncate(message.floor_char_boundary(MAX_FAILURE_MESSAGE_BYTES));
        }
        message
    }

    pub(crate) fn is_budget_exhausted(&self) -> bool {
        use SelectionError::BudgetExhausted;
        matches!(self, Self::Unschedulable(Unschedulable { error: BudgetExhausted { .. }, .. }))
    }
}

impl fmt::Display for ScheduleResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scheduled(assignment) => {
                write!(f, "{}{}", Assignment::SUCCESS_MESSAGE, assignment.format_violations())
            }
            Self::NoClusterFit(rejections) => f.write_str(&format_rejections(rejections)),
            Self::Unschedulable(unschedulable) => unschedulable.fmt(f),
            Self::Error(error) => error.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchedulerError {
    #[error("Cannot decode the binding: {0}")]
    Decode(DecodeError),
    #[error("Plugin {plugin} failed: {message}")]
    Plugin { plugin: &'static str, message: String },
    /// `plugin` is `None` for a panic outside any plugin.
    #[error("{} panicked; see the scheduler's log.", plugin.map_or("The engine".into(), |name| format!("Plugin {name}")))]
    Panic { plugin: Option<&'static str> },
}

/// Karmada's wording.
fn format_rejections(rejections: &[Rejection]) -> String {
    const MAX_REASONS: usize = 10;
    let reasons = rejections.iter().map(|r| (Reverse(r.clusters.len()), r.reason.to_string()));
    let reasons: Vec<_> = reasons.sorted().collect();
    let sum = |reasons: &[_]| reasons.iter().map(|(Reverse(count), _)| count).sum::<usize>();
    let (listed, others) = reasons.split_at(reasons.len().min(MAX_REASONS));
    let mut parts: Vec<_> =
        listed.iter().map(|(count, text)| format!("{} cluster(s) {text}", count.0)).collect();
    if !others.is_empty() {
        parts.push(format!("{} cluster(s) had other reasons", sum(others)));
    }
    let details = if parts.is_empty() { "no cluster exists".into() } else { parts.join(", ") };
    format!("0/{} clusters are available: {details}.", sum(&reasons))
}
