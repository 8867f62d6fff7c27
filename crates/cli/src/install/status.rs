//! The state of an estimator, and the next step if it is not ready.

use anyhow::Result;
use berth_api::{Object, ResourceType};
use berth_node_estimator::report::{self, ReportConfigMap, ReportError};
use berth_simulator::text::{pluralize, to_sentence};
use jiff::Timestamp;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::api::ListParams;
use serde::Serialize;
use serde_json::Value;

use self::InstallState::*;
use super::{
    objects::EstimatorLayout,
    servers::{HostCluster, MemberCluster, SyncMode},
};
use crate::api::ClusterConnection;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum InstallState {
    Ready,
    NotInstalled,
    /// It is installed, but its pods are not ready or it has not written its first report.
    Pending,
    StaleReport,
    InvalidReport,
    Unknown,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EstimatorStatus {
    pub cluster: String,
    pub mode: SyncMode,
    pub state: InstallState,
    pub detail: String,
    /// Empty if the estimator is ready.
    pub next_step: String,
}

impl EstimatorStatus {
    fn new(cluster: &MemberCluster, state: InstallState, detail: &str, next_step: &str) -> Self {
        let (detail, next_step) = (detail.into(), next_step.into());
        Self { cluster: cluster.name.clone(), mode: cluster.sync_mode, state, detail, next_step }
    }

    fn not_installed(cluster: &MemberCluster) -> Self {
        let command = format!("berth estimator enable {} --image IMAGE", cluster.name);
        Self::new(cluster, NotInstalled, "", &command)
    }
}

/// Like the scheduler, this prefers a usable report to a gRPC server, whatever the sync mode.
pub async fn get_estimator_status(
    cluster: &MemberCluster,
    karmada: &ClusterConnection,
    host: Option<&HostCluster>,
) -> Result<EstimatorStatus> {
    let report = get_report_status(karmada, cluster).await?;
    let server = match host {
        Some(host) => {
            let layout = EstimatorLayout::new(cluster, SyncMode::Push, &host.namespace);
            get_deployment_status(&host.connection, &layout).await?
        }
        None if cluster.sync_mode == SyncMode::Pull => EstimatorStatus::not_installed(cluster),
        None => {
            EstimatorStatus::new(cluster, Unknown, "", "pass --host-kubeconfig or --host-context")
        }
    };
    Ok(report.filter(|report| report.state == Ready || server.state != Ready).unwrap_or(server))
}

async fn get_report_status(
    karmada: &ClusterConnection,
    cluster: &MemberCluster,
) -> Result<Option<EstimatorStatus>> {
    let namespace = report::execution_namespace(&cluster.name);
    let config_maps = karmada.collection(&ResourceType::CONFIG_MAPS.api_resource(), &namespace);
    let report = config_maps.get(report::CONFIG_MAP_NAME, &ReportConfigMap::decode).await?;
    let Some(report) = report else { return Ok(None) };
    let logs_command = format_logs_command(&EstimatorLayout::new(cluster, SyncMode::Pull, ""));
    let (state, detail, next_step) = match (report.decode_snapshot(), report.heartbeat()) {
        (Ok(_), Some(time)) if report::is_stale(time, Timestamp::now()) => {
            (StaleReport, format!("last report at {time:.0}"), logs_command)
        }
        (Ok(snapshot), _) => {
            (Ready, format!("reports {}", pluralize(snapshot.nodes.len(), "node")), "".into())
        }
        (Err(ReportError::NotWritten), _) => (Pending, "no report yet".into(), logs_command),
        (Err(error), _) => (InvalidReport, "".into(), to_sentence(error.to_string())),
    };
    Ok(Some(EstimatorStatus::new(cluster, state, &detail, &next_step)))
}

pub async fn get_deployment_status(
    server: &ClusterConnection,
    layout: &EstimatorLayout,
) -> Result<EstimatorStatus> {
    let EstimatorLayout { cluster, server: role, namespace, name, .. } = layout;
    let deployments = server.collection_of::<Deployment>(namespace);
    let Some(deployment) = deployments.get(name, &str::parse::<Value>).await? else {
        return Ok(EstimatorStatus::not_installed(cluster));
    };
    let get_count = |pointer| deployment.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let [desired, available] = ["/spec/replicas", "/status/availableReplicas"].map(get_count);
    let counts = [get_count("/status/replicas"), get_count("/status/updatedReplicas"), available];
    let is_observed = get_count("/status/observedGeneration") >= get_count("/metadata/generation");
    let summary = format!("{available} of {} ready", pluralize(desired, "pod"));
    if is_observed && desired > 0 && counts == [desired; 3] {
        return Ok(EstimatorStatus::new(cluster, Ready, &summary, ""));
    }
    let selector = format!("app={name}");
    let pods = server.collection_of::<Pod>(namespace);
    let pods = pods.list(ListParams::default().labels(&selector), &str::parse::<Value>);
    // The pods only add detail, so an error in listing them is ignored.
    let pods = pods.await.unwrap_or_default();
    let reason = pods.iter().find_map(get_waiting_reason);
    let describe = format!("on the {role}: kubectl -n {namespace} describe");
    let next_step = match reason {
        None if pods.is_empty() => format!("{describe} deploy/{name}"),
        None | Some("CrashLoopBackOff") => format_logs_command(layout),
        Some("ErrImagePull" | "ImagePullBackOff" | "InvalidImageName") => {
            format!("enable it with an --image that the {role} can pull")
        }
        Some(_) => format!("{describe} pods -l {selector}"),
    };
    Ok(EstimatorStatus::new(cluster, Pending, reason.unwrap_or(&summary), &next_step))
}

/// Kubernetes' reason why `pod` is not running.
fn get_waiting_reason(pod: &Value) -> Option<&str> {
    let waiting = &pod["status"]["containerStatuses"][0]["state"]["waiting"];
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    let scheduled = conditions.find(|condition| condition["type"] == "PodScheduled");
    waiting["reason"].as_str().or_else(|| scheduled?["reason"].as_str())
}

fn format_logs_command(layout: &EstimatorLayout) -> String {
    format!("on the {}: kubectl -n {} logs deploy/{}", layout.server, layout.namespace, layout.name)
}

/// Returns a warning if the scheduler's Deployment on `host` does not enable estimators.
pub async fn check_scheduler_flags(host: Option<&HostCluster>) -> Option<String> {
    const FLAG: &str = "--enable-scheduler-estimator";
    let deployments = host?.connection.collection_of::<Deployment>(&host?.namespace);
    let scheduler = deployments.get("karmada-scheduler", &str::parse::<Value>).await.ok()??;
    let container = &scheduler["spec"]["template"]["spec"]["containers"][0];
    let arguments = ["command", "args"].into_iter().filter_map(|field| container[field].as_array());
    let words = arguments.flatten().filter_map(Value::as_str).flat_map(str::split_whitespace);
    let value = words.filter_map(|word| word.strip_prefix(FLAG)).next_back().map(str::to_lowercase);
    let is_disabled = value.is_none_or(|value| value.starts_with("=0") || value.starts_with("=f"));
    is_disabled
        .then(|| format!("karmada-scheduler does not use estimators until it has {FLAG}=true."))
}
