//! What the descheduler would do with a running workload. Its default flags are assumed, because
//! the API server does not know them.

use berth_api::{Binding, Name};
use berth_descheduler_core::{
    DEFAULT_REBALANCE_COOL_DOWN, DEFAULT_UNSCHEDULABLE_THRESHOLD, DeschedulingContext,
    RebalanceProgress, SkipReason, check_cool_down, is_eligible, rebalance_progress,
    unready_replicas,
};
use berth_scheduler_cache::estimates::EstimateCache;

use crate::{scheduler::SimulatedScheduler, text::format_targets};

const MAX_NAMED_CLUSTERS: usize = 50;

pub fn explain_descheduling(binding: &Binding, scheduler: &SimulatedScheduler) -> Vec<String> {
    if !is_eligible(binding) || binding.status.last_scheduled_time.is_none() {
        return Vec::new();
    }
    if let Some(progress) = rebalance_progress(binding, scheduler.now.time) {
        use RebalanceProgress::*;
        let note = match progress {
            InProgress | Ready { .. } => "is rebalancing it",
            Overdue => "rebalanced it, but the new replicas are still not ready",
            Rollback(rollback) => &format!("will roll back its rebalancing. {}", rollback.cause),
        };
        return vec![format!("The descheduler {note}.")];
    }
    let SimulatedScheduler { config, cache, estimates, now, .. } = scheduler;
    let (demand, options) = (scheduler.get_demand(binding), cache.policy_options(binding));
    let cycle_estimates = estimates.for_cycle(cache.fleet(), binding, &demand, *now);
    let context = DeschedulingContext {
        binding,
        policy_options: &options.cloned().unwrap_or_default(),
        engine: &config.engine,
        snapshot: cache.snapshot(&cycle_estimates),
        now: now.time,
    };
    let mut notes = Vec::from_iter(explain_unschedulable(&context, estimates));
    notes.extend(explain_rebalance(&context));
    if let Some(policy) = binding.policy_ref()
        && options.is_none()
        && !notes.is_empty()
    {
        notes.push(format!("{policy} was not read; it is assumed to have no berth/ annotations."));
    }
    notes
}

fn explain_unschedulable(context: &DeschedulingContext, reports: &EstimateCache) -> Option<String> {
    let DeschedulingContext { binding, now, .. } = *context;
    let count_from_report = |cluster: &Name| {
        let pods = &reports.report(cluster)?.unschedulable_pods;
        Some(pods.count(&binding.spec.resource, DEFAULT_UNSCHEDULABLE_THRESHOLD, now))
    };
    // Without a report, assume the worst: that every unready replica is unschedulable.
    let evaluation = context.evaluate_unschedulable(|cluster| {
        let status = binding.status.aggregated_status_for(cluster);
        let worst_case = status.and_then(|status| status.replicas()).map_or(0, |_| u32::MAX);
        count_from_report(cluster).or(Some(worst_case))
    })?;
    let is_known = unready_replicas(binding).all(|(name, _)| count_from_report(name).is_some());
    let premise = match is_known {
        true => "Some replicas are unschedulable, and",
        false => "Some replicas are not ready. If the estimator reports them as unschedulable,",
    };
    Some(match evaluation {
        Ok(reduction) => {
            let targets = format_targets(MAX_NAMED_CLUSTERS, &reduction.expected);
            format!("{premise} the descheduler will change the placement to {targets}.")
        }
        Err(skip_reason) => format!("{premise} the descheduler will not move them. {skip_reason}."),
    })
}

fn explain_rebalance(context: &DeschedulingContext) -> Option<String> {
    let (violation, rebalance) = context.evaluate_rebalance()?;
    let cool_down = check_cool_down(context.binding, DEFAULT_REBALANCE_COOL_DOWN, context.now);
    Some(match (rebalance, cool_down) {
        (Ok(rebalance), Ok(())) => {
            let targets = format_targets(MAX_NAMED_CLUSTERS, &rebalance.expected);
            let delay = SkipReason::Waiting { remaining: rebalance.delay };
            format!("{violation}. The descheduler will move it to {targets}. {delay}.")
        }
        (Err(skip_reason), _) | (_, Err(skip_reason)) => format!("{violation}. {skip_reason}."),
    })
}
