//! Applies and deletes the objects of one estimator. The `plan_*` methods run every check first.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use berth_kube_util::KubeErrorExt;
use berth_node_estimator::report::execution_namespace;
use futures::future::join_all;
use itertools::Itertools;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};

use super::{args::*, credentials::*, objects::*, servers::*, status::*};
use crate::api::{ClusterConnection, ConnectionArgs};

const FIELD_MANAGER: &str = "berth";
const ROLLOUT_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SERVICE_NAME_LENGTH: usize = 63;
/// A pod template annotation, so that a changed kubeconfig restarts the pods.
const KUBECONFIG_VERSION_ANNOTATION: &str = "berth.karmada.io/kubeconfig-version";

pub struct EstimatorInstaller {
    /// `None` if all targets are in Pull mode.
    pub host: Option<Rc<HostCluster>>,
    karmada: Rc<ClusterConnection>,
    /// `None` with `--skip-member`.
    member: Option<ClusterConnection>,
    layout: EstimatorLayout,
}

#[derive(Clone, Copy)]
enum WriteVerb {
    Apply,
    Delete,
}

/// Returns all values, or all errors, so that the user can fix several at once.
pub async fn collect_all<T>(
    tasks: impl Iterator<Item: Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let (values, errors): (Vec<_>, Vec<_>) = join_all(tasks).await.into_iter().partition_result();
    ensure!(errors.is_empty(), "{:#}", errors.iter().format("\n"));
    Ok(values)
}

impl EstimatorInstaller {
    /// Returns an installer for each target cluster.
    pub async fn connect_all(
        targets: &TargetArgs,
        skip_member: bool,
        args: &ConnectionArgs,
    ) -> Result<Vec<Self>> {
        let (karmada, clusters) = connect_karmada(args, &targets.clusters).await?;
        let (karmada, mut host) = (Rc::new(karmada), None);
        if clusters.iter().any(|cluster| cluster.sync_mode == SyncMode::Push) {
            let found = connect_host(args, &targets.host).await?;
            let found = found.context("no context is named karmada-host").context(HOST_HINT)?;
            host = Some(Rc::new(found));
        }
        let is_only_target = clusters.len() == 1 && !targets.all;
        let host_namespace = &targets.host.host_namespace;
        let connect = async |cluster: &MemberCluster| {
            let member = match skip_member {
                true => None,
                false => Some(connect_member(args, targets, cluster, is_only_target).await?),
            };
            let layout = EstimatorLayout::new(cluster, cluster.sync_mode, host_namespace);
            Ok(Self { host: host.clone(), karmada: karmada.clone(), member, layout })
        };
        collect_all(clusters.iter().map(connect)).await
    }

    /// Validates and returns the objects that `install` would apply, with a placeholder token.
    pub async fn plan_install(&self, args: &InstallArgs) -> Result<Vec<ManagedObject>> {
        let MemberCluster { name, sync_mode, .. } = &self.layout.cluster;
        let (service, namespace) = (&self.layout.name, execution_namespace(name));
        ensure!(
            service.len() <= MAX_SERVICE_NAME_LENGTH,
            "{service} is too long for a Service; register {name} under a shorter name, or in Pull mode"
        );
        ensure!(
            *sync_mode == SyncMode::Push
                || self.karmada.get::<Namespace>("", &namespace).await?.is_some(),
            "{name} has no namespace {namespace} yet; check that karmada-controller-manager is running"
        );
        let kubeconfig = build_kubeconfig(&self.build_endpoint(args)?, "(issued later)");
        let mut objects = vec![self.layout.build_member_namespace()];
        objects.extend(self.layout.build_rbac_objects()?);
        objects.extend(self.layout.build_workload_objects(args, &kubeconfig));
        self.validate_with_dry_run(WriteVerb::Apply, &objects).await?;
        Ok(objects)
    }

    /// Returns warnings about the server address in the estimator's kubeconfig.
    pub fn check_endpoint(&self, args: &InstallArgs) -> Result<Vec<String>> {
        let (endpoint, mut warnings) = (self.build_endpoint(args)?, Vec::new());
        let name = &self.layout.cluster.name;
        if endpoint.insecure_skip_tls_verify == Some(true) {
            warnings.push(format!("The estimator of {name} will not verify its server's certificate, because your kubeconfig does not; add a certificate-authority to it."));
        }
        if let Some(url) = endpoint.server.filter(|url| is_loopback(url)) {
            let fix = match self.layout.cluster.sync_mode {
                SyncMode::Push => "fix its spec.apiEndpoint",
                SyncMode::Pull => "pass --karmada-server",
            };
            warnings.push(format!(
                "The estimator of {name} will connect to {url}, which a pod cannot reach; {fix}."
            ));
        }
        Ok(warnings)
    }

    pub async fn install(&self, args: &InstallArgs) -> Result<()> {
        let layout = &self.layout;
        self.write(WriteVerb::Apply, &layout.build_member_namespace(), false).await?;
        self.write_all(WriteVerb::Apply, &layout.build_rbac_objects()?, false).await?;
        let issuer = self.get_server(layout.token_issuer)?;
        let token = wait_for_token(issuer, &layout.build_token_secret()).await?;
        let kubeconfig = build_kubeconfig(&self.build_endpoint(args)?, &token);
        let mut secret_version = None;
        for mut managed in layout.build_workload_objects(args, &kubeconfig) {
            if let Some(metadata) = managed.object.data.pointer_mut("/spec/template/metadata") {
                metadata["annotations"] = json!({KUBECONFIG_VERSION_ANNOTATION: secret_version});
            }
            let applied = self.write(WriteVerb::Apply, &managed, false).await?;
            if managed.resource.kind == "Secret" {
                secret_version = applied.and_then(|secret| secret.metadata.resource_version);
            }
        }
        Ok(())
    }

    /// Polls, because a watch would need more permissions than `get`. The pod of a Pull member's
    /// estimator becomes ready only once its report has been accepted.
    pub async fn wait_for_rollout(&self, timeout: Duration) -> Result<EstimatorStatus> {
        let (server, start) = (self.get_server(self.layout.server)?, Instant::now());
        loop {
            let status = get_deployment_status(server, &self.layout).await?;
            if status.state != InstallState::Pending || start.elapsed() >= timeout {
                return Ok(status);
            }
            tokio::time::sleep(ROLLOUT_POLL_INTERVAL).await;
        }
    }

    /// Validates and returns the objects to delete: those that exist, in reverse creation order.
    pub async fn plan_removal(&self) -> Result<Vec<ManagedObject>> {
        let mut candidates = self.layout.build_rbac_objects()?;
        candidates.extend(self.layout.build_workload_objects(&InstallArgs::default(), ""));
        let mut existing = Vec::new();
        for mut managed in candidates.into_iter().rev() {
            let Ok(server) = self.get_server(managed.server) else { continue };
            let collection = server.collection(&managed.resource, managed.namespace());
            if collection.get(managed.name(), &|_| Ok(())).await?.is_some() {
                managed.object.data = Value::Null;
                existing.push(managed);
            }
        }
        self.validate_with_dry_run(WriteVerb::Delete, &existing).await?;
        Ok(existing)
    }

    pub async fn delete_all(&self, objects: &[ManagedObject]) -> Result<()> {
        self.write_all(WriteVerb::Delete, objects, false).await
    }

    /// Has the servers authorize and admit each write, without persisting any.
    async fn validate_with_dry_run(&self, verb: WriteVerb, all: &[ManagedObject]) -> Result<()> {
        // For a cluster named `karmada`, for example, this is the name of one of Karmada's Secrets.
        let EstimatorLayout { namespace, kubeconfig_name: name, server: role, .. } = &self.layout;
        if let Ok(server) = self.get_server(*role)
            && let Some(secret) = server.get::<Secret>(namespace, name).await?
            && !secret.data.unwrap_or_default().contains_key(name)
        {
            bail!(
                "the Secret {namespace}/{name} on the {role} server is not an estimator's; rename it first"
            );
        }
        self.write_all(verb, all, true).await
    }

    async fn write_all(&self, verb: WriteVerb, all: &[ManagedObject], dry_run: bool) -> Result<()> {
        for object in all {
            self.write(verb, object, dry_run).await?;
        }
        Ok(())
    }

    /// Returns the applied object, if there is one.
    async fn write(
        &self,
        verb: WriteVerb,
        managed: &ManagedObject,
        dry_run: bool,
    ) -> Result<Option<DynamicObject>> {
        let (server, name) = (self.get_server(managed.server)?, managed.name());
        let api = server.api(&managed.resource, managed.namespace());
        let (result, allows_not_found) = match verb {
            WriteVerb::Apply => {
                let params = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER).force() };
                // In a dry run, the object's namespace may not exist yet.
                (api.patch(name, &params, &Patch::Apply(&managed.object)).await.map(Some), dry_run)
            }
            WriteVerb::Delete => {
                let params = DeleteParams { dry_run, ..DeleteParams::default() };
                (api.delete(name, &params).await.map(|_| None), true)
            }
        };
        let (kind, role, url) = (&managed.resource.kind, managed.server, server.url());
        result.or_else(|error| match (error.status_code(), error.message()) {
            (Some(404), _) if allows_not_found => Ok(None),
            (_, cause) => {
                bail!("cannot change the {kind} {name} on the {role} server {url}: {cause}")
            }
        })
    }

    fn get_server(&self, role: ServerRole) -> Result<&ClusterConnection> {
        let server = match role {
            ServerRole::Karmada => Some(&*self.karmada),
            ServerRole::Host => self.host.as_ref().map(|host| &host.connection),
            ServerRole::Member => self.member.as_ref(),
        };
        server.with_context(|| format!("there is no connection to the {role} server"))
    }

    fn build_endpoint(&self, args: &InstallArgs) -> Result<kube::config::Cluster> {
        let (cluster, issuer) = (&self.layout.cluster, self.get_server(self.layout.token_issuer)?);
        let (address, proxy_url) = match cluster.sync_mode {
            // Karmada's controllers use this address, and they also run on the host cluster.
            SyncMode::Push => (&*cluster.api_endpoint, &*cluster.proxy_url),
            SyncMode::Pull => (args.karmada_server.as_deref().unwrap_or(""), ""),
        };
        Ok(build_endpoint(issuer, address, proxy_url))
    }
}
