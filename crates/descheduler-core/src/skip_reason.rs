//! Why a binding is not moved. Each message names the rule and how to override it.

use std::time::Duration;

use berth_api::{
    InvalidAnnotation, Name,
    annotations::{DESCHEDULE_STUCK, REBALANCE_AFTER, REBALANCED_AT, STUCK_ON},
};
use jiff::SignedDuration;

pub type SkipResult<T> = Result<T, SkipReason>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkipReason {
    #[error(
        "An eviction from {cluster} is in progress; wait for it, or remove its task from spec.gracefulEvictionTasks"
    )]
    Evicting { cluster: Name },
    #[error(
        "The binding's last change is not yet scheduled and applied; see its Scheduled condition"
    )]
    NotSettled,
    #[error("The policy's annotation {} is {:?}; expected {}", .0.annotation, .0.value, .0.expected)]
    BadAnnotation(#[from] InvalidAnnotation),
    #[error(
        "Replicas would return to {cluster}, where they were unschedulable; remove the binding's annotation {STUCK_ON} to allow that"
    )]
    WouldBounce { cluster: Name },
    #[error("Nothing is written in a dry run; remove --dry-run to apply this")]
    DryRun,

    #[error(
        "No estimator counts this workload's unschedulable pods in {cluster}; see `berth estimator status`"
    )]
    NoEstimator { cluster: Name },
    #[error(
        "Duplicated and static weights would assign the replicas to the same cluster again; use dynamicWeight or Aggregated"
    )]
    FixedStrategy,
    #[error(
        "Descheduling is not enabled for this {kind}; annotate its policy with {DESCHEDULE_STUCK}: \"true\""
    )]
    NoStuckConsent { kind: Name },
    #[error(
        "No other cluster that the placement allows has free capacity; add capacity, or allow more clusters"
    )]
    NowhereElse,
    #[error(
        "The scheduler would also remove ready replicas from {cluster}; allow more clusters, or trigger a reschedule"
    )]
    WouldDisrupt { cluster: Name },

    #[error("Rebalancing is not enabled; annotate the policy with {REBALANCE_AFTER}: 10m")]
    NoRebalanceConsent,
    #[error("Rescheduling would not fix it; add capacity or clusters, or relax the placement")]
    NoBetterPlacement,
    #[error("Rebalancing starts in {}; lower the policy's {REBALANCE_AFTER} to start sooner", format_duration(.remaining))]
    Waiting { remaining: Duration },
    #[error("The last rebalancing was less than {} ago; lower --rebalance-cool-down, or remove the binding's annotation {REBALANCED_AT}", format_duration(.period))]
    CoolingDown { period: Duration },
    #[error("The limit on concurrent rebalancings ({limit}) is reached; raise --max-rebalances")]
    TooManyMoves { limit: usize },
}

impl SkipReason {
    /// The `reason` label of `berth_descheduler_skipped_bindings`.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Evicting { .. } => "Evicting",
            Self::NotSettled => "NotSettled",
            Self::BadAnnotation(_) => "BadAnnotation",
            Self::WouldBounce { .. } => "WouldBounce",
            Self::DryRun => "DryRun",
            Self::NoEstimator { .. } => "NoEstimator",
            Self::FixedStrategy => "FixedStrategy",
            Self::NoStuckConsent { .. } => "NoStuckConsent",
            Self::NowhereElse => "NowhereElse",
            Self::WouldDisrupt { .. } => "WouldDisrupt",
            Self::NoRebalanceConsent => "NoRebalanceConsent",
            Self::NoBetterPlacement => "NoBetterPlacement",
            Self::Waiting { .. } => "Waiting",
            Self::CoolingDown { .. } => "CoolingDown",
            Self::TooManyMoves { .. } => "TooManyMoves",
        }
    }
}

/// For example `1m 30s`, rounded up to whole seconds.
fn format_duration(duration: &Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(duration.as_secs_f64().ceil() as i64))
}
