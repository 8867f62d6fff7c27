use std::sync::Arc;

use berth_api::{
    Component, Name, ReplicaRequirements, Resources, Taint,
    bin_packing::{ComponentPacker, pack_sets},
};
use fixedbitset::IntoOnes;

use crate::{count::clamp_count, node_index::NodeIndex};

/// The input for building a [`NodeSet`]. A cordoned node must have the corresponding taint.
#[derive(Clone, Debug)]
pub struct NodeInfo<'a> {
    pub name: &'a Name,
    pub labels: &'a [(Name, Name)],
    pub taints: &'a [Taint],
    /// Allocatable minus requested, including the `pods` resource.
    pub available_resources: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeSet {
    pub(crate) index: Arc<NodeIndex>,
    /// Parallel to `index.names`.
    pub(crate) available: Vec<Resources>,
}

impl<'a> FromIterator<NodeInfo<'a>> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeInfo<'a>>>(nodes: I) -> Self {
        let mut nodes: Vec<_> = nodes.into_iter().collect();
        nodes.sort_by_key(|node| node.name);
        nodes.dedup_by_key(|node| node.name);
        let mut index = NodeIndex::default();
        for (node_index, node) in (0..).zip(&nodes) {
            index.names.push(node.name.clone());
            for (key, value) in node.labels {
                let values = index.labels.entry(key.clone()).or_default();
                values.entry(value.clone()).or_default().push(node_index);
            }
            for taint in node.taints.iter().filter(|taint| taint.prevents_scheduling()) {
                index.taints.entry(taint.clone()).or_default().push(node_index);
            }
        }
        let available = nodes.into_iter().map(|node| node.available_resources).collect();
        Self { index: index.into(), available }
    }
}

impl NodeSet {
    pub fn len(&self) -> usize {
        self.available.len()
    }

    pub fn is_empty(&self) -> bool {
        self.available.is_empty()
    }

    /// For applying pod changes without rebuilding the index.
    pub fn available_resources_mut(&mut self, name: &str) -> Option<&mut Resources> {
        self.available.get_mut(self.index.index_of(name)?)
    }

    pub fn max_available_replicas(&self, requirements: &ReplicaRequirements) -> u32 {
        let pod = requirements.resource_request.to_pod_request();
        let eligible = self.index.find_eligible(requirements.node_claim.as_deref());
        let counts = eligible.ones().map(|index| self.available[index].count_fitting(&pod));
        clamp_count(counts.fold(0, i64::saturating_add))
    }

    /// Packs first-fit, one component after another, over the nodes in name order.
    pub fn max_available_component_sets(&self, components: &[Component]) -> u32 {
        let mut packers = self.build_packers(components);
        clamp_count(pack_sets(&mut packers, &mut self.available.clone(), i64::MAX))
    }

    /// Subtracts as many pods of one set as fit.
    pub(crate) fn assume(&mut self, components: &[Component]) {
        for mut packer in self.build_packers(components) {
            packer.pack_one_set(&mut self.available);
        }
    }

    fn build_packers(&self, components: &[Component]) -> Vec<ComponentPacker<IntoOnes>> {
        let build_packer = |Component { replicas, replica_requirements: pod, .. }: &Component| {
            let nodes = self.index.find_eligible(pod.node_claim.as_deref()).into_ones();
            ComponentPacker::new(*replicas, pod.resource_request.to_pod_request(), nodes)
        };
        components.iter().filter(|component| component.replicas > 0).map(build_packer).collect()
    }
}
