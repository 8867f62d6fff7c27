//! Logs, events and metrics.

use http::Method;

use super::*;

#[test]
fn each_result_produces_one_log_line_and_one_event_per_object() {
    let web = binding("web", 2, duplicated());
    let env = TestEnv::new(&[cluster("a", 9), web.clone()]);
    let scheduler = env.start_scheduler(&["--logging-format=json", "--v=4"]);
    env.wait_for_outcome(&web, "a:2");
    for (spec, expected) in [
        (json!({"replicas": 3}), "a:3"),
        (json!({"resource": {"resourceVersion": "9"}}), "a:3"),
        (json!({"replicas": 2}), "a:2"),
    ] {
        env.patch(&web, json!({"spec": spec}));
        env.wait_for_outcome(&web, expected);
    }
    env.patch(&cluster("a", 9), json!({"metadata": {"labels": {"env": "prod"}}}));
    env.create(&binding("unfit", 2, cluster_names(&["x"])));
    let events = [
        "unfit ScheduleBindingFailed x1",
        "web ScheduleBindingSucceed x1",
        "web ScheduleBindingSucceed x2",
    ];
    let kinds = ["Deployment", "ResourceBinding"];
    let expected_events = kinds.map(|kind| events.map(|event| format!("{kind}/{event}")));
    wait_until_equal(|| env.list_events(), expected_events.concat());

    let join_fields = |line: &str| {
        let fields: Value = line.parse().unwrap();
        let keys = ["message", "binding", "trigger", "result", "reason"];
        keys.map(|key| as_str(&fields[key])).join("|")
    };
    let log = scheduler.process.read_log();
    let lines = log.lines().map(join_fields).skip_while(|line| !line.starts_with(STARTED_LOG));
    let expected_lines = [
        "scheduled|default/web|new binding|{a:2}|",
        "scheduled|default/web|replicas changed|{a:3}|",
        "scheduled|default/web|replicas changed|{a:2}|",
        "not scheduled|default/unfit|new binding||NoClusterFit",
    ];
    assert_eq!(Vec::from_iter(lines.skip(1)), expected_lines);
}

#[test]
fn repeated_event_is_counted_while_first_create_is_in_flight() {
    let web = binding("web", 2, duplicated());
    let env = TestEnv::new(&[cluster("a", 9), web.clone()]);
    let proxy = FaultProxy::start(&env.kubeconfig(User::Scheduler)).unwrap();
    proxy.set_fault_injector(|method, path| {
        let delay = RequestFault::Delay(Duration::from_secs(2));
        (method == Method::POST && path.ends_with("/events")).then_some(delay)
    });
    let _scheduler = env.start_scheduler(&[&proxy.master_flag()]);
    for replicas in [2, 3, 2] {
        env.patch(&web, json!({"spec": {"replicas": replicas}}));
        env.wait_for_outcome(&web, &format!("a:{replicas}"));
    }
    wait_until(|| env.list_events().contains(&"Deployment/web ScheduleBindingSucceed x2".into()));
}

#[test]
fn event_is_recorded_when_object_name_is_not_a_valid_event_name() {
    let spec = json!({"resource": {"name": "system:Reader_"}});
    let reader = config_map("reader", json!({})).cluster_scoped().with_spec(spec);
    let env = TestEnv::new(&[cluster("a", 9), reader]);
    let _scheduler = env.start_scheduler(&[]);
    let expected = ["ClusterResourceBinding/reader", "ConfigMap/system:Reader_"]
        .map(|object| format!("{object} ScheduleBindingSucceed x1"));
    wait_until_equal(|| env.list_events(), expected);
}

#[test]
fn metrics_count_results_and_are_all_documented() {
    let scaled = binding("scaled", 4, equal_weights().with_spread("cluster", 2, 2));
    let env = TestEnv::new(&[cluster("a", 9), scaled.scheduled_on("a:1")]);
    env.create_all(&[dynamic_binding("web", 2), dynamic_binding("big", 99)]);
    env.create_estimator_service("a", allocate_port());
    let scheduler = env.start_scheduler(&["--enable-scheduler-estimator"]);
    for series in [
        r#"karmada_scheduler_schedule_attempts_total{result="scheduled",schedule_type="ReconcileSchedule"}"#,
        r#"karmada_scheduler_schedule_attempts_total{result="scheduled",schedule_type="ScaleSchedule"}"#,
        r#"karmada_scheduler_e2e_scheduling_duration_seconds_bucket{result="error",schedule_type="ReconcileSchedule",le="16.384"}"#,
        r#"scheduler_pending_bindings{queue="unschedulable"}"#,
        r#"berth_estimator_state{cluster="a",state="down"}"#,
        "berth_spread_unmet_bindings",
    ] {
        wait_until_equal(|| scheduler.sum_metric(series, ""), 1.0);
    }
    assert_eq!(scheduler.sum_metric("karmada_build_info", "git_version"), 1.0);
    let algorithm_count = "karmada_scheduler_scheduling_algorithm_duration_seconds_count";
    assert!(scheduler.sum_metric(algorithm_count, "Score") >= 3.0);

    scheduler.assert_metrics_documented();
}
