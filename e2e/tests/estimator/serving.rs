//! The gRPC server.

use std::{net::TcpStream, time::Duration};

use berth_api::Component;
use jiff::Timestamp;
use serde_json::from_value;
use tonic::Code;

use super::*;

fn start_plaintext(member: &ControlPlane, kubeconfig: &Path, flags: &[&str]) -> GrpcEstimator {
    let extra_flags = flags.iter().map(ToString::to_string);
    let flags: Vec<_> = extra_flags.chain([format_path_flag("kubeconfig", kubeconfig)]).collect();
    GrpcEstimator::start(member, &flags, TlsFiles::default())
}

fn build_component(replicas: u32, requirements: &Value) -> Component {
    from_value(json!({"replicas": replicas, "replicaRequirements": requirements})).unwrap()
}

#[test]
fn estimates_track_node_and_pod_changes() {
    let sidecar = build_container("proxy", "1").with(json!({"restartPolicy": "Always"}));
    let meshed = build_pod("meshed", "plain", "2").with_spec(json!({"initContainers": [sidecar]}));
    let ssd = node("ssd", "4").with_labels(json!({"disk": "ssd"}));
    let succeeded = build_pod("succeeded", "ssd", "4").with_status(json!({"phase": "Succeeded"}));
    let (mut member, kubeconfig) =
        start_member(&[node("plain", "8"), ssd.clone(), meshed.clone(), succeeded]);
    let mut estimator = start_plaintext(&member, &kubeconfig, &[]);
    assert_eq!(estimator.count_free_cores(), Some(5 + 4));
    let on_ssd =
        json!({"resourceRequest": {"cpu": 3}, "nodeClaim": {"nodeSelector": {"disk": "ssd"}}});
    assert_eq!(estimator.estimate_replicas(build_request(on_ssd.clone())).unwrap(), 1);
    let on_any = json!({"resourceRequest": {"cpu": 1}});
    let components = [build_component(1, &on_ssd), build_component(2, &on_any)];
    let request = pb::MaxAvailableComponentSetsRequest::new("edge", "default", &components);
    let sets = estimator.call(async |mut stub| stub.max_available_component_sets(request).await);
    assert_eq!(sets.unwrap(), 1);

    let wrong_cluster =
        pb::MaxAvailableReplicasRequest { cluster: "other".into(), ..build_request(json!({})) };
    let status = estimator.estimate_replicas(wrong_cluster).unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
    let count_calls = |result| {
        estimator.daemon.sum_metric("karmada_scheduler_estimator_estimating_request_total", result)
    };
    assert_eq!((count_calls("success"), count_calls("error")), (3.0, 1.0));

    member.patch(&meshed, json!({"status": {"phase": "Failed"}}));
    wait_until_equal(|| estimator.count_free_cores(), Some(8 + 4));
    member.restart_apiserver().unwrap();
    member.patch(&ssd, json!({"spec": {"unschedulable": true}}));
    wait_until_equal(|| estimator.count_free_cores(), Some(8));

    let _idle_connection = TcpStream::connect(("127.0.0.1", estimator.port)).unwrap();
    assert!(estimator.daemon.terminate().success());
}

#[test]
fn estimates_count_assumed_workloads_and_gated_quotas() {
    let quota = json!({
        "apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team", "namespace": "default"},
        "spec": {"hard": {"requests.cpu": "10"}, "scopes": ["NotBestEffort"]},
        "status": {"hard": {"requests.cpu": "10"}, "used": {"requests.cpu": "3"}},
    });
    let (member, kubeconfig) = start_member(&[node("one", "20"), quota.clone()]);
    let requirements = json!({"resourceRequest": {"cpu": 1}, "namespace": "default"});
    let components = vec![(&build_component(2, &requirements)).into()];
    let assumed_workloads = vec![pb::AssumedWorkload { namespace: "default".into(), components }];
    let plain = build_request(requirements);
    let requests = [plain.clone(), pb::MaxAvailableReplicasRequest { assumed_workloads, ..plain }];
    let estimate_both = |estimator: &GrpcEstimator| {
        requests.clone().map(|request| estimator.estimate_replicas(request).unwrap())
    };
    assert_eq!(estimate_both(&start_plaintext(&member, &kubeconfig, &[])), [20, 18]);
    let gate = "--feature-gates=ResourceQuotaEstimate=true";
    let gated = start_plaintext(&member, &kubeconfig, &[gate]);
    assert_eq!(estimate_both(&gated), [7, 5]);
    member.delete(&quota);
    wait_until_equal(|| estimate_both(&gated), [20, 18]);
}

#[test]
fn unschedulable_pods_are_counted_for_any_owner_kind() {
    let (member, kubeconfig) = start_member(&[]);
    let build_owner_patch = |api_version, kind, uid: &Value| {
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": "db", "uid": uid, "controller": true});
        json!({"metadata": {"ownerReferences": [owner]}})
    };
    let labels = json!({"app": "db"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [build_container("main", "1")]}});
    let stateful_set = json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    });
    let database_owner = build_owner_patch("example.com/v1", "Database", &"d".into());
    member.create(&stateful_set.clone().with(database_owner));
    let uid = &member.get(&stateful_set)["metadata"]["uid"];
    let build_pending_pod = |name, since: Timestamp| {
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since});
        build_pod(name, "", "1")
            .with(build_owner_patch("apps/v1", "StatefulSet", uid))
            .with_status(json!({"conditions": [condition]}))
    };
    let (now, hour) = (Timestamp::now(), Duration::from_hours(1));
    member.create_all(&[build_pending_pod("db-0", now - 2 * hour), build_pending_pod("db-1", now)]);

    let estimator = start_plaintext(&member, &kubeconfig, &[]);
    let count_unschedulable = |api_version, kind, threshold| {
        let workload =
            json!({"apiVersion": api_version, "kind": kind, "namespace": "default", "name": "db"});
        let workload = from_value(workload).unwrap();
        let request = pb::UnschedulableReplicasRequest::new("edge", &workload, threshold);
        estimator.call(async |mut stub| stub.get_unschedulable_replicas(request).await).unwrap()
    };
    assert_eq!(count_unschedulable("apps/v1", "StatefulSet", hour), 1);
    assert_eq!(count_unschedulable("example.com/v1", "Database", Duration::ZERO), 2);
    assert_eq!(count_unschedulable("apps/v1", "Deployment", Duration::ZERO), 0);
}

#[test]
fn calls_fail_while_member_api_server_is_inaccessible() {
    let (member, kubeconfig) = start_member(&[node("one", "4")]);
    let estimator = start_plaintext(&member, &kubeconfig, &[]);
    let role_binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/berth:estimator";
    member.admin.delete(role_binding).unwrap();

    let port = allocate_port();
    let flags = [format_path_flag("kubeconfig", &kubeconfig), format!("--server-port={port}")];
    let closed_port = format!("--master=https://127.0.0.1:{}", allocate_port());
    let unsynced = start_estimator(&member, &[&flags[..], &[closed_port]].concat());
    unsynced.wait_for_log("waiting for");
    assert_eq!(unsynced.get_text("/healthz").as_deref(), Some("ok"));
    assert_eq!(unsynced.get_text("/readyz"), None);
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());

    let estimate = || estimator.estimate_replicas(build_request(json!({})));
    wait_until_equal(|| estimate().map_err(|status| status.code()), Err(Code::Unavailable));
    let mut forbidden = start_estimator(&member, &flags);
    assert!(!forbidden.wait_for_exit().success());
    forbidden.wait_for_log("may not list/watch nodes");
}

#[test]
fn scheduler_uses_estimates_over_mutual_tls() {
    let (member, kubeconfig) = start_member(&[node("a", "3"), node("b", "3")]);
    let web = dynamic_binding("web", 4).with_request(json!({"cpu": "2"}));
    let karmada = TestEnv::new(&[cluster("edge", 100), cluster("other", 4), web.clone()]);
    let [ca, cert, key] = &issue_certificates(&member.temp_dir().join("tls"));
    let flags = [
        format_path_flag("kubeconfig", &kubeconfig),
        format_path_flag("grpc-auth-cert-file", cert),
        format_path_flag("grpc-auth-key-file", key),
        format_path_flag("grpc-client-ca-file", ca),
    ];
    let anonymous = TlsFiles { ca: Some(ca.clone()), ..TlsFiles::default() };
    let estimator = GrpcEstimator::start(&member, &flags, anonymous);
    assert_eq!(estimator.count_free_cores(), None);

    karmada.create_estimator_service("edge", estimator.port);
    let other = karmada.start_mock_estimator("other", MockResponse::Hang);
    let [ca, cert, key] = [("ca", ca), ("cert", cert), ("key", key)]
        .map(|(flag, file)| format_path_flag(&format!("scheduler-estimator-{flag}-file"), file));
    let _scheduler = karmada.start_scheduler(&["--enable-scheduler-estimator", &ca, &cert, &key]);
    karmada.wait_for_outcome(&web, "edge:2 other:2");
    assert!(other.calls().is_empty(), "a call was sent in plaintext");
}
