//! The `Scheduled` condition of bindings that cannot be scheduled.

use super::prelude::*;

#[test]
fn another_kind_of_error_is_written_at_once() {
    let web = binding("web", 5, dynamic_weights().with_spread("cluster", 2, 0));
    let mut sim = Simulation::with_cores(1, &[web]);
    sim.run_until_idle();
    sim.apply_cluster(cluster("a", 99));
    sim.run_until_idle();
    assert!(sim.message("web").starts_with("Too few feasible clusters"), "{}", sim.message("web"));
}

#[test]
fn a_change_of_numbers_alone_is_written_once_a_minute() {
    let mut sim = Simulation::with_cores(1, &[dynamic_binding("web", 50)]);
    sim.run_until_idle();
    sim.scale("web", 60);
    sim.run_after(59);
    assert!(sim.message("web").starts_with("Insufficient capacity for 50 "));
    sim.run_after(1);
    assert!(sim.message("web").starts_with("Insufficient capacity for 60 "));
    assert_eq!((sim.patched.len(), sim.core.binder.events.len()), (2, 1));
}

#[test]
fn a_decode_error_names_its_field_and_affects_no_other_binding() {
    let bad_request = dynamic_binding("request", 1).with_request(json!({"cpu": "1e1.5"}));
    let like = json!({"labelSelector": {"matchExpressions": [{"key": "env", "operator": "Like"}]}});
    let bad_operator = binding("operator", 1, json!({"clusterAffinity": like})).scheduled_on("a:1");
    let mut sim =
        Simulation::with_cores(9, &[bad_request, bad_operator, dynamic_binding("web", 1)]);
    sim.assert_final_outcomes(["request", "web"], ["SchedulerError", "a:1"]);
    assert_eq!(sim.outcome("operator"), "a:1 SchedulerError");
    let expected = "Cannot decode the binding: spec.replicaRequirements.resourceRequest.cpu: \"1e1.5\" is not a quantity such as 250m, 2 or 1.5Gi";
    assert_eq!(sim.message("request"), expected);
    let field = "spec.placement: clusterAffinity.labelSelector.matchExpressions[0].operator: unknown variant `Like`";
    assert!(sim.message("operator").contains(field), "{}", sim.message("operator"));
    sim.edit("request", json!({}).with_request(json!({"cpu": "1"})));
    sim.assert_final_outcomes(["request"], ["a:1"]);
}

#[test]
fn a_placement_over_a_limit_gets_an_error_that_names_the_limit() {
    let names: Vec<_> = (0..40_000).map(|index| format!("c{index}")).collect();
    let many_terms = equal_weights().with_affinity_terms(&vec![affinity_term("same", &["a"]); 257]);
    let add_constraint = |placement: Value, n| placement.with_spread(&format!("label{n}"), 1, 0);
    let many_constraints = (0..17).fold(equal_weights(), add_constraint);
    for (placement, limit) in [
        (many_terms, "257 affinity terms and overflow tiers exceed the limit of 256"),
        (many_constraints, "17 spread constraints exceed the limit of 16"),
        (json!({"clusterAffinity": {"exclude": names}}), "bytes exceed the limit of 262144"),
    ] {
        let mut sim = Simulation::with_cores(9, &[binding("web", 1, placement)]);
        sim.run_until_idle();
        assert!(sim.message("web").ends_with(limit), "{}", sim.message("web"));
    }
}

#[test]
fn a_plugin_error_or_panic_keeps_the_clusters_and_affects_no_other_binding() {
    const PLUGIN: Failing = Failing(|cycle| {
        let name = &cycle.binding.metadata.name;
        assert_ne!(name, "panics");
        if name == "fails" { Err("no price data".into()) } else { Ok(()) }
    });
    let names = ["fails", "panics", "web"];
    let bindings = names.map(|name| binding(name, 2, equal_weights()).scheduled_on("a:1"));
    let mut sim = Simulation::with_cores(9, &bindings);
    sim.reconfigure(|config| config.engine.plugins.scores.push(Box::new(PLUGIN)));
    sim.assert_final_outcomes(names, ["a:1 SchedulerError", "a:1 SchedulerError", "a:2"]);
    assert_eq!(sim.message("fails"), "Plugin Failing failed: no price data");
    assert_eq!(sim.run_after(1), 2, "both are retried");
}

#[test]
fn conditions_in_the_wording_of_release_0_1_are_never_rewritten() {
    let with_condition = |binding: Value, status, reason, message| {
        binding.with_status(json!({"conditions": [{"type": "Scheduled", "status": status, "reason": reason, "message": message}]}))
    };
    let unschedulable = "Cannot place 5 replica(s): 1 feasible cluster(s) have room for 2. Nearest: a has room for 2 (limited by cpu).";
    let violation = "Binding has been scheduled successfully. Unmet spread constraint: by cluster, minGroups is 2 and 1 in use.";
    let decode_error = "The binding cannot be read: spec.replicaRequirements.resourceRequest.cpu: \"x\" is not a quantity";
    let spread = binding("spread", 1, duplicated().with_spread("cluster", 2, 0));
    let invalid = dynamic_binding("invalid", 1).with_request(json!({"cpu": "x"}));
    let bindings = [
        with_condition(dynamic_binding("large", 5), "False", "Unschedulable", unschedulable),
        with_condition(spread.scheduled_on("a:1"), "True", "Success", violation),
        with_condition(invalid, "False", "SchedulerError", decode_error),
    ];
    let mut sim = Simulation::with_cores(2, &bindings);
    sim.run_until_idle();
    sim.apply_cluster(cluster("a", 2).with_labels(json!({"requeues": "all"})));
    assert!(sim.run_after(600) >= 2);
    assert_eq!((sim.patched.len(), sim.metric("berth_spread_unmet_bindings")), (0, Some(1.0)));

    sim.scale("large", 6);
    sim.run_until_idle();
    assert!(sim.message("large").starts_with("Insufficient capacity for 6 "));
}
