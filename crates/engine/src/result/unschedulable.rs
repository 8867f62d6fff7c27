use std::{cmp::Reverse, fmt, mem};

use berth_api::{Name, hash_value};
use itertools::Itertools;

use crate::{Availability, Candidate, ClusterSet, Demand, Fleet, SelectionError};

const MAX_LISTED_CLUSTERS: usize = 3;

/// The failure of the first affinity term that has feasible clusters.
#[derive(Clone, Debug)]
pub struct Unschedulable {
    /// Empty for a placement without `clusterAffinities`.
    pub affinity_term: Name,
    pub error: SelectionError,
    /// The clusters with the most available replicas, if more capacity would resolve `error`.
    pub most_available: Vec<(Name, Availability)>,
    /// Covers all affinity terms. `None` if no amount of capacity would help.
    pub shortfall: Option<CapacityShortfall>,
}

/// A retry cannot succeed until `clusters` have gained capacity for `missing_replicas`.
#[derive(Clone, Debug)]
pub struct CapacityShortfall {
    pub demand: Demand,
    pub clusters: ClusterSet,
    pub missing_replicas: u64,
    pub used_estimator: bool,
}

impl Unschedulable {
    pub(crate) fn new(
        affinity_term: Name,
        error: SelectionError,
        candidates: &[Candidate],
        fleet: &Fleet,
        demand: &Demand,
    ) -> Self {
        let used_estimator = candidates.iter().any(|candidate| candidate.estimate.is_some());
        let shortfall = error.missing_replicas().map(|missing_replicas| CapacityShortfall {
            demand: demand.clone(),
            clusters: fleet.set_of(candidates.iter().map(|candidate| candidate.id)),
            // An estimate can rise by much more than the resource summary does.
            missing_replicas: if used_estimator { 1 } else { missing_replicas },
            used_estimator,
        });
        let listed = shortfall.as_ref().map(|_| find_most_available(candidates, fleet, demand));
        Self { affinity_term, error, most_available: listed.unwrap_or_default(), shortfall }
    }

    /// Keeps this error, with a shortfall that ends when either term could succeed.
    pub(crate) fn merge(mut self, other: Self) -> Self {
        match (&mut self.shortfall, other.shortfall) {
            (Some(shortfall), Some(other)) => {
                shortfall.clusters.union_with(&other.clusters);
                shortfall.missing_replicas = shortfall.missing_replicas.min(other.missing_replicas);
                shortfall.used_estimator |= other.used_estimator;
            }
            (Some(_), None) => {}
            (None, other) => self.shortfall = other,
        }
        self
    }

    /// A hash that is equal for results that differ only in numbers and `most_available`.
    pub fn error_kind(&self) -> u64 {
        let topology = self.error.topology().map(ToString::to_string);
        hash_value((&self.affinity_term, mem::discriminant(&self.error), topology))
    }

    /// The message without `most_available`.
    pub fn summary(&self) -> String {
        match self.affinity_term.as_str() {
            "" => format!("{}.", self.error),
            term => format!("Affinity term {term}: {}.", self.error),
        }
    }
}

impl fmt::Display for Unschedulable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.summary())?;
        if self.most_available.is_empty() {
            return Ok(());
        }
        let clusters = self.most_available.iter().format_with(", ", |(name, availability), f| {
            let Availability { available_replicas, limiting_factor, without_reservations } =
                availability;
            f(&format_args!("{available_replicas} on {name} ({limiting_factor}"))?;
            if without_reservations > available_replicas {
                f(&format_args!("; {without_reservations} without reservations"))?;
            }
            f(&")")
        });
        write!(f, " Most available: {clusters}.")
    }
}

fn find_most_available(
    candidates: &[Candidate],
    fleet: &Fleet,
    demand: &Demand,
) -> Vec<(Name, Availability)> {
    let get_availability = |c: &Candidate| fleet.availability(c.id, demand, c.estimate);
    // A cluster whose capacity is only reserved ranks above one that has none.
    let sort_key = |candidate: &Candidate| {
        let unreserved = match fleet.capacity(candidate.id).has_reservations() {
            true => get_availability(candidate).without_reservations,
            false => candidate.available_replicas,
        };
        (Reverse((candidate.available_replicas, unreserved)), candidate.name_order)
    };
    (candidates.iter().map(|candidate| (sort_key(candidate), candidate)))
        .k_smallest_by_key(MAX_LISTED_CLUSTERS, |(key, _)| *key)
        .map(|(_, candidate)| (fleet.name(candidate.id), get_availability(candidate)))
        .collect()
}
