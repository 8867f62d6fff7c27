//! The three daemons, installed from `deploy/` and running with their own roles.

use super::{pod::FakePod, *};

/// Starts a host cluster that enforces the restricted Pod Security level in [`NAMESPACE`].
pub fn start_restricted_host() -> TestEnv {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
    TestEnv::start_kubernetes(&[namespace(NAMESPACE).with_labels(labels)])
}

/// The tool that installed Karmada, which determines the names of its certificate Secrets.
#[derive(Clone, Copy, PartialEq)]
pub enum KarmadaInstaller {
    Scripts,
    Karmadactl,
}

pub struct Installation {
    pub schedulers: [FakePod; 2],
    pub deschedulers: [FakePod; 2],
    pub estimator: FakePod,
    pub karmada: TestEnv,
    /// Also the cluster `member1`, whose resource summary has 100 cores but whose only node has 4.
    pub host: TestEnv,
}

impl Installation {
    /// Returns when every pod passes its probes. The first pod of each pair is the leader.
    pub fn start(installer: KarmadaInstaller, binding: &Value) -> Self {
        let host = start_restricted_host();
        let karmada = TestEnv::start_karmada(&[cluster("member1", 100), binding.clone()]);
        karmada.install_policy_crds().unwrap();
        host.create(&node("node", "4"));
        run_kubectl(&host, &["apply", "-f", "deploy/rbac/estimator.yaml"]);
        create_secrets(installer, &host, &karmada);
        let overlays: &[_] = match installer {
            KarmadaInstaller::Scripts => &["estimator-member1", "scheduler", "descheduler"],
            KarmadaInstaller::Karmadactl => &["estimator-member1", "kind"],
        };
        for overlay in overlays {
            run_kubectl(&host, &["apply", "-k", &format!("deploy/{overlay}")]);
        }

        let start_pair = |deployment_name| {
            let leader = FakePod::start(&host, deployment_name, &[]);
            wait_until(|| leader.daemon.is_leader());
            [leader, FakePod::start(&host, deployment_name, &[])]
        };
        // The manifest binds all interfaces, and a test must bind loopback only.
        let port = allocate_port();
        let args = ["--server-bind-address=127.0.0.1".into(), format!("--server-port={port}")];
        karmada.create_estimator_service("member1", port);
        Self {
            estimator: FakePod::start(&host, "karmada-scheduler-estimator-member1", &args),
            schedulers: start_pair("karmada-scheduler"),
            deschedulers: start_pair("karmada-descheduler"),
            karmada,
            host,
        }
    }
}

/// Creates Karmada's Secrets, with credentials that have only the roles in `deploy/rbac`.
fn create_secrets(installer: KarmadaInstaller, host: &TestEnv, karmada: &TestEnv) {
    let create_secret = |name: &str, files: &[(&str, &PathBuf)]| {
        let data = files.iter().map(|(key, file)| (*key, fs::read_to_string(file).unwrap()));
        let metadata = json!({"name": name, "namespace": NAMESPACE});
        host.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": Value::from_iter(data)}));
    };
    let [ca, cert, key] = &issue_certificates(&host.temp_dir().join("pki"));
    let tls_files = [("ca.crt", ca), ("tls.crt", cert), ("tls.key", key)];
    create_secret("karmada-scheduler-estimator-cert", &tls_files);
    let kubeconfig = host.create_kubeconfig(NAMESPACE, "berth-estimator").unwrap();
    create_secret("member1-kubeconfig", &[("member1-kubeconfig", &kubeconfig)]);
    for (name, user) in [("scheduler", User::Scheduler), ("descheduler", User::Descheduler)] {
        let kubeconfig = karmada.kubeconfig(user);
        create_secret(&format!("karmada-{name}-config"), &[("karmada.config", &kubeconfig)]);
        if installer == KarmadaInstaller::Scripts {
            create_secret(&format!("karmada-{name}-scheduler-estimator-client-cert"), &tls_files);
        }
    }
    if installer == KarmadaInstaller::Karmadactl {
        let files = [("ca.crt", ca), ("karmada.crt", cert), ("karmada.key", key)];
        create_secret("karmada-cert", &files);
    }
}

/// A binding with unready replicas in `cluster`, which makes the descheduler call its estimator.
pub fn build_unready_binding(cluster: &str) -> Value {
    let binding = dynamic_binding("unready", 2).scheduled_on(&format!("{cluster}:2"));
    binding.with_ready(&[(cluster, 2, 0)])
}
