//! First-fit bin packing of component sets, in time that depends on the node count only.

use crate::Resources;

/// Packs the pods of one component. `N` yields the indexes of its eligible nodes, in order.
pub struct ComponentPacker<N> {
    pod_count: i64,
    pod_request: Resources,
    /// The first node that may still fit a pod. Capacity only decreases, so nodes are not revisited.
    node: Option<usize>,
    remaining_nodes: N,
}

impl<N: Iterator<Item = usize>> ComponentPacker<N> {
    pub fn new(pod_count: u32, pod_request: Resources, mut nodes: N) -> Self {
        let node = nodes.next();
        Self { pod_count: pod_count.into(), pod_request, node, remaining_nodes: nodes }
    }

    /// Subtracts as many of one set's pods as fit from `available`. Returns whether all fit.
    pub fn pack_one_set(&mut self, available: &mut [Resources]) -> bool {
        let mut remaining = self.pod_count;
        while let Some(node) = self.node {
            let packed = remaining.min(available[node].count_fitting(&self.pod_request));
            available[node].add(&self.pod_request, -packed);
            remaining -= packed;
            if remaining == 0 {
                return true;
            }
            self.node = self.remaining_nodes.next();
        }
        false
    }
}

/// Counts the complete sets that fit, stopping once the count reaches `limit`, which it may
/// exceed. Every packer must have at least one pod.
pub fn pack_sets<N: Iterator<Item = usize>>(
    packers: &mut [ComponentPacker<N>],
    available: &mut [Resources],
    limit: i64,
) -> i64 {
    let mut set_count = 0_i64;
    while set_count < limit && packers.iter_mut().all(|packer| packer.pack_one_set(available)) {
        // All further sets that fit on the packers' current nodes are packed in one batch.
        let count_fitting_sets = |node: usize| {
            let mut request = Resources::default();
            for packer in packers.iter().filter(|packer| packer.node == Some(node)) {
                request.add(&packer.pod_request, packer.pod_count);
            }
            available[node].count_fitting(&request)
        };
        let nodes = packers.iter().filter_map(|packer| packer.node);
        let batch_size = nodes.map(count_fitting_sets).min().unwrap_or(i64::MAX);
        for (node, packer) in packers.iter().filter_map(|packer| Some((packer.node?, packer))) {
            available[node].add(&packer.pod_request, -packer.pod_count * batch_size);
        }
        set_count = set_count.saturating_add(batch_size).saturating_add(1);
    }
    set_count
}
