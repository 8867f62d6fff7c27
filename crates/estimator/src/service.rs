use std::{borrow::Cow, sync::Arc, time::Instant};

use berth_api::{ParseQuantityError, ReplicaRequirements};
use berth_estimator_api::{Estimator, OBJECT_METADATA_KEY, decode_components, pb};
use berth_node_estimator::MemberSnapshot;
use jiff::Timestamp;
use tonic::{Request, Response, Status, metadata::MetadataMap};

use crate::{cache::SharedCache, metrics::EstimatorMetrics};

pub struct EstimatorService {
    pub cluster: String,
    pub cache: SharedCache,
    pub metrics: Arc<EstimatorMetrics>,
    pub counts_assumed_workloads: bool,
}

impl EstimatorService {
    /// Checks `cluster`, runs `estimate` on the current snapshot, and records the call.
    fn respond<R: From<u32>>(
        &self,
        method: &str,
        metadata: &MetadataMap,
        cluster: &str,
        estimate: impl FnOnce(&MemberSnapshot) -> Result<u32, Status>,
    ) -> Result<Response<R>, Status> {
        let (start, own_cluster) = (Instant::now(), &self.cluster);
        let result = match self.cache.lock().get_snapshot() {
            _ if cluster != own_cluster => Err(Status::invalid_argument(format!(
                "this is the estimator of {own_cluster:?}, not of {cluster:?}; check its Service \
                 and --cluster-name"
            ))),
            Some(snapshot) => estimate(snapshot),
            None => Err(Status::unavailable("cannot list the member cluster's nodes")),
        };
        self.metrics.record_call(method, result.is_ok(), start.elapsed());
        let object = metadata.get(OBJECT_METADATA_KEY).and_then(|object| object.to_str().ok());
        tracing::debug!(method, object, result = ?result.as_ref().map_err(Status::message));
        result.map(|count| Response::new(count.into()))
    }

    fn assume_workloads<'a>(
        &self,
        snapshot: &'a MemberSnapshot,
        workloads: Vec<pb::AssumedWorkload>,
    ) -> Result<Cow<'a, MemberSnapshot>, Status> {
        let mut snapshot = Cow::Borrowed(snapshot);
        for workload in workloads.into_iter().filter(|_| self.counts_assumed_workloads) {
            let components = decode_components(workload.components).map_err(to_status)?;
            snapshot.to_mut().assume(&workload.namespace, &components);
        }
        Ok(snapshot)
    }
}

fn to_status(error: ParseQuantityError) -> Status {
    Status::invalid_argument(error.to_string())
}

#[tonic::async_trait]
impl Estimator for EstimatorService {
    async fn max_available_replicas(
        &self,
        request: Request<pb::MaxAvailableReplicasRequest>,
    ) -> Result<Response<pb::MaxAvailableReplicasResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        self.respond("MaxAvailableReplicas", &metadata, &request.cluster, |snapshot| {
            let requirements = request.replica_requirements.unwrap_or_default();
            let requirements = ReplicaRequirements::try_from(requirements).map_err(to_status)?;
            let snapshot = self.assume_workloads(snapshot, request.assumed_workloads)?;
            Ok(self.metrics.measure_estimate(
                "estimate_replicas",
                || snapshot.nodes.max_available_replicas(&requirements),
                || snapshot.quotas.max_available_replicas(&requirements),
            ))
        })
    }

    async fn max_available_component_sets(
        &self,
        request: Request<pb::MaxAvailableComponentSetsRequest>,
    ) -> Result<Response<pb::MaxAvailableComponentSetsResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        self.respond("MaxAvailableComponentSets", &metadata, &request.cluster, |snapshot| {
            let components = decode_components(request.components).map_err(to_status)?;
            let snapshot = self.assume_workloads(snapshot, request.assumed_workloads)?;
            Ok(self.metrics.measure_estimate(
                "estimate_components",
                || snapshot.nodes.max_available_component_sets(&components),
                || snapshot.quotas.max_available_component_sets(&request.namespace, &components),
            ))
        })
    }

    async fn get_unschedulable_replicas(
        &self,
        request: Request<pb::UnschedulableReplicasRequest>,
    ) -> Result<Response<pb::UnschedulableReplicasResponse>, Status> {
        let (metadata, _, request) = request.into_parts();
        let threshold = request.threshold();
        self.respond("GetUnschedulableReplicas", &metadata, &request.cluster, |snapshot| {
            let missing = || Status::invalid_argument("the request has no resource");
            let workload = request.resource.ok_or_else(missing)?.into();
            Ok(snapshot.unschedulable_pods.count(&workload, threshold, Timestamp::now()))
        })
    }
}
