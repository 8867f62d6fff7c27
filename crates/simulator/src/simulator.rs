//! Schedules a snapshot's workloads in queue order, so that each consumes capacity before the next.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use berth_api::{Binding, Name, TargetCluster};
use berth_engine::Fleet;
use berth_scheduler_cache::Now;
use foldhash::{HashMap, HashSet};

use crate::{
    InputSnapshot, ResultReason, SimulatorConfig, WorkloadResult,
    scheduler::SimulatedScheduler,
    text::{join_truncated, suggest_spelling},
    workload::WorkloadEntry,
};

pub trait ProgressObserver {
    /// Starts a step that has `total` items.
    fn start_step(&self, _label: &'static str, _total: usize) {}

    fn advance(&self, _count: usize) {}
}

impl ProgressObserver for () {}

/// Called just before a shown workload is scheduled.
type BeforeCycle<'a> = &'a mut dyn FnMut(&SimulatedScheduler, &Binding);

/// Results in scheduling order, each with the index of its workload.
type IndexedResults = Vec<(usize, WorkloadResult)>;

pub struct Simulator {
    pub(crate) scheduler: SimulatedScheduler,
    pub(crate) workloads: Vec<WorkloadEntry>,
    pub(crate) warnings: Vec<String>,
    pub(crate) removed_clusters: BTreeSet<Name>,
    /// By workload index, the results from before `removed_clusters` left the fleet.
    pub(crate) results_before_removal: HashMap<usize, WorkloadResult>,
    pub progress: Box<dyn ProgressObserver>,
    has_named_workloads: bool,
}

impl Simulator {
    pub fn new(snapshot: InputSnapshot, config: SimulatorConfig, now: Now) -> Self {
        let InputSnapshot { mut state, workloads, has_named_workloads } = snapshot;
        Self {
            warnings: std::mem::take(&mut state.warnings),
            scheduler: SimulatedScheduler::new(config, state, now),
            workloads,
            removed_clusters: BTreeSet::new(),
            results_before_removal: HashMap::default(),
            progress: Box::new(()),
            has_named_workloads,
        }
    }

    /// Makes the clusters that match `selector` leave the fleet once the workloads are scheduled.
    /// `selector` is a name, a field such as `region=eu`, or a label.
    pub fn remove_clusters(&mut self, selector: &str) -> anyhow::Result<()> {
        self.removed_clusters.extend(select_clusters(selector.trim(), self.scheduler.fleet())?);
        Ok(())
    }

    /// Adds a workload for each binding that has none and for which `predicate` is true.
    pub(crate) fn add_bindings(&mut self, predicate: impl Fn(&Binding) -> bool) {
        let existing: HashSet<_> = self.workloads.iter().filter_map(|w| w.binding_index).collect();
        for index in (0..self.scheduler.uids.len()).filter(|index| !existing.contains(index)) {
            if let Some(binding) = self.scheduler.get_binding(Some(index)).filter(|b| predicate(b))
            {
                let workload = WorkloadEntry::from_binding(index, binding);
                self.workloads.push_mut(workload).is_shown = !self.has_named_workloads;
            }
        }
    }

    /// Schedules all workloads, and then removes the clusters. Returns the shown results.
    pub(crate) fn run(&mut self, before_cycle: BeforeCycle) -> IndexedResults {
        let mut results = self.schedule_all((0..self.workloads.len()).collect(), before_cycle);
        if !self.removed_clusters.is_empty() {
            self.results_before_removal.extend(results);
            results = self.reschedule_after_removal(before_cycle);
        }
        results.retain(|(index, _)| self.workloads[*index].is_shown);
        results
    }

    fn reschedule_after_removal(&mut self, before_cycle: BeforeCycle) -> IndexedResults {
        let removed = self.removed_clusters.clone();
        removed.iter().for_each(|name| drop(self.scheduler.cache.remove_cluster(name)));
        let uses_removed =
            |targets: &[TargetCluster]| targets.iter().any(|target| removed.contains(&target.name));
        self.add_bindings(|binding| uses_removed(&binding.spec.clusters));

        let is_queued = |index: &usize| {
            let workload = &self.workloads[*index];
            let binding = self.scheduler.get_binding(workload.binding_index);
            // A failure from before the removal is reported only if the user asked about it.
            let has_failed = self.results_before_removal.get(index).is_some_and(|r| !r.fits);
            let is_requested = self.has_named_workloads || (workload.is_hypothetical && has_failed);
            (workload.is_shown && is_requested)
                || binding.is_some_and(|binding| uses_removed(&binding.spec.clusters))
        };
        let queue = (0..self.workloads.len()).filter(is_queued).collect();
        let mut results = self.schedule_all(queue, before_cycle);
        for (index, result) in &mut results {
            // A cluster stays overcommitted even if the removal adds no replicas to it.
            let previous = self.results_before_removal.get(index).into_iter();
            let previous = previous.flat_map(|previous| &previous.overcommitted);
            for overcommit in previous.filter(|item| !removed.contains(&item.cluster)) {
                result.overcommitted.retain(|item| item.cluster != overcommit.cluster);
                result.overcommitted.push(overcommit.clone());
            }
            result.fits &= result.overcommitted.is_empty() && !uses_removed(&result.clusters);
        }
        results
    }

    fn schedule_all(&mut self, mut queue: Vec<usize>, before_cycle: BeforeCycle) -> IndexedResults {
        let Self { scheduler, workloads, progress, .. } = self;
        queue.sort_by_cached_key(|&index| {
            let binding = scheduler.get_binding(workloads[index].binding_index);
            let order = binding.map(|b| scheduler.cache.queue_order(b, scheduler.now.time));
            (order.is_none(), order)
        });
        progress.start_step("Scheduling", queue.len());
        let schedule = |index: usize| {
            progress.advance(1);
            let workload = &workloads[index];
            let binding = scheduler.get_binding(workload.binding_index);
            if let Some(reason) = &workload.no_binding_reason {
                let (message, absent) = (reason.to_string(), Default::default());
                let reason = ResultReason::NoBinding(reason.clone());
                let result = WorkloadResult::new(binding.unwrap_or(&absent), reason, message);
                let (resource, fits) = (workload.resource.clone(), !workload.requires_binding);
                return Some((index, WorkloadResult { resource, fits, policy: None, ..result }));
            }
            if workload.is_shown {
                before_cycle(scheduler, binding?);
            }
            let (result, updated) = scheduler.simulate(binding?, &mut ());
            if let Some(updated) = updated {
                scheduler.cache.apply_binding(updated, scheduler.now);
            }
            Some((index, result))
        };
        queue.into_iter().filter_map(schedule).collect()
    }
}

fn select_clusters(selector: &str, fleet: &Fleet) -> anyhow::Result<Vec<Name>> {
    let Some((key, value)) = selector.split_once('=') else {
        let names = fleet.clusters().map(|cluster| cluster.name().as_str());
        let error =
            || format!("no cluster is named {selector}{}", suggest_spelling(selector, names));
        return Ok(vec![fleet.get(selector).with_context(error)?.name().clone()]);
    };
    let indexes = [fleet.index().field(key), fleet.index().label(key)];
    let values: BTreeSet<_> = indexes.iter().flat_map(|index| index.values()).collect();
    ensure!(!values.is_empty(), "no cluster has the field or label {key}");
    let ids = indexes.iter().flat_map(|index| index.with(value));
    let names: Vec<_> = ids.map(|id| fleet.name(id)).collect();
    ensure!(!names.is_empty(), "no cluster has {selector}; found {}", join_truncated(8, values));
    Ok(names)
}
