//! Why no valid selection or assignment exists.

use berth_api::SpreadBy;

use super::{partial_selection::PartialSelection, problem::*, request::*};

/// Indexes into the candidates.
pub type SelectionResult = Result<Vec<usize>, SelectionError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectionError {
    #[error("No plugin implements this replicaScheduling strategy")]
    NoAssignPlugin,
    #[error("The selected clusters accept only {assigned}/{replicas} replicas")]
    IncompleteAssignment { replicas: u32, assigned: u64 },
    #[error(
        "Insufficient capacity for {required} (feasible clusters: {cluster_count}, \
         current replicas: {current}, available: {available})"
    )]
    InsufficientCapacity {
        required: RequiredReplicas,
        cluster_count: usize,
        current: u64,
        available: u64,
    },
    #[error("{}; the highest capacity is {capacity}", limit.format_shortage(required))]
    InsufficientGroupCapacity { required: RequiredReplicas, limit: GroupLimit, capacity: u64 },
    #[error("Too few feasible {}s: found {found} (minGroups: {min})", get_noun(by))]
    TooFewGroups { by: SpreadBy, min: usize, found: usize },
    #[error("Too few {}s have capacity for a replica: found {found}, need {min}", get_noun(by))]
    TooFewGroupsWithCapacity { by: SpreadBy, min: usize, found: usize },
    #[error("No set of clusters {}", format_goal(required))]
    ConflictingConstraints { required: RequiredReplicas },
    #[error(
        "The search reached its step limit without a set of clusters that {}",
        format_goal(required)
    )]
    BudgetExhausted { required: RequiredReplicas },
}

/// The most groups of one topology that a selection can use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupLimit {
    pub by: SpreadBy,
    pub count: usize,
    /// False if `count` follows from the replica count or the number of eligible groups instead.
    pub is_max_groups: bool,
}

impl GroupLimit {
    fn format_shortage(&self, required: &RequiredReplicas) -> String {
        let Self { by, count, is_max_groups } = self;
        let suffix = if *is_max_groups { format!(" (maxGroups: {count})") } else { String::new() };
        match count {
            1 => format!("No single {} fits {required}{suffix}", get_noun(by)),
            _ => format!("No {} together fit {required}{suffix}", format_groups(*count, by)),
        }
    }
}

impl SelectionError {
    /// Finds the simplest cause of a failed search by checking each topology on its own.
    pub(super) fn diagnose(
        error: SearchError,
        problem: &SelectionProblem,
        bounds: &Bounds,
        &SelectionRequest { required, constraints, .. }: &SelectionRequest,
    ) -> Self {
        let all = PartialSelection::new(problem, problem.clusters());
        let empty = PartialSelection::new(problem, []);
        let topologies =
            (0..bounds.len()).map(|i| (i, problem.topologies[i].by.clone(), bounds[i]));
        for (topology, by, GroupBounds { min, .. }) in topologies.clone().rev() {
            let found = all.group_count(topology);
            if found < min {
                return Self::TooFewGroups { by, min, found };
            }
        }
        for (topology, by, GroupBounds { max, .. }) in topologies.clone() {
            let capacity = empty.max_gain(topology, max, &all.clusters, |c| problem.capacity(c));
            if capacity < problem.required_capacity {
                let count = max.min(all.group_count(topology));
                let is_max_groups = constraints.iter().any(|c| c.by == by && c.max_groups == count);
                let limit = GroupLimit { by, count, is_max_groups };
                return Self::InsufficientGroupCapacity { required, limit, capacity };
            }
        }
        for (topology, by, GroupBounds { min_with_capacity: min, .. }) in topologies.rev() {
            let found = all.groups(topology, true).count;
            if found < min {
                return Self::TooFewGroupsWithCapacity { by, min, found };
            }
        }
        match error {
            SearchError::Infeasible => Self::ConflictingConstraints { required },
            SearchError::BudgetExhausted => Self::BudgetExhausted { required },
        }
    }

    /// A lower bound of the additional capacity that resolves the error; `None` if none does.
    pub(crate) fn missing_replicas(&self) -> Option<u64> {
        use SelectionError::*;
        match *self {
            NoAssignPlugin | IncompleteAssignment { .. } | TooFewGroups { .. } => None,
            InsufficientCapacity { required, current, available, .. } => {
                Some(required.count - current - available)
            }
            InsufficientGroupCapacity { required, capacity, .. } => Some(required.count - capacity),
            TooFewGroupsWithCapacity { .. } => Some(1),
            ConflictingConstraints { required } | BudgetExhausted { required } => {
                (required.count > 0).then_some(1)
            }
        }
    }

    pub(crate) fn topology(&self) -> Option<&SpreadBy> {
        match self {
            Self::InsufficientGroupCapacity { limit, .. } => Some(&limit.by),
            Self::TooFewGroups { by, .. } | Self::TooFewGroupsWithCapacity { by, .. } => Some(by),
            _ => None,
        }
    }
}

fn format_goal(required: &RequiredReplicas) -> String {
    match required.count {
        0 => "satisfies all spread constraints".into(),
        _ => format!("satisfies all spread constraints and fits {required}"),
    }
}

fn get_noun(by: &SpreadBy) -> String {
    match by {
        SpreadBy::Label(key) => format!("\"{key}\" label value"),
        field => field.to_string(),
    }
}

/// For example, `1 zone` or `2 "rack" label values`.
pub fn format_groups(count: usize, by: &SpreadBy) -> String {
    format!("{count} {}{}", get_noun(by), if count == 1 { "" } else { "s" })
}
