//! Spread constraints, and when they are relaxed.

use crate::harness::*;

const TOPOLOGIES: [&str; 4] = ["region", "zone", "provider", "rack"];

fn two_groups() -> [Value; 3] {
    [cluster_in("x", "a", 300), cluster_in("x", "b", 200), cluster_in("y", "c", 10)]
}

fn one_group() -> [Value; 2] {
    [cluster_in("x", "a", 300), cluster_in("x", "b", 200)]
}

/// A Duplicated binding on exactly two clusters in exactly two groups.
fn duplicated_pair(replicas: u32, by: &str) -> Value {
    web(replicas, duplicated().with_spread(by, 2, 2).with_spread("cluster", 2, 2))
}

#[test]
fn every_topology_applies_to_every_strategy() {
    for by in TOPOLOGIES {
        let spread = |base: Value| web(4, base.with_spread(by, 2, 0).with_spread("cluster", 2, 2));
        check(&two_groups(), spread(duplicated()), "a:4 c:4");
        check(&two_groups(), spread(dynamic_weights()), "a:3 c:1");
        check(&two_groups(), spread(aggregated()), "a:3 c:1");
        check(&two_groups(), spread(static_weights(&[("a", 50), ("b", 60), ("c", 1)])), "b:3 c:1");
        check(&two_groups(), config_map("config", json!({}).with_spread(by, 2, 2)), "a:0 b:0 c:0");
        check(&one_group(), spread(duplicated()), "Unschedulable");
        check(&one_group(), spread(equal_weights()), "Unschedulable");
    }
}

#[test]
fn full_group_does_not_count_toward_min_groups() {
    let clusters = [cluster_in("x", "a", 9), cluster_in("y", "b", 0)];
    check(&clusters, web(1, dynamic_weights().with_spread("region", 2, 2)), "a:1");
    check(&clusters, web(2, dynamic_weights().with_spread("region", 2, 2)), "Unschedulable");
}

#[test]
fn multi_zone_cluster_counts_as_all_zones_for_min_and_one_for_max() {
    let in_zones = |name, zones: &[&str]| cluster(name, 4).with_spec(json!({"zones": zones}));
    let clusters = [in_zones("a", &["1", "2"]), in_zones("b", &["2", "3"]), in_zones("c", &["4"])];
    check(&clusters, web(8, dynamic_weights().with_spread("zone", 1, 1)), "a:4 b:4");
    check(&clusters, web(9, dynamic_weights().with_spread("zone", 1, 1)), "Unschedulable");
    let two_zones = duplicated().with_spread("zone", 2, 0);
    check(&clusters, web(1, two_zones.with_spread("cluster", 1, 1)), "a:1");
}

#[test]
fn search_prefers_current_clusters() {
    let clusters = [("x", "a", 0), ("y", "b", 6), ("z", "c", 6), ("w", "d", 7)]
        .map(|(group, name, cores)| cluster_in(group, name, cores));
    let placement = dynamic_weights().with_spread("region", 1, 3).with_spread("provider", 1, 0);
    check(&clusters, web(8, placement).scheduled_on("a:2"), "a:2 d:6");
}

#[test]
fn search_finds_only_valid_ten_of_forty_regions() {
    // Greedy selection prefers the regions with many clusters, which are all too small.
    let large = (0..10).map(|i| cluster_in(&format!("single{i}"), &format!("large{i}"), 50));
    let small = |i: u32| cluster_in(&format!("many{}", i % 30), &format!("small{i}"), 20 + i % 29);
    let clusters: Vec<_> = large.chain((0..600).map(small)).collect();
    let placement = dynamic_weights().with_spread("region", 10, 10).with_spread("cluster", 1, 10);
    let expected: Vec<_> = (0..10).map(|index| format!("large{index}:50")).collect();
    check(&clusters, web(500, placement.clone()), &expected.join(" "));
    check(&clusters, web(501, placement), "Unschedulable");
}

#[test]
fn duplicated_binding_keeps_clusters_until_scaled_or_triggered() {
    for by in TOPOLOGIES {
        let binding = duplicated_pair(1, by).scheduled_on("a:1 b:1");
        check(&two_groups(), binding.clone(), "a:1 b:1 unmet");
        check(&two_groups(), binding.clone().with_spec(json!({"replicas": 2})), "a:2 c:2");
        check(&two_groups(), with_trigger(binding), "a:1 c:1");
    }
}

#[test]
fn duplicated_binding_gains_clusters_up_to_max_groups() {
    let in_groups = |by, count| web(1, duplicated().with_spread(by, count, count));
    for by in TOPOLOGIES {
        check(&two_groups(), in_groups(by, 1).scheduled_on("b:1"), "a:1 b:1");
        check(&two_groups(), in_groups(by, 1).scheduled_on("c:1"), "c:1");
        check(&two_groups(), in_groups(by, 2).scheduled_on("a:1 b:1"), "a:1 b:1 c:1");
    }
    check(&two_groups(), in_groups("cluster", 1).scheduled_on("b:1 c:1"), "b:1 c:1 unmet");
}

#[test]
fn current_cluster_without_label_is_kept_as_ungrouped() {
    let clusters = [cluster("a", 9), cluster_in("x", "b", 9)];
    let binding = web(1, duplicated().with_spread("rack", 1, 0));
    check(&clusters, binding.clone(), "b:1");
    check(&clusters, binding.clone().scheduled_on("a:1 b:1"), "a:1 b:1 unmet");
    check(&clusters, with_trigger(binding.scheduled_on("a:1 b:1")), "b:1");
}

#[test]
fn scaling_and_failover_relax_constraints_that_karmada_ignores() {
    for by in ["zone", "provider", "rack"] {
        let binding = web(6, dynamic_weights().with_spread(by, 2, 0));
        check(&one_group(), binding.clone().scheduled_on("a:1"), "a:4 b:2 unmet");
        check(&one_group(), binding.clone().scheduled_on("a:1 removed:5"), "a:4 b:2 unmet");
        check(&one_group(), with_trigger(binding.scheduled_on("a:6")), "Unschedulable");
        let binding = web(2, duplicated().with_spread(by, 3, 0).with_spread("cluster", 1, 2));
        check(&two_groups(), binding.scheduled_on("a:2").evicted_from("b"), "a:2 c:2 unmet");
        let binding = web(505, aggregated().with_spread(by, 1, 1));
        check(&two_groups(), binding.scheduled_on("c:1"), "a:296 b:198 c:11 unmet");
    }
    let binding = web(4, equal_weights().with_spread("region", 2, 2));
    check(&one_group(), binding.scheduled_on("a:2"), "a:2 b:2 unmet");
}

#[test]
fn unsatisfiable_placement_change_blocks_neither_failover_nor_scaling() {
    let edit = json!({"placement": {"clusterTolerations": [{"key": "new"}]}});
    let binding = |replicas| web(replicas, dynamic_weights().with_spread("zone", 2, 0));
    let edited =
        |replicas, current| binding(replicas).scheduled_on(current).with_spec(edit.clone());
    check(&one_group(), edited(6, "a:3 b:3"), "Unschedulable");
    check(&one_group(), edited(6, "b:3").evicted_from("a"), "b:6 unmet");
    check(&one_group(), edited(2, "a:3 b:3"), "a:1 b:1 unmet");
    let only_a = duplicated().with(cluster_names(&["a"]));
    let binding = web(1, only_a.with_spread("zone", 2, 0)).scheduled_on("a:1 b:1");
    check(&one_group(), with_trigger(binding), "a:1 unmet");
}

#[test]
fn scaling_and_failover_prefer_current_clusters_to_larger_groups() {
    let clusters = [("w", "a"), ("x", "b"), ("y", "c"), ("y", "d"), ("z", "e"), ("z", "f")]
        .map(|(group, name)| cluster_in(group, name, 99));
    for by in ["zone", "provider", "rack"] {
        check(&clusters, duplicated_pair(3, by).scheduled_on("b:3").evicted_from("a"), "b:3 c:3");
        check(&clusters, duplicated_pair(4, by).scheduled_on("a:3 b:3"), "a:4 b:4");
        let binding = web(12, dynamic_weights().with_spread(by, 1, 3));
        check(&clusters[..3], binding.scheduled_on("a:3 b:3 c:3"), "a:4 b:4 c:4");
    }
}

#[test]
fn eviction_task_triggers_only_first_cycle() {
    let with_task = |generation: u32, created: &str| {
        let spec =
            json!({"gracefulEvictionTasks": [{"fromCluster": "x", "creationTimestamp": created}]});
        let binding = duplicated_pair(1, "zone").scheduled_on("a:1 b:1").with_spec(spec);
        binding.with_metadata(json!({"generation": generation}))
    };
    check(&two_groups(), with_task(1, "2021-01-01T00:00:00Z"), "a:1 b:1 unmet");
    check(&two_groups(), with_task(2, "2019-01-01T00:00:00Z"), "a:1 b:1 unmet");
    check(&two_groups(), with_task(2, "2021-01-01T00:00:00Z"), "a:1 c:1");
}

#[test]
fn constraints_that_karmada_enforces_are_not_relaxed() {
    let two_regions = dynamic_weights().with_spread("region", 2, 0);
    for placement in [two_regions, duplicated().with_spread("cluster", 3, 0)] {
        check(&one_group(), web(6, placement).scheduled_on("a:1"), "Unschedulable");
    }
}
