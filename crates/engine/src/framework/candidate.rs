use crate::ClusterId;

/// A feasible cluster's state during one cycle.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    pub id: ClusterId,
    /// 0 for the affinity term's own clusters, then 1, 2, … for its overflow tiers.
    pub tier: u32,
    pub score: i64,
    /// How many more replicas fit. Where that cannot change the result it may be zero or an upper
    /// bound; [`Fleet::availability`](crate::Fleet::availability) is always exact.
    pub available_replicas: u32,
    /// The estimator's response, if one was queried.
    pub estimate: Option<u32>,
    pub current_replicas: u32,
    /// The static weight, or else [`Self::max_assignable_replicas`].
    pub weight: u64,
    /// The index in `spec.clusters`.
    pub spec_index: Option<u32>,
    /// Gets more replicas only if no other cluster can: a filter passed it only for being in
    /// `spec.clusters`, or the binding's pods have been unschedulable there.
    pub deprioritized: bool,
    /// The output of the assignment plugin.
    pub assigned_replicas: u32,
    pub(crate) has_decode_error: bool,
    pub(crate) name_order: u32,
    pub(crate) tie_breaker: u64,
}

impl Candidate {
    /// Whether the cluster is in `spec.clusters`.
    pub fn is_current(&self) -> bool {
        self.spec_index.is_some()
    }

    pub fn max_assignable_replicas(&self) -> u32 {
        self.available_replicas.saturating_add(self.current_replicas)
    }

    /// The limit as long as no deprioritized cluster has to grow.
    pub fn max_preferred_replicas(&self) -> u32 {
        if self.deprioritized { self.current_replicas } else { self.max_assignable_replicas() }
    }

    /// Lower is better. `!` reverses the order of a field, as a radix sort takes no `Reverse`.
    pub fn rank(&self) -> (u32, i64, u64, u32) {
        (self.tier, !self.score, !self.weight, self.name_order)
    }

    /// Sums one replica count of each candidate, without overflow.
    pub fn sum(candidates: &[Self], get_replicas: impl Fn(&Self) -> u32) -> u64 {
        candidates.iter().map(|candidate| u64::from(get_replicas(candidate))).sum()
    }
}
