//! Connects to the Karmada, host and member API servers, and verifies each one's identity.

use std::{fmt, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use berth_api::ResourceType;
use berth_simulator::text::suggest_spelling;
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
    config::Kubeconfig,
};
use serde::{Deserialize, Serialize};

use super::args::{HostArgs, TargetArgs};
use crate::api::{ClusterConnection, ConnectionArgs, has_status};

const KARMADA_HINT: &str = "--kubeconfig and --context must name the Karmada API server";
pub const HOST_HINT: &str =
    "--host-kubeconfig and --host-context must name the cluster that runs Karmada's pods";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerRole {
    Karmada,
    /// The cluster that runs Karmada's own pods.
    Host,
    Member,
}

impl fmt::Display for ServerRole {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum SyncMode {
    #[default]
    Push,
    Pull,
}

/// The name of a Cluster, and the fields of its spec that installation needs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberCluster {
    #[serde(skip)]
    pub name: String,
    pub sync_mode: SyncMode,
    pub api_endpoint: String,
    #[serde(rename = "proxyURL")]
    pub proxy_url: String,
    /// The uid of the member's namespace `kube-system`.
    id: String,
}

/// The cluster that runs Karmada's pods, and their namespace.
pub struct HostCluster {
    pub connection: ClusterConnection,
    pub namespace: String,
}

fn decode_cluster(json: &str) -> serde_json::Result<MemberCluster> {
    let object: DynamicObject = serde_json::from_str(json)?;
    Ok(MemberCluster { name: object.name_any(), ..Deserialize::deserialize(&object.data["spec"])? })
}

/// Also returns the clusters with these `names`, or all clusters if `names` is empty.
pub async fn connect_karmada(
    args: &ConnectionArgs,
    names: &[String],
) -> Result<(ClusterConnection, Vec<MemberCluster>)> {
    let karmada = args.connect().await.context(KARMADA_HINT)?;
    let (url, resource) = (karmada.url(), ResourceType::CLUSTERS.api_resource());
    let list = karmada.collection(&resource, "").list(ListParams::default(), &decode_cluster);
    let mut clusters = match list.await {
        Err(error) if has_status(&error, 404) => bail!("{KARMADA_HINT}: {url} serves no Clusters"),
        clusters => clusters.context(KARMADA_HINT)?,
    };
    let registered: Vec<_> = clusters.iter().map(|cluster| cluster.name.as_str()).collect();
    if let Some(unknown) = names.iter().find(|name| !registered.contains(&name.as_str())) {
        let hint = suggest_spelling(unknown, registered);
        let hint = if hint.is_empty() { "; see `kubectl get clusters`" } else { &hint };
        bail!("no cluster {unknown} is registered at {url}{hint}");
    }
    clusters.retain(|cluster| names.is_empty() || names.contains(&cluster.name));
    Ok((karmada, clusters))
}

/// `None` if no flag names the host cluster and there is no context `karmada-host`.
pub async fn connect_host(global: &ConnectionArgs, args: &HostArgs) -> Result<Option<HostCluster>> {
    let HostArgs { host_kubeconfig, host_context, host_namespace: namespace } = args;
    let args = select_context(global, host_kubeconfig, host_context, "karmada-host", true);
    let connect = async {
        let Some(args) = args else { return Ok(None) };
        let connection = connect_non_karmada(&args).await?;
        let exists = connection.get::<Namespace>("", namespace).await?.is_some();
        ensure!(exists, "{} has no namespace {namespace} (see --host-namespace)", connection.url());
        Ok(Some(HostCluster { connection, namespace: namespace.clone() }))
    };
    connect.await.context(HOST_HINT)
}

/// A kubeconfig's current context can stand for a member only if it `is_only_target`.
pub async fn connect_member(
    global: &ConnectionArgs,
    TargetArgs { member_kubeconfig, member_context, .. }: &TargetArgs,
    MemberCluster { name, id, .. }: &MemberCluster,
    is_only_target: bool,
) -> Result<ClusterConnection> {
    let connect = async {
        let is_ambiguous = !is_only_target && member_context.is_some();
        ensure!(!is_ambiguous, "one context cannot be several clusters");
        let args = select_context(global, member_kubeconfig, member_context, name, is_only_target);
        let args = args.with_context(|| format!("no context is named {name}"))?;
        let member = connect_non_karmada(&args).await?;
        let kube_system = member.get::<Namespace>("", "kube-system").await?.unwrap_or_default();
        let is_same = id.is_empty() || kube_system.metadata.uid.as_ref() == Some(id);
        let cause = format!("the uid of its kube-system namespace is not {name}'s spec.id");
        ensure!(is_same, "{} is a different cluster: {cause}", member.url());
        Ok(member)
    };
    let flags = "--member-kubeconfig and --member-context";
    connect.await.context(format!("{flags} must name the API server of {name}"))
}

async fn connect_non_karmada(args: &ConnectionArgs) -> Result<ClusterConnection> {
    let server = args.connect().await?;
    // Discovery lists Karmada's group even while its aggregated API server is down.
    let list = server.ignore_not_found(server.client.client().list_api_groups().await)?;
    let groups = list.unwrap_or_default().groups;
    let is_karmada = groups.iter().any(|group| group.name == ResourceType::CLUSTERS.group);
    ensure!(!is_karmada, "{} is the Karmada API server", server.url());
    Ok(server)
}

/// Selects `context`, or else the one with `default_name`, or else, if `allows_current`, the
/// current context of `kubeconfig`. Without a `kubeconfig`, Karmada's is searched.
fn select_context(
    global: &ConnectionArgs,
    kubeconfig: &Option<PathBuf>,
    context: &Option<String>,
    default_name: &str,
    allows_current: bool,
) -> Option<ConnectionArgs> {
    let mut args = global.clone();
    args.kubeconfig = kubeconfig.clone().or(args.kubeconfig);
    let file = args.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let has_default = match file {
        Ok(file) => file.contexts.iter().any(|context| context.name == default_name),
        // Connecting reports the error.
        Err(_) => kubeconfig.is_some(),
    };
    args.context = context.clone().or(has_default.then(|| default_name.into()));
    (args.context.is_some() || (kubeconfig.is_some() && allows_current)).then_some(args)
}
