//! Where a simulation's capacity figures come from, which tells how far to trust them.

use berth_api::Name;
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CapacitySources {
    /// `None` if the clusters came from files.
    pub server: Option<String>,
    /// All clusters. The resource summary of each is an upper bound on its capacity.
    pub cluster_count: usize,
    /// The clusters that have resource models and no estimator report.
    pub resource_model_count: usize,
    pub estimator_report_count: usize,
    /// The clusters whose estimator report is stale or invalid.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unusable_reports: Vec<Name>,
    pub has_report_list_error: bool,
    pub reservations: ReservationCoverage,
}

/// Whether all bindings were read, so that the reservations of recent placements are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ReservationCoverage {
    #[default]
    Complete,
    /// The feature gate `SchedulingOvercommitProtection` is off.
    Disabled,
    /// There are many bindings, and only some were read to save time.
    Skipped,
    /// The user is not allowed to list all bindings.
    Forbidden,
}
