use std::time::Duration;

use berth_api::{Component, Resources};
use berth_node_estimator::{Quotas, UNLIMITED};
use proptest::{collection::vec, prelude::*};

use crate::*;

fn build_component(replicas: u32, requirements: Value) -> Component {
    decode(json!({"replicas": replicas, "replicaRequirements": requirements}))
}

#[test]
fn replicas_are_counted_per_node() {
    for (request, expected) in [
        (json!({"cpu": "1500m"}), 1 + 2),
        (json!({"memory": "40Gi"}), 3),
        (json!({"example.com/fpga": 1}), 0),
        (json!({}), 330),
        (json!({"cpu": -1}), 330),
    ] {
        let requirements = decode(json!({"resourceRequest": request}));
        assert_eq!(build_snapshot().max_available_replicas(&requirements), expected, "{request}");
    }
}

#[test]
fn node_claim_matches_nodes_as_in_kubernetes() {
    let label = |key, operator, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
    let terms = |terms: Value| json!({"hardNodeAffinity": {"nodeSelectorTerms": terms}});
    let all_of = |requirements: &[Value]| terms(json!([{"matchExpressions": requirements}]));
    let by_name = |operator| json!({"matchFields": [label("metadata.name", operator, &["c"])]});
    let on_ssd = json!({"matchExpressions": [label("disk", "In", &["ssd"])]});
    for (claim, eligible) in [
        (json!({}), "abc"),
        (json!({"tolerations": [{"key": "gpu", "value": "a100"}]}), "abcd"),
        (json!({"tolerations": [{"key": "gpu", "value": "t4"}]}), "abc"),
        (json!({"nodeSelector": {"disk": "ssd"}, "tolerations": [{"operator": "Exists"}]}), "ad"),
        (json!({"nodeSelector": {"disk": "ssd", "generation": "10"}}), ""),
        (all_of(&[label("disk", "In", &["ssd", "hdd"])]), "ab"),
        (all_of(&[label("disk", "NotIn", &["ssd"])]), "bc"),
        (all_of(&[label("disk", "DoesNotExist", &[])]), "c"),
        (all_of(&[label("generation", "Gt", &["7"])]), "b"),
        (all_of(&[label("disk", "Exists", &[]), label("generation", "Lt", &["10"])]), "a"),
        (all_of(&[label("disk", "Exists", &[]), label("generation", "Lt", &["ten"])]), ""),
        (all_of(&[label("disk", "NotIn", &[])]), ""),
        (all_of(&[]), ""),
        (terms(json!([by_name("NotIn")])), "ab"),
        (terms(json!([by_name("In"), on_ssd])), "ac"),
    ] {
        let requirements = decode(json!({"resourceRequest": {"cpu": 1}, "nodeClaim": claim}));
        let expected: u32 = eligible.bytes().map(|node| 1 << (node - b'a')).sum();
        assert_eq!(build_snapshot().max_available_replicas(&requirements), expected, "{claim}");
    }
}

#[test]
fn each_component_uses_its_own_node_claim() {
    let on_gpus = json!({"resourceRequest": {"nvidia.com/gpu": 1}, "nodeClaim": {"tolerations": [{"operator": "Exists"}]}});
    let head = build_component(1, json!({"resourceRequest": {"cpu": 2}}));
    let count_sets = |set: &[Component]| build_snapshot().max_available_component_sets("", set);
    assert_eq!(count_sets(&[head.clone(), build_component(2, on_gpus.clone())]), 2);
    assert_eq!(count_sets(&[head, build_component(0, on_gpus)]), 3);
    assert_eq!(count_sets(&[]), UNLIMITED);
}

#[test]
fn unbounded_capacity_is_counted_without_iterating() {
    let nodes =
        build_nodes(["a", "b"].map(|name| json!({"name": name, "available": {"pods": i64::MAX}})));
    let components = [build_component(1, json!({})), build_component(3, json!({}))];
    assert_eq!(nodes.max_available_component_sets(&components), UNLIMITED);
    assert_eq!(nodes.max_available_replicas(&decode(json!({}))), UNLIMITED);
}

#[test]
fn quota_applies_to_pods_that_match_all_scopes() {
    let pod =
        json!({"resourceRequest": {"cpu": 2}, "namespace": "shop", "priorityClassName": "high"});
    let scope =
        |name, operator| json!({"scopeName": name, "operator": operator, "values": ["high"]});
    let count_replicas = |scopes: &Value, key: &str, hard: u32, used: u32| {
        let quota = build_quota(scopes.clone(), json!({key: hard}), json!({key: used}));
        Quotas::from_iter([quota]).max_available_replicas(&decode(pod.clone()))
    };
    for (scopes, key, expected) in [
        (json!([]), "cpu", 3),
        (json!([]), "limits.cpu", 3),
        (json!([]), "count/pods", 7),
        (json!([]), "requests.memory", UNLIMITED),
        (json!([]), "services", UNLIMITED),
        (json!([scope("PriorityClass", "In"), scope("NotBestEffort", "Exists")]), "pods", 7),
        (json!([scope("PriorityClass", "In"), scope("BestEffort", "Exists")]), "pods", UNLIMITED),
        (json!([scope("PriorityClass", "NotIn")]), "pods", UNLIMITED),
        (json!([scope("NotTerminating", "Exists")]), "pods", 7),
        (json!([scope("Terminating", "Exists")]), "pods", UNLIMITED),
    ] {
        assert_eq!(count_replicas(&scopes, key, 10, 3), expected, "{scopes} {key}");
    }
    assert_eq!(count_replicas(&json!([]), "cpu", 1, 9), 0);
}

#[test]
fn assumed_workload_consumes_node_capacity_and_namespace_quota() {
    let pod = json!({"resourceRequest": {"cpu": 1}, "priorityClassName": "high"});
    let mut snapshot = build_snapshot();
    snapshot.assume("shop", &[build_component(2, pod.clone())]);
    let single_pod = [build_component(1, pod)];
    snapshot.assume("other", &single_pod);
    assert_eq!(snapshot.max_available_component_sets("other", &single_pod), 7 - 3);
    assert_eq!(snapshot.max_available_component_sets("shop", &single_pod), 3 - 2);
}

#[test]
fn unschedulable_pods_are_counted_after_the_threshold() {
    let pods = build_snapshot().unschedulable_pods;
    let count = |workload, now| pods.count(&workload, Duration::from_secs(300), timestamp(now));
    assert_eq!([299, 300, 400].map(|now| count(web_deployment(), now)), [0, 1, 2]);
    let other_group = ObjectReference { api_version: "other.io/v1".into(), ..web_deployment() };
    assert_eq!(count(other_group, 400), 0);
    assert_eq!(pods.count(&web_deployment(), Duration::MAX, timestamp(400)), 0);
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn batched_packing_equals_packing_one_pod_at_a_time(
        node_sizes in vec((0..40_u32, 0..40_u32, 0..20_u32), 0..6),
        component_sizes in vec((1..4_u32, 0..5_u32, 0..5_u32), 1..4),
    ) {
        let to_resources = |&(cpu, memory, pods): &_| json!({"cpu": cpu, "memory": memory, "pods": pods});
        let to_component = |&(pods, cpu, memory): &_| build_component(pods, json!({"resourceRequest": to_resources(&(cpu, memory, 1))}));
        let components: Vec<_> = component_sizes.iter().map(to_component).collect();

        let mut available: Vec<Resources> = node_sizes.iter().map(to_resources).map(decode).collect();
        let mut pack_pod = |pod: &Resources| available.iter_mut().find(|node| node.count_fitting(pod) > 0).map(|node| node.add(pod, -1));
        let mut pack_component = |component: &Component| (0..component.replicas).all(|_| pack_pod(&component.replica_requirements.resource_request).is_some());
        let expected = (0..).take_while(|_| components.iter().all(&mut pack_component)).count();

        let nodes = build_nodes(node_sizes.iter().zip('a'..).map(|(available, name)| json!({"name": name, "available": to_resources(available)})));
        prop_assert_eq!(nodes.max_available_component_sets(&components) as usize, expected);
    }
}
