//! The inputs and outputs of the estimate cache.

use std::sync::Arc;

use berth_api::Name;
use berth_node_estimator::{EstimateRequest, MemberSnapshot};

/// A call to send. Its cycles wait until [`EstimatorEvent::Response`] or `CircuitOpened`.
#[derive(Clone, Debug)]
pub struct EstimatorCall {
    pub cluster: Name,
    pub requirements_hash: u64,
    pub request: Arc<EstimateRequest>,
}

#[derive(Clone, Debug)]
pub enum EstimatorEvent {
    /// `available_replicas` is `None` if the call failed.
    Response { cluster: Name, requirements_hash: u64, available_replicas: Option<u32> },
    /// `report` is `None` if it was deleted or is unusable.
    ReportChanged { cluster: Name, report: Option<Arc<MemberSnapshot>> },
    /// The report's heartbeat timed out. This requeues no binding.
    ReportExpired(Name),
    /// The cluster's estimator is down or absent, and must not be called.
    CircuitOpened(Name),
    /// The cluster's estimator may be called again.
    CircuitClosed(Name),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EstimateChange {
    /// The cycles that wait on this requirements hash can run again.
    Ready(u64),
    /// The cluster's estimator has recovered, or its report has changed.
    ClusterChanged { cluster: Name, previous_report: Option<Arc<MemberSnapshot>> },
}
