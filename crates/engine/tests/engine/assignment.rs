//! Replica assignment rules that the conformance cases do not cover.

use crate::harness::*;

#[test]
fn tainted_cluster_or_cluster_without_api_gets_no_more_replicas() {
    let without_api = cluster("a", 99).with_status(json!({"apiEnablements": []}));
    for deprioritized in [cluster("a", 99).tainted(), without_api] {
        let clusters = [deprioritized, cluster("b", 10)];
        let (weighted, tiered) =
            (static_weights(&[("a", 9), ("b", 1)]), dynamic_weights().with_overflow("a", "b"));
        for placement in [equal_weights(), weighted, dynamic_weights(), aggregated(), tiered] {
            let binding = web(8, placement).scheduled_on("a:2 b:2");
            check(&clusters, binding.clone(), "a:2 b:6");
            check(&clusters, with_trigger(binding), "a:2 b:6");
        }
    }
}

#[test]
fn tainted_cluster_grows_when_others_are_full() {
    let clusters = [cluster("a", 99).tainted(), cluster("b", 3)];
    for placement in [dynamic_weights(), aggregated(), aggregated().with_overflow("a", "b")] {
        let binding = web(10, placement).scheduled_on("a:2 b:2");
        check(&clusters, binding.clone(), "a:5 b:5");
        check(&clusters, with_trigger(binding), "a:5 b:5");
    }
    check(&clusters, web(10, static_weights(&[("a", 1)])).scheduled_on("a:2"), "a:10");
}

#[test]
fn scale_down_removes_unready_replicas_first() {
    let clusters = ["a", "b", "c"].map(|name| cluster(name, 9));
    let scale_to = |replicas, placement: &Value, statuses: &[Value]| {
        let binding = web(replicas, placement.clone()).scheduled_on("a:6 b:6 c:6");
        binding.with_status(json!({"aggregatedStatus": statuses}))
    };
    let statuses =
        [("a", 6), ("b", 2), ("c", 4)].map(|(c, ready)| aggregated_status_item(c, 6, ready));
    for placement in [dynamic_weights(), aggregated()] {
        check(&clusters, scale_to(15, &placement, &statuses), "a:6 b:4 c:5");
        check(&clusters, scale_to(12, &placement, &statuses), "a:6 b:2 c:4");
    }
    check(&clusters, scale_to(6, &dynamic_weights(), &statuses), "a:3 b:1 c:2");
    check(&clusters, scale_to(6, &aggregated(), &statuses), "a:6");
    let no_count =
        json!({"clusterName": "a", "health": "Unhealthy", "status": {"replicas": "many"}});
    check(&clusters, scale_to(9, &dynamic_weights(), &[no_count]), "a:3 b:3 c:3");
}

#[test]
fn tie_goes_to_current_cluster() {
    let clusters = ["a", "b", "c"].map(|name| cluster(name, 9));
    for current in ["a:1", "b:1", "c:1"] {
        check(&clusters, with_trigger(web(1, equal_weights()).scheduled_on(current)), current);
    }
}

#[test]
fn tie_breaker_distributes_single_replicas_evenly() {
    let scheduler = TestScheduler::new(&["a", "b", "c"].map(|name| cluster(name, 9)));
    for placement in [equal_weights(), dynamic_weights()] {
        let bindings = (0..300).map(|index| binding(&format!("w{index}"), 1, placement.clone()));
        let results: Vec<_> = bindings.map(|b| format_result(&scheduler.schedule(&b))).collect();
        for target in ["a:1", "b:1", "c:1"] {
            let count = results.iter().filter(|result| *result == target).count();
            assert!((70..=130).contains(&count), "{target} got {count} of 300");
        }
    }
}
