//! The PodMonitor, the alerts and the dashboards.

use std::sync::Mutex;

use super::{install::*, pod::*, *};

fn install_tool(name: &str) -> PathBuf {
    static INSTALL_LOCK: Mutex<()> = Mutex::new(());
    let _guard = INSTALL_LOCK.lock();
    let output = run_command(Command::new(get_project_path("hack/tool.sh")).arg(name));
    output.assert_exit_code(0).stdout.trim_end().into()
}

fn read_monitoring_spec(file: &str) -> Value {
    parse_yaml_documents(&read_project_file(&format!("deploy/monitoring/{file}")))[0]["spec"].take()
}

fn read_alerts() -> Vec<Value> {
    let spec = read_monitoring_spec("alerts.yaml");
    as_array(&spec["groups"]).iter().flat_map(|group| as_array(&group["rules"])).cloned().collect()
}

#[test]
fn every_alert_passes_promtool_tests_and_is_documented() {
    let tests = read_project_file("e2e/tests/deploy/alerts.yaml");
    let (temp_dir, rules) = (tempfile::tempdir().unwrap(), read_monitoring_spec("alerts.yaml"));
    fs::write(temp_dir.path().join("rules.json"), rules.to_string()).unwrap();
    fs::write(temp_dir.path().join("tests.yaml"), &tests).unwrap();
    let mut promtool = Command::new(install_tool("promtool"));
    promtool.args(["test", "rules", "tests.yaml"]).current_dir(&temp_dir);
    run_command(&mut promtool).assert_exit_code(0);

    let manual = read_project_file("docs/monitoring.md");
    for alert in read_alerts() {
        let name = as_str(&alert["alert"]);
        assert!(tests.contains(name), "{name} has no test");
        assert!(manual.contains(name), "{name} is not in docs/monitoring.md");
        assert_ne!(as_str(&alert["annotations"]["action"]), "", "{name} has no action annotation");
    }
}

/// Starts a Prometheus with the scrape config that its operator would generate from the PodMonitor.
fn start_prometheus(installation: &Installation) -> DaemonProcess {
    let Installation { schedulers, deschedulers, estimator, host, .. } = installation;
    let endpoint = &read_monitoring_spec("pod-monitor.yaml")["podMetricsEndpoints"][0];
    let build_target = |pod: &FakePod, container_name: &Value| {
        let address = resolve_port(pod.ip, &pod.container, as_str(&endpoint["port"]));
        let labels = json!({"namespace": NAMESPACE, "pod": pod.ip, "__meta_kubernetes_pod_container_name": container_name});
        json!({"targets": [address], "labels": labels})
    };
    let pods = schedulers.iter().chain(deschedulers).chain([estimator]);
    let mut targets: Vec<_> = pods.map(|pod| build_target(pod, &pod.container["name"])).collect();
    // The relabelings must drop the containers of other components.
    targets.push(build_target(estimator, &json!("karmada-webhook")));
    let relabelings = endpoint["relabelings"].to_string().replace("Label", "_label");
    let scrape_config = json!({"job_name": "pod-monitor", "static_configs": targets, "relabel_configs": relabelings.parse::<Value>().unwrap()});

    let (directory, port) = (host.temp_dir().display(), allocate_port());
    let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape_config]});
    let args = [
        format!("--config.file={}", host.write_temp_file(config).unwrap().display()),
        format!("--storage.tsdb.path={directory}/tsdb"),
        format!("--web.listen-address=127.0.0.1:{port}"),
    ];
    DaemonProcess::new(host.spawn(&install_tool("prometheus"), &args).unwrap(), port)
}

/// The label sets of the series that are not NaN; empty if `query` fails.
fn query_label_sets(prometheus: &DaemonProcess, query: &str) -> Vec<Value> {
    let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let body = prometheus.get_text(&format!("/api/v1/query?query={escaped}")).unwrap_or_default();
    let response: Value = body.parse().unwrap_or_default();
    let result = as_array(&response["data"]["result"]).iter();
    result.filter(|series| series["value"][1] != "NaN").map(|s| s["metric"].clone()).collect()
}

/// Every dashboard query with its variables substituted, and the labels that its result must have.
fn read_dashboard_queries() -> Vec<(String, Vec<String>)> {
    let mut queries = Vec::new();
    for file in list_project_directory("deploy/monitoring/dashboards") {
        let json = read_project_file(&file).replace("$__rate_interval", "5m");
        let json = json.replace("$namespace", NAMESPACE).replace("$cluster", ".+");
        let dashboard: Value = json.parse().unwrap();
        let variables = as_array(&dashboard["templating"]["list"]).iter();
        for variable in variables.filter(|variable| variable["type"] == "query") {
            let args = as_str(&variable["query"]).strip_prefix("label_values(").unwrap();
            let (query, label) = args.trim_end_matches(')').rsplit_once(", ").unwrap();
            queries.push((query.to_owned(), vec![label.to_owned()]));
        }
        for panel in as_array(&dashboard["panels"]) {
            assert_eq!(panel["type"] == "row", as_array(&panel["targets"]).is_empty(), "{panel}");
            for target in as_array(&panel["targets"]) {
                let legend = as_str(&target["legendFormat"]).split("{{").skip(1);
                let labels = legend.map(|rest| rest.split_once("}}").unwrap().0.to_owned());
                queries.push((as_str(&target["expr"]).to_owned(), labels.collect()));
            }
        }
    }
    queries
}

fn extract_metric_names(alert: &Value) -> Vec<String> {
    let tokens = as_str(&alert["expr"]).split(|c: char| !c.is_alphanumeric() && c != '_');
    let prefixes = ["berth_", "karmada_", "leader_", "scheduler_"];
    let is_metric = |token: &&str| prefixes.iter().any(|prefix| token.starts_with(prefix));
    tokens.filter(is_metric).map(str::to_owned).collect()
}

#[test]
fn every_query_returns_data_and_every_metric_is_documented() {
    let web = dynamic_binding("web", 1);
    let installation = Installation::start(KarmadaInstaller::Karmadactl, &web);
    let (karmada, prometheus) = (&installation.karmada, start_prometheus(&installation));
    let list_jobs = || {
        let mut label_sets = query_label_sets(&prometheus, "up == 1");
        label_sets.sort_by_key(|labels| labels["job"].to_string());
        Value::from_iter(label_sets.iter().map(|labels| as_str(&labels["job"])))
    };
    let jobs = ["descheduler", "descheduler", "scheduler", "scheduler", "scheduler-estimator"];
    wait_until_equal(list_jobs, json!(jobs.map(|job| format!("karmada-{job}"))));

    // A rate needs activity between two scrapes. A new descheduler leader starts with a pass, and
    // skips the binding of a cluster whose estimator is down.
    karmada.create_estimator_service("member2", allocate_port());
    karmada.create_all(&[cluster("member2", 0), build_unready_binding("member2")]);
    installation.deschedulers[0].daemon.process.send_signal("TERM").unwrap();
    let mut queries = read_dashboard_queries();
    queries.extend(read_alerts().iter().flat_map(extract_metric_names).map(|name| (name, vec![])));
    let mut replicas = 1;
    let list_queries_without_data = || {
        replicas = replicas % 2 + 1;
        karmada.patch(&web, json!({"spec": {"replicas": replicas}}));
        karmada.wait_for_outcome(&web, &format!("member1:{replicas}"));
        queries.retain(|(query, names)| {
            let has_labels = |labels: &Value| names.iter().all(|name| labels[name].is_string());
            !query_label_sets(&prometheus, query).iter().any(has_labels)
        });
        queries.clone()
    };
    wait_until_equal(list_queries_without_data, []);

    installation.deschedulers[1].daemon.assert_metrics_documented();
    installation.estimator.daemon.assert_metrics_documented();
}
