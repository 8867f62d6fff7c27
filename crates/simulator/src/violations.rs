//! How a binding's current clusters violate its own placement.

use berth_api::{Binding, Taint};
use berth_engine::{AffinityTermAttempt, Filter, Observer, Rejection, ScheduleResult};
use berth_plugins::TaintToleration;

use crate::{scheduler::SimulatedScheduler, text::join_truncated};

/// Records the rejections of the first affinity term that is tried.
struct FirstRejections(Option<Vec<Rejection>>);

impl Observer for FirstRejections {
    fn on_affinity_term_attempt(&mut self, attempt: &AffinityTermAttempt) {
        self.0.get_or_insert_with(|| attempt.rejections.to_vec());
    }
}

/// Returns one sentence for each violation.
pub fn find_violations(binding: &Binding, scheduler: &SimulatedScheduler) -> Vec<String> {
    let (fleet, current_clusters) = (scheduler.fleet(), &binding.spec.clusters);
    let Some(placement) = &binding.spec.placement else { return Vec::new() };
    if current_clusters.is_empty() || !binding.belongs_to(&scheduler.config.scheduler_name) {
        return Vec::new();
    }
    // NoSchedule does not apply to running replicas, so taints are checked separately below.
    let skipped_filters = [TaintToleration.name()];
    // Without a trigger, the engine returns the current placement and its spread violations.
    let result = scheduler.run_cycle(binding, Default::default(), &skipped_filters, &mut ());
    let ScheduleResult::Scheduled(current) = result else { return Vec::new() };
    let mut violations: Vec<_> =
        current.spread_violations.iter().map(|violation| format!("It {violation}.")).collect();

    // Filters allow a binding's current clusters, so they are run on a copy that has none.
    let mut unscheduled = binding.clone();
    unscheduled.spec.clusters.clear();
    unscheduled.spec.reschedule_triggered_at = None;
    unscheduled.metadata.annotations = None;
    unscheduled.status.scheduler_observing_affinity_name = current.affinity_term;
    let (triggers, mut rejections) = (scheduler.get_triggers(&unscheduled), FirstRejections(None));
    scheduler.run_cycle(&unscheduled, triggers, &skipped_filters, &mut rejections);

    let mut check = |reason: &dyn std::fmt::Display, is_violated: &dyn Fn(&str) -> bool| {
        let names = current_clusters.iter().map(|target| &target.name);
        let names = join_truncated(3, names.filter(|name| is_violated(name)));
        violations
            .extend((!names.is_empty()).then(|| format!("It runs on {names}, which {reason}.")));
    };
    for Rejection { reason, clusters, .. } in rejections.0.iter().flatten() {
        check(reason, &|name| fleet.id(name).is_some_and(|id| clusters.contains(id)));
    }
    check(&"left the fleet", &|name| fleet.id(name).is_none());
    let tolerations = &placement.parsed.cluster_tolerations;
    let evicts = |taint: &Taint| {
        taint.effect == "NoExecute" && !tolerations.iter().any(|t| t.tolerates(taint))
    };
    check(&"had an untolerated NoExecute taint", &|name| {
        fleet.get(name).is_some_and(|cluster| cluster.spec.taints.iter().any(evicts))
    });
    violations
}
