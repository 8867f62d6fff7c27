//! The report, which lets the scheduler use a member that accepts no inbound connections.

use std::fs;

use berth_node_estimator::report;

use super::*;

/// Grants the estimator of `edge` its role on the Karmada API server, and returns its kubeconfig.
fn grant_report_role(karmada: &TestEnv) -> PathBuf {
    let roles = read_project_file("deploy/rbac/estimator-report.yaml");
    karmada.create_all(&serde_saphyr::from_multiple(&roles.replace("CLUSTER", "edge")).unwrap());
    karmada.create_kubeconfig("karmada-es-edge", SERVICE_ACCOUNT).unwrap()
}

fn build_report_flags(member: &Path, karmada: &Path) -> Vec<String> {
    let member = format_path_flag("kubeconfig", member);
    vec![member, format_path_flag("report-kubeconfig", karmada), "--report-interval=1s".into()]
}

/// Returns 0 on systems without Linux's `/proc`.
fn count_listening_sockets(process: &Process) -> usize {
    const TCP_LISTEN: &str = "0A";
    let proc = PathBuf::from(format!("/proc/{}", process.id()));
    let files = fs::read_dir(proc.join("fd")).into_iter().flatten();
    let files: Vec<_> = files.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()).collect();
    let tables = ["net/tcp", "net/tcp6"].map(|table| fs::read_to_string(proc.join(table)));
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    let rows = rows.map(|row| row.split_whitespace().collect::<Vec<_>>());
    let listening = rows.filter(|row| row[3] == TCP_LISTEN);
    listening.filter(|row| files.contains(&format!("socket:[{}]", row[9]).into())).count()
}

#[test]
fn pull_cluster_without_listening_port_is_estimated_by_node() {
    // Nine free cores, but fewer than two on each node.
    let small_nodes = ["a", "b", "c", "d", "e", "f"].map(|name| node(name, "1500m"));
    let (member, kubeconfig) = start_member(&small_nodes);
    let edge = cluster("edge", 100).with_spec(json!({"syncMode": "Pull"}));
    let karmada = TestEnv::start_karmada(&[edge, namespace("karmada-es-edge")]);
    let mut flags = build_report_flags(&kubeconfig, &grant_report_role(&karmada));
    flags.extend(["--metrics-bind-address=0", "--health-probe-bind-address=0"].map(Into::into));
    let estimator = start_estimator(&member, &flags);
    estimator.wait_for_log("publishing the report");
    assert_eq!(count_listening_sockets(&estimator.process), 0);

    let requirements =
        json!({"resourceRequest": {"cpu": "2"}, "nodeClaim": {"nodeSelector": {"disk": "ssd"}}});
    let web = dynamic_binding("web", 3).with_spec(json!({"replicaRequirements": requirements}));
    karmada.create(&web);
    let flags = ["--enable-scheduler-estimator", "--disable-scheduler-estimator-in-pull-mode"];
    let scheduler = karmada.start_scheduler(&flags);
    karmada.wait_for_outcome(&web, "Unschedulable");
    assert_eq!(count_listening_sockets(&scheduler.process), usize::from(cfg!(target_os = "linux")));

    let large = node("large", "6");
    member.create(&large);
    member.patch(&large, json!({"metadata": {"labels": {"disk": "ssd"}}}));
    karmada.wait_for_outcome(&web, "edge:3");
}

#[test]
fn report_is_written_once_authorized_and_recreated_after_deletion() {
    let (member, kubeconfig) = start_member(&[node("a", "4")]);
    let karmada = TestEnv::start_kubernetes(&[namespace("karmada-es-edge")]);
    let credential = grant_report_role(&karmada);
    let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/karmada-es-edge";
    let role_binding = format!("{rbac}/rolebindings/berth:estimator-report");
    let subjects = karmada.admin.get(&role_binding).unwrap()["subjects"].take();
    karmada.admin.patch(&role_binding, &json!({"subjects": []})).unwrap();

    let estimator = start_estimator(&member, &build_report_flags(&kubeconfig, &credential));
    let count_errors = || estimator.sum_metric("berth_estimator_report_writes_total", "error");
    wait_until(|| count_errors() >= 2.0);
    assert_eq!(estimator.count_in_log("berth estimator enable edge"), 1);
    assert_eq!(estimator.get_text("/readyz"), None);

    karmada.admin.patch(&role_binding, &json!({"subjects": subjects})).unwrap();
    wait_until(|| estimator.get_text("/readyz").is_some());
    let path = get_object_path(&json!(report::build_empty_config_map("edge")));
    karmada.admin.delete(&path).unwrap();
    member.create(&node("b", "4"));
    let count_nodes = || {
        let stored: report::ReportConfigMap =
            serde_json::from_value(karmada.admin.get(&path).ok()?).unwrap();
        Some(stored.decode_snapshot().unwrap().nodes.len())
    };
    wait_until_equal(count_nodes, Some(2));
    estimator.assert_metrics_documented();
}
