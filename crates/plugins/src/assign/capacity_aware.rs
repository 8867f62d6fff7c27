//! Unless the cycle is fresh, only the change in the replica count is assigned, so running replicas
//! do not move.

use std::cmp::{Ordering, Reverse};

use berth_api::Strategy;
use berth_engine::{Party, apportion, framework::*};
use itertools::Itertools;

/// Divides replicas in proportion to the clusters' available replicas.
pub struct CapacityAware {
    /// Whether to use as few clusters as possible (Aggregated), or all of them (DynamicWeight).
    pub aggregates: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum AssignmentMode {
    Fresh,
    ScaleUp,
    ScaleDown,
}

impl Assign for CapacityAware {
    fn name(&self) -> &'static str {
        if self.aggregates { "Aggregated" } else { "DynamicWeight" }
    }

    fn strategy(&self) -> Strategy {
        if self.aggregates { Strategy::Aggregated } else { Strategy::DynamicWeight }
    }

    fn properties(&self) -> AssignmentProperties {
        let description = match self.aggregates {
            true => "aggregated on as few clusters as possible",
            false => "divided by available replicas",
        };
        AssignmentProperties { description, is_capacity_aware: true, ..Default::default() }
    }

    fn assign(&self, cycle: &Cycle, replicas: u32, selected: &mut [Candidate]) -> PluginResult {
        let current = Candidate::sum(selected, |cluster| cluster.current_replicas);
        for cluster in selected.iter_mut() {
            cluster.assigned_replicas = if cycle.is_fresh { 0 } else { cluster.current_replicas };
        }
        let (mode, seats) = match current.cmp(&replicas.into()) {
            _ if cycle.is_fresh => (AssignmentMode::Fresh, replicas),
            Ordering::Less => (AssignmentMode::ScaleUp, replicas - current as u32),
            Ordering::Greater => (AssignmentMode::ScaleDown, replicas),
            Ordering::Equal => return Ok(()),
        };
        let is_scale_down = mode == AssignmentMode::ScaleDown;
        let mut parties = match is_scale_down {
            true => weigh_by_ready_replicas(cycle, current - u64::from(replicas), selected),
            false => weigh_by_available_replicas(seats, selected),
        };
        if self.aggregates {
            limit_seats(mode, seats, selected, &mut parties);
        }
        apportion(seats, &mut parties);
        for (cluster, party) in selected.iter_mut().zip(parties) {
            let kept = if is_scale_down { 0 } else { cluster.assigned_replicas };
            cluster.assigned_replicas = kept + party.seats;
        }
        Ok(())
    }
}

/// The parties for `added` replicas. Deprioritized clusters grow only after the others are full.
fn weigh_by_available_replicas(added: u32, selected: &[Candidate]) -> Vec<Party> {
    let count_preferred = |c: &Candidate| c.max_preferred_replicas() - c.assigned_replicas;
    let fits_preferred = Candidate::sum(selected, count_preferred) >= added.into();
    let to_party = |cluster: &Candidate| {
        let available = cluster.max_assignable_replicas() - cluster.assigned_replicas;
        let party = Party::new(cluster, available.into(), available);
        match fits_preferred {
            true => Party { max_seats: count_preferred(cluster), ..party },
            false => Party { seats: count_preferred(cluster), ..party },
        }
    };
    selected.iter().map(to_party).collect()
}

/// The parties for a scale-down: the current replicas, minus up to `excess` unready ones.
fn weigh_by_ready_replicas(cycle: &Cycle, excess: u64, selected: &[Candidate]) -> Vec<Party> {
    let count_unready = |cluster: &Candidate| {
        let target = &cycle.binding.spec.clusters[cluster.spec_index? as usize];
        let status = cycle.binding.status.aggregated_status_for(&target.name)?;
        status.replicas().map(|_| cluster.current_replicas.saturating_sub(status.ready_replicas()))
    };
    let to_party = |cluster, replicas: u32| Party::new(cluster, replicas.into(), replicas);
    let mut removals: Vec<_> =
        selected.iter().map(|c| to_party(c, count_unready(c).unwrap_or(0))).collect();
    apportion(excess.try_into().unwrap_or(u32::MAX), &mut removals);
    let clusters = selected.iter().zip(removals);
    clusters.map(|(c, removed)| to_party(c, c.current_replicas - removed.seats)).collect()
}

/// Lets only the shortest prefix of `parties`, in order of preference, grow to reach `seats`.
fn limit_seats(mode: AssignmentMode, seats: u32, selected: &[Candidate], parties: &mut [Party]) {
    let get_preference = |(index, (cluster, party)): (usize, (&Candidate, &Party))| {
        let keeps_replicas = mode == AssignmentMode::ScaleUp && cluster.current_replicas > 0;
        let spec_index = cluster.spec_index.filter(|_| mode == AssignmentMode::ScaleDown);
        (keeps_replicas, party.weight, Reverse((spec_index, cluster.rank(), index)))
    };
    let allocated: u64 = parties.iter().map(|party| u64::from(party.seats)).sum();
    let mut remaining = u64::from(seats).saturating_sub(allocated);
    let preferred: Vec<_> = (selected.iter().zip(&*parties).enumerate())
        .filter(|(_, (_, party))| party.max_seats > party.seats)
        .map(get_preference)
        // Each party in the prefix gains at least one seat.
        .k_largest_relaxed(parties.len().min(remaining as usize))
        .map(|(.., Reverse((.., index)))| (index, parties[index].max_seats))
        .collect();
    parties.iter_mut().for_each(|party| party.max_seats = party.seats);
    for (index, max_seats) in preferred {
        if remaining > 0 {
            remaining = remaining.saturating_sub((max_seats - parties[index].seats).into());
            parties[index].max_seats = max_seats;
        }
    }
}
