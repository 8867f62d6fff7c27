//! The message of every result, and the literal message that release 0.1.0 stores for it.

use std::time::Instant;

use crate::harness::*;

#[track_caller]
fn check_message(result: ScheduleResult, expected: &str, legacy: &str) {
    assert_eq!(result.message(), expected);
    assert!(result.matches_message(expected) && result.matches_message(legacy));
    assert!(!result.matches_message(&legacy.replacen(' ', " 1", 1)));
    assert!(!result.matches_message(&legacy[..legacy.floor_char_boundary(legacy.len() / 3)]));
}

#[test]
fn spread_violation_messages() {
    let clusters = [cluster_in("x", "a", 9), cluster_in("y", "b", 9), cluster("c", 9)];
    let binding = |by, min, max| web(3, equal_weights().with_spread(by, min, max));
    let success = "Binding has been scheduled successfully. Unmet spread constraint:";
    let check = |binding, expected, legacy| {
        let [expected, legacy] = [expected, legacy].map(|text| format!("{success} {text}."));
        check_message(schedule(&clusters, &binding), &expected, &legacy);
    };
    let expected = "runs in 1 zone (minGroups: 2)";
    let legacy = "by zone, minGroups is 2 and 1 in use";
    check(binding("zone", 2, 0).scheduled_on("a:3"), expected, legacy);

    let expected = r#"runs in 2 "rack" label values (maxGroups: 1)"#;
    let legacy = "by label rack, maxGroups is 1 and 2 in use";
    check(binding("rack", 1, 1).scheduled_on("a:1 b:2"), expected, legacy);

    let expected = "runs in 1 cluster with no label rack";
    let legacy = "by label rack, 1 cluster(s) in no group";
    check(binding("rack", 1, 0).scheduled_on("a:1 c:2"), expected, legacy);
}

#[test]
fn insufficient_capacity_messages_list_most_available_clusters_and_limits() {
    let no_summary = cluster("d", 0).with_status(json!({"resourceSummary": null}));
    let undecodable = cluster("e", 0).with_spec(json!({"region": 7}));
    let modeled = cluster_with_models("b", &[(1, 1)]);
    let mut scheduler =
        TestScheduler::new(&[cluster("a", 5), modeled, cluster("c", 0), no_summary, undecodable]);
    let other = binding("other", 3, equal_weights()).scheduled_on("a:3");
    scheduler.reserve(&decode_binding(&other), Instant::now());
    let only_d = [affinity_term("main", &["d"])];
    let only_e = cluster_names(&["e"]);
    let expected = "Insufficient capacity for 9 replicas (feasible clusters: 4, current replicas: 1, available: 3). Most available: 2 on a (limited by cpu; 5 without reservations), 1 on b (limited by its resource models), 0 on c (limited by cpu).";
    let legacy = "Cannot place 9 replica(s): 4 feasible cluster(s) hold 1 and have room for 3 more. Nearest: a has room for 2 (limited by cpu; 5 without reservations for recent placements), b has room for 1 (limited by its resource models), c has room for 0 (limited by cpu).";
    let binding = web(9, dynamic_weights()).scheduled_on("c:1");
    check_message(scheduler.schedule(&binding), expected, legacy);

    let expected = "Affinity term main: Insufficient capacity for 2 replicas (feasible clusters: 2, current replicas: 1, available: 0). Most available: 0 on d (no resource summary), 0 on e (cannot be decoded).";
    let legacy = "Group main: Cannot place 2 replica(s): 2 feasible cluster(s) hold 1 and have room for 0 more. Nearest: d has room for 0 (it reports no resources), e has room for 0 (it cannot be read).";
    let binding = web(2, aggregated().with_affinity_terms(&only_d)).scheduled_on("e:1");
    check_message(scheduler.schedule(&binding), expected, legacy);

    let expected = "The selected clusters accept only 1/2 replicas.";
    let legacy = "Cannot place 2 replica(s): the chosen clusters that can take any got 1.";
    let binding = web(2, equal_weights().with(only_e)).scheduled_on("e:1");
    check_message(scheduler.schedule(&binding), expected, legacy);

    let expected = "Insufficient capacity for 1 component set (feasible clusters: 1, current replicas: 0, available: 0). Most available: 0 on a (limited by cpu).";
    let legacy = "Cannot place 1 set(s) of components: 1 feasible cluster(s) have room for 0. Nearest: a has room for 0 (limited by cpu).";
    let binding = component_set(&[(1, 1), (1, 1)]);
    check_message(schedule(&[cluster("a", 1)], &binding), expected, legacy);
}

#[test]
fn spread_failure_messages() {
    let clusters = [cluster_in("x", "a", 5), cluster_in("x", "b", 5), cluster_in("y", "c", 0)];
    let list = " Most available: 5 on a (limited by cpu), 5 on b (limited by cpu), 0 on c (limited by cpu).";
    let legacy_list = " Nearest: a has room for 5 (limited by cpu), b has room for 5 (limited by cpu), c has room for 0 (limited by cpu).";
    let spread =
        |replicas, by, min, max| web(replicas, dynamic_weights().with_spread(by, min, max));
    let conflicting =
        |base: Value| web(1, base.with_spread("zone", 2, 0).with_spread("provider", 1, 1));
    let check = |binding, expected: &str, legacy: &str| {
        check_message(schedule(&clusters, &binding), expected, legacy)
    };
    let check_with_list = |binding, expected, legacy| {
        check(binding, &format!("{expected}{list}"), &format!("{legacy}{legacy_list}"));
    };
    let expected = "No single cluster fits 8 replicas (maxGroups: 1); the highest capacity is 5.";
    let legacy = "Cannot place 8 replica(s) in 1 group(s) by cluster: the largest can hold 5.";
    check_with_list(spread(8, "cluster", 1, 1), expected, legacy);

    let expected = "Too few feasible zones: found 2 (minGroups: 3).";
    let legacy = "Cannot spread by zone: minGroups is 3 and the feasible clusters form 2.";
    check(spread(3, "zone", 3, 0), expected, legacy);

    let expected = "Too few regions have capacity for a replica: found 1, need 2.";
    let legacy = "Cannot spread by region: 2 groups must each take a replica and 1 can.";
    check_with_list(spread(2, "region", 2, 2), expected, legacy);

    let expected = "No set of clusters satisfies all spread constraints.";
    let legacy = "No choice of clusters meets all the spread constraints together.";
    check(conflicting(duplicated()), expected, legacy);

    let expected = "No set of clusters satisfies all spread constraints and fits 1 replica.";
    let legacy = "No choice of clusters meets all the spread constraints together with room for 1 replica(s).";
    check_with_list(conflicting(aggregated()), expected, legacy);

    // Each cluster has its own zone and provider, so ten zones never fit into nine providers.
    let clusters = Vec::from_iter((0..60).map(|i| cluster_in(&i.to_string(), &format!("c{i}"), 9)));
    let placement = duplicated().with_spread("zone", 10, 0).with_spread("provider", 1, 9);
    let expected = "The search reached its step limit without a set of clusters that satisfies all spread constraints.";
    let legacy = "The search gave up before it found clusters that meet all the spread constraints together.";
    check_message(schedule(&clusters, &web(1, placement)), expected, legacy);
}

#[test]
fn scheduler_error_and_missing_plugin_messages() {
    let mut scheduler = TestScheduler::new(&[cluster("a", 1)]);
    let invalid = web(1, duplicated()).with_spec(json!({"replicas": "x"})).to_string();
    let result = scheduler.schedule_with(&Object::decode(&invalid).unwrap(), &());
    assert_eq!((result.reason().as_str(), result.clusters()), ("SchedulerError", None));
    assert!(!result.matches_message("The binding cannot be read: spec.placement: not an object"));
    let expected =
        r#"Cannot decode the binding: spec.replicas: invalid type: string "x", expected u32"#;
    let legacy =
        r#"The binding cannot be read: spec.replicas: invalid type: string "x", expected u32"#;
    check_message(result, expected, legacy);

    let expected = "The engine panicked; see the scheduler's log.";
    let legacy = "The cycle failed on a fault in the scheduler; its log has the details.";
    check_message(ScheduleResult::Error(SchedulerError::Panic { plugin: None }), expected, legacy);
    scheduler.engine.plugins.assigners.clear();
    let expected = "No plugin implements this replicaScheduling strategy.";
    let legacy = "No plugin divides replicas by this strategy.";
    check_message(scheduler.schedule(&web(1, duplicated())), expected, legacy);
}

#[test]
fn failure_message_is_truncated_at_character_boundary() {
    let placement = aggregated().with_affinity_terms(&[affinity_term(&"é".repeat(600), &["a"])]);
    let expected = format!("Affinity term {}", "é".repeat(505));
    let legacy = format!("Group {}", "é".repeat(509));
    check_message(schedule(&[cluster("a", 0)], &web(1, placement)), &expected, &legacy);
}

#[test]
fn error_kind_ignores_numbers_and_most_available_clusters() {
    let get_kind = |name, binding| match schedule(&[cluster_in("x", name, 1)], &binding) {
        ScheduleResult::Unschedulable(unschedulable) => unschedulable.error_kind(),
        other => panic!("{other}"),
    };
    let spread = |by, min| get_kind("a", web(1, aggregated().with_spread(by, min, 0)));
    assert_eq!(get_kind("a", web(2, aggregated())), get_kind("b", web(30, aggregated())));
    assert_eq!(spread("zone", 2), spread("zone", 3));
    assert_ne!(spread("zone", 2), spread("region", 2));
    assert_ne!(spread("zone", 2), get_kind("a", web(2, aggregated())));
}
