//! Writes the report when the snapshot changes, at a limited rate, and when its heartbeat is due.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use berth_kube_util::{ApiClient, KubeErrorExt};
use berth_node_estimator::{
    MemberSnapshot,
    report::{CONFIG_MAP_NAME, EncodedReport, HEARTBEAT_INTERVAL, execution_namespace},
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use tokio::time::sleep;

use crate::{cache::SharedCache, flags::PROGRAM, metrics::EstimatorMetrics};

pub struct ReportPublisher<'a> {
    /// A client of the Karmada API server.
    pub client: ApiClient,
    pub cluster: &'a str,
    pub cache: &'a SharedCache,
    pub metrics: &'a EstimatorMetrics,
}

struct PublishedReport {
    snapshot: MemberSnapshot,
    time: Instant,
}

impl PublishedReport {
    /// Whether it equals `snapshot`, and its heartbeat is not due before `next_check`.
    fn is_up_to_date(&self, snapshot: &MemberSnapshot, next_check: Instant) -> bool {
        next_check <= self.time + HEARTBEAT_INTERVAL && self.snapshot == *snapshot
    }
}

impl ReportPublisher<'_> {
    /// Logs only state transitions. Calls `on_success` whenever writes begin to succeed.
    pub async fn run(self, interval: Duration, on_success: impl Fn()) -> Infallible {
        let (mut published, mut last_error) = (None::<PublishedReport>, None);
        loop {
            let time = Instant::now();
            let needs_write = |snapshot: &&MemberSnapshot| {
                published.as_ref().is_none_or(|last| !last.is_up_to_date(snapshot, time + interval))
            };
            let snapshot = self.cache.lock().get_snapshot().filter(needs_write).cloned();
            if let Some(snapshot) = snapshot {
                let result = self.write_report(&snapshot).await.map_err(|error| error.to_string());
                self.metrics.record_report_write(result.is_ok());
                match &result {
                    Ok(()) if published.is_none() => {
                        tracing::info!(server = self.client.server(), "publishing the report");
                        on_success();
                    }
                    Err(error) if last_error.as_ref() != Some(error) => {
                        tracing::error!("cannot publish the report: {error}");
                    }
                    _ => {}
                }
                published = result.is_ok().then_some(PublishedReport { snapshot, time });
                last_error = result.err();
            }
            sleep(interval).await;
        }
    }

    /// A heartbeat also writes the content, so that it never renews another writer's content.
    async fn write_report(&self, snapshot: &MemberSnapshot) -> anyhow::Result<()> {
        let report = EncodedReport::encode(snapshot)?;
        let patch = Patch::Apply(report.to_config_map(self.cluster, Timestamp::now()));
        Api::<ConfigMap>::namespaced(self.client.client(), &execution_namespace(self.cluster))
            .patch(CONFIG_MAP_NAME, &PatchParams::apply(PROGRAM).force(), &patch)
            .await
            .map_err(|error| anyhow!("{}; {}", error.message(), self.suggest_fix(&error)))?;
        self.metrics.report_bytes.set(report.stored_bytes() as i64);
        Ok(())
    }

    fn suggest_fix(&self, error: &kube::Error) -> String {
        let (server, cluster) = (self.client.server(), self.cluster);
        match error.status_code() {
            Some(401 | 403) => format!("run `berth estimator enable {cluster}` to grant access"),
            Some(404) => {
                format!("check that {server} is the Karmada API server that {cluster} has joined")
            }
            _ => format!("check that {server} is running and reachable"),
        }
    }
}

#[cfg(test)]
mod tests {
    use berth_node_estimator::NodeInfo;

    use super::*;

    #[test]
    fn report_is_outdated_if_snapshot_changes_or_heartbeat_is_due() {
        let empty = MemberSnapshot::default();
        let published = PublishedReport { snapshot: empty.clone(), time: Instant::now() };
        let heartbeat_time = published.time + HEARTBEAT_INTERVAL;
        assert!(published.is_up_to_date(&empty, heartbeat_time));
        assert!(!published.is_up_to_date(&empty, heartbeat_time + Duration::from_secs(1)));
        let available_resources = Default::default();
        let node = NodeInfo { name: &"a".into(), labels: &[], taints: &[], available_resources };
        let changed = MemberSnapshot { nodes: [node].into_iter().collect(), ..empty };
        assert!(!published.is_up_to_date(&changed, published.time));
    }
}
