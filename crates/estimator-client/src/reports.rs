//! Watches and decodes the reports that estimators publish on the Karmada API server.

use std::{future::pending, sync::Arc, time::Duration};

use berth_api::{Name, ResourceType};
use berth_kube_util::{
    ApiClient, Informer, WatchEvent,
    preflight::{Permission, find_missing_permissions},
};
use berth_node_estimator::{
    MemberSnapshot,
    report::{self, CONFIG_MAP_NAME, ReportConfigMap, ReportError},
};
use berth_scheduler_cache::estimates::EstimatorEvent;
use foldhash::HashMap;
use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

/// After this time, scheduling starts without the reports that have not been listed.
const INITIAL_LIST_TIMEOUT: Duration = Duration::from_secs(10);

struct DecodedReport {
    content_hash: u64,
    heartbeat: Option<Timestamp>,
    content: Result<Arc<MemberSnapshot>, ReportError>,
    is_stale: bool,
}

impl DecodedReport {
    fn get_fresh(&self) -> Option<&Arc<MemberSnapshot>> {
        self.content.as_ref().ok().filter(|_| !self.is_stale)
    }

    /// Returns true, and logs a warning, if the report has just become stale.
    fn update_staleness(&mut self, cluster: &str, now: Timestamp) -> bool {
        let stale_heartbeat = self.heartbeat.filter(|heartbeat| report::is_stale(*heartbeat, now));
        let Some(heartbeat) = stale_heartbeat.filter(|_| !self.is_stale) else { return false };
        let heartbeat = heartbeat.to_string();
        tracing::warn!(cluster, heartbeat, "estimator's report is stale, and is not used");
        self.is_stale = true;
        true
    }
}

pub struct ReportStore {
    client: ApiClient,
    /// `None` before `start`, and without the RBAC permission.
    informer: Option<Informer<ReportConfigMap>>,
    by_cluster: HashMap<Name, DecodedReport>,
}

impl ReportStore {
    pub fn new(client: &ApiClient) -> Self {
        Self { client: client.clone(), informer: None, by_cluster: HashMap::default() }
    }

    /// Returns the events of the initial list.
    pub async fn start(&mut self) -> anyhow::Result<Vec<EstimatorEvent>> {
        // Selecting by name means that the role need not allow any other ConfigMap.
        let permission = Permission::new(ResourceType::CONFIG_MAPS, &["list", "watch"])
            .with_name("", CONFIG_MAP_NAME);
        if let Some(missing) = find_missing_permissions(&self.client, &[permission]).await? {
            tracing::info!("estimators' reports are not used: {missing}");
            return Ok(Vec::new());
        }
        let mut informer = Informer::new(&self.client, ResourceType::CONFIG_MAPS)
            .with_field_selector(&format!("metadata.name={CONFIG_MAP_NAME}"));
        let (mut events, deadline) = (Vec::new(), Instant::now() + INITIAL_LIST_TIMEOUT);
        while !informer.has_synced()
            && let Ok(event) = timeout_at(deadline, informer.next()).await
        {
            events.extend(self.handle_event(event));
        }
        self.informer = Some(informer);
        Ok(events)
    }

    pub fn get_fresh(&self, cluster: &str) -> Option<&Arc<MemberSnapshot>> {
        self.by_cluster.get(cluster)?.get_fresh()
    }

    /// Waits until a report changes in more than its heartbeat. Cancel-safe.
    pub async fn next_event(&mut self) -> EstimatorEvent {
        while let Some(informer) = &mut self.informer {
            let event = informer.next().await;
            if let Some(event) = self.handle_event(event) {
                return event;
            }
        }
        pending().await
    }

    /// Marks the reports that have become stale, and yields their clusters.
    pub fn expire(&mut self, now: Timestamp) -> impl Iterator<Item = Name> {
        self.by_cluster.iter_mut().filter_map(move |(cluster, report)| {
            report.update_staleness(cluster, now).then(|| cluster.clone())
        })
    }

    fn handle_event(&mut self, event: WatchEvent<ReportConfigMap>) -> Option<EstimatorEvent> {
        let (cluster, config_map) = match &event {
            WatchEvent::Applied(config_map) => (config_map.cluster()?, Some(config_map)),
            WatchEvent::Deleted(namespace) => (report::parse_execution_namespace(namespace)?, None),
            WatchEvent::ListStarted | WatchEvent::Synced => return None,
        };
        let previous = self.by_cluster.remove(cluster);
        if let Some(config_map) = config_map {
            let report = decode_report(cluster, config_map, previous.as_ref());
            self.by_cluster.insert(cluster.into(), report);
        }
        let report = self.get_fresh(cluster).cloned();
        match (previous.as_ref().and_then(DecodedReport::get_fresh), &report) {
            (None, None) => return None,
            (Some(previous), Some(current)) if Arc::ptr_eq(previous, current) => return None,
            (None, Some(_)) => tracing::info!(cluster, "using the estimator's report"),
            (Some(_), _) => {}
        }
        Some(EstimatorEvent::ReportChanged { cluster: cluster.into(), report })
    }
}

/// Reuses the content of `previous` if only the heartbeat has changed.
fn decode_report(
    cluster: &str,
    config_map: &ReportConfigMap,
    previous: Option<&DecodedReport>,
) -> DecodedReport {
    let (content_hash, heartbeat) = (config_map.content_hash(), config_map.heartbeat());
    let unchanged = previous.filter(|previous| {
        previous.content_hash == content_hash && previous.heartbeat.is_some() == heartbeat.is_some()
    });
    let decode_content = || config_map.decode_snapshot().map(Arc::new);
    let content = unchanged.map_or_else(decode_content, |previous| previous.content.clone());
    let is_invalid = |error: &ReportError| *error != ReportError::NotWritten;
    if let Err(error) = &content
        && is_invalid(error)
        && !previous.is_some_and(|previous| previous.content.as_ref().is_err_and(is_invalid))
    {
        tracing::warn!(cluster, cause = error.to_string(), "estimator's report is not used");
    }
    // Carrying `is_stale` over keeps a series of stale heartbeats to one warning.
    let now = Timestamp::now();
    let is_stale = previous.is_some_and(|previous| previous.is_stale)
        && heartbeat.is_some_and(|heartbeat| report::is_stale(heartbeat, now));
    let mut report = DecodedReport { content_hash, heartbeat, content, is_stale };
    report.update_staleness(cluster, now);
    report
}
