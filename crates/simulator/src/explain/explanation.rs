//! Assembles an explanation from a traced scheduling cycle.

use std::collections::BTreeSet;

use anyhow::Context;
use berth_api::{Binding, Condition, Name, Placement, ScheduledReason::*};
use berth_engine::ScheduleResult;
use jiff::Timestamp;
use serde::Serialize;

use super::{
    clusters::{ClusterEvaluation, evaluate_clusters},
    descheduling::explain_descheduling,
    suggestions::find_suggestions,
    trace::{CycleTrace, TracedCycle},
};
use crate::{
    CapacitySources, ResultReason, Simulator, WorkloadResult,
    lint::{lint_placement, lint_selection},
    scheduler::SimulatedScheduler,
    text::*,
};

const MAX_NAMED_CLUSTERS: usize = 4;
const PENDING_BINDING_NOTE: &str = "A policy selects it, but it has no binding yet. karmada-controller-manager creates bindings; see its log and the object's events.";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub summary: String,
    #[serde(flatten)]
    pub result: WorkloadResult,
    /// The stored `Scheduled` condition. A hypothetical workload has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    /// The replicas, their requests, and how they are assigned.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub demand: String,
    /// The affinity term that `fleet` was evaluated for.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub fleet_affinity_name: Name,
    pub fleet: Vec<ClusterEvaluation>,
    pub affinity_terms: Vec<AffinityTermResult>,
    /// Changes that would make the workload fit.
    pub suggestions: Vec<String>,
    /// Probable misconfigurations of the placement.
    pub warnings: Vec<String>,
    /// Pending evictions, reschedules and descheduler actions, and warnings about the input.
    pub notes: Vec<String>,
    pub capacity_sources: CapacitySources,
    /// Whether this describes a server's state, unchanged by files and flags.
    #[serde(skip)]
    pub is_live: bool,
}

#[derive(Serialize)]
pub struct AffinityTermResult {
    pub name: Name,
    /// `None` if the term was not tried.
    pub reason: Option<ResultReason>,
    pub message: String,
}

impl Explanation {
    /// Explains the workload that `InputSnapshot::select_single_workload` selected.
    pub fn new(mut simulator: Simulator) -> anyhow::Result<Self> {
        let workload = simulator.workloads.iter().find(|workload| workload.is_shown);
        let binding = simulator.scheduler.get_binding(workload.and_then(|w| w.binding_index));
        // Linting comes first, so that a removed cluster is not reported as a misspelled one.
        let warnings = binding.map_or_default(|b| lint_placement(b, &simulator.scheduler));
        let mut this = Self::default();
        let results =
            simulator.run(&mut |scheduler, binding| this = trace_cycle(binding, scheduler));
        let (index, result) = results.into_iter().next().context("no workload is selected")?;

        let Simulator { scheduler, workloads, removed_clusters, .. } = simulator;
        let is_hypothetical = workloads[index].is_hypothetical || !removed_clusters.is_empty();
        let is_live = !is_hypothetical && scheduler.sources.server.is_some();
        this.warnings.splice(..0, warnings);
        this.notes.extend(simulator.warnings);
        let is_binding_pending = is_live && workloads[index].is_new;
        this.notes.extend(is_binding_pending.then(|| PENDING_BINDING_NOTE.into()));
        this.condition.take_if(|_| is_hypothetical);
        this.summary = summarize(&result, is_live, &removed_clusters);
        Ok(Self { result, is_live, capacity_sources: scheduler.count_capacity_sources(), ..this })
    }
}

fn summarize(result: &WorkloadResult, is_live: bool, removed_clusters: &BTreeSet<Name>) -> String {
    let WorkloadResult { short_message: message, trigger, .. } = result;
    let targets = format_targets(MAX_NAMED_CLUSTERS, &result.clusters);
    let verb = if is_live { "should" } else { "would" };
    let is_unchanged = !result.changes_clusters();
    let predicate = match result.reason {
        ResultReason::NoBinding(_) => format!("is not propagated. {message}"),
        ResultReason::Ignored => format!("is ignored by the scheduler. {message}"),
        ResultReason::Condition(SchedulerError) => format!("cannot be scheduled. {message}"),
        _ if !result.overcommitted.is_empty() => {
            let overcommitted = result.format_overcommitted();
            format!("{verb} be scheduled to {targets}, but does not fit: {overcommitted}")
        }
        _ if !result.is_scheduled() => format!("does not fit. {}", result.format_failure()),
        _ if is_unchanged && removed_clusters.is_empty() => {
            format!("is up to date on {targets}.{message}")
        }
        _ if is_unchanged => format!("would stay on {targets}.{message}"),
        _ if result.before.is_empty() => format!("{verb} be scheduled to {targets}.{message}"),
        _ => format!("{verb} be rescheduled to {targets}: {trigger}.{message}"),
    };
    format_summary(removed_clusters, format!("{} {predicate}", format_full_name(&result.resource)))
}

/// Fills the fields that depend on the state at the moment when `binding` is scheduled.
fn trace_cycle(binding: &Binding, scheduler: &SimulatedScheduler) -> Explanation {
    let mut trace = CycleTrace::default();
    let (result, _) = scheduler.simulate(binding, &mut trace);
    let condition = binding.status.scheduled_condition().cloned();
    let mut explanation = Explanation { condition, ..Explanation::default() };
    let placement = match (&binding.spec.placement, &result.reason) {
        (Some(raw), &ResultReason::Condition(reason)) if reason != SchedulerError => &raw.parsed,
        _ => return explanation,
    };
    let cycle = TracedCycle { binding, result: &result, trace: &trace, scheduler };
    explanation.affinity_terms = list_term_results(placement, cycle);
    explanation.suggestions = find_suggestions(cycle);
    explanation.notes = list_notes(cycle);
    if let Some(replicas) = result.replicas {
        let requests = parenthesize("each requests ", format_resources(&result.unit_resources));
        let strategy = scheduler.config.engine.assignment_properties(placement).description;
        explanation.demand = format!("{}{requests}, {strategy}", pluralize(replicas, "replica"));
    }

    let (mut forced_trace, mut current_term) = (CycleTrace::default(), trace.find_decisive_term());
    if trace.terms.is_empty() {
        // No filter runs for an up-to-date binding, so run a cycle as if its placement had changed.
        let mut changed = binding.clone();
        changed.metadata.annotations = None;
        scheduler.run_cycle(&changed, scheduler.get_triggers(&changed), &[], &mut forced_trace);
        current_term = forced_trace.find_term(&result.affinity_name);
    }
    if let Some(term) = current_term.or(forced_trace.find_decisive_term()) {
        let selected = scheduler.fleet().set_of(term.selected.iter().copied());
        explanation.warnings = lint_selection(binding, &selected, scheduler);
        explanation.fleet = evaluate_clusters(term, cycle);
        explanation.fleet_affinity_name = term.name.clone();
    }
    explanation
}

fn list_term_results(placement: &Placement, cycle: TracedCycle) -> Vec<AffinityTermResult> {
    let TracedCycle { result, trace, .. } = cycle;
    let mut terms: Vec<AffinityTermResult> = Vec::new();
    for name in placement.cluster_affinities.iter().map(|term| term.affinity_name.clone()) {
        let (reason, message) = match trace.find_term(&name).map(|term| &term.result) {
            _ if result.is_scheduled() && name == result.affinity_name => {
                (Some(Success), "In use.".into())
            }
            Some(ScheduleResult::Unschedulable(unschedulable)) => {
                (Some(Unschedulable), format!("{}.", unschedulable.error))
            }
            Some(other) => (Some(other.reason()), other.to_string()),
            None if terms.iter().all(|term| term.reason.is_none()) => {
                (None, "Not tried; only a reschedule returns to an earlier term.".into())
            }
            None => (None, "Not needed.".into()),
        };
        let reason = reason.map(ResultReason::Condition);
        terms.push(AffinityTermResult { name, reason, message });
    }
    terms
}

fn list_notes(TracedCycle { binding, result, scheduler, .. }: TracedCycle) -> Vec<String> {
    let (tasks, mut notes) = (&binding.spec.graceful_eviction_tasks, Vec::new());
    if !tasks.is_empty() {
        let names = join_truncated(3, tasks.iter().map(|task| &task.from_cluster));
        notes.push(format!("It is being evicted from {names}, and runs there until that ends."));
    }
    if let Some(time) = binding.pending_trigger().filter(|&time| time > scheduler.now.time) {
        notes.push(format!("A reschedule is due at {time:.0}."));
    }
    let was_scheduled = binding.status.last_scheduled_time.is_some();
    if was_scheduled && result.is_scheduled() && !result.changes_clusters() {
        let mut triggered = binding.clone();
        triggered.status.last_scheduled_time = Some(Timestamp::UNIX_EPOCH);
        triggered.spec.reschedule_triggered_at = Some(scheduler.now.time);
        let (fresh, _) = scheduler.simulate(&triggered, &mut ());
        if fresh.is_scheduled() && fresh.changes_clusters() {
            let targets = format_targets(MAX_NAMED_CLUSTERS, &fresh.clusters);
            notes.push(format!("Triggering a reschedule would move it to {targets}."));
        }
    }
    notes.extend(explain_descheduling(binding, scheduler));
    notes
}
