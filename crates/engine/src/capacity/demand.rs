use berth_api::{Binding, Component, Resources, SpreadBy, hash_value};

use crate::EngineOptions;

/// What one replica of a binding, or one whole set of its components, requests from a cluster.
#[derive(Clone, Debug)]
pub struct Demand {
    pub(crate) unit_resources: Resources,
    pub(super) kind: DemandKind,
    pub(super) uses_resource_models: bool,
    requirements_hash: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum DemandKind {
    /// No replicas and no components, so every cluster's capacity is unlimited.
    NoPods,
    Replica,
    /// Each component's pod count and request per pod.
    ComponentSet(Vec<(u32, Resources)>),
}

impl Demand {
    pub fn from_binding(binding: &Binding, options: &EngineOptions) -> Self {
        let spec = &binding.spec;
        let requirements = spec.replica_requirements.as_ref();
        let is_set = options.component_sets && is_single_cluster_set(binding);
        let (request, kind) = if is_set {
            let get_pods = |Component { replicas, replica_requirements, .. }: &_| {
                (*replicas, replica_requirements.resource_request.to_pod_request())
            };
            let components: Vec<_> = spec.components.iter().map(get_pods).collect();
            let mut sum = Resources::default();
            components.iter().for_each(|(pod_count, pod)| sum.add(pod, (*pod_count).into()));
            (sum, DemandKind::ComponentSet(components))
        } else {
            // A workload that is scaled to zero still reserves this for each current replica.
            let request = requirements.map(|r| r.resource_request.clone()).unwrap_or_default();
            let has_pods = spec.replicas > 0 || !spec.components.is_empty();
            (request, if has_pods { DemandKind::Replica } else { DemandKind::NoPods })
        };
        // Components have no namespace field, and resource quotas depend on the namespace.
        let set_key = is_set.then_some((&spec.components, &spec.resource.namespace));
        Self {
            requirements_hash: hash_value((&kind, requirements, set_key)),
            unit_resources: request.to_pod_request(),
            kind,
            uses_resource_models: options.resource_models && (requirements.is_some() || is_set),
        }
    }

    /// Equal for bindings with the same requirements.
    pub fn requirements_hash(&self) -> u64 {
        self.requirements_hash
    }

    /// The total request of one replica or set, including the `pods` resource.
    pub fn unit_resources(&self) -> &Resources {
        &self.unit_resources
    }

    pub fn is_component_set(&self) -> bool {
        matches!(self.kind, DemandKind::ComponentSet(_))
    }

    /// A component set is stored with `replicas: 0`, and counts as one.
    pub(crate) fn normalize_replicas(&self, replicas: u32) -> u32 {
        if self.is_component_set() { replicas.max(1) } else { replicas }
    }
}

/// Whether the binding has components, and its placement selects exactly one cluster.
fn is_single_cluster_set(binding: &Binding) -> bool {
    let mut constraints = binding.spec.placement.iter().flat_map(|p| &p.parsed.spread_constraints);
    !binding.spec.components.is_empty()
        && constraints.any(|c| c.by == SpreadBy::Cluster && (c.min_groups, c.max_groups) == (1, 1))
}
