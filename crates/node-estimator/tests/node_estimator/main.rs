#![cfg(test)]

mod estimation;
mod report;

use std::collections::BTreeMap;

use berth_api::{Name, ObjectReference, Taint};
use berth_node_estimator::{MemberSnapshot, NodeInfo, NodeSet, Quota, WorkloadKey};
use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn decode<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

fn seeded_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Each node has a `name`, `available` resources, and optionally `labels` and `taints`.
fn build_nodes(nodes: impl IntoIterator<Item = Value>) -> NodeSet {
    let decode_node = |mut node: Value| {
        let labels: Option<BTreeMap<Name, Name>> = decode(node["labels"].take());
        let taints: Option<Vec<Taint>> = decode(node["taints"].take());
        let labels = Vec::from_iter(labels.unwrap_or_default());
        (decode::<Name>(node["name"].take()), labels, taints.unwrap_or_default(), node)
    };
    let nodes: Vec<_> = nodes.into_iter().map(decode_node).collect();
    NodeSet::from_iter(nodes.iter().map(|(name, labels, taints, node)| {
        let available_resources = decode(node["available"].clone());
        NodeInfo { name, labels, taints, available_resources }
    }))
}

fn build_quota(scopes: Value, hard: Value, used: Value) -> (Name, Quota) {
    ("shop".into(), Quota::new(decode(scopes), &decode(hard), &decode(used)))
}

fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn web_deployment() -> ObjectReference {
    let [kind, namespace, name] = ["Deployment", "shop", "web"].map(Name::new);
    ObjectReference { api_version: "apps/v1".into(), kind, namespace, name, ..Default::default() }
}

/// CPU counts are distinct powers of two, so a count of 1-CPU replicas identifies the nodes used.
fn build_snapshot() -> MemberSnapshot {
    let resources = |cpu| json!({"cpu": cpu, "memory": "64Gi", "pods": 110});
    let taint = |effect| json!([{"key": "gpu", "value": "a100", "effect": effect}]);
    let nodes = build_nodes([
        json!({"name": "a", "available": resources(1), "labels": {"disk": "ssd", "generation": "7"}}),
        json!({"name": "b", "available": resources(2), "labels": {"disk": "hdd", "generation": "10"}}),
        json!({"name": "c", "available": resources(4), "taints": taint("PreferNoSchedule")}),
        json!({"name": "d", "available": {"cpu": 8, "pods": 9, "nvidia.com/gpu": 4},
               "labels": {"disk": "ssd"}, "taints": taint("NoSchedule")}),
    ]);
    let scopes = json!([{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]);
    let quota = build_quota(scopes, json!({"requests.cpu": 5}), json!({"requests.cpu": 2}));
    let ObjectReference { kind, namespace, name, .. } = web_deployment();
    let workload = WorkloadKey::new("apps/v1beta2", &kind, &namespace, &name);
    let unschedulable_pods =
        [100, 0].map(|second| (workload.clone(), timestamp(second))).into_iter().collect();
    MemberSnapshot { nodes, quotas: [quota].into_iter().collect(), unschedulable_pods }
}
