//! Test doubles for estimators: a gRPC server with a configurable response, and a report builder.
#![allow(clippy::unwrap_used, reason = "a panic fails the calling test")]

use std::{
    future::pending,
    sync::{Arc, Mutex},
};

use berth_api::Name;
use berth_estimator_api::{Estimator, OBJECT_METADATA_KEY, TlsFiles, pb, serve};
use berth_node_estimator::{MemberSnapshot, NodeInfo, report::EncodedReport};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tonic::{Code, Request, Response, Status};

use self::MockResponse::*;
use crate::background_server::BackgroundServer;

#[derive(Clone, Copy, Debug)]
pub enum MockResponse {
    /// The same count from every method.
    Count(u32),
    /// This many available replicas or component sets, and no unschedulable replicas.
    Available(u32),
    /// Like `Count`, but an error for the workload with this name.
    CountExceptFor(u32, &'static str),
    Error(Code),
    Hang,
}

type RpcResult<T> = Result<Response<T>, Status>;

struct MockState {
    response: MockResponse,
    calls: Vec<String>,
}

#[derive(Clone)]
struct MockService(Arc<Mutex<MockState>>);

/// Serves gRPC on loopback until it is dropped.
pub struct MockEstimator {
    pub port: u16,
    service: MockService,
    _server: BackgroundServer,
}

impl MockEstimator {
    pub fn start(response: MockResponse, tls: &TlsFiles) -> anyhow::Result<Self> {
        let service = MockService(Arc::new(Mutex::new(MockState { response, calls: vec![] })));
        let (shared, tls) = (service.clone(), tls.load_server_tls()?);
        let server = BackgroundServer::spawn(|listener| serve(shared, listener, tls, pending()))?;
        Ok(Self { port: server.port, service, _server: server })
    }

    pub fn set_response(&self, response: MockResponse) {
        self.service.0.lock().unwrap().response = response;
    }

    /// The calls received so far, each as the gRPC method and its `object` metadata.
    pub fn calls(&self) -> Vec<String> {
        self.service.0.lock().unwrap().calls.clone()
    }
}

impl MockService {
    async fn respond<M, R: From<u32>>(&self, method: &str, request: Request<M>) -> RpcResult<R> {
        let object = request.metadata().get(OBJECT_METADATA_KEY);
        let object = object.and_then(|object| object.to_str().ok()).unwrap_or_default();
        self.0.lock().unwrap().calls.push(format!("{method} {object}"));
        let response = self.0.lock().unwrap().response;
        let count = match response {
            CountExceptFor(_, name) if object.ends_with(name) => Err(Code::Unknown),
            Available(_) if method == "GetUnschedulableReplicas" => Ok(0),
            Available(count) | Count(count) | CountExceptFor(count, _) => Ok(count),
            Error(code) => Err(code),
            Hang => pending().await,
        };
        Ok(Response::new(count.map_err(|code| Status::new(code, "injected error"))?.into()))
    }
}

#[tonic::async_trait]
impl Estimator for MockService {
    async fn max_available_replicas(
        &self,
        request: Request<pb::MaxAvailableReplicasRequest>,
    ) -> RpcResult<pb::MaxAvailableReplicasResponse> {
        self.respond("MaxAvailableReplicas", request).await
    }

    async fn max_available_component_sets(
        &self,
        request: Request<pb::MaxAvailableComponentSetsRequest>,
    ) -> RpcResult<pb::MaxAvailableComponentSetsResponse> {
        self.respond("MaxAvailableComponentSets", request).await
    }

    async fn get_unschedulable_replicas(
        &self,
        request: Request<pb::UnschedulableReplicasRequest>,
    ) -> RpcResult<pb::UnschedulableReplicasResponse> {
        self.respond("GetUnschedulableReplicas", request).await
    }
}

/// Builds `cluster`'s report ConfigMap, with one node for each element of `free_cores`
/// and a heartbeat that is `age_minutes` old.
pub fn build_estimator_report(cluster: &str, free_cores: &[i64], age_minutes: i64) -> Value {
    let names: Vec<Name> = (0..free_cores.len()).map(|n| format!("node{n}").into()).collect();
    let build_node = |(name, &cores): (_, &i64)| {
        let resources = [("cpu", 1000 * cores), ("memory", cores << 32), ("pods", 110)];
        let available_resources = resources.into_iter().collect();
        NodeInfo { name, labels: &[], taints: &[], available_resources }
    };
    let nodes = names.iter().zip(free_cores).map(build_node).collect();
    let snapshot = MemberSnapshot { nodes, ..MemberSnapshot::default() };
    let heartbeat = Timestamp::now() - SignedDuration::from_mins(age_minutes);
    json!(EncodedReport::encode(&snapshot).unwrap().to_config_map(cluster, heartbeat))
}
