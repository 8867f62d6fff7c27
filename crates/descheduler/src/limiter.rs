//! Applies `berth/rebalance-after`, the cool-down, `--max-rebalances` and `--dry-run` to the
//! proposals of a pass, and reports each skip once.

use std::{mem, sync::Arc, time::Instant};

use berth_api::{Binding, Cluster, Name, Object, RawPlacement, Uid};
use berth_daemon::{EventRecorder, EventType};
use berth_descheduler_core::{Rebalance, SkipReason, Violation, check_cool_down};
use berth_engine::Fleet;
use berth_scheduler_cache::Now;
use foldhash::{HashMap, HashSet};

use crate::{action::Action, evaluator::Proposal, flags::PassFlags, metrics::DeschedulerMetrics};

const SKIPPED_REASON: &str = "DescheduleBindingSkipped";

/// Measures how long a rebalancing has been possible without interruption.
struct RebalanceTimer {
    violation: Violation,
    start: Instant,
    affected_clusters: HashSet<Name>,
    placement: Option<Arc<RawPlacement>>,
}

pub struct ActionLimiter {
    flags: PassFlags,
    metrics: DeschedulerMetrics,
    timers: HashMap<Uid, RebalanceTimer>,
    /// The skips of the latest pass, with the labels of their reasons.
    skips: HashSet<(Uid, Option<Violation>, &'static str)>,
}

impl ActionLimiter {
    pub fn new(flags: PassFlags, metrics: DeschedulerMetrics) -> Self {
        Self { flags, metrics, timers: HashMap::default(), skips: HashSet::default() }
    }

    /// Resets the timers that depend on a cluster when its taints or its affinity matches change.
    /// A cluster that flaps between two passes would otherwise appear stable.
    pub fn handle_cluster_change(&mut self, name: &Name, versions: [Option<&Cluster>; 2]) {
        let resets_all = match versions {
            [Some(old), Some(new)] if old.has_same_scheduling_attributes(new) => return,
            [Some(old), Some(new)] => old.spec.taints != new.spec.taints,
            _ => true,
        };
        let [old, new] = versions.map(|cluster| Fleet::from_iter(cluster.cloned()));
        let has_changed_match = |placement: &Arc<RawPlacement>| {
            let placement = &placement.parsed;
            let tiers = placement.cluster_affinities.iter().flat_map(|term| term.tiers());
            let weighted = placement.static_weights().iter().map(|entry| &entry.target_cluster);
            let mut affinities = tiers.chain(weighted).chain([&placement.cluster_affinity]);
            affinities.any(|rule| old.find_matching(rule).len() != new.find_matching(rule).len())
        };
        self.timers.retain(|_, timer| {
            !(timer.affected_clusters.contains(name)
                && (resets_all || timer.placement.as_ref().is_some_and(has_changed_match)))
        });
    }

    /// Returns whether a rebalancing is due at `now`, by a snapshot of the timers.
    pub fn build_due_predicate(&self, now: Now) -> impl Fn(&Binding, &Rebalance) -> bool + use<> {
        let flags = self.flags;
        let starts: HashMap<_, _> =
            self.timers.iter().map(|(uid, timer)| (uid.clone(), timer.start)).collect();
        move |binding, rebalance| {
            let start = starts.get(&binding.metadata.uid).unwrap_or(&now.instant);
            check_due(&flags, binding, rebalance, *start, now).is_ok()
        }
    }

    /// Returns the actions to execute. `rebalance_count` is the number already in progress.
    pub fn admit(
        &mut self,
        proposals: Vec<Proposal>,
        pass_start: Now,
        mut rebalance_count: usize,
        recorder: &mut EventRecorder,
    ) -> Vec<(Arc<Binding>, Action)> {
        let (mut old_timers, old_skips) = (mem::take(&mut self.timers), mem::take(&mut self.skips));
        let (limit, dry_run) = (self.flags.max_rebalances, self.flags.dry_run);
        let mut skip_counts: HashMap<_, i64> = old_skips.iter().map(|skip| (skip.2, 0)).collect();
        let mut admitted = Vec::new();
        for Proposal { binding, violation, action } in proposals {
            let action = action.and_then(|action| {
                if let Action::StartRebalance(violation, rebalance) = &action {
                    let old_timer = old_timers.remove(&binding.metadata.uid);
                    let start = self.renew_timer(&binding, *violation, rebalance, old_timer);
                    // Capacity was reserved only for what was due at the start of the pass.
                    check_due(&self.flags, &binding, rebalance, start, pass_start)?;
                    if rebalance_count >= limit {
                        return Err(SkipReason::TooManyMoves { limit });
                    }
                    rebalance_count += 1;
                }
                Ok(action)
            });
            let (summary, reason) = match (action, violation) {
                (Ok(action), _) if !dry_run => {
                    admitted.push((binding, action));
                    continue;
                }
                (Ok(action), _) if let Some((.., message)) = action.describe(&binding) => {
                    (format!("Would record {message:?}"), SkipReason::DryRun)
                }
                (Ok(_), _) => continue,
                (Err(reason), Some(violation)) => (violation.to_string(), reason),
                (Err(reason), None) => ("Replicas are not ready".into(), reason),
            };
            *skip_counts.entry(reason.label()).or_default() += 1;
            let skip = (binding.key(), violation, reason.label());
            // Every rollout causes these two reasons, so they are only counted.
            let is_routine =
                matches!(reason, SkipReason::NoEstimator { .. } | SkipReason::NotSettled);
            if !is_routine && !old_skips.contains(&skip) {
                let (name, detail) = (binding.full_name(), format!("{summary}. {reason}."));
                tracing::info!(binding = name, reason = reason.label(), detail, "skipped");
                if !dry_run {
                    let targets = binding.event_targets();
                    recorder.record(targets, EventType::Normal, SKIPPED_REASON, detail.into());
                }
            }
            self.skips.insert(skip);
        }
        for (label, count) in skip_counts {
            self.metrics.skipped_bindings.with_label_values(&[label]).set(count);
        }
        admitted
    }

    /// Continues `old_timer` or starts a new timer, and returns its start.
    fn renew_timer(
        &mut self,
        binding: &Binding,
        violation: Violation,
        rebalance: &Rebalance,
        old_timer: Option<RebalanceTimer>,
    ) -> Instant {
        let affected: HashSet<_> = rebalance.affected_clusters().cloned().collect();
        // A newly affected cluster has not been checked for flapping.
        let (start, affected_clusters) = old_timer
            .filter(|old| old.violation == violation && affected.is_subset(&old.affected_clusters))
            .map_or((Instant::now(), affected), |old| (old.start, old.affected_clusters));
        let placement = binding.spec.placement.clone();
        let timer = RebalanceTimer { violation, start, affected_clusters, placement };
        self.timers.insert(binding.key(), timer);
        start
    }
}

fn check_due(
    flags: &PassFlags,
    binding: &Binding,
    rebalance: &Rebalance,
    timer_start: Instant,
    now: Now,
) -> Result<(), SkipReason> {
    check_cool_down(binding, flags.rebalance_cool_down, now.time)?;
    let remaining = rebalance.delay.saturating_sub(now.instant.duration_since(timer_start));
    if remaining.is_zero() { Ok(()) } else { Err(SkipReason::Waiting { remaining }) }
}
