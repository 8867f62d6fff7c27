//! Detects where a binding's current clusters violate its placement.

use berth_api::{Name, Placement, TargetCluster};
use berth_engine::{Assignment, ClusterSet, ScheduleResult, ScheduleTriggers, SpreadViolation};

use self::Violation::*;
use crate::context::DeschedulingContext;

/// A reason to rebalance, most severe first. Drift of dynamic weights is not one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Violation {
    #[error("A current cluster no longer matches the placement")]
    AffinityMismatch,
    #[error("Replicas are in fewer groups than the spread constraints require")]
    TooFewSpreadGroups,
    #[error("An earlier affinity term or overflow tier can take replicas again")]
    OnFallbackClusters,
    #[error("Replicas are not divided according to the static weights")]
    StaticWeightMismatch,
}

pub(crate) struct ViolationDetector<'a> {
    context: &'a DeschedulingContext<'a>,
    placement: &'a Placement,
    /// The affinity term in use.
    term_index: usize,
    /// The clusters of each overflow tier of that term.
    tiers: Vec<ClusterSet>,
}

impl<'a> ViolationDetector<'a> {
    pub fn new(context: &'a DeschedulingContext, placement: &'a Placement) -> Self {
        let (fleet, status) = (context.snapshot.fleet, &context.binding.status);
        let term_index = find_term_index(placement, &status.scheduler_observing_affinity_name);
        let tiers = match placement.cluster_affinities.get(term_index) {
            Some(term) => term.tiers().map(|tier| fleet.find_matching(tier)).collect(),
            None => vec![fleet.find_matching(&placement.cluster_affinity)],
        };
        Self { context, placement, term_index, tiers }
    }

    fn find_tier(&self, target: &TargetCluster) -> Option<usize> {
        let fleet = self.context.snapshot.fleet;
        let id = fleet.id(&target.name)?;
        // The fields of a cluster with a decode error are no reason to move replicas out of it.
        let has_decode_error = fleet.cluster(id)?.decode_error.is_some();
        self.tiers.iter().position(|tier| has_decode_error || tier.contains(id))
    }

    /// Possible violations, most severe first. The checks are cheap, and spare most bindings a
    /// simulated reschedule.
    pub fn find_candidates(&self) -> Vec<Violation> {
        let DeschedulingContext { binding, engine, snapshot, .. } = *self.context;
        let tiers: Vec<_> =
            binding.spec.clusters.iter().map(|target| self.find_tier(target)).collect();
        let is_under_spread = !self.placement.spread_constraints.is_empty()
            && match engine.schedule(binding, ScheduleTriggers::default(), snapshot, &mut ()) {
                ScheduleResult::Scheduled(current) => has_too_few_groups(&current),
                _ => false,
            };
        let is_on_fallback = self.term_index > 0 || tiers.iter().any(|tier| *tier > Some(0));
        let is_weighted = engine.assignment_properties(self.placement).uses_static_weights;
        let checks = [
            (AffinityMismatch, tiers.contains(&None)),
            (TooFewSpreadGroups, is_under_spread),
            (OnFallbackClusters, is_on_fallback),
            (StaticWeightMismatch, is_weighted && binding.spec.has_replica_count()),
        ];
        checks.into_iter().filter_map(|(violation, applies)| applies.then_some(violation)).collect()
    }

    pub fn is_resolved_by(&self, violation: Violation, assignment: &Assignment) -> bool {
        let term_index = find_term_index(self.placement, &assignment.affinity_term);
        let is_same_term = term_index == self.term_index;
        match violation {
            AffinityMismatch => true,
            TooFewSpreadGroups => !has_too_few_groups(assignment),
            OnFallbackClusters if is_same_term => {
                self.replicas_by_tier(&assignment.clusters)
                    > self.replicas_by_tier(&self.context.binding.spec.clusters)
            }
            OnFallbackClusters => term_index < self.term_index,
            StaticWeightMismatch => is_same_term && assignment.spread_violations.is_empty(),
        }
    }

    fn replicas_by_tier(&self, targets: &[TargetCluster]) -> Vec<u64> {
        let mut replicas = vec![0; self.tiers.len()];
        for target in targets {
            if let Some(tier) = self.find_tier(target) {
                replicas[tier] += u64::from(target.replicas);
            }
        }
        replicas
    }
}

fn find_term_index(placement: &Placement, name: &Name) -> usize {
    placement.cluster_affinities.iter().position(|term| term.affinity_name == *name).unwrap_or(0)
}

fn has_too_few_groups(assignment: &Assignment) -> bool {
    let mut violations = assignment.spread_violations.iter();
    violations.any(|violation| matches!(violation, SpreadViolation::TooFewGroups { .. }))
}
