//! Which bindings are queued, when, and in what order.

use super::prelude::*;

#[test]
fn placements_precede_rechecks_then_order_by_priority_and_arrival() {
    let edited = binding("a-recheck", 1, duplicated())
        .scheduled_on("a:1")
        .with_priority(100)
        .with_status(json!({"schedulerObservedGeneration": 0}));
    let bindings = [
        edited,
        binding("b-first", 1, equal_weights()),
        binding("c-second", 1, equal_weights()),
        binding("d-urgent", 1, equal_weights()).with_priority(100),
    ];
    let mut sim = Simulation::with_cores(9, &bindings);
    sim.run_until_idle();
    assert_eq!(sim.patched[..4], ["d-urgent", "b-first", "c-second", "a-recheck"]);

    let mut sim = Simulation::with_cores(9, &bindings);
    sim.reconfigure(|config| config.gates.priority_scheduling = false);
    sim.run_until_idle();
    assert_eq!(sim.patched[..4], ["b-first", "c-second", "d-urgent", "a-recheck"]);
}

#[test]
fn each_kind_of_cluster_change_requeues_the_binding_that_it_helps() {
    let prod = |cluster: Value| cluster.with_labels(json!({"env": "prod"}));
    let prod_placement = dynamic_weights()
        .with(json!({"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}}}));
    let with_small_nodes = |count| prod(cluster_with_models("a", &[(count, 1)]));
    let cases = [
        (cluster("other", 9), "NoClusterFit"),
        (cluster("a", 9), "NoClusterFit"),
        (prod(cluster("a", 9)).tainted(), "NoClusterFit"),
        (prod(cluster("a", 9)).with_status(json!({"apiEnablements": []})), "NoClusterFit"),
        (prod(cluster("a", 9)).with_spec(json!({"zones": 3})), "NoClusterFit"),
        (prod(cluster("a", 1)), "Unschedulable"),
        (prod(cluster("a", 9)).with_status(json!({"resourceSummary": null})), "Unschedulable"),
        (with_small_nodes(1), "Unschedulable"),
    ];
    for (initial_cluster, reason) in cases {
        let web = binding("web", 2, prod_placement.clone());
        for web in [web.clone(), web.cluster_scoped()] {
            let mut sim = Simulation::new(std::slice::from_ref(&initial_cluster), &[web]);
            sim.assert_final_outcomes(["web"], [reason]);
            sim.apply_cluster(with_small_nodes(2));
            sim.assert_final_outcomes(["web"], ["a:2"]);
        }
    }
}

#[test]
fn an_irrelevant_change_requeues_no_binding() {
    let big = binding("big", 10, dynamic_weights().with(cluster_names(&["a"])));
    let settings = config_map("settings", cluster_names(&["a"]));
    let bindings = [big, settings, binding("placed", 1, equal_weights())];
    let mut sim = Simulation::new(&[cluster("a", 3), cluster("b", 3)], &bindings);
    sim.run_until_idle();
    let more_memory = json!({"resourceSummary": {"allocatable": {"memory": "1Ti"}}});
    let resized = [3, 2, 6].map(|cores| cluster("a", cores));
    let others =
        [cluster("a", 6).with_status(more_memory), cluster("b", 99).tainted(), cluster("c", 99)];
    for update in resized.into_iter().chain(others) {
        sim.apply_cluster(update);
        assert_eq!(sim.run_until_idle(), 0);
    }
    sim.report_replicas("placed", "b", 1, 0);
    assert_eq!(sim.run_until_idle(), 0);
    assert_eq!(sim.run_after(300), 1, "the unschedulable binding is rechecked");
}

#[test]
fn a_deleted_or_expired_reservation_goes_to_the_highest_priority() {
    for by_deletion in [true, false] {
        let mut sim =
            Simulation::with_cores(2, &[dynamic_binding("first", 2), dynamic_binding("low", 2)]);
        sim.run_until_idle();
        sim.restart();
        sim.run_after(10);
        sim.create(dynamic_binding("high", 2).with_priority(100));
        sim.run_after(10);
        sim.assert_final_outcomes(["low", "high"], ["Unschedulable"; 2]);
        if by_deletion {
            sim.delete("first");
        }
        sim.run_after(if by_deletion { 0 } else { 280 });
        sim.assert_final_outcomes(["low", "high"], ["Unschedulable", "a:2"]);
    }
}

#[test]
fn another_schedulers_bindings_count_for_reservations_and_affinity_groups() {
    let anti_affinity = json!({"workloadAffinityGroups": {"antiAffinityGroup": "db"}});
    let foreign = binding("foreign", 2, equal_weights())
        .scheduled_on("a:2")
        .with_spec(anti_affinity.clone().with(json!({"schedulerName": "other"})))
        .with_status(json!({"lastScheduledTime": "2026-12-31T23:59:00Z"}));
    let peer = binding("peer", 1, equal_weights()).with_spec(anti_affinity);
    let mut sim = Simulation::with_cores(3, &[foreign, peer, dynamic_binding("web", 2)]);
    sim.assert_final_outcomes(["peer", "web"], ["NoClusterFit", "Unschedulable"]);
    sim.delete("foreign");
    sim.assert_final_outcomes(["peer", "web"], ["a:1", "a:2"]);
}

#[test]
fn cluster_deletion_reschedules_a_spec_patch_that_is_in_flight_or_unconfirmed() {
    for (lost_response_count, backoff_seconds) in [(0, 0), (2, 10)] {
        let web = binding("web", 4, equal_weights());
        let mut sim = Simulation::new(&[cluster("a", 9), cluster("b", 9)], &[web]);
        sim.run_cycles();
        (0..lost_response_count).for_each(|_| sim.drop_response());
        sim.delete_cluster("a");
        sim.assert_outcome_after(backoff_seconds, "web", "b:4");
    }
}

#[test]
fn a_future_reschedule_trigger_fires_once_at_its_time() {
    let web = binding("web", 2, equal_weights())
        .scheduled_on("a:2")
        .with_spec(json!({"rescheduleTriggeredAt": "2027-01-01T00:01:00Z"}));
    let mut sim = Simulation::new(&[cluster("a", 9), cluster("b", 9)], &[web]);
    sim.run_until_idle();
    sim.assert_outcome_after(59, "web", "a:2");
    sim.assert_outcome_after(1, "web", "a:1 b:1");
    assert_eq!(sim.run_after(600), 0);
}
