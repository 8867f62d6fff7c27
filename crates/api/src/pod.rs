use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    Name, NodeClaim, NodeSelector, ReplicaRequirements, ResourceList, Resources, Toleration,
};

/// The fields of a pod spec that determine which nodes it fits.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    /// Empty until the pod is bound.
    pub node_name: Name,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    overhead: Resources,
    resources: ResourceRequirements,
    node_selector: BTreeMap<Name, Name>,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
}

impl PodSpec {
    /// The effective request as kube-scheduler computes it, excluding the `pods` resource.
    pub fn request(&self) -> Resources {
        let mut total = self.sum_container_requests();
        let (mut sidecars, mut init_peak) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            let mut with_sidecars = container.resources.request();
            with_sidecars.add(&sidecars, 1);
            set_max(&mut init_peak, &with_sidecars);
            if container.restart_policy == "Always" {
                sidecars = with_sidecars;
            }
        }
        total.add(&sidecars, 1);
        set_max(&mut total, &init_peak);
        // A pod-level limit is the default request only if no container requests the resource.
        for (name, amount) in self.resources.request().iter() {
            if self.resources.requests.contains_key(name) || total.get(name) == 0 {
                total.set(name, amount);
            }
        }
        total.add(&self.overhead, 1);
        total
    }

    /// The `replicaRequirements` that Karmada writes into a binding. Karmada treats sidecars as
    /// ordinary init containers and ignores pod-level `resources`, so the result can be lower
    /// than [`request`](Self::request).
    pub fn replica_requirements(&self) -> ReplicaRequirements {
        let mut resource_request = self.sum_container_requests();
        for container in &self.init_containers {
            set_max(&mut resource_request, &container.resources.request());
        }
        resource_request.add(&self.overhead, 1);
        let claim = NodeClaim {
            node_selector: self.node_selector.clone(),
            hard_node_affinity: self.affinity.node_affinity.required.clone(),
            tolerations: self.tolerations.clone(),
        };
        let node_claim = (claim != NodeClaim::default()).then(|| claim.into());
        ReplicaRequirements { resource_request, node_claim, ..ReplicaRequirements::default() }
    }

    fn sum_container_requests(&self) -> Resources {
        let mut sum = Resources::default();
        self.containers.iter().for_each(|container| sum.add(&container.resources.request(), 1));
        sum
    }
}

fn set_max(amounts: &mut Resources, other: &Resources) {
    for (name, amount) in other.iter() {
        amounts.set(name, amount.max(amounts.get(name)));
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: ResourceRequirements,
    restart_policy: Name,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ResourceRequirements {
    requests: ResourceList,
    limits: ResourceList,
}

impl ResourceRequirements {
    /// A missing request defaults to the limit. The API server does this for pods, not templates.
    fn request(&self) -> Resources {
        self.limits.iter().chain(&self.requests).map(|(name, amount)| (name, *amount)).collect()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn container(cpu: u32) -> Value {
        json!({"resources": {"requests": {"cpu": cpu}}})
    }

    fn sidecar(cpu: u32) -> Value {
        json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": cpu}}})
    }

    /// Checks the requested CPU cores according to Kubernetes and to Karmada.
    #[track_caller]
    fn check(spec: Value, expected: [i64; 2]) {
        let spec: PodSpec = serde_json::from_value(spec).unwrap();
        let requests = [spec.request(), spec.replica_requirements().resource_request];
        assert_eq!(requests.map(|request| request.get("cpu") / 1000), expected);
    }

    #[test]
    fn request_is_max_of_init_peak_and_containers_with_sidecars() {
        let with_init = |init| json!({"containers": [container(2)], "initContainers": init});
        check(json!({"containers": [container(1), container(2)], "overhead": {"cpu": 1}}), [4, 4]);
        check(with_init(json!([container(5), container(4)])), [5, 5]);
        check(with_init(json!([sidecar(1)])), [3, 2]);
        check(with_init(json!([sidecar(1), container(4)])), [5, 4]);
        check(with_init(json!([container(4), sidecar(1)])), [4, 4]);
    }

    #[test]
    fn only_a_missing_request_defaults_to_the_limit() {
        let limited = json!({"resources": {"limits": {"cpu": 2}}});
        let zero = json!({"resources": {"limits": {"cpu": 8}, "requests": {"cpu": 0}}});
        check(json!({"containers": [limited, zero]}), [2, 2]);
    }

    #[test]
    fn pod_level_request_overrides_container_requests() {
        check(json!({"containers": [container(1)], "resources": {"requests": {"cpu": 3}}}), [3, 1]);
        check(json!({"containers": [container(1)], "resources": {"limits": {"cpu": 3}}}), [1, 1]);
    }
}
