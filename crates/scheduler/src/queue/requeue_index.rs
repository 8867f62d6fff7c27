//! Parked bindings, indexed by the changes that could alter their result.
//!
//! A binding is parked if it is unschedulable or is rescheduled on cluster changes. Queueing it
//! removes it from here, and its next cycle parks it again.

use std::sync::Arc;

use berth_api::{Binding, Placement, RawPlacement, Uid};
use berth_engine::{AffinityGroup, CapacityShortfall, ClusterId, ClusterSet, Demand};
use foldhash::{HashMap, HashSet};

#[derive(Default)]
pub struct RequeueIndex {
    by_uid: HashMap<Uid, ParkedBinding>,
    by_affinity_group: HashMap<AffinityGroup, HashSet<Uid>>,
    by_requirements_hash: HashMap<u64, DemandShortfalls>,
}

struct ParkedBinding {
    placement: Arc<RawPlacement>,
    affinity_groups: Box<[AffinityGroup]>,
    requirements_hash: Option<u64>,
}

/// The bindings that lack capacity for the same demand.
struct DemandShortfalls {
    demand: Demand,
    /// Each binding's feasible clusters, and the number of replicas that those have yet to gain.
    bindings: HashMap<Uid, (ClusterSet, u64)>,
}

impl RequeueIndex {
    pub fn park(&mut self, binding: &Binding, shortfall: Option<&CapacityShortfall>) {
        let Some(placement) = binding.spec.placement.clone() else { return };
        let uid = &binding.metadata.uid;
        let affinity_groups: Box<[_]> = AffinityGroup::from_binding(binding).collect();
        for group in &affinity_groups {
            self.by_affinity_group.entry(group.clone()).or_default().insert(uid.clone());
        }
        if let Some(CapacityShortfall { demand, clusters, missing_replicas, .. }) = shortfall {
            let new = || DemandShortfalls { demand: demand.clone(), bindings: HashMap::default() };
            let entry = self.by_requirements_hash.entry(demand.requirements_hash());
            let bindings = &mut entry.or_insert_with(new).bindings;
            bindings.insert(uid.clone(), (clusters.clone(), *missing_replicas));
        }
        let requirements_hash = shortfall.map(|shortfall| shortfall.demand.requirements_hash());
        let parked = ParkedBinding { placement, affinity_groups, requirements_hash };
        self.by_uid.insert(uid.clone(), parked);
    }

    pub fn remove(&mut self, uid: &Uid) {
        let Some(parked) = self.by_uid.remove(uid) else { return };
        for group in &parked.affinity_groups {
            let members = self.by_affinity_group.get_mut(group);
            if members.is_some_and(|uids| uids.remove(uid) && uids.is_empty()) {
                self.by_affinity_group.remove(group);
            }
        }
        if let Some(hash) = parked.requirements_hash
            && let Some(shortfalls) = self.by_requirements_hash.get_mut(&hash)
            && shortfalls.bindings.remove(uid).is_some()
            && shortfalls.bindings.is_empty()
        {
            self.by_requirements_hash.remove(&hash);
        }
    }

    /// Calls `is_affected` once for each distinct placement.
    pub fn find_by_placement(&self, is_affected: impl Fn(&Placement) -> bool) -> Vec<Uid> {
        let mut memo = HashMap::default();
        let affected = self.by_uid.iter().filter(|(_, ParkedBinding { placement, .. })| {
            *memo.entry(Arc::as_ptr(placement)).or_insert_with(|| is_affected(&placement.parsed))
        });
        affected.map(|(uid, _)| uid.clone()).collect()
    }

    pub fn find_by_affinity_groups(&self, groups: &[AffinityGroup]) -> Vec<Uid> {
        let members = groups.iter().filter_map(|group| self.by_affinity_group.get(group));
        members.flatten().cloned().collect()
    }

    /// The bindings that lack capacity in `cluster`. Calls `has_gained` once for each demand, with
    /// one of its bindings.
    pub fn find_by_cluster(
        &self,
        cluster: ClusterId,
        has_gained: impl Fn(&Uid, &Demand) -> bool,
    ) -> Vec<Uid> {
        let mut found = Vec::new();
        for DemandShortfalls { demand, bindings } in self.by_requirements_hash.values() {
            let feasible = bindings.iter().filter(|(_, (clusters, _))| clusters.contains(cluster));
            let mut uids = feasible.map(|(uid, _)| uid).peekable();
            if uids.peek().is_some_and(|uid| has_gained(uid, demand)) {
                found.extend(uids.cloned());
            }
        }
        found
    }

    /// Subtracts the replicas that clusters have gained for each demand from its shortfalls.
    /// Returns the bindings that have none left, each with its requirements hash.
    pub fn apply_gains(
        &mut self,
        count_gains: impl Fn(&Demand) -> Vec<(ClusterId, u32)>,
    ) -> Vec<(u64, Uid)> {
        let mut satisfied = Vec::new();
        for (hash, DemandShortfalls { demand, bindings }) in &mut self.by_requirements_hash {
            let mut gains = count_gains(demand);
            gains.retain(|(_, replicas)| *replicas > 0);
            if gains.is_empty() {
                continue;
            }
            for (uid, (clusters, missing)) in bindings {
                let usable = gains.iter().filter(|(id, _)| clusters.contains(*id));
                *missing = missing.saturating_sub(usable.map(|&(_, gain)| u64::from(gain)).sum());
                if *missing == 0 {
                    satisfied.push((*hash, uid.clone()));
                }
            }
        }
        satisfied
    }
}
