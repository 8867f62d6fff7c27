//! The scheduler's cycle and its writes, applied to an in-memory cache.

use std::sync::Arc;

use berth_api::{Binding, Name, Uid, feature_gates::FeatureGates};
use berth_engine::{
    AssignmentProperties, Availability, ClusterId, Demand, Engine, Estimates, Fleet, Observer,
    ScheduleResult, ScheduleTriggers,
};
use berth_node_estimator::report::is_stale;
use berth_scheduler_cache::{
    BindingHistory, BindingUpdate, Now, SchedulerCache, estimates::EstimateCache,
};

use crate::{CapacitySources, LiveState, ReservationCoverage, result::*};

/// The result, and the updated binding if the scheduler would write to it.
type SimulatedCycle = (WorkloadResult, Option<Binding>);

/// The settings of the scheduler that is simulated.
pub struct SimulatorConfig {
    pub engine: Engine,
    pub scheduler_name: String,
    pub gates: FeatureGates,
}

pub struct SimulatedScheduler {
    pub config: SimulatorConfig,
    pub cache: SchedulerCache,
    pub estimates: EstimateCache,
    pub now: Now,
    /// The uid of the binding at each index of the input.
    pub uids: Vec<Uid>,
    /// The cluster counts in it are not set.
    pub sources: CapacitySources,
    has_reports: bool,
}

impl SimulatedScheduler {
    pub fn new(config: SimulatorConfig, state: LiveState, now: Now) -> Self {
        let LiveState { objects, mut sources, estimator_reports, .. } = state;
        if !config.gates.overcommit_protection {
            sources.reservations = ReservationCoverage::Disabled;
        }
        let estimates = EstimateCache::from_iter(estimator_reports.iter().filter_map(|report| {
            let cluster = Name::from(report.cluster()?);
            let heartbeat = report.heartbeat().filter(|&time| !is_stale(time, now.time));
            let snapshot = heartbeat.and_then(|_| report.decode_snapshot().ok());
            sources.unusable_reports.extend(snapshot.is_none().then(|| cluster.clone()));
            Some((cluster, snapshot?))
        }));
        let mut cache = SchedulerCache::new(config.engine.options, config.gates);
        objects.clusters.into_iter().for_each(|cluster| drop(cache.apply_cluster(cluster)));
        objects.policies.into_iter().for_each(|policy| cache.apply_policy(policy.metadata_only));
        let mut uids = Vec::with_capacity(objects.bindings.len());
        for mut binding in objects.bindings {
            // The API server would assign these. A binding in a file may have none, or a copied uid.
            if binding.metadata.uid.is_empty() || cache.binding(&binding.metadata.uid).is_some() {
                binding.metadata.uid = binding.full_name().into();
            }
            binding.metadata.generation = binding.metadata.generation.max(1);
            uids.push(binding.metadata.uid.clone());
            cache.apply_binding(binding, now);
        }
        let has_reports = cache.fleet().clusters().any(|c| estimates.report(c.name()).is_some());
        Self { config, cache, estimates, now, uids, sources, has_reports }
    }

    pub fn count_capacity_sources(&self) -> CapacitySources {
        let mut sources = self.sources.clone();
        for cluster in self.fleet().clusters() {
            let summary = cluster.status.resource_summary.as_ref();
            let has_report = self.estimates.report(cluster.name()).is_some();
            let has_models = self.config.engine.options.resource_models
                && !cluster.spec.resource_models.is_empty()
                && summary.is_some_and(|summary| !summary.nodes_by_grade.is_empty());
            sources.cluster_count += 1;
            sources.estimator_report_count += usize::from(has_report);
            sources.resource_model_count += usize::from(has_models && !has_report);
        }
        sources
    }

    pub fn fleet(&self) -> &Fleet {
        self.cache.fleet()
    }

    pub fn get_binding(&self, index: Option<usize>) -> Option<&Arc<Binding>> {
        self.cache.binding(&self.uids[index?])
    }

    pub fn get_triggers(&self, binding: &Binding) -> ScheduleTriggers {
        ScheduleTriggers::from_binding(binding, self.fleet(), self.now.time)
    }

    pub fn get_demand(&self, binding: &Binding) -> Demand {
        Demand::from_binding(binding, &self.config.engine.options)
    }

    /// `None` if the binding has no placement.
    pub fn get_assignment_properties(&self, binding: &Binding) -> Option<AssignmentProperties> {
        Some(self.config.engine.assignment_properties(&binding.spec.placement.as_ref()?.parsed))
    }

    pub fn availability(&self, id: ClusterId, binding: &Binding, demand: &Demand) -> Availability {
        let estimates = self.estimates.for_cycle(self.fleet(), binding, demand, self.now);
        self.fleet().availability(id, demand, estimates.max_available_replicas(id))
    }

    /// Runs one scheduling cycle without the `skipped_filters`. It changes nothing.
    pub fn run_cycle(
        &self,
        binding: &Binding,
        triggers: ScheduleTriggers,
        skipped_filters: &[&str],
        observer: &mut dyn Observer,
    ) -> ScheduleResult {
        let demand = self.get_demand(binding);
        let estimates = self.estimates.for_cycle(self.fleet(), binding, &demand, self.now);
        // Without reports, this avoids one cache lookup per cluster.
        let snapshot = self.cache.snapshot(if self.has_reports { &estimates } else { &() });
        self.config.engine.schedule_without(skipped_filters, binding, triggers, snapshot, observer)
    }

    /// Runs an unobserved cycle with the binding's own triggers.
    pub fn schedule(&self, binding: &Binding, skipped_filters: &[&str]) -> ScheduleResult {
        self.run_cycle(binding, self.get_triggers(binding), skipped_filters, &mut ())
    }

    pub fn fits(&self, binding: &Binding) -> bool {
        matches!(self.schedule(binding, &[]), ScheduleResult::Scheduled(_))
    }

    /// Returns what a scheduler that has just become the leader would do with `binding`.
    pub fn simulate(&self, binding: &Binding, observer: &mut dyn Observer) -> SimulatedCycle {
        if let Some(reason) = binding.ignore_reason(&self.config.scheduler_name) {
            return (WorkloadResult::from_ignore_reason(binding, reason), None);
        }
        let (triggers, now) = (self.get_triggers(binding), self.now.time);
        let cycle = self.run_cycle(binding, triggers, &[], observer);
        let update = BindingUpdate::new(binding, triggers, &cycle, BindingHistory::AT_STARTUP, now);
        let mut updated = binding.clone();

        let reason = ResultReason::Condition(cycle.reason());
        let mut result = WorkloadResult::new(binding, reason, cycle.to_string());
        result.trigger = triggers.to_string();
        result.unit_resources = self.get_demand(binding).unit_resources().clone();
        result.writes = update.apply_to(&mut updated, now);
        result.clusters = update.clusters.unwrap_or(result.clusters);
        match cycle {
            ScheduleResult::Scheduled(assignment) => {
                result.short_message = assignment.format_violations();
                result.affinity_name = assignment.affinity_term;
                result.overcommitted = self.find_overcommitted(&result, binding);
                result.fits = result.overcommitted.is_empty();
            }
            ScheduleResult::Unschedulable(error) => result.short_message = error.summary(),
            ScheduleResult::NoClusterFit(_) | ScheduleResult::Error(_) => {}
        }
        let updated = (!result.writes.is_empty()).then_some(updated);
        (result, updated)
    }

    fn find_overcommitted(&self, result: &WorkloadResult, binding: &Binding) -> Vec<Overcommit> {
        let is_capacity_aware =
            self.get_assignment_properties(binding).is_some_and(|p| p.is_capacity_aware);
        if is_capacity_aware || result.replicas.is_none() || !result.changes_clusters() {
            return Vec::new();
        }
        let demand = &self.get_demand(binding);
        let overcommitted = result.list_replica_changes().into_iter().filter_map(|change| {
            let added_replicas = u32::try_from(change.delta()).ok().filter(|&added| added > 0)?;
            let id = self.fleet().id(change.cluster)?;
            // The capacity of a cluster without a resource summary is unknown.
            self.fleet().cluster(id)?.status.resource_summary.as_ref()?;
            let available_replicas = self.availability(id, binding, demand).available_replicas;
            let cluster = change.cluster.clone();
            let overcommit = Overcommit { cluster, added_replicas, available_replicas };
            (added_replicas > available_replicas).then_some(overcommit)
        });
        overcommitted.collect()
    }
}
