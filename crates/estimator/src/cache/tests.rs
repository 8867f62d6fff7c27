use std::time::Duration;

use berth_api::Object;
use berth_fixtures::{ObjectBuilder, decode};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

fn to_applied<T: Object>(object: &Value) -> WatchEvent<T> {
    WatchEvent::Applied(decode(object))
}

fn to_deleted<T: Object>(object: &Value) -> WatchEvent<T> {
    WatchEvent::Deleted(decode::<T>(object).key())
}

fn build_object(name: &str) -> Value {
    json!({"metadata": {"name": name, "uid": name, "namespace": "shop"}})
}

fn build_node(name: &str, cpu: u32) -> Value {
    build_object(name).with_status(json!({"allocatable": {"cpu": cpu, "pods": 110}}))
}

fn build_pod(name: &str, node: &str, cpu: u32) -> Value {
    let container = json!({"resources": {"requests": {"cpu": cpu}}});
    build_object(name).with_spec(json!({"nodeName": node, "containers": [container]}))
}

fn build_owned(name: &str, owner_kind: &str, owner: &str) -> Value {
    let controller = json!({"apiVersion": "apps/v1", "kind": owner_kind, "name": owner, "uid": owner, "controller": true});
    let references = json!([{"kind": "NonController", "uid": "other"}, controller]);
    build_object(name).with(json!({"metadata": {"ownerReferences": references}}))
}

fn add_unschedulable_pod(cache: &mut MemberCache, pod: Value) {
    let condition = json!({"type": "PodScheduled", "status": "False",
        "reason": "Unschedulable", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    cache.handle_pod_event(to_applied(&pod.with_status(json!({"conditions": [condition]}))));
}

fn add_owner(cache: &mut MemberCache, kind: &str, object: Value) {
    let owner_type = OWNER_TYPES.into_iter().find(|owner_type| owner_type.kind == kind).unwrap();
    cache.handle_owner_event(owner_type, to_applied(&object));
}

fn count_free_cores(cache: &mut MemberCache) -> u32 {
    let one_core = serde_json::from_value(json!({"resourceRequest": {"cpu": 1}})).unwrap();
    cache.get_snapshot().unwrap().max_available_replicas(&one_core)
}

fn count_unschedulable(cache: &mut MemberCache, kind: &str, name: &str) -> u32 {
    let api_version = if kind == "Pod" { "v1" } else { "apps/v1" };
    let workload =
        json!({"apiVersion": api_version, "kind": kind, "namespace": "shop", "name": name});
    let pods = &cache.get_snapshot().unwrap().unschedulable_pods;
    pods.count(&serde_json::from_value(workload).unwrap(), Duration::ZERO, jiff::Timestamp::MAX)
}

#[test]
fn bound_pod_request_is_subtracted_until_its_deletion_event() {
    let (mut cache, mut huge) = (MemberCache::default(), build_pod("huge", "a", 0));
    huge["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "8Ei".into();
    cache.handle_pod_event(to_applied(&build_pod("before-node", "a", 3)));
    cache.handle_pod_event(to_applied(&huge));
    cache.handle_pod_event(to_deleted(&huge));
    cache.handle_node_event(to_applied(&build_node("a", 8)));
    assert_eq!(count_free_cores(&mut cache), 5);
    for (event, expected) in [
        (to_applied(&build_pod("after-node", "a", 1)), 4),
        (to_applied(&build_pod("unbound", "", 1)), 4),
        (WatchEvent::ListStarted, 4),
        (to_applied(&build_pod("after-node", "a", 1)), 4),
        (to_deleted(&build_object("before-node")), 7),
        (WatchEvent::Synced, 7),
    ] {
        cache.handle_pod_event(event);
        assert_eq!(count_free_cores(&mut cache), expected);
    }
}

#[test]
fn node_condition_update_does_not_rebuild_node_index() {
    let (mut cache, mut node) = (MemberCache::default(), build_node("a", 8));
    cache.handle_node_event(to_applied(&node));
    cache.get_snapshot();
    node["status"]["conditions"] = json!([{"type": "Ready"}]);
    cache.handle_node_event(to_applied(&node));
    assert!(!cache.dirty.nodes);
    node["spec"]["unschedulable"] = true.into();
    cache.handle_node_event(to_applied(&node));
    assert_eq!(count_free_cores(&mut cache), 0);
}

#[test]
fn unschedulable_pod_counts_for_every_transitive_owner() {
    let mut cache = MemberCache::default();
    add_unschedulable_pod(&mut cache, build_owned("web-1-a", "ReplicaSet", "web-1"));
    add_unschedulable_pod(&mut cache, build_object("unowned"));
    assert_eq!(count_unschedulable(&mut cache, "Deployment", "web"), 0);
    add_owner(&mut cache, "ReplicaSet", build_owned("web-1", "Deployment", "web"));
    add_owner(&mut cache, "Deployment", build_owned("web", "Shop", "all"));
    let owners = [("ReplicaSet", "web-1"), ("Deployment", "web"), ("Shop", "all")];
    for (kind, name) in owners.into_iter().chain([("Pod", "unowned")]) {
        assert_eq!(count_unschedulable(&mut cache, kind, name), 1, "{kind}");
    }
    cache.handle_pod_event(to_applied(&build_pod("web-1-a", "a", 1)));
    assert_eq!(count_unschedulable(&mut cache, "Shop", "all"), 0);
}

#[test]
fn terminating_and_old_revision_pods_are_not_counted() {
    let mut cache = MemberCache::default();
    for (name, revision) in [("old", "9"), ("new", "10")] {
        let mut object = build_owned(name, "Deployment", "web");
        object["metadata"]["annotations"] = json!({"deployment.kubernetes.io/revision": revision});
        add_owner(&mut cache, "ReplicaSet", object);
        add_unschedulable_pod(&mut cache, build_owned(&format!("{name}-a"), "ReplicaSet", name));
    }
    let mut terminating = build_owned("new-b", "ReplicaSet", "new");
    terminating["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    add_unschedulable_pod(&mut cache, terminating);
    assert_eq!(count_unschedulable(&mut cache, "Deployment", "web"), 1);
}

#[test]
fn owner_reference_cycle_terminates() {
    let mut cache = MemberCache::default();
    add_owner(&mut cache, "Job", build_owned("loop", "Job", "loop"));
    add_unschedulable_pod(&mut cache, build_owned("a", "Job", "loop"));
    assert_eq!(count_unschedulable(&mut cache, "Job", "loop"), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn incremental_updates_equal_a_full_list(
        steps in vec((0..5_u8, "[a-c]", "[p-u]", 0..9_u32), 0..60),
    ) {
        let (mut cache, mut nodes, mut pods) = (MemberCache::default(), HashMap::default(), HashMap::default());
        for (step, node_name, name, cpu) in steps {
            let (node, pod) = (build_node(&node_name, cpu * 4), build_pod(&name, &node_name, cpu));
            match step {
                0 => cache.handle_node_event(to_applied(nodes.entry(node_name).insert_entry(node).get())),
                1 => cache.handle_node_event(to_deleted(&nodes.remove(&node_name).unwrap_or(node))),
                2 => cache.handle_pod_event(to_applied(pods.entry(name).insert_entry(pod).get())),
                3 => cache.handle_pod_event(to_deleted(&pods.remove(&name).unwrap_or(pod))),
                _ => drop(cache.get_snapshot()),
            }
        }
        let mut expected = MemberCache::default();
        nodes.values().for_each(|node| expected.handle_node_event(to_applied(node)));
        pods.values().for_each(|pod| expected.handle_pod_event(to_applied(pod)));
        prop_assert_eq!(cache.get_snapshot(), expected.get_snapshot());
        prop_assert_eq!(cache.requested_by_node, expected.requested_by_node);
    }
}
