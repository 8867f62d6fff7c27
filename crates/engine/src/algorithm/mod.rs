//! The scheduling cycle: its entry point, and the order in which affinity terms are tried.

mod attempt;
mod available_replicas;
mod current_placement;
mod request;

use std::panic::{AssertUnwindSafe, catch_unwind};

use berth_api::{Binding, Name, Placement};

use self::{
    attempt::try_affinity_term,
    current_placement::{find_covering_term, get_current_placement},
    request::ScheduleRequest,
};
use crate::{Demand, EngineOptions, Fleet, Observer, ScheduleTriggers, framework::*, result::*};

/// No more affinity terms are tried after this many searches have exhausted their step budget.
/// Each takes tens of milliseconds, and the next term has the same spread constraints.
const MAX_EXHAUSTED_SEARCHES: usize = 8;

pub struct Engine {
    pub plugins: Plugins,
    pub options: EngineOptions,
}

impl Engine {
    /// Schedules `binding`. If `triggers` show it to be up to date, returns its current placement.
    pub fn schedule(
        &self,
        binding: &Binding,
        triggers: ScheduleTriggers,
        snapshot: SchedulingSnapshot,
        observer: &mut dyn Observer,
    ) -> ScheduleResult {
        self.schedule_without(&[], binding, triggers, snapshot, observer)
    }

    /// Like [`Self::schedule`], as if `--plugins` disabled the filters named in `skipped_filters`.
    pub fn schedule_without(
        &self,
        skipped_filters: &[&str],
        binding: &Binding,
        triggers: ScheduleTriggers,
        snapshot: SchedulingSnapshot,
        observer: &mut dyn Observer,
    ) -> ScheduleResult {
        if let Some(error) = &binding.decode_error {
            return ScheduleResult::Error(SchedulerError::Decode((**error).clone()));
        }
        let (fleet, unconstrained) = (snapshot.fleet, Placement::default());
        let placement = binding.spec.placement.as_ref().map_or(&unconstrained, |raw| &raw.parsed);
        let run_cycle = || {
            let properties = self.assignment_properties(placement);
            if triggers.is_up_to_date() {
                let current = get_current_placement(binding, placement, properties, fleet);
                return Ok(ScheduleResult::Scheduled(current));
            }
            let request = ScheduleRequest {
                plugins: &self.plugins,
                skipped_filters,
                options: self.options,
                binding,
                placement,
                properties,
                triggers,
                snapshot,
                current_clusters: fleet.find_targets(&binding.spec.clusters),
                demand: Demand::from_binding(binding, &self.options),
            };
            try_affinity_terms(&request, observer)
        };
        // A cycle mutates no shared state, so a panic only affects its own binding.
        catch_unwind(AssertUnwindSafe(run_cycle))
            .unwrap_or(Err(SchedulerError::Panic { plugin: None }))
            .unwrap_or_else(ScheduleResult::Error)
    }

    /// The properties of the plugin that assigns replicas for `placement`.
    pub fn assignment_properties(&self, placement: &Placement) -> AssignmentProperties {
        self.plugins.find_assigner(placement).map(|plugin| plugin.properties()).unwrap_or_default()
    }

    /// Whether a cluster's change can affect a binding with `placement`. `versions` are fleets of
    /// that cluster alone, before and after.
    pub fn requeues_on_cluster_change(&self, placement: &Placement, versions: &[Fleet; 2]) -> bool {
        self.plugins.filters.iter().all(|f| f.requeues_on_cluster_change(placement, versions))
    }

    /// Whether moving a member of a workload affinity group can affect the other members.
    pub fn requeues_on_affinity_group_change(&self) -> bool {
        self.plugins.filters.iter().any(|filter| filter.requeues_on_affinity_group_change())
    }
}

fn try_affinity_terms(
    request: &ScheduleRequest,
    observer: &mut dyn Observer,
) -> Result<ScheduleResult, SchedulerError> {
    let (earlier, later) = request.placement.cluster_affinities.split_at(find_first_term(request));
    let (mut result, keeps_current_cluster) = try_affinity_term(request, later.first(), observer)?;
    // Returning to an earlier term would move replicas that run where the policy allows.
    let earlier = if keeps_current_cluster { &[] } else { earlier };
    let mut exhausted_searches = usize::from(result.is_budget_exhausted());
    for term in later.iter().skip(1).chain(earlier) {
        let is_scheduled = matches!(result, ScheduleResult::Scheduled(_));
        if is_scheduled || exhausted_searches >= MAX_EXHAUSTED_SEARCHES {
            break;
        }
        let (next, _) = try_affinity_term(request, Some(term), observer)?;
        exhausted_searches += usize::from(next.is_budget_exhausted());
        result = match (result, next) {
            (ScheduleResult::Unschedulable(first), ScheduleResult::Unschedulable(next)) => {
                ScheduleResult::Unschedulable(first.merge(next))
            }
            (first, ScheduleResult::NoClusterFit(_)) => first,
            (_, next) => next,
        };
    }
    Ok(result)
}

/// The index of the affinity term to try first.
fn find_first_term(request: &ScheduleRequest) -> usize {
    let ScheduleRequest { binding, placement, triggers, snapshot, .. } = *request;
    let terms = &placement.cluster_affinities;
    let find_index = |name: &Name| terms.iter().position(|term| term.affinity_name == *name);
    match find_index(&binding.status.scheduler_observing_affinity_name) {
        _ if triggers.is_fresh() || terms.is_empty() => 0,
        None if triggers.is_reevaluation() => {
            find_index(&find_covering_term(binding, placement, snapshot.fleet)).unwrap_or(0)
        }
        index => index.unwrap_or(0),
    }
}
