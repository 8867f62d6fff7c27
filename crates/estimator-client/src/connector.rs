//! One gRPC call to one estimator. Its timeout includes connecting.

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
use berth_api::ObjectReference;
use berth_estimator_api::{ClientTls, EstimatorStub, OBJECT_METADATA_KEY, connect_lazy, pb};
use berth_kube_util::ApiClient;
use berth_node_estimator::{EstimateKind, EstimateRequest};
use tokio::{sync::OnceCell, time::timeout};
use tonic::{Request, Status, transport::Channel};

use crate::{error::CallError, flags::EstimatorFlags, resolver::EndpointResolver};

/// The channel to one estimator, created by the first call that uses it.
pub type LazyChannel = Arc<OnceCell<Result<Channel, CallError>>>;

pub struct Connector {
    resolver: EndpointResolver,
    tls: Option<ClientTls>,
    timeout: Duration,
}

impl Connector {
    pub fn new(client: &ApiClient, flags: &EstimatorFlags) -> anyhow::Result<Self> {
        ensure!(!flags.timeout.is_zero(), "--scheduler-estimator-timeout must be above 0");
        let tls = flags.tls_files().load_client_tls()?;
        Ok(Self { resolver: EndpointResolver::new(client, flags), tls, timeout: flags.timeout })
    }

    pub async fn call(
        &self,
        channel: &LazyChannel,
        cluster: &str,
        request: &EstimateRequest,
    ) -> Result<u32, CallError> {
        let call = async {
            let channel = channel.get_or_init(|| self.connect(cluster)).await.clone()?;
            let count = send_request(channel, cluster, request).await?;
            count.try_into().map_err(|_| CallError::Declined(format!("negative count {count}")))
        };
        timeout(self.timeout, call).await.unwrap_or(Err(CallError::Timeout))
    }

    async fn connect(&self, cluster: &str) -> Result<Channel, CallError> {
        let (host, port) = self.resolver.resolve(cluster).await?;
        connect_lazy(&host, port, self.tls.as_ref())
            .map_err(|error| CallError::Unavailable(error.to_string()))
    }
}

async fn send_request(
    channel: Channel,
    cluster: &str,
    EstimateRequest { workload, kind }: &EstimateRequest,
) -> Result<i32, Status> {
    let mut stub = EstimatorStub::new(channel);
    Ok(match kind {
        EstimateKind::Replicas(requirements) => {
            let message = pb::MaxAvailableReplicasRequest::new(cluster, requirements);
            stub.max_available_replicas(build_request(message, workload)).await?.into_inner().into()
        }
        EstimateKind::ComponentSets(components) => {
            let message =
                pb::MaxAvailableComponentSetsRequest::new(cluster, &workload.namespace, components);
            let response = stub.max_available_component_sets(build_request(message, workload));
            response.await?.into_inner().into()
        }
        EstimateKind::UnschedulableReplicas(threshold) => {
            let message = pb::UnschedulableReplicasRequest::new(cluster, workload, *threshold);
            let response = stub.get_unschedulable_replicas(build_request(message, workload));
            response.await?.into_inner().into()
        }
    })
}

fn build_request<M>(message: M, workload: &ObjectReference) -> Request<M> {
    let mut request = Request::new(message);
    let object = format!("kind={}, name={}/{}", workload.kind, workload.namespace, workload.name);
    // grpc-go rejects metadata that is not ASCII.
    if let Ok(object) = object.escape_default().to_string().parse() {
        request.metadata_mut().insert(OBJECT_METADATA_KEY, object);
    }
    request
}
