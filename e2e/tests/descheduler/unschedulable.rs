//! Descheduling of unschedulable replicas, and failed patches.

use berth_api::annotations::{DESCHEDULE_STUCK, STUCK_ON};
use tonic::Code;

use super::*;

#[test]
fn unschedulable_replicas_move_once_and_do_not_return() {
    for web in [build_unready_binding("web"), build_unready_binding("web").cluster_scoped()] {
        let (env, estimators) = create_env(&[cluster("a", 0), cluster("b", 9), web.clone()]);
        estimators[0].set_response(MockResponse::Count(3));
        let _scheduler = env.start_scheduler(&[]);
        let first = start_descheduler(&env, &["--leader-elect=true"]);
        env.wait_for_outcome(&web, "a:3 b:3");
        wait_for_event(&env, "Deployment/web DescheduleBindingSucceed x1");

        // The member has not scaled down yet, so its estimator still counts the same pods.
        drop(first);
        estimators[1].set_response(MockResponse::Count(0));
        let second = start_descheduler(&env, &[]);
        wait_for_passes(&second);
        assert_eq!(env.get_outcome(&web), "a:3 b:3");
        assert_eq!(count_skips(&second, "NotSettled"), 1.0);

        set_free_cores(&env, "a", 9);
        env.patch(&web, build_status(&[("a", 3, 3), ("b", 3, 0)]));
        estimators[1].set_response(MockResponse::Count(3));
        wait_for_skips(&second, "WouldBounce", 1);
        env.patch(&web, build_status(&[("a", 3, 3), ("b", 3, 3)]));
        wait_until(|| env.get(&web)["metadata"]["annotations"][STUCK_ON].is_null());
        assert_eq!(env.get_outcome(&web), "a:3 b:3");
    }
}

#[test]
fn job_requires_opt_in_and_its_skip_event_is_recorded_once() {
    let apis =
        json!({"apiEnablements": [{"groupVersion": "batch/v1", "resources": [{"kind": "Job"}]}]});
    let spec = json!({"resource": {"apiVersion": "batch/v1", "kind": "Job"}});
    let job = build_unready_binding("job").with_spec(spec).with_policy("policy");
    let (policy, destination) = (build_policy(json!({})), cluster("b", 9).with_status(apis));
    let (env, _estimators) =
        create_env(&[cluster("a", 0), destination, job.clone(), policy.clone()]);
    let (_scheduler, descheduler) = (env.start_scheduler(&[]), start_descheduler(&env, &[]));
    wait_for_passes(&descheduler);
    let expected =
        ["Job", "ResourceBinding"].map(|kind| format!("{kind}/job DescheduleBindingSkipped x1"));
    wait_until_equal(|| env.list_events(), expected);
    descheduler.wait_for_log("for this Job; annotate its policy with berth/deschedule-stuck");
    assert_eq!(count_skips(&descheduler, "NoStuckConsent"), 1.0);

    env.patch(&policy, build_policy(json!({DESCHEDULE_STUCK: "true"})));
    env.wait_for_outcome(&job, "a:2 b:4");
    wait_for_skips(&descheduler, "NoStuckConsent", 0);
}

#[test]
fn estimator_error_affects_only_its_cluster_and_policies_are_optional() {
    let status = build_status(&["a", "b", "c"].map(|name| (name, 3, 1)));
    let web = dynamic_binding("web", 9).scheduled_on("a:3 b:3 c:3").with(status);
    let report = build_estimator_report("edge", &[9], 0);
    let env = TestEnv::start_karmada(&["a", "b", "c"].map(|name| cluster(name, 0)));
    env.create_all(&[cluster("edge", 9), web.clone(), namespace("karmada-es-edge"), report]);
    let _estimators = [
        env.start_mock_estimator("a", MockResponse::Hang),
        env.start_mock_estimator("b", MockResponse::Count(2)),
        env.start_mock_estimator("c", MockResponse::Error(Code::Internal)),
        env.start_mock_estimator("edge", MockResponse::Count(0)),
    ];
    let _scheduler = env.start_scheduler(&[]);
    let descheduler = start_descheduler(&env, &["--scheduler-estimator-timeout=2s"]);
    env.wait_for_outcome(&web, "a:3 b:1 c:3 edge:2");
    descheduler.wait_for_log("policies are not read");
}

#[test]
fn standby_writes_only_after_it_acquires_the_lease() {
    let (env, _estimators) = create_env(&[cluster("a", 0), cluster("b", 9)]);
    let flags = ["--leader-elect=true", "--descheduling-interval=1h"];
    let mut leader = start_descheduler(&env, &flags);
    wait_until_equal(|| count_passes(&leader), 1.0);
    let web = build_unready_binding("web");
    env.create(&web);
    let standby = start_descheduler(&env, &flags);
    wait_until(|| standby.get_text("/readyz").is_some());
    assert_eq!(env.get_outcome(&web), "a:6");
    assert!(leader.terminate().success());
    env.wait_for_outcome(&web, "a:2 pending");
}

#[test]
fn concurrent_edit_is_not_overwritten_and_is_not_a_failure() {
    let web = build_unready_binding("web");
    let (env, estimators) = create_env(&[cluster("a", 0), cluster("b", 9), web.clone()]);
    // After cloning the cache, the pass waits for this estimator until the timeout.
    estimators[1].set_response(MockResponse::Hang);
    let flags = ["--descheduling-interval=1h", "--scheduler-estimator-timeout=3s", "--v=5"];
    let descheduler = start_descheduler(&env, &flags);
    wait_until(|| !estimators[1].calls().is_empty());
    env.patch(&web, json!({"spec": {"clusters": [{"name": "b", "replicas": 6}]}}));
    descheduler.wait_for_log("binding changed before the patch");
    assert_eq!(get_target_clusters(&env.get(&web)), [("b".into(), 6)]);
}

#[test]
fn validation_error_is_reported_as_a_failure() {
    // The annotations are at the API server's size limit, so adding `berth/stuck-on` is invalid.
    let web = build_unready_binding("web");
    let placement = as_str(&web["metadata"]["annotations"][APPLIED_PLACEMENT]);
    let padding = "x".repeat(256 * 1024 - ["padding", APPLIED_PLACEMENT, placement].concat().len());
    let web = web.with_annotations(json!({"padding": padding}));
    let (env, _estimators) = create_env(&[cluster("a", 0), cluster("b", 9), web]);
    let descheduler = start_descheduler(&env, &[]);
    wait_for_event(&env, "Deployment/web DescheduleBindingFailed x1");
    assert!(descheduler.sum_metric("berth_descheduler_moves_total", "failed") >= 1.0);
}
