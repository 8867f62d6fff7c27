//! `berth estimator`. The tests do the work of the controllers and the kubelet.

use std::{fs, thread, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use berth_node_estimator::report::build_empty_config_map;

use super::*;

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/karmada-system/deployments";
const ENABLE: &str = "enable edge --image=example.com/berth:v1";

/// Karmada, its host cluster and the member `edge`, in one kubeconfig.
struct InstallEnv {
    karmada: TestEnv,
    host: TestEnv,
    member: TestEnv,
    kubeconfig: PathBuf,
    certificates: [PathBuf; 3],
}

impl InstallEnv {
    fn new(sync_mode: &str) -> Self {
        let [karmada, host, member] = thread::scope(|scope| {
            let kubernetes = || scope.spawn(|| TestEnv::start_kubernetes(&[]));
            let threads = [scope.spawn(|| TestEnv::start_karmada(&[])), kubernetes(), kubernetes()];
            threads.map(|thread| thread.join().unwrap())
        });
        member.create(&node("one", "4"));
        let id = &member.get(&namespace("kube-system"))["metadata"]["uid"];
        let edge = cluster("edge", 4).with_spec(json!({"syncMode": sync_mode, "id": id}));
        karmada.create_all(&[edge, namespace("karmada-es-edge")]);

        // As `karmadactl init` creates it, with the CA's private key.
        let certificates = issue_certificates(&host.temp_dir().join("tls"));
        let [ca, cert, key] = certificates.each_ref().map(|file| fs::read_to_string(file).unwrap());
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "karmada-cert", "namespace": "karmada-system"},
            "stringData": {"ca.crt": ca, "ca.key": "private", "karmada.crt": cert, "karmada.key": key},
        });
        host.create_all(&[namespace("karmada-system"), secret]);

        let mut merged =
            json!({"current-context": "karmada", "clusters": [], "users": [], "contexts": []});
        for (name, server) in [("karmada", &karmada), ("karmada-host", &host), ("edge", &member)] {
            let text = fs::read_to_string(server.kubeconfig(User::Admin)).unwrap();
            let renamed: Value = text.replace("\"local\"", &format!("{name:?}")).parse().unwrap();
            for list in ["clusters", "users", "contexts"] {
                merged[list].as_array_mut().unwrap().push(renamed[list][0].clone());
            }
        }
        let kubeconfig = karmada.write_temp_file(merged).unwrap();
        Self { karmada, host, member, kubeconfig, certificates }
    }

    /// Runs `berth estimator`, and meanwhile fills the token Secrets that it creates.
    #[track_caller]
    fn run_berth(&self, args: &str, exit_code: i32, expected: &str) -> CommandOutput {
        let mut command = build_command("berth", &self.kubeconfig, &format!("estimator {args}"));
        let running = thread::spawn(move || run_command(&mut command));
        wait_until(|| {
            issue_token(&self.member, "karmada-system");
            issue_token(&self.karmada, "karmada-es-edge");
            running.is_finished()
        });
        running.join().unwrap().assert_exit_code(exit_code).assert_contains(expected)
    }

    /// The objects whose kind and name `enable` could create, with their resourceVersions.
    fn list_objects(&self) -> Vec<String> {
        let core = ["secrets", "serviceaccounts", "services", "configmaps"]
            .map(|kind| format!("/api/v1/{kind}"));
        let rbac = ["roles", "rolebindings", "clusterroles", "clusterrolebindings"]
            .map(|kind| format!("/apis/rbac.authorization.k8s.io/v1/{kind}"));
        let mut objects = Vec::new();
        for server in [&self.karmada, &self.host, &self.member] {
            for path in core.iter().chain(&rbac).map(String::as_str).chain([DEPLOYMENTS]) {
                let list = server.admin.get(path).unwrap();
                for metadata in as_array(&list["items"]).iter().map(|object| &object["metadata"]) {
                    let (name, version) = (&metadata["name"], &metadata["resourceVersion"]);
                    objects.push(format!("{path}/{name} {version}"));
                }
            }
        }
        objects.retain(|entry| entry.contains("estimator") || entry.contains("kubeconfig"));
        objects
    }
}

fn issue_token(server: &ControlPlane, namespace: &str) {
    let path = format!("/api/v1/namespaces/{namespace}/secrets/berth-estimator");
    if server.admin.get(&path).is_ok_and(|secret| secret["data"].is_null()) {
        let token = BASE64.encode(server.create_token(namespace, SERVICE_ACCOUNT).unwrap());
        server.admin.patch(&path, &json!({"data": {"token": token}})).unwrap();
    }
}

/// Writes the pod's volumes to the temporary directory, and returns its flags with those paths.
fn mount_pod_volumes(server: &ControlPlane, deployment: &str) -> Vec<String> {
    let deployment = server.admin.get(&format!("{DEPLOYMENTS}/{deployment}")).unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    let (container, root) = (&pod["containers"][0], server.temp_dir().display().to_string());
    assert!(!mount_secrets(&server.admin, pod, &root).unwrap().contains(&"ca.key".into()));
    let flags = &as_array(&container["command"])[1..];
    flags.iter().map(|flag| as_str(flag).replace("=/etc/", &format!("={root}/etc/"))).collect()
}

#[test]
fn push_estimator_runs_on_host_with_read_only_credentials() {
    const NAME: &str = "karmada-scheduler-estimator-edge";
    let env = InstallEnv::new("Push");
    env.run_berth("status", 1, "berth estimator enable edge");
    env.run_berth(&format!("{ENABLE} --dry-run"), 0, "Would apply 8 objects");
    assert_eq!(env.list_objects(), [""; 0]);

    env.run_berth(&format!("{ENABLE} --timeout=1s"), 1, "0 of 1 pod ready");
    let pull_error = json!({"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "ErrImagePull"}}}]});
    let metadata = json!({"metadata": {"namespace": "karmada-system", "labels": {"app": NAME}}});
    env.host.create(&build_pod("new", "", "1").with(metadata).with_status(pull_error));
    env.run_berth("status edge", 1, "an --image that the host can pull");

    let [ca, cert, key] = env.certificates.clone().map(Some);
    let tls = TlsFiles { ca, cert, key, skip_verify: false };
    let estimator = GrpcEstimator::start(&env.host, &mount_pod_volumes(&env.host, NAME), tls);
    assert_eq!(estimator.count_free_cores(), Some(4));
    let kubeconfig = env.host.temp_dir().join("etc/edge-kubeconfig");
    let client = JsonClient::from_kubeconfig(&kubeconfig).unwrap();
    assert!(client.get("/api/v1/secrets").is_err());
    assert!(client.create(&node("two", "1")).is_err());

    // `enable` must return when the rollout completes, long before its default timeout.
    thread::scope(|scope| {
        let enable = scope.spawn(|| env.run_berth(ENABLE, 0, "1 of 1 pod ready"));
        thread::sleep(Duration::from_secs(2));
        assert!(!enable.is_finished());
        let status = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
        let path = format!("{DEPLOYMENTS}/{NAME}/status");
        env.host.admin.patch(&path, &json!({"status": status})).unwrap();
    });
    let installed = env.list_objects();
    env.run_berth("enable --all --image=example.com/berth:v1", 0, "1 of 1 pod ready");
    env.run_berth("disable edge --dry-run", 0, "Would remove 7 objects");
    assert_eq!(env.list_objects(), installed);
    env.run_berth("disable edge --skip-member --member-context=gone", 0, "Removed 3 objects");
    env.run_berth("disable edge", 0, "Removed 4 objects");
    assert_eq!(env.list_objects(), [""; 0]);
}

#[test]
fn pull_estimator_can_write_only_its_own_report() {
    let env = InstallEnv::new("Pull");
    let enable = format!("{ENABLE} --timeout=0");
    env.run_berth(&enable, 0, "which a pod cannot reach; pass --karmada-server");
    env.run_berth("status", 1, "no report yet");

    let in_cluster = env.member.create_kubeconfig("karmada-system", SERVICE_ACCOUNT).unwrap();
    let mut flags = mount_pod_volumes(&env.member, "berth-estimator");
    flags.push(format_path_flag("kubeconfig", &in_cluster));
    let estimator = start_estimator(&env.member, &flags);
    estimator.wait_for_log("publishing the report");
    drop(estimator);
    env.run_berth("status", 0, "reports 1 node");
    env.run_berth(&enable, 0, "edge");
    env.run_berth("status -o json", 0, "\"state\": \"Ready\"");

    let kubeconfig = env.member.temp_dir().join("etc/berth-estimator-karmada-kubeconfig");
    let client = JsonClient::from_kubeconfig(&kubeconfig).unwrap();
    let [own, other] = ["edge", "other"].map(|cluster| json!(build_empty_config_map(cluster)));
    env.karmada.create_all(&[namespace("karmada-es-other"), other.clone()]);
    let old = json!({"data": {"heartbeat": "2020-01-01T00:00:00Z"}});
    assert!(client.patch_object(&other, &old).is_err());
    let renamed = own.clone().with_metadata(json!({"name": "another"}));
    assert!(client.create(&renamed).is_err());
    assert!(client.get("/api/v1/namespaces/karmada-es-edge/secrets").is_err());
    client.patch_object(&own, &old).unwrap();
    env.run_berth("status", 1, "last report at 2020-01-01T00:00:00Z");

    env.run_berth("disable --all", 0, "Removed 10 objects");
    assert_eq!(env.list_objects().len(), 1, "only the other cluster's report remains");
}

#[test]
fn failed_check_prints_one_line_and_changes_nothing() {
    let env = InstallEnv::new("Push");
    let karmada_secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "karmada-kubeconfig", "namespace": "karmada-system"}});
    env.host.create(&karmada_secret);
    let long_name = "x".repeat(40);
    env.karmada.create_all(&["karmada", "far", &long_name].map(|name| cluster(name, 1)));
    let closed_port = json!({"server": format!("https://127.0.0.1:{}", allocate_port())});
    let clusters = json!({"clusters": [{"name": "local", "cluster": closed_port}]});
    let format_args = |path: PathBuf| format!("edge --member-kubeconfig={}", path.display());
    let unreachable = format_args(env.member.write_kubeconfig(clusters).unwrap());
    let nobody = format_args(env.member.kubeconfig(User::Nobody));
    let before = env.list_objects();

    let karmada = "must name the Karmada API server";
    let host = "must name the cluster that runs Karmada's pods";
    let member = "must name the API server of";
    for (args, expected, cause) in [
        ("edge --context=karmada-host", karmada, "serves no Clusters"),
        ("edge --context=karmda", karmada, "has no context \"karmda\""),
        ("egde", "no cluster egde is registered", "did you mean edge?"),
        ("edge --host-context=karmada", host, "is the Karmada API server"),
        ("edge --host-context=edge", host, "has no namespace karmada-system"),
        ("edge --host-kubeconfig=/no/such/file", host, "cannot be read"),
        ("edge --member-context=karmada", member, "is the Karmada API server"),
        ("edge --member-context=karmada-host", member, "is a different cluster"),
        (&unreachable, member, "no response"),
        (&nobody, member, "forbidden"),
        ("edge far", member, "no context is named far"),
        ("edge --tls-secret=ours", "has no Secret ours", "--tls-secret"),
        ("karmada --member-context=edge", "karmada-kubeconfig", "is not an estimator's"),
        (&format!("{long_name} --member-context=edge"), "too long for a Service", "shorter"),
    ] {
        let output = env.run_berth(&format!("enable --image=berth {args}"), 2, expected);
        assert_eq!(output.assert_contains(cause).text.lines().count(), 1, "{args}");
    }
    env.run_berth("disable karmada --member-context=edge", 2, "is not an estimator's");
    assert_eq!(env.list_objects(), before);
}
