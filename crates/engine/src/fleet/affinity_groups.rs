//! The clusters of the bindings in each workload affinity and anti-affinity group.

use berth_api::{Binding, Name, TargetCluster, Uid, WorkloadAffinityGroups};
use foldhash::HashMap;

use super::{cluster_set::ClusterSet, store::Fleet};

/// A group in `spec.workloadAffinityGroups`. Groups are namespaced.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AffinityGroup {
    namespace: Name,
    name: Name,
    is_anti_affinity: bool,
}

impl AffinityGroup {
    /// The binding's affinity or anti-affinity group, if it has one.
    pub fn new(Binding { metadata, spec, .. }: &Binding, is_anti_affinity: bool) -> Option<Self> {
        let WorkloadAffinityGroups { affinity_group, anti_affinity_group } =
            &spec.workload_affinity_groups;
        let name = if is_anti_affinity { anti_affinity_group } else { affinity_group };
        let namespace = (!name.is_empty()).then(|| metadata.namespace.clone())?;
        Some(Self { namespace, name: name.clone(), is_anti_affinity })
    }

    pub fn from_binding(binding: &Binding) -> impl Iterator<Item = Self> + use<> {
        Self::new(binding, false).into_iter().chain(Self::new(binding, true))
    }
}

/// One of a scheduled binding's groups, with the binding's sorted cluster names.
type Membership = (AffinityGroup, Vec<Name>);

#[derive(Clone, Debug, Default)]
pub struct AffinityGroupIndex {
    by_uid: HashMap<Uid, Vec<Membership>>,
    groups: HashMap<AffinityGroup, MemberCounts>,
}

#[derive(Clone, Debug, Default)]
struct MemberCounts {
    total: i32,
    by_cluster: HashMap<Name, i32>,
}

impl AffinityGroupIndex {
    /// Records the binding's current or `assumed` clusters. Returns the groups that changed.
    pub fn set(
        &mut self,
        binding: &Binding,
        assumed: Option<&[TargetCluster]>,
    ) -> Vec<AffinityGroup> {
        let memberships = AffinityGroup::from_binding(binding).filter_map(|group| {
            // Until the patch succeeds, anti-affinity also applies to the current clusters.
            let includes_current = group.is_anti_affinity || assumed.is_none();
            let current = binding.spec.clusters.iter().filter(|_| includes_current);
            let targets = current.chain(assumed.unwrap_or_default());
            let mut clusters: Vec<_> = targets.map(|target| target.name.clone()).collect();
            clusters.sort_unstable();
            clusters.dedup();
            (!clusters.is_empty()).then_some((group, clusters))
        });
        self.replace(&binding.metadata.uid, memberships.collect())
    }

    /// Returns the groups that changed.
    pub fn remove(&mut self, uid: &Uid) -> Vec<AffinityGroup> {
        self.replace(uid, Vec::new())
    }

    fn replace(&mut self, uid: &Uid, new: Vec<Membership>) -> Vec<AffinityGroup> {
        let old = self.by_uid.remove(uid).unwrap_or_default();
        let added = new.iter().filter(|entry| !old.contains(entry)).map(|entry| (entry, 1));
        let removed = old.iter().filter(|entry| !new.contains(entry)).map(|entry| (entry, -1));
        let mut changed = Vec::new();
        for ((group, clusters), delta) in added.chain(removed) {
            let counts = self.groups.entry(group.clone()).or_default();
            counts.total += delta;
            for cluster in clusters {
                *counts.by_cluster.entry(cluster.clone()).or_default() += delta;
            }
            counts.by_cluster.retain(|_, count| *count > 0);
            if counts.total == 0 {
                self.groups.remove(group);
            }
            changed.push(group.clone());
        }
        if !new.is_empty() {
            self.by_uid.insert(uid.clone(), new);
        }
        changed
    }

    /// See [`Cycle::find_group_clusters`](crate::Cycle::find_group_clusters), for the binding `uid`.
    pub(crate) fn find_clusters(
        &self,
        group: &AffinityGroup,
        uid: &Uid,
        fleet: &Fleet,
    ) -> Option<ClusterSet> {
        let counts = self.groups.get(group)?;
        let own = self.by_uid.get(uid).into_iter().flatten().find(|entry| entry.0 == *group);
        let is_own = |cluster| own.is_some_and(|own| own.1.binary_search(cluster).is_ok());
        let other_members = counts.total - i32::from(own.is_some());
        let min_members = if group.is_anti_affinity { 1 } else { other_members };
        let names = counts.by_cluster.iter().filter_map(|(cluster, count)| {
            (count - i32::from(is_own(cluster)) >= min_members).then_some(cluster)
        });
        (other_members > 0).then(|| fleet.find_by_names(names))
    }
}
