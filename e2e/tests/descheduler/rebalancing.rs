//! Rebalancing: delays, limits, rollbacks, dry runs and custom plugins.

use berth_api::annotations::{REBALANCE_AFTER, REBALANCED_AT};
use jiff::Timestamp;

use super::*;

fn build_rebalance_policy(delay: &str) -> Value {
    build_policy(json!({REBALANCE_AFTER: delay}))
}

/// Four ready replicas in the overflow tier `cloud`; the placement prefers `dc`.
fn build_overflowed_binding(name: &str) -> Value {
    let binding = binding(name, 4, aggregated().with_overflow("dc", "cloud")).with_policy("policy");
    binding.scheduled_on("cloud:4").with_ready(&[("cloud", 4, 4)]).with_observed_term("private")
}

/// Creates `dc`, `cloud`, a policy with `delay`, and the returned overflowed binding.
fn create_overflow_env(dc_cores: u32, delay: &str) -> (TestEnv, Vec<MockEstimator>, Value) {
    let (web, policy) = (build_overflowed_binding("web"), build_rebalance_policy(delay));
    let (env, estimators) =
        create_env(&[cluster("dc", dc_cores), cluster("cloud", 9), web.clone(), policy]);
    (env, estimators, web)
}

fn get_eviction_tasks(env: &TestEnv, binding: &Value) -> Vec<Value> {
    as_array(&env.get(binding)["spec"]["gracefulEvictionTasks"]).to_vec()
}

/// The task with which the descheduler evicts the stored `binding` from `cloud`.
fn build_eviction_task(binding: &Value, suppress_deletion: bool) -> Value {
    json!({
        "fromCluster": "cloud", "replicas": 4, "producer": "berth-descheduler", "reason": "Rebalance",
        "message": "An earlier affinity term or overflow tier can take replicas again",
        "purgeMode": "Gracefully", "suppressDeletion": suppress_deletion,
        "creationTimestamp": binding["metadata"]["annotations"][REBALANCED_AT],
    })
}

#[test]
fn rebalancing_starts_after_the_delay_and_keeps_old_replicas_until_new_ones_are_ready() {
    let (env, _estimators, web) = create_overflow_env(0, "1h");
    let (_scheduler, first) = (env.start_scheduler(&[]), start_descheduler(&env, &[]));
    wait_for_passes(&first);
    assert_eq!((count_skips(&first, ""), env.list_events().len()), (0.0, 0));
    set_free_cores(&env, "dc", 9);
    wait_for_skips(&first, "Waiting", 1);
    first.wait_for_log("Rebalancing starts in 1h;");
    wait_for_passes(&first);
    assert_eq!(env.get(&web)["metadata"]["generation"], 1);

    env.patch(&build_policy(json!({})), build_rebalance_policy("300ms"));
    let stored = env.wait_for_outcome(&web, "dc:4");
    drop(first);
    let second = start_descheduler(&env, &[]);
    let count_in_progress = || second.sum_metric("berth_descheduler_moves_in_progress", "");
    env.patch(&web, build_status(&[("cloud", 4, 4), ("dc", 4, 3)]));
    wait_for_passes(&second);
    assert_eq!(get_eviction_tasks(&env, &web), [build_eviction_task(&stored, true)]);
    assert_eq!(env.get(&web)["metadata"]["generation"], 3);
    assert_eq!(count_in_progress(), 1.0);

    env.patch(&web, build_status(&[("cloud", 4, 4), ("dc", 4, 4)]));
    wait_until_equal(|| get_eviction_tasks(&env, &web), [build_eviction_task(&stored, false)]);
    wait_until_equal(count_in_progress, 0.0);
}

#[test]
fn spread_violation_is_rebalanced_only_if_the_policy_opts_in() {
    let [opted_in, opted_out] = ["opted-in", "opted-out"].map(|name| {
        let binding = binding(name, 4, equal_weights().with_spread("zone", 2, 0));
        binding.scheduled_on("a:4").with_ready(&[("a", 4, 4)])
    });
    let opted_in =
        opted_in.with_annotations(json!({"clusterpropagationpolicy.karmada.io/name": "policy"}));
    let cluster_policy = build_rebalance_policy("0s")
        .with(json!({"kind": "ClusterPropagationPolicy", "metadata": {"namespace": null}}));
    let [a, b] = ["a", "b"].map(|name| cluster(name, 9).with_spec(json!({"zones": [name]})));
    let (env, _estimators) = create_env(&[a, b, cluster_policy, build_policy(json!({}))]);
    env.create_all(&[opted_in.clone(), opted_out.clone().with_policy("policy")]);
    let (_scheduler, descheduler) = (env.start_scheduler(&[]), start_descheduler(&env, &[]));
    env.wait_for_outcome(&opted_in, "a:2 b:2");
    wait_for_passes(&descheduler);
    assert_eq!(env.get(&opted_out)["metadata"]["generation"], 1);
    assert_eq!(count_skips(&descheduler, "NoRebalanceConsent"), 1.0);
}

#[test]
fn cluster_flapping_between_passes_resets_the_delay() {
    let (env, _estimators, web) = create_overflow_env(9, "3s");
    let _scheduler = env.start_scheduler(&[]);
    let descheduler = start_descheduler(&env, &["--descheduling-interval=1s"]);
    // Every pass sees `dc` without a taint.
    for pass in 1..=6 {
        wait_until(|| count_passes(&descheduler) >= f64::from(pass));
        env.patch(&cluster("dc", 9), json!({}).tainted());
        env.patch(&cluster("dc", 9), json!({"spec": {"taints": null}}));
    }
    assert_eq!(env.get(&web)["metadata"]["generation"], 1);
    env.wait_for_outcome(&web, "dc:4");
}

#[test]
fn scheduling_failure_causes_a_rollback_and_a_cool_down() {
    let (env, _estimators, web) = create_overflow_env(9, "0s");
    let descheduler = start_descheduler(&env, &[]);
    wait_until(|| get_eviction_tasks(&env, &web) == [build_eviction_task(&env.get(&web), true)]);
    set_free_cores(&env, "dc", 0);
    let _scheduler = env.start_scheduler(&[]);
    let restored = env.wait_for_outcome(&web, "cloud:4");
    assert!(get_eviction_tasks(&env, &web).is_empty());
    assert_eq!(restored["spec"]["rescheduleTriggeredAt"], Value::Null);
    wait_for_event(&env, "Deployment/web DescheduleBindingFailed x1");

    set_free_cores(&env, "dc", 9);
    wait_for_skips(&descheduler, "CoolingDown", 1);
}

#[test]
fn unschedulable_pods_cause_a_rollback_without_a_retry() {
    let (env, estimators, web) = create_overflow_env(9, "0s");
    estimators[0].set_response(MockResponse::Count(99));
    let _scheduler = env.start_scheduler(&[]);
    let descheduler = start_descheduler(&env, &["--rebalance-cool-down=0"]);
    wait_for_skips(&descheduler, "WouldBounce", 1);
    env.wait_for_outcome(&web, "cloud:4");
    assert!(get_eviction_tasks(&env, &web).is_empty());
    assert_eq!(descheduler.sum_metric("berth_descheduler_moves_total", "rolled_back"), 1.0);
}

#[test]
fn delayed_rebalancing_reserves_no_capacity_needed_by_unschedulable_replicas() {
    let delayed = build_overflowed_binding("delayed").with_priority(9);
    let unready = build_unready_binding("unready");
    let (env, _estimators) = create_env(&[cluster("a", 0), cluster("dc", 4), cluster("cloud", 0)]);
    env.create_all(&[delayed, unready.clone(), build_rebalance_policy("24h")]);
    let _daemons = (env.start_scheduler(&[]), start_descheduler(&env, &[]));
    env.wait_for_outcome(&unready, "a:2 dc:4");
}

#[test]
fn rebalancings_obey_max_rebalances_and_do_not_overcommit() {
    let (env, _estimators, web) = create_overflow_env(8, "0s");
    let bindings = [web, build_overflowed_binding("api"), build_overflowed_binding("worker")];
    env.create_all(&bindings[1..]);
    let _scheduler = env.start_scheduler(&[]);
    let descheduler = start_descheduler(&env, &["--max-rebalances=1"]);
    let list_moved =
        || Vec::from_iter(bindings.iter().filter(|web| env.get_outcome(web) == "dc:4"));
    wait_until_equal(|| list_moved().len(), 1);
    wait_for_passes(&descheduler);
    assert_eq!((list_moved().len(), count_skips(&descheduler, "TooManyMoves")), (1, 1.0));
    env.patch(list_moved()[0], build_status(&[("dc", 4, 4)]));
    wait_until_equal(|| list_moved().len(), 2);
}

#[test]
fn dry_run_counts_a_rebalancing_of_another_process_until_it_ends() {
    let (env, _estimators, _) = create_overflow_env(9, "0s");
    let moving = dynamic_binding("moving", 4).scheduled_on("cloud:4");
    let moving = moving.with_annotations(json!({REBALANCED_AT: Timestamp::now()}));
    let task = build_eviction_task(&moving, true).with(json!({"fromCluster": "old"}));
    env.create(&moving.clone().with_spec(json!({"gracefulEvictionTasks": [task]})));
    let descheduler = start_descheduler(&env, &["--dry-run", "--max-rebalances=1"]);
    wait_for_skips(&descheduler, "TooManyMoves", 1);
    env.delete(&moving);
    wait_for_skips(&descheduler, "DryRun", 1);
}

#[test]
fn dry_run_logs_actions_and_writes_nothing() {
    let (env, _estimators, _) = create_overflow_env(9, "0s");
    let _estimator = env.start_mock_estimator("a", MockResponse::Count(99));
    let equally_weighted = json!({"placement": {"replicaScheduling": {"weightPreference": null}}});
    env.create_all(&[
        cluster("a", 0).with_status(json!({"resourceSummary": null})),
        build_unready_binding("unready").with_spec(json!({"replicaRequirements": null})),
        build_unready_binding("weighted").with_spec(equally_weighted).with_policy("policy"),
    ]);
    let descheduler = start_descheduler(&env, &["--dry-run", "--leader-elect=true"]);
    wait_for_skips(&descheduler, "DryRun", 2);
    descheduler.wait_for_log("rebalancing from {cloud:4} to {dc:4}");
    descheduler.wait_for_log("4 replica(s) in cluster(a)");
    wait_for_passes(&descheduler);
    assert_eq!(descheduler.sum_metric("rest_client_requests_total", "PATCH"), 0.0);
    assert!(env.list_events().is_empty());
    let leases = "/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases";
    assert!(env.admin.get(&format!("{leases}/karmada-descheduler")).is_err());
}

#[test]
fn descheduler_with_custom_plugin_predicts_the_schedulers_result() {
    // `web` must move to a single other cluster. `coal` has more capacity; `solar` has the label.
    let affinity = json!({"clusterAffinity": {"exclude": ["old"]}});
    let placement = dynamic_weights().with(affinity).with_spread("cluster", 1, 1);
    let web = binding("web", 4, placement).with_policy("policy").scheduled_on("old:4");
    let solar = cluster("solar", 8).with_labels(json!({"power": "renewable"}));
    let policy = build_rebalance_policy("0s");
    let objects = [cluster("old", 0), cluster("coal", 16), solar, web.clone(), policy];
    for (plugins, expected) in [("*", "solar:4"), ("*,-PreferRenewable", "coal:4")] {
        let (env, _estimators) = create_env(&objects);
        start_descheduler(&env, &["--dry-run"]).wait_for_log("from {old:4} to {coal:4}");

        let plugins = format!("--plugins={plugins}");
        let flags = [&FAST_PASS_FLAGS[..], &[&plugins]].concat();
        let program = "examples/custom_plugin_descheduler";
        let descheduler = env.start_daemon(program, User::Descheduler, &flags).unwrap();
        descheduler.wait_for_log(&format!("from {{old:4}} to {{{expected}}}"));
        let scheduler = env.start_daemon("examples/custom_plugin", User::Scheduler, &[&plugins]);
        let _scheduler = scheduler.unwrap();
        env.wait_for_outcome(&web, expected);
    }
}
