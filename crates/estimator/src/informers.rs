//! The informers of the member cluster, and the probe that detects when they are outdated.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use berth_api::ResourceType;
use berth_daemon::{ProbeState, new_ticker};
use berth_kube_util::{
    ApiClient, Informer, InformerGroup, KubeErrorExt,
    preflight::{Permission, find_missing_permissions, require_permissions},
};
use kube::api::ListParams;
use tokio::{task::coop::consume_budget, time::sleep};

use crate::cache::{OWNER_TYPES, REPLICA_SETS, RawNode, RawOwner, RawPod, RawQuota, SharedCache};

const NODES: ResourceType = ResourceType::core("Node", "nodes");
const PODS: ResourceType = ResourceType::core("Pod", "pods");
const QUOTAS: ResourceType = ResourceType::core("ResourceQuota", "resourcequotas");
const NON_TERMINAL_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

const PROBE_INTERVAL: Duration = Duration::from_secs(10);
/// Tolerates one lost request, or a restart of the API server.
const PROBE_FAILURE_THRESHOLD: u32 = 2;

pub struct MemberInformers {
    cache: SharedCache,
    nodes: Informer<RawNode>,
    pods: Informer<RawPod>,
    quotas: InformerGroup<RawQuota>,
    owners: InformerGroup<RawOwner>,
}

impl MemberInformers {
    /// Checks the RBAC permissions, and returns once every informer has synced into `cache`.
    pub async fn start(client: &ApiClient, cache: SharedCache, watch_quotas: bool) -> Result<Self> {
        let to_permission = |resource_type| Permission::new(resource_type, &["list", "watch"]);
        let quota_type = watch_quotas.then_some(QUOTAS);
        let required = [NODES, PODS, REPLICA_SETS].into_iter().chain(quota_type);
        require_permissions(client, &required.map(to_permission).collect::<Vec<_>>()).await?;
        let mut owner_types = Vec::new();
        for owner_type in OWNER_TYPES {
            match find_missing_permissions(client, &[to_permission(owner_type)]).await? {
                None => owner_types.push(owner_type),
                Some(missing) => tracing::warn!(
                    "unschedulable pods are not attributed to the owners of {}: {missing}",
                    owner_type.plural
                ),
            }
        }
        let mut informers = Self {
            cache,
            nodes: Informer::new(client, NODES),
            pods: Informer::new(client, PODS).with_field_selector(NON_TERMINAL_PODS),
            quotas: InformerGroup::new(client, quota_type.as_slice()),
            owners: InformerGroup::new(client, &owner_types),
        };
        while !informers.has_synced() {
            informers.handle_next_event().await;
        }
        Ok(informers)
    }

    pub async fn run(mut self, probes: &ProbeState) -> Infallible {
        let mut ticker = new_ticker(Duration::from_secs(1));
        loop {
            tokio::select! {
                () = self.handle_next_event() => {}
                _ = ticker.tick() => probes.record_heartbeat(),
            }
            // A burst of events must not delay gRPC calls.
            consume_budget().await;
        }
    }

    fn has_synced(&self) -> bool {
        let Self { nodes, pods, quotas, owners, .. } = self;
        nodes.has_synced() && pods.has_synced() && quotas.has_synced() && owners.has_synced()
    }

    async fn handle_next_event(&mut self) {
        tokio::select! {
            event = self.nodes.next() => self.cache.lock().handle_node_event(event),
            event = self.pods.next() => self.cache.lock().handle_pod_event(event),
            (_, event) = self.quotas.next() => self.cache.lock().handle_quota_event(event),
            (kind, event) = self.owners.next() => self.cache.lock().handle_owner_event(kind, event),
        }
    }
}

/// An open watch survives the revocation of its credential, and a stalled one looks idle. Without
/// this probe, the estimator could serve an outdated cache indefinitely.
pub async fn probe_api_server(client: &ApiClient, cache: &SharedCache) -> Infallible {
    let (nodes, server) = (client.api::<RawNode>(NODES, ""), client.server());
    let empty_selection = ListParams::default().match_any().fields("metadata.name=-");
    let mut failure_count = 0;
    loop {
        sleep(PROBE_INTERVAL).await;
        let error = nodes.list(&empty_selection).await.err().map(|error| error.message());
        failure_count = if error.is_some() { failure_count + 1 } else { 0 };
        let mut cache = cache.lock();
        if failure_count == PROBE_FAILURE_THRESHOLD {
            tracing::warn!(server, error, "cannot list nodes; estimates and reports are suspended");
        } else if failure_count == 0 && cache.is_disconnected {
            tracing::info!(server, "can list nodes again; estimates and reports are resumed");
        }
        cache.is_disconnected = failure_count >= PROBE_FAILURE_THRESHOLD;
    }
}
