//! Connects the cache, the queue, the engine and the binder, without I/O.
//!
//! Watch events and responses come in, and requests go out. Cycles run one at a time and each
//! result is assumed at once, so reservations and workload affinity need no locks.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use berth_api::{Binding, Name, Uid, feature_gates::FeatureGates};
use berth_engine::{AffinityGroup, Demand, Engine, Estimates, ScheduleResult, ScheduleTriggers};
use berth_kube_util::KubeErrorExt;
use berth_scheduler_cache::{
    BindingHistory, BindingUpdate, Now, SchedulerCache,
    estimates::{CallPolicy, EstimateCache},
};
use foldhash::HashSet;
use prometheus::Registry;

use crate::{
    binder::{BindOperation, BindProgress, Binder, MAX_DEFERRED_STATUS_PATCHES},
    gauges::BindingGauges,
    message_limiter::MessageLimiter,
    metrics::{BindMetrics, CycleMetrics, QueueMetrics},
    queue::{QueueEvent, SchedulingQueue},
};

/// An unschedulable binding is retried after this long, even if no known change could help it.
const RECHECK_INTERVAL: Duration = Duration::from_mins(5);
/// Shorter, because an estimator sends no notification when its estimate changes.
const ESTIMATE_RECHECK_INTERVAL: Duration = Duration::from_secs(30);

pub struct SchedulerConfig {
    pub scheduler_name: Name,
    pub engine: Engine,
    pub gates: FeatureGates,
    /// `None` without `--enable-scheduler-estimator`.
    pub estimators: Option<CallPolicy>,
}

pub struct SchedulerCore {
    pub config: SchedulerConfig,
    pub cache: SchedulerCache,
    pub estimates: Option<EstimateCache>,
    pub queue: SchedulingQueue,
    pub binder: Binder,
    pub gauges: BindingGauges,
    pub messages: MessageLimiter,
    /// The bindings whose cached copy came from a response, so that older watch events are ignored.
    pub ahead_of_watch: HashSet<Uid>,
    cycle_metrics: CycleMetrics,
    pub queue_metrics: QueueMetrics,
    is_leader: bool,
}

impl SchedulerCore {
    pub fn new(config: SchedulerConfig, registry: &Registry) -> prometheus::Result<Self> {
        Ok(Self {
            cache: SchedulerCache::new(config.engine.options, config.gates),
            estimates: config.estimators.map(EstimateCache::new),
            queue: SchedulingQueue::default(),
            binder: Binder::new(BindMetrics::new(registry)?),
            gauges: BindingGauges::new(&config.scheduler_name, registry)?,
            messages: MessageLimiter::default(),
            ahead_of_watch: HashSet::default(),
            cycle_metrics: CycleMetrics::new(registry)?,
            queue_metrics: QueueMetrics::new(registry)?,
            is_leader: false,
            config,
        })
    }

    /// Queues all of this scheduler's bindings. The informers must have synced.
    pub fn start_leading(&mut self, now: Now) {
        self.is_leader = true;
        let uids = self.queue.inherit_all();
        self.enqueue_all(uids, QueueEvent::BindingAdd, now);
    }

    /// Advances one deferred status patch that is due by `deadline`. False if there is none.
    pub fn flush_deferred_status(&mut self, deadline: Instant, now: Now) -> bool {
        let uid = self.binder.pop_deferred(deadline);
        let Some(binding) = uid.and_then(|uid| self.cache.binding(&uid).cloned()) else {
            return false;
        };
        let progress = self.binder.patch_status(&binding, now);
        self.handle_bind_progress(&binding, progress, now);
        true
    }

    /// Runs the cycle of the first queued binding, and starts its patches. False if there is none.
    pub fn schedule_one(&mut self, now: Now) -> bool {
        let Some(binding) = self.pop_binding() else { return false };
        let uid = &binding.metadata.uid;
        if self.binder.resume(uid, now) {
            // It was not parked during its backoff, and so may have missed a cluster change.
            self.enqueue(uid, QueueEvent::ScheduleAttemptFailure, now);
            return true;
        }
        let triggers = ScheduleTriggers::from_binding(&binding, self.cache.fleet(), now.time);
        let Some(result) = self.run_cycle(&binding, triggers, now) else { return true };
        let history = BindingHistory {
            is_inherited: self.queue.take_is_inherited(uid),
            has_pending_status: self.binder.has_pending_status(uid),
        };
        let update = BindingUpdate::new(&binding, triggers, &result, history, now.time);
        let assumed = update.clusters.as_ref().filter(|_| update.changes_spec(&binding)).cloned();
        let mut operation = BindOperation::new(binding.clone(), triggers, update, now);
        self.park(&mut operation, &result, now);
        if let ScheduleResult::Scheduled(assignment) = &result {
            operation.warning = assignment.format_violations();
        }
        // An up-to-date binding that another scheduler placed counts from its next cycle.
        let stored = binding.status.scheduled_condition().map_or("", |stored| &stored.message);
        let has_violation = !operation.warning.is_empty()
            && (triggers.needs_cycle() || result.matches_message(stored));
        self.gauges.set_has_spread_violation(uid, has_violation);
        if let Some(clusters) = assumed {
            let groups = self.cache.assume(uid, clusters, now);
            self.requeue_affinity_groups(&groups, uid, now);
        }
        let progress = self.binder.start(operation, now);
        self.handle_bind_progress(&binding, progress, now);
        true
    }

    /// Queues the binding if this scheduler is to schedule it, and dequeues it otherwise.
    pub fn enqueue(&mut self, uid: &Uid, event: QueueEvent, now: Now) {
        let order = (self.cache.binding(uid))
            .filter(|binding| self.is_leader && binding.belongs_to(&self.config.scheduler_name))
            .map(|binding| self.cache.queue_order(binding, now.time));
        if self.queue.push(uid, event, order, now.instant) {
            self.queue_metrics.count_incoming(event);
        }
        // No retry will resume the operation, so its reservation would never be released.
        if order.is_none() && self.binder.cancel_suspended(uid) {
            self.forget_assumed(uid, now);
        }
    }

    pub fn enqueue_all(&mut self, uids: Vec<Uid>, event: QueueEvent, now: Now) {
        uids.iter().for_each(|uid| self.enqueue(uid, event, now));
    }

    /// Requeues the parked members of `groups`, except the binding that has `changed` them.
    pub fn requeue_affinity_groups(&mut self, groups: &[AffinityGroup], changed: &Uid, now: Now) {
        if !groups.is_empty() && self.config.engine.requeues_on_affinity_group_change() {
            let mut members = self.queue.requeue_index.find_by_affinity_groups(groups);
            members.retain(|uid| uid != changed);
            self.enqueue_all(members, QueueEvent::BindingUpdate, now);
        }
    }

    /// Updates the cache and the queue after a step of the binding's operation.
    pub fn handle_bind_progress(&mut self, binding: &Binding, progress: BindProgress, now: Now) {
        let uid = &binding.metadata.uid;
        if !self.binder.is_spec_outcome_unknown(uid) {
            self.forget_assumed(uid, now);
        }
        if let BindProgress::InProgress = progress {
            return;
        }
        let pending_event = self.queue.finish(uid);
        let is_owned = binding.belongs_to(&self.config.scheduler_name);
        match progress {
            BindProgress::Retry(error) if is_owned => {
                let is_first = self.queue.record_failure(uid, now.instant) == 1;
                if let Some(error) = error.filter(|e| is_first && e.status_code() != Some(404)) {
                    let error = error.message();
                    tracing::warn!(binding = binding.full_name(), error, "patch failed; retrying");
                }
            }
            BindProgress::Done { is_new_placement, needs_status_patch } if is_owned => {
                if let Some(since) = self.queue.record_success(uid).filter(|_| is_new_placement) {
                    let latency = now.instant - since;
                    self.queue_metrics.placement_latency.observe(latency.as_secs_f64());
                }
                if pending_event.is_some() || needs_status_patch {
                    self.enqueue(uid, pending_event.unwrap_or(QueueEvent::BindingUpdate), now);
                }
            }
            _ => self.enqueue(uid, QueueEvent::BindingUpdate, now),
        }
    }

    fn forget_assumed(&mut self, uid: &Uid, now: Now) {
        let groups = self.cache.forget(uid, now);
        self.requeue_affinity_groups(&groups, uid, now);
    }

    fn pop_binding(&mut self) -> Option<Arc<Binding>> {
        if self.binder.deferred_count() >= MAX_DEFERRED_STATUS_PATCHES {
            return None;
        }
        let get_namespace = |uid: &Uid| Some(self.cache.binding(uid)?.metadata.namespace.clone());
        let uid = self.queue.pop(get_namespace, |namespace| self.binder.is_blocked(namespace))?;
        self.cache.binding(&uid).cloned()
    }

    /// `None` if the binding now waits for estimates.
    fn run_cycle(
        &mut self,
        binding: &Binding,
        triggers: ScheduleTriggers,
        now: Now,
    ) -> Option<ScheduleResult> {
        let engine = &self.config.engine;
        let mut timer = self.cycle_metrics.start_timer();
        let demand =
            self.estimates.as_ref().map(|_| Demand::from_binding(binding, &engine.options));
        let estimates = (self.estimates.as_ref().zip(demand.as_ref()))
            .map(|(cache, demand)| cache.for_cycle(self.cache.fleet(), binding, demand, now));
        let source = estimates.as_ref().map_or(&() as &dyn Estimates, |estimates| estimates);
        let result = engine.schedule(binding, triggers, self.cache.snapshot(source), &mut timer);
        if triggers.needs_cycle() {
            self.cycle_metrics.observe(timer, result.reason());
        }
        let Some(estimates) = estimates else { return Some(result) };
        let was_used = estimates.was_used();
        let missing = estimates.finish(self.cache.priority(binding));
        (!self.queue.try_suspend(&binding.metadata.uid, missing, was_used)).then_some(result)
    }

    /// Registers the events and the timer that requeue the binding after this `result`.
    fn park(&mut self, operation: &mut BindOperation, result: &ScheduleResult, now: Now) {
        let message_deadline = self.messages.limit(operation, result);
        let BindOperation { binding, triggers, .. } = operation;
        let uid = &binding.metadata.uid;
        let shortfall = match result {
            ScheduleResult::Unschedulable(unschedulable) => unschedulable.shortfall.as_ref(),
            _ => None,
        };
        let mut recheck = None;
        if let ScheduleResult::Unschedulable(_) | ScheduleResult::NoClusterFit(_) = result {
            let used_estimator = shortfall.is_some_and(|shortfall| shortfall.used_estimator);
            let delay = if used_estimator { ESTIMATE_RECHECK_INTERVAL } else { RECHECK_INTERVAL };
            recheck = Some(now.instant + delay);
            self.queue.mark_unschedulable(uid);
        }
        if recheck.is_some() || triggers.reschedules_on_cluster_change() {
            self.queue.requeue_index.park(binding, shortfall);
        }
        let future_trigger = binding.pending_trigger().filter(|time| *time > now.time);
        let trigger = future_trigger.map(|time| now.to_deadline(time));
        if let Some(deadline) = [trigger, message_deadline, recheck].into_iter().flatten().min() {
            self.queue.timers.insert(uid, deadline);
        }
    }
}
