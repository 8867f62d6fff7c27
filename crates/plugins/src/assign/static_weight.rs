use berth_api::Strategy;
use berth_engine::{Party, apportion, framework::*};

/// Divides replicas by `staticWeightList`, regardless of capacity.
pub struct StaticWeight;

impl Assign for StaticWeight {
    fn strategy(&self) -> Strategy {
        Strategy::StaticWeight
    }

    fn properties(&self) -> AssignmentProperties {
        let description = "divided by static weights";
        AssignmentProperties { description, uses_static_weights: true, ..Default::default() }
    }

    fn set_weights(&self, cycle: &Cycle, candidates: &mut [Candidate]) -> PluginResult {
        for entry in cycle.placement.static_weights() {
            let matching = cycle.fleet.find_matching(&entry.target_cluster);
            for candidate in candidates.iter_mut().filter(|c| matching.contains(c.id)) {
                candidate.weight = candidate.weight.max(entry.weight);
            }
        }
        default_to_equal_weights(candidates);
        Ok(())
    }

    fn assign(&self, _: &Cycle, replicas: u32, selected: &mut [Candidate]) -> PluginResult {
        default_to_equal_weights(selected);
        let has_preferred_cluster = selected.iter().any(|c| c.weight > 0 && !c.deprioritized);
        let to_party = |cluster: &Candidate| {
            let is_capped = cluster.deprioritized && has_preferred_cluster;
            let max_seats = if is_capped { cluster.current_replicas } else { replicas };
            Party::new(cluster, cluster.weight, max_seats)
        };
        let mut parties: Vec<_> = selected.iter().map(to_party).collect();
        apportion(replicas, &mut parties);
        selected.iter_mut().zip(parties).for_each(|(c, party)| c.assigned_replicas = party.seats);
        Ok(())
    }
}

fn default_to_equal_weights(candidates: &mut [Candidate]) {
    if candidates.iter().all(|candidate| candidate.weight == 0) {
        candidates.iter_mut().for_each(|candidate| candidate.weight = 1);
    }
}
