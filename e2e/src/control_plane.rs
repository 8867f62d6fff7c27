//! One etcd and one kube-apiserver.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::ensure;
use berth_api::ResourceType;
use berth_fixtures::{ObjectBuilder, as_str, namespace};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{client::JsonClient, crds, daemon::DaemonProcess, paths::*, process::*, wait::*};

/// The identity of a kubeconfig.
#[derive(Clone, Copy, Debug)]
pub enum User {
    Admin,
    /// Has only the roles in `deploy/rbac/scheduler.yaml`.
    Scheduler,
    /// Has only the roles in `deploy/rbac/descheduler.yaml`.
    Descheduler,
    /// Is authenticated, and has no role.
    Nobody,
}

impl User {
    fn get_kubeconfig_path(self, directory: &Path) -> PathBuf {
        directory.join(format!("{self:?}.kubeconfig").to_lowercase())
    }
}

/// The servers are stopped and their files deleted on drop, or when this process exits.
pub struct ControlPlane {
    pub admin: JsonClient,
    apiserver: Process,
    _etcd: Process,
    pub etcd_port: u16,
    apiserver_args: Vec<String>,
    _cleanup: Watchdog,
    temp_dir: TempDir,
}

impl ControlPlane {
    /// Starts an API server with Karmada's CRDs, the namespace `karmada-system` and berth's roles.
    pub fn start_karmada() -> anyhow::Result<Self> {
        let control_plane = Self::start_kubernetes()?;
        let admin = &control_plane.admin;
        crds::install_karmada_crds(admin)?;
        admin.create(&namespace("karmada-system"))?;
        admin.create_from_file(&get_project_path("deploy/rbac/scheduler.yaml"))?;
        admin.create_from_file(&get_project_path("deploy/rbac/descheduler.yaml"))?;
        Ok(control_plane)
    }

    /// Starts an API server with nothing installed.
    pub fn start_kubernetes() -> anyhow::Result<Self> {
        let temp_dir = TempDir::with_prefix("berth-")?;
        let (root, directory) = (temp_dir.path(), temp_dir.path().display());
        let cleanup = Watchdog::spawn("sleep 1; rm -rf", root)?;
        let (port, etcd_port) = (allocate_port(), allocate_port());
        write_credentials(root, port)?;

        let etcd_url = format!("http://127.0.0.1:{etcd_port}");
        let peer_url = format!("http://127.0.0.1:{}", allocate_port());
        let etcd_args = [
            format!("--data-dir={directory}/etcd"),
            format!("--listen-client-urls={etcd_url}"),
            format!("--advertise-client-urls={etcd_url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
            "--unsafe-no-fsync".into(),
        ];
        let apiserver_args = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
            format!("--tls-cert-file={directory}/tls.crt"),
            format!("--tls-private-key-file={directory}/tls.key"),
            format!("--token-auth-file={directory}/tokens"),
            format!("--service-account-key-file={directory}/tls.pub"),
            format!("--service-account-signing-key-file={directory}/tls.key"),
            "--service-account-issuer=berth".into(),
            "--bind-address=127.0.0.1".into(),
            "--advertise-address=127.0.0.1".into(),
            "--endpoint-reconciler-type=none".into(),
            "--authorization-mode=RBAC".into(),
            "--service-cluster-ip-range=10.96.0.0/16".into(),
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition".into(),
        ];
        let mut control_plane = Self {
            admin: JsonClient::from_kubeconfig(&User::Admin.get_kubeconfig_path(root))?,
            _etcd: Process::spawn(&find_kube_tool("etcd")?, &etcd_args, root)?,
            apiserver: Process::spawn(&find_kube_tool("kube-apiserver")?, &apiserver_args, root)?,
            apiserver_args,
            etcd_port,
            _cleanup: cleanup,
            temp_dir,
        };
        control_plane.wait_for_apiserver()?;
        Ok(control_plane)
    }

    /// Kills the API server and restarts it on the same etcd.
    pub fn restart_apiserver(&mut self) -> anyhow::Result<()> {
        self.apiserver.kill();
        self.apiserver = self.spawn(&find_kube_tool("kube-apiserver")?, &self.apiserver_args)?;
        self.wait_for_apiserver()
    }

    fn wait_for_apiserver(&mut self) -> anyhow::Result<()> {
        let is_ready = poll_until_some(Duration::from_mins(2), || {
            if self.apiserver.wait_timeout(Duration::from_millis(100)).is_some() {
                return Some(false);
            }
            let paths = ["/readyz", "/api/v1/namespaces/default"];
            paths.iter().all(|path| self.admin.get_text(path).is_ok()).then_some(true)
        });
        ensure!(is_ready == Some(true), "kube-apiserver failed:\n{}", self.apiserver.read_log());
        Ok(())
    }

    /// A directory that is deleted with the control plane.
    pub fn temp_dir(&self) -> &Path {
        self.temp_dir.path()
    }

    pub fn kubeconfig(&self, user: User) -> PathBuf {
        user.get_kubeconfig_path(self.temp_dir())
    }

    /// Issues a token for a ServiceAccount.
    pub fn create_token(&self, namespace: &str, account: &str) -> anyhow::Result<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        Ok(as_str(&self.admin.post(&path, &json!({"spec": {}}))?["status"]["token"]).into())
    }

    /// Writes a kubeconfig that authenticates as a ServiceAccount, and returns its path.
    pub fn create_kubeconfig(&self, namespace: &str, account: &str) -> anyhow::Result<PathBuf> {
        let token = self.create_token(namespace, account)?;
        self.write_kubeconfig(json!({"users": [{"name": "local", "user": {"token": token}}]}))
    }

    /// Writes a copy of the admin's kubeconfig with a merge patch applied, and returns its path.
    pub fn write_kubeconfig(&self, patch: Value) -> anyhow::Result<PathBuf> {
        let kubeconfig: Value = fs::read_to_string(self.kubeconfig(User::Admin))?.parse()?;
        self.write_temp_file(kubeconfig.with(patch))
    }

    /// Writes `content` to a new file in [`Self::temp_dir`], and returns its path.
    pub fn write_temp_file(&self, content: impl ToString) -> anyhow::Result<PathBuf> {
        let path = self.temp_dir().join(uuid::Uuid::new_v4().to_string());
        fs::write(&path, content.to_string())?;
        Ok(path)
    }

    pub fn install_policy_crds(&self) -> anyhow::Result<()> {
        crds::install_crd(&self.admin, ResourceType::POLICIES, "Namespaced")?;
        crds::install_crd(&self.admin, ResourceType::CLUSTER_POLICIES, "Cluster")
    }

    /// Starts `program`, with its log in [`Self::temp_dir`].
    pub fn spawn(&self, program: &Path, args: &[String]) -> anyhow::Result<Process> {
        Process::spawn(program, args, self.temp_dir())
    }

    /// Starts a program with the flags common to Karmada's daemons, which `flags` can override.
    /// [`find_program`] resolves `program`, such as `examples/custom_plugin`.
    pub fn start_daemon(
        &self,
        program: impl AsRef<Path>,
        user: User,
        flags: &[&str],
    ) -> anyhow::Result<DaemonProcess> {
        let port = allocate_port();
        let mut args = vec![
            format!("--kubeconfig={}", self.kubeconfig(user).display()),
            format!("--metrics-bind-address=127.0.0.1:{port}"),
            format!("--health-probe-bind-address=127.0.0.1:{port}"),
        ];
        args.extend(flags.iter().map(ToString::to_string));
        Ok(DaemonProcess::new(self.spawn(&find_program(program)?, &args)?, port))
    }
}

/// Writes the server's key pair, the token file, and a kubeconfig for each [`User`].
fn write_credentials(directory: &Path, port: u16) -> anyhow::Result<()> {
    let server = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "localhost".into()])?;
    fs::write(directory.join("tls.crt"), server.cert.pem())?;
    fs::write(directory.join("tls.key"), server.signing_key.serialize_pem())?;
    fs::write(directory.join("tls.pub"), server.signing_key.public_key_pem())?;
    let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": directory.join("tls.crt")});
    let mut tokens = String::new();
    for (user, name, group) in [
        (User::Admin, "admin", "system:masters"),
        (User::Scheduler, "system:karmada:karmada-scheduler", "users"),
        (User::Descheduler, "system:karmada:karmada-descheduler", "users"),
        (User::Nobody, "nobody", "users"),
    ] {
        let token = uuid::Uuid::new_v4().to_string();
        tokens += &format!("{token},{name},{name},{group}\n");
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        });
        fs::write(user.get_kubeconfig_path(directory), kubeconfig.to_string())?;
    }
    Ok(fs::write(directory.join("tokens"), tokens)?)
}
