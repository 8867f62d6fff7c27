//! Annotation keys. The `#[serde(rename)]` attributes that decode them repeat the values.

/// On a binding: the placement, as JSON, for which `spec.clusters` was computed.
pub const APPLIED_PLACEMENT: &str = "policy.karmada.io/applied-placement";
/// On a binding: where and when unschedulable replicas were removed, as `cluster=time,...`.
pub const STUCK_ON: &str = "berth/stuck-on";
/// On a binding: the RFC 3339 time at which the last rebalancing started.
pub const REBALANCED_AT: &str = "berth/rebalanced-at";
/// On a policy: enables rebalancing of violations that have lasted for this duration.
pub const REBALANCE_AFTER: &str = "berth/rebalance-after";
/// On a policy: whether the descheduler may move unschedulable replicas.
pub const DESCHEDULE_STUCK: &str = "berth/deschedule-stuck";
