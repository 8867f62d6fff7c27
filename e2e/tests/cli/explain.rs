//! The parts of `berth explain` that need a server.

use jiff::Timestamp;

use super::*;

#[test]
fn explains_each_state_from_not_found_to_up_to_date() {
    let env = create_env(&[cluster("a", 8)]);
    let explain = |expected: &[&str]| assert_output(&env, "explain deploy/web", expected);
    explain(&["Deployment web not found in the namespace default"]).assert_exit_code(2);
    env.create_all(&[deployment(), build_policy("wep", dynamic_weights())]);
    explain(&["No policy selects it. PropagationPolicy default/p selects the name wep"]);
    env.patch(&build_policy("wep", dynamic_weights()), build_policy("web", dynamic_weights()));
    explain(&[SCHEDULABLE, "it has no binding yet"]);
    env.create(&web_binding(dynamic_weights()));
    explain(&["No scheduler holds the Lease karmada-system/karmada-scheduler"]);

    let _scheduler = env.start_scheduler(&[]);
    env.wait_for_outcome(&web_binding(dynamic_weights()), "a:6");
    let names = ["deployments.apps web", "web-deployment", "rb/web-deployment", "deploy/web -A"];
    for name in ["deploy/web"].into_iter().chain(names) {
        let text = run_berth(&env, &format!("explain {name}")).text;
        assert!(text.starts_with("Deployment default/web is up to date on a (6).\n\n"), "{text}");
    }
    assert_output(&env, "explain deploy/web -n shop", &["did you mean deployment/web -n default?"]);
}

#[test]
fn expired_lease_has_no_holder() {
    let spec = json!({"holderIdentity": "gone", "leaseDurationSeconds": 15, "renewTime": "2020-01-01T00:00:00.000000Z"});
    let metadata = json!({"name": "karmada-scheduler", "namespace": "karmada-system"});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
    let env = create_env(&[cluster("a", 8), web_binding(dynamic_weights()), lease]);
    assert_output(&env, "explain deploy/web", &["last renewed at 2020-01-01T00:00:00Z"]);
}

#[test]
fn custom_kind_is_resolved_by_discovery() {
    let resource = json!({"apiVersion": "example.com/v1", "kind": "Farm"});
    let farm = dynamic_binding("big", 2)
        .with(json!({"metadata": {"name": "big-farm"}, "spec": {"resource": resource}}));
    let env = create_env(&[cluster("a", 8), farm]);
    let farms = ResourceType { group: "example.com", version: "v1", kind: "Farm", plural: "farms" };
    install_crd(&env.admin, farms, "Namespaced").unwrap();
    assert_output(&env, "explain farms/big", &["Farm default/big does not fit", "APIEnablement"]);
    assert_output(&env, "explain barns/big", &["the server has no resource type barns"]);

    let selector = json!({"apiVersion": "example.com/v1", "kind": "Farm", "namespace": "default"});
    let policy = build_policy("web", dynamic_weights());
    env.create(&policy.clone().with_spec(json!({"resourceSelectors": [selector]})));
    // `plan` reads the objects that the live policy selects, which the reader's role forbids.
    plan_objects(&env, "", &[policy]).assert_contains("You may not read farms");
}

#[test]
fn only_fresh_report_limits_capacity() {
    let report = |age_minutes| build_estimator_report("edge", &[1, 0], age_minutes);
    let web = web_binding(dynamic_weights()).with_request(json!({"memory": null}));
    let env = create_env(&[cluster("edge", 8), web, namespace("karmada-es-edge"), report(0)]);
    let explain = |expected: &[&str]| assert_output(&env, "explain deploy/web", expected);
    explain(&["available: 2", "  estimator report\n", "for 4 more replicas"])
        .assert_contains("with estimator reports for 1.");
    env.patch(&report(10), report(10));
    explain(&["should be scheduled to edge (6)", "Stale or invalid reports: edge."]);
    env.delete(&report(0));
}

#[test]
fn over_500_bindings_are_read_only_with_reservations_flag() {
    let recent = json!({"lastScheduledTime": format!("{:.0}", Timestamp::now())});
    let other = dynamic_binding("other", 7).scheduled_on("a:7").with_status(recent);
    let env = create_env(&[cluster("a", 8), web_binding(dynamic_weights()), other]);
    assert_output(&env, "explain deploy/web", &["does not fit", "14 more reserved"]);
    (0..500).for_each(|n| env.create(&config_map(&format!("c{n}"), duplicated())));
    assert_output(&env, "explain deploy/web", &[SCHEDULABLE, "--reservations reads them"]);
    assert_output(&env, "explain deploy/web -A", &[SCHEDULABLE]);
    assert_output(&env, "explain deploy/web --reservations", &["does not fit"]);
}

#[test]
fn rebalance_annotation_is_read_from_live_policy() {
    let annotations = json!({"metadata": {"annotations": {"berth/rebalance-after": "1h"}}});
    let (policy, web) = (build_policy("web", equal_weights()), web_binding(equal_weights()));
    let objects =
        [cluster("a", 9), cluster("b", 9), policy.with(annotations), web.scheduled_on("a:6")];
    let expected = "The descheduler will move it to a (3), b (3). Rebalancing starts in 1h";
    assert_output(&create_env(&objects), "explain deploy/web -o json", &[expected]);
}
