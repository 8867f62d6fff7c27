//! `karmada-scheduler-estimator` and `berth estimator`, with real API servers as the members.
#![cfg(test)]

mod installing;
mod reporting;
mod serving;

use std::path::{Path, PathBuf};

use berth_e2e::*;
use berth_estimator_api::{EstimatorStub, TlsFiles, connect_lazy, pb};
use berth_fixtures::*;
use serde_json::{Value, json};
use tonic::{Response, Status, transport::Channel};

const SERVICE_ACCOUNT: &str = "berth-estimator";

fn build_container(name: &str, cpu: &str) -> Value {
    json!({"name": name, "image": "app", "resources": {"requests": {"cpu": cpu}}})
}

fn build_pod(name: &str, node: &str, cpu: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"},
        "spec": {"nodeName": node, "containers": [build_container("main", cpu)]},
    })
}

fn build_request(requirements: Value) -> pb::MaxAvailableReplicasRequest {
    pb::MaxAvailableReplicasRequest::new("edge", &serde_json::from_value(requirements).unwrap())
}

/// Returns a member cluster, and a kubeconfig that has only the estimator's role.
fn start_member(objects: &[Value]) -> (TestEnv, PathBuf) {
    let member = TestEnv::start_kubernetes(&[&[namespace("karmada-system")], objects].concat());
    member.admin.create_from_file(&get_project_path("deploy/rbac/estimator.yaml")).unwrap();
    let kubeconfig = member.create_kubeconfig("karmada-system", SERVICE_ACCOUNT).unwrap();
    (member, kubeconfig)
}

fn format_path_flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}

/// Starts the estimator of the cluster `edge` on loopback. `flags` override the defaults.
fn start_estimator(member: &ControlPlane, flags: &[String]) -> DaemonProcess {
    let mut args = vec!["--cluster-name=edge", "--server-bind-address=127.0.0.1"];
    args.extend(flags.iter().map(String::as_str));
    member.start_daemon("karmada-scheduler-estimator", User::Nobody, &args).unwrap()
}

/// An estimator that serves gRPC, and a blocking client of it.
struct GrpcEstimator {
    daemon: DaemonProcess,
    port: u16,
    tls: TlsFiles,
}

impl GrpcEstimator {
    fn start(member: &ControlPlane, flags: &[String], tls: TlsFiles) -> Self {
        let port = allocate_port();
        let daemon = start_estimator(member, &[flags, &[format!("--server-port={port}")]].concat());
        daemon.wait_for_log("serving gRPC");
        Self { daemon, port, tls }
    }

    fn call<R: Into<i32>>(
        &self,
        method: impl AsyncFnOnce(EstimatorStub<Channel>) -> Result<Response<R>, Status>,
    ) -> Result<i32, Status> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let tls = self.tls.load_client_tls().unwrap();
        runtime.block_on(async {
            let channel = connect_lazy("localhost", self.port, tls.as_ref()).unwrap();
            Ok(method(EstimatorStub::new(channel)).await?.into_inner().into())
        })
    }

    fn estimate_replicas(&self, request: pb::MaxAvailableReplicasRequest) -> Result<i32, Status> {
        self.call(async |mut stub| stub.max_available_replicas(request).await)
    }

    fn count_free_cores(&self) -> Option<i32> {
        self.estimate_replicas(build_request(json!({"resourceRequest": {"cpu": 1}}))).ok()
    }
}
