//! The `berth_descheduler_*` metrics.

use berth_daemon::metrics::{register, register_histogram};
use prometheus::{Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

use self::MoveResult::*;

/// The values of the `kind` label.
pub const UNSCHEDULABLE_KIND: &str = "stuck";
pub const REBALANCE_KIND: &str = "rebalance";

#[derive(Clone, Copy)]
pub enum MoveResult {
    Started,
    Completed,
    RolledBack,
    /// The patch failed.
    Failed,
}

#[derive(Clone)]
pub struct DeschedulerMetrics {
    moves: IntCounterVec,
    pub skipped_bindings: IntGaugeVec,
    pub moves_in_progress: IntGauge,
    pub pass_duration: Histogram,
}

impl DeschedulerMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("berth_descheduler");
        let moves = opts("moves_total", "Moves of replicas, by kind and result");
        let skipped = opts("skipped_bindings", "Bindings that the last pass skipped, by reason");
        let in_progress = opts("moves_in_progress", "Rebalancings in progress");
        let duration = opts("pass_duration_seconds", "Duration of a pass over all bindings");
        let duration = register_histogram(registry, duration, &[], (0.001, 4.0, 9))?;
        let metrics = Self {
            moves: register(registry, IntCounterVec::new(moves, &["kind", "result"]))?,
            skipped_bindings: register(registry, IntGaugeVec::new(skipped, &["reason"]))?,
            moves_in_progress: register(registry, IntGauge::with_opts(in_progress))?,
            pass_duration: duration.with_label_values::<&str>(&[]),
        };
        // Each series starts at zero, so that `rate()` includes its first increment.
        for result in [Started, Failed] {
            metrics.move_counter(UNSCHEDULABLE_KIND, result);
        }
        for result in [Started, Completed, RolledBack, Failed] {
            metrics.move_counter(REBALANCE_KIND, result);
        }
        Ok(metrics)
    }

    pub fn move_counter(&self, kind: &str, result: MoveResult) -> IntCounter {
        let result = match result {
            Started => "started",
            Completed => "completed",
            RolledBack => "rolled_back",
            Failed => "failed",
        };
        self.moves.with_label_values(&[kind, result])
    }
}
