//! Release 0.1.0's condition messages, recognized so that an upgrade rewrites no binding.

use itertools::Itertools;

use super::{assignment::Assignment, schedule_result::*, unschedulable::Unschedulable};
use crate::{Availability, LimitingFactor, RequiredReplicas, SelectionError, SpreadViolation};

const PANIC_MESSAGE: &str =
    "The cycle failed on a fault in the scheduler; its log has the details.";

impl ScheduleResult {
    /// Whether `stored` is [`Self::message`], or release 0.1.0's message for the same result.
    pub fn matches_message(&self, stored: &str) -> bool {
        if stored == self.message() {
            return true;
        }
        let legacy_message = match self {
            Self::Scheduled(assignment) => {
                let violations = assignment.spread_violations.iter().map(format_violation);
                Assignment::SUCCESS_MESSAGE.to_owned() + &violations.collect::<String>()
            }
            Self::Unschedulable(unschedulable) => format_unschedulable(unschedulable),
            // The text after the field comes from libraries, and varies between releases.
            Self::Error(SchedulerError::Decode(error)) => {
                let prefix = format!("The binding cannot be read: {}: ", error.field);
                return stored.starts_with(&self.truncate_message(prefix));
            }
            Self::Error(SchedulerError::Panic { .. }) => PANIC_MESSAGE.into(),
            Self::Error(SchedulerError::Plugin { .. }) | Self::NoClusterFit(_) => return false,
        };
        stored == self.truncate_message(legacy_message)
    }
}

fn format_violation(violation: &SpreadViolation) -> String {
    use SpreadViolation::*;
    let text = match violation {
        TooFewGroups { by, min, found } => format!("{by}, minGroups is {min} and {found} in use"),
        TooManyGroups { by, max, found } => format!("{by}, maxGroups is {max} and {found} in use"),
        UngroupedClusters { by, count } => format!("{by}, {count} cluster(s) in no group"),
    };
    format!(" Unmet spread constraint: by {text}.")
}

fn format_unschedulable(unschedulable: &Unschedulable) -> String {
    let Unschedulable { affinity_term: term, error, most_available, .. } = unschedulable;
    let prefix = if term.is_empty() { String::new() } else { format!("Group {term}: ") };
    let format_cluster = |(name, availability): &(_, Availability)| {
        let Availability { available_replicas, without_reservations, .. } = availability;
        let mut details = match &availability.limiting_factor {
            LimitingFactor::NoResourceSummary => "it reports no resources".into(),
            LimitingFactor::DecodeError => "it cannot be read".into(),
            unchanged => unchanged.to_string(),
        };
        if without_reservations > available_replicas {
            details +=
                &format!("; {without_reservations} without reservations for recent placements");
        }
        format!("{name} has room for {available_replicas} ({details})")
    };
    match most_available.iter().map(format_cluster).join(", ").as_str() {
        "" => format!("{prefix}{}.", format_error(error)),
        nearest => format!("{prefix}{}. Nearest: {nearest}.", format_error(error)),
    }
}

fn format_error(error: &SelectionError) -> String {
    use SelectionError::*;
    let format_required = |RequiredReplicas { count, is_set }: &_| {
        format!("{count} {}", if *is_set { "set(s) of components" } else { "replica(s)" })
    };
    let format_goal = |required: &RequiredReplicas| match required.count {
        0 => "spread constraints together".into(),
        _ => format!("spread constraints together with room for {}", format_required(required)),
    };
    match error {
        NoAssignPlugin => "No plugin divides replicas by this strategy".into(),
        IncompleteAssignment { replicas, assigned } => format!(
            "Cannot place {replicas} replica(s): the chosen clusters that can take any got {assigned}"
        ),
        InsufficientCapacity { required, cluster_count, current, available } => {
            let required = format_required(required);
            let capacity = match current {
                0 => format!("have room for {available}"),
                _ => format!("hold {current} and have room for {available} more"),
            };
            format!("Cannot place {required}: {cluster_count} feasible cluster(s) {capacity}")
        }
        InsufficientGroupCapacity { required, limit, capacity } => {
            let (required, count, by) = (format_required(required), limit.count, &limit.by);
            let groups = format!("{count} group(s) by {by}");
            format!("Cannot place {required} in {groups}: the largest can hold {capacity}")
        }
        TooFewGroups { by, min, found } => format!(
            "Cannot spread by {by}: minGroups is {min} and the feasible clusters form {found}"
        ),
        TooFewGroupsWithCapacity { by, min, found } => {
            format!("Cannot spread by {by}: {min} groups must each take a replica and {found} can")
        }
        ConflictingConstraints { required } => {
            format!("No choice of clusters meets all the {}", format_goal(required))
        }
        BudgetExhausted { required } => {
            let goal = format_goal(required);
            format!("The search gave up before it found clusters that meet all the {goal}")
        }
    }
}
