//! Filters, affinity terms and schedule triggers.

use crate::harness::*;

fn on_backup(replicas: u32, current: &str) -> Value {
    web(replicas, dynamic_weights().with_backup_term())
        .scheduled_on(current)
        .with_observed_term("backup")
}

fn two_clusters() -> [Value; 2] {
    [cluster("a", 9), cluster("b", 9)]
}

#[test]
fn rejected_cluster_is_counted_once_under_first_reason() {
    let without_api = cluster("c", 9).with_status(json!({"apiEnablements": []}));
    let taints = json!({"taints": [{"key": "gpu", "value": "a100", "effect": "NoExecute"}]});
    let with_taint = cluster("d", 9).with_spec(taints);
    let clusters = [cluster("a", 9).tainted(), cluster("b", 9), without_api, with_taint];
    let binding = web(1, json!({"clusterAffinity": {"exclude": ["a", "b"]}}));
    assert_eq!(
        schedule(&clusters, &binding).message(),
        "0/4 clusters are available: 2 cluster(s) did not match the placement cluster affinity constraint, \
         1 cluster(s) did not have the API resource, 1 cluster(s) had untolerated taint {gpu=a100:NoExecute}."
    );
    assert_eq!(schedule(&[], &binding).message(), "0/0 clusters are available: no cluster exists.");
}

#[test]
fn earlier_terms_are_tried_when_current_term_loses_its_clusters() {
    check(&[cluster("a", 9), cluster("b", 9).tainted()], on_backup(2, "").evicted_from("b"), "a:2");
    check(&[cluster("a", 9)], on_backup(2, "b:2"), "a:2");
}

#[test]
fn running_workload_returns_to_earlier_term_only_when_triggered() {
    let clusters = [cluster("a", 9), cluster("b", 0)];
    check(&clusters, on_backup(5, "b:2"), "Unschedulable");
    check(&clusters, with_trigger(on_backup(5, "b:2")), "a:5");
}

#[test]
fn no_cluster_fit_requires_all_terms_to_have_no_feasible_cluster() {
    check(&[cluster("b", 1)], web(2, dynamic_weights().with_backup_term()), "Unschedulable");
    check(&[cluster("a", 1)], web(2, dynamic_weights().with_backup_term()), "Unschedulable");
    check(&[cluster("c", 9)], web(2, dynamic_weights().with_backup_term()), "NoClusterFit");
}

#[test]
fn reschedule_trigger_applies_from_its_timestamp() {
    let trigger =
        |time: &str| on_backup(2, "b:2").with_spec(json!({"rescheduleTriggeredAt": time}));
    check(&two_clusters(), trigger("2027-01-01T00:00:01Z"), "b:2");
    check(&two_clusters(), trigger("2027-01-01T00:00:00Z"), "a:2");
    check(&two_clusters(), trigger("2020-01-01T00:00:00.5Z"), "b:2");
}

#[test]
fn malformed_applied_placement_triggers_cycle() {
    let binding = web(2, equal_weights()).scheduled_on("a:2");
    check(&two_clusters(), binding.clone(), "a:2");
    let malformed = json!({"metadata": {"annotations": {APPLIED_PLACEMENT: "{oops"}}});
    check(&two_clusters(), binding.with(malformed), "a:1 b:1");
}

#[test]
fn false_condition_alone_moves_no_replicas() {
    let status = json!({"conditions": [{"type": "Scheduled", "status": "False", "reason": "SchedulerError"}]});
    let binding = web(2, equal_weights()).scheduled_on("a:2").with_status(status);
    let fleet = TestScheduler::new(&two_clusters()).fleet;
    assert!(ScheduleTriggers::from_binding(&decode_binding(&binding), &fleet, NOW).needs_cycle());
    check(&two_clusters(), binding, "a:2");
}

#[test]
fn term_matching_current_clusters_is_recovered_after_missed_status_patch() {
    let get_term = |binding| get_assignment(&two_clusters(), &binding).unwrap().affinity_term;
    assert_eq!(get_term(on_backup(2, "a:2").with_metadata(json!({"generation": 2}))), "main");
    assert_eq!(get_term(on_backup(2, "a:2")), "backup");
    let binding = web(2, duplicated().with_backup_term()).scheduled_on("b:2");
    let never_observed = binding.with_status(json!({"schedulerObservedGeneration": null}));
    assert_eq!(get_term(never_observed), "backup");
}

#[test]
fn undecodable_cluster_keeps_current_replicas_and_gets_no_more() {
    let undecodable = cluster("a", 9).with_spec(json!({"region": 7, "taints": "none"}));
    let clusters = [undecodable.with_labels(json!({"env": "prod"})), cluster_in("east", "b", 9)];
    check(&clusters, web(2, duplicated()), "b:2");
    check(&clusters[..1], web(9, equal_weights()).scheduled_on("a:2"), "Unschedulable");
    check(&clusters, web(2, duplicated()).scheduled_on("a:2"), "a:2 b:2");
    for placement in [equal_weights(), dynamic_weights(), aggregated()] {
        check(&clusters, web(6, placement.clone()).scheduled_on("a:1 b:1"), "a:1 b:5");
        let triggered = with_trigger(web(4, placement.clone()).scheduled_on("a:3 b:1"));
        check(&clusters, triggered, "a:3 b:1");
        let one_region = web(4, placement.with_spread("region", 1, 1));
        check(&clusters, one_region.scheduled_on("a:1 b:1"), "a:1 b:3 unmet");
    }
}

#[test]
fn workload_affinity_requires_all_members_and_anti_affinity_none() {
    for (field, expected) in [("affinityGroup", "b:1"), ("antiAffinityGroup", "d:1")] {
        let mut scheduler = TestScheduler::new(&["a", "b", "c", "d"].map(|name| cluster(name, 9)));
        let groups = json!({"workloadAffinityGroups": {field: "db"}});
        let member = |name| binding(name, 1, duplicated()).with_spec(groups.clone());
        let first = member("first").scheduled_on("a:1 b:1");
        let second = member("second").scheduled_on("b:1 c:1");
        let other_namespace = member("third").with_metadata(json!({"namespace": "other"}));
        for binding in [&first, &second, &member("pending"), &other_namespace.scheduled_on("d:1")] {
            scheduler.affinity_groups.set(&decode_binding(binding), None);
        }
        assert_eq!(format_result(&scheduler.schedule(&member("new"))), expected);
        assert!(format_result(&scheduler.schedule(&first)).starts_with("a:1 b:1"));
    }
}
