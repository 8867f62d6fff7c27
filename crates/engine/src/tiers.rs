use crate::{Assign, Candidate, Cycle, PluginResult};

/// Sets `assigned_replicas`, filling each overflow tier before the next. Reorders `selected`.
pub fn fill_tiers(plugin: &dyn Assign, cycle: &Cycle, selected: &mut [Candidate]) -> PluginResult {
    let (mut remaining, properties) = (cycle.binding.spec.replicas, plugin.properties());
    let is_single_tier = selected.iter().all(|c| c.tier == 0 && !c.has_decode_error);
    if properties.duplicates_replicas || is_single_tier {
        return plugin.assign(cycle, remaining, selected);
    }

    // With few distinct keys, the sort takes linear time.
    selected.sort_unstable_by_key(|c| {
        (!c.has_decode_error, c.tier, c.has_decode_error.then_some(c.name_order))
    });
    let (undecodable, decoded) =
        selected.split_at_mut(selected.partition_point(|c| c.has_decode_error));
    for cluster in undecodable {
        cluster.assigned_replicas = take_up_to(&mut remaining, cluster.current_replicas.into());
    }
    if !properties.is_capacity_aware {
        return plugin.assign(cycle, remaining, decoded);
    }

    // All tiers fill before a deprioritized cluster in any of them grows.
    let mut excess = remaining;
    remaining = take_up_to(&mut excess, Candidate::sum(decoded, Candidate::max_preferred_replicas));
    for tier in decoded.chunk_by_mut(|a, b| a.tier == b.tier) {
        let preferred = Candidate::sum(tier, Candidate::max_preferred_replicas);
        let extra = Candidate::sum(tier, Candidate::max_assignable_replicas) - preferred;
        let replicas = take_up_to(&mut remaining, preferred) + take_up_to(&mut excess, extra);
        plugin.assign(cycle, replicas, tier)?;
    }
    Ok(())
}

/// Subtracts at most `limit` from `remaining`, and returns the amount subtracted.
fn take_up_to(remaining: &mut u32, limit: u64) -> u32 {
    let taken = limit.min((*remaining).into()) as u32;
    *remaining -= taken;
    taken
}
