//! Available replicas from estimators, by gRPC and by report.

use berth_e2e::MockResponse::*;
use berth_estimator_api::TlsFiles;
use tonic::Code;

use super::*;

const ENABLE_ESTIMATORS: &str = "--enable-scheduler-estimator";
const DISABLE_IN_PULL_MODE: &str = "--disable-scheduler-estimator-in-pull-mode";

fn build_pull_cluster(name: &str, cores: u32) -> Value {
    cluster(name, cores).with_spec(json!({"syncMode": "Pull"}))
}

#[test]
fn burst_shares_one_estimate_and_never_exceeds_it() {
    let burst: [_; 12] = array::from_fn(|n| dynamic_binding(&format!("web{n}"), 1));
    let fixed = binding("fixed", 3, equal_weights()).with_request(json!({"cpu": "2"}));
    let env = TestEnv::new(&[cluster("a", 99), fixed]);
    env.create_all(&burst);
    let estimator = env.start_mock_estimator("a", Count(7));
    let scheduler = env.start_scheduler(&[ENABLE_ESTIMATORS]);
    let count = |expected| burst.iter().filter(|web| env.get_outcome(web) == expected).count();
    wait_until_equal(|| [count("a:1"), count("Unschedulable")], [7, 5]);
    assert_eq!(estimator.calls()[0], "MaxAvailableReplicas kind=Deployment, name=default/web0");
    assert!(estimator.calls().len() < 4, "{:?}", estimator.calls());
    scheduler.wait_for_log("0 on a (limited by its estimator; 7 without reservations");

    estimator.set_response(Count(12));
    env.patch(&cluster("a", 0), json!({"status": cluster("a", 100)["status"]}));
    wait_until_equal(|| count("a:1"), 12);
}

#[test]
fn multi_component_binding_calls_max_available_component_sets() {
    let components = ["head", "worker"].map(|name| json!({"name": name, "replicas": 1, "replicaRequirements": {"resourceRequest": {"cpu": "1"}}}));
    let job = config_map("job", aggregated().with_spread("cluster", 1, 1))
        .with_spec(json!({"components": components}));
    let env = TestEnv::new(&[cluster("a", 99), cluster("b", 9), job.clone()]);
    let mocks = [env.start_mock_estimator("a", Count(0)), env.start_mock_estimator("b", Count(1))];
    let gate = "--feature-gates=MultiplePodTemplatesScheduling=true";
    let _scheduler = env.start_scheduler(&[ENABLE_ESTIMATORS, gate]);
    env.wait_for_outcome(&job, "b:0");
    assert!(mocks.iter().all(|mock| mock.calls()[0].starts_with("MaxAvailableComponentSets ")));
}

#[test]
fn failing_estimators_fall_back_independently_and_are_logged_once() {
    let web = dynamic_binding("web", 4);
    let env = TestEnv::new(&["dead", "hung", "failing"].map(|name| cluster(name, 1)));
    env.create_all(&[build_pull_cluster("edge", 1), cluster("full", 99), web.clone()]);
    env.create_estimator_service("dead", allocate_port());
    let failing = env.start_mock_estimator("failing", Error(Code::Unknown));
    let [edge, _full] = ["edge", "full"].map(|name| env.start_mock_estimator(name, Count(0)));
    let _hung = env.start_mock_estimator("hung", Hang);
    let flags = [ENABLE_ESTIMATORS, DISABLE_IN_PULL_MODE, "--scheduler-estimator-timeout=2s"];
    let scheduler = env.start_scheduler(&flags);
    env.wait_for_outcome(&web, "dead:1 edge:1 failing:1 hung:1");
    wait_until(|| failing.calls().len() >= 4);
    assert_eq!((scheduler.count_in_log("estimator is down"), edge.calls().len()), (3, 0));
    assert_eq!(scheduler.sum_metric("berth_estimator_state", "down"), 3.0);

    env.delete(&cluster("dead", 1));
    wait_until(|| !scheduler.get_text("/metrics").unwrap().contains("dead"));
}

#[test]
fn pending_estimate_does_not_block_binding_that_needs_none() {
    let waiting = dynamic_binding("waiting", 1);
    let independent = binding("independent", 1, equal_weights());
    let env = TestEnv::new(&[cluster("a", 9), waiting.clone()]);
    let estimator = env.start_mock_estimator("a", Hang);
    let _scheduler = env.start_scheduler(&[ENABLE_ESTIMATORS, "--scheduler-estimator-timeout=1h"]);
    wait_until_equal(|| estimator.calls().len(), 1);
    env.create(&independent);
    env.wait_for_outcome(&independent, "a:1");
    assert_eq!(env.get_outcome(&waiting), "pending");
}

#[test]
fn error_for_one_workload_does_not_open_circuit_breaker() {
    let rejected = dynamic_binding("rejected", 1).with_request(json!({"cpu": "2"}));
    let web = dynamic_binding("web", 20);
    let env = TestEnv::new(&[cluster("a", 99), rejected.clone()]);
    let _estimator = env.start_mock_estimator("a", CountExceptFor(1, "rejected"));
    let scheduler = env.start_scheduler(&[ENABLE_ESTIMATORS]);
    env.wait_for_outcome(&rejected, "a:1");
    env.create(&web);
    env.wait_for_outcome(&web, "Unschedulable");
    assert_eq!(scheduler.count_in_log("estimator is down"), 0);
}

#[test]
fn certificate_rotation_reconnects_estimator_and_requeues_bindings() {
    let web = dynamic_binding("web", 3);
    let env = TestEnv::new(&[cluster_with_models("a", &[(1, 1)]), web.clone()]);
    let [server_files, client_files] =
        ["server", "client"].map(|directory| issue_certificates(&env.temp_dir().join(directory)));
    let [ca, cert, key] = server_files.clone().map(Some);
    let tls = TlsFiles { ca, cert, key, skip_verify: false };
    let estimator = MockEstimator::start(Count(5), &tls).unwrap();
    env.create_estimator_service("a", estimator.port);
    let scheduler = env.start_scheduler(&[
        ENABLE_ESTIMATORS,
        &format!("--scheduler-estimator-ca-file={}", client_files[0].display()),
        &format!("--scheduler-estimator-cert-file={}", client_files[1].display()),
        &format!("--scheduler-estimator-key-file={}", client_files[2].display()),
    ]);
    env.wait_for_outcome(&web, "Unschedulable");
    scheduler.wait_for_log("invalid peer certificate");

    for (source, destination) in server_files.iter().zip(client_files) {
        fs::copy(source, destination).unwrap();
    }
    env.wait_for_outcome(&web, "a:3");
}

#[test]
fn report_is_used_only_for_its_own_cluster_while_fresh_and_decodable() {
    let [first, second, third] = [("first", "3"), ("second", "5"), ("third", "6")]
        .map(|(name, cpu)| dynamic_binding(name, 1).with_request(json!({"cpu": cpu})));
    let build_report = |free_cores: &[i64], age| build_estimator_report("edge", free_cores, age);
    let report = build_report(&[2, 2, 4], 0);
    let misplaced = build_report(&[64], 0).with_metadata(json!({"namespace": "karmada-es-other"}));
    let env = TestEnv::start_karmada(&["karmada-es-edge", "karmada-es-other"].map(namespace));
    env.create_all(&[build_pull_cluster("edge", 99), first.clone(), second.clone()]);
    env.create_all(&[report.clone(), misplaced]);
    let scheduler = env.start_scheduler(&[ENABLE_ESTIMATORS, DISABLE_IN_PULL_MODE]);
    env.wait_for_outcome(&first, "edge:1");
    env.wait_for_outcome(&second, "Unschedulable");
    env.patch(&report, build_report(&[5], 0));
    env.wait_for_outcome(&second, "edge:1");
    wait_until_equal(|| scheduler.sum_metric("berth_estimator_state", "reporting"), 1.0);

    env.create(&third);
    env.wait_for_outcome(&third, "Unschedulable");
    [10, 9, 8].into_iter().for_each(|age| env.patch(&report, build_report(&[5], age)));
    env.wait_for_outcome(&third, "edge:1");
    env.patch(&report, build_report(&[5], 0));
    env.patch(&report, json!({"data": {"format": "99"}}));
    env.patch(&report, json!({"data": {"format": "98"}}));
    scheduler.wait_for_log("the report has format 99");
    assert_eq!(scheduler.count_in_log("report is stale"), 1);
    assert_eq!(scheduler.count_in_log("report is not used"), 1);
}

#[test]
fn karmada_scheduler_role_suffices_to_call_estimators() {
    let web = dynamic_binding("web", 2);
    let env = TestEnv::start_karmada(&[cluster("a", 9), web.clone()]);
    for (collection, resource, verb) in [
        ("clusterroles", "configmaps", None),
        ("namespaces/karmada-system/roles", "services", Some("get")),
    ] {
        let path = format!("/apis/rbac.authorization.k8s.io/v1/{collection}/berth:scheduler");
        let mut rules = as_array(&env.admin.get(&path).unwrap()["rules"]).to_vec();
        let index = rules.iter().position(|rule| rule["resources"][0] == resource).unwrap();
        let rule = rules.remove(index);
        rules.extend(verb.map(|verb| rule.with(json!({"verbs": [verb]}))));
        env.admin.patch(&path, &json!({"rules": rules})).unwrap();
    }
    let _estimator = env.start_mock_estimator("a", Count(1));
    let scheduler = env.start_scheduler(&[ENABLE_ESTIMATORS]);
    env.wait_for_outcome(&web, "Unschedulable");
    scheduler.wait_for_log("estimators' reports are not used");
}
