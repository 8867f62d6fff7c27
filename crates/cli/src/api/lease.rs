//! Whether a scheduler holds the leader election Lease.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use serde::Serialize;

use super::connection::ClusterConnection;

/// The tolerated difference between the local clock and the holder's.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(15);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseStatus {
    pub name: String,
    /// `None` if the Lease is absent, released or expired.
    pub holder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renewed_at: Option<Timestamp>,
}

impl LeaseStatus {
    /// `None` if the Lease cannot be read.
    pub async fn get(connection: &ClusterConnection, namespace: &str, name: &str) -> Option<Self> {
        let lease = connection.get::<Lease>(namespace, name).await.ok()?;
        let spec = lease.and_then(|lease| lease.spec).unwrap_or_default();
        let renewed_at = spec.renew_time.map(|time| time.0);
        let duration = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(0).into());
        let is_valid = renewed_at
            .is_some_and(|time| Timestamp::now().duration_since(time) < duration + MAX_CLOCK_SKEW);
        let holder = spec.holder_identity.filter(|holder| is_valid && !holder.is_empty());
        Some(Self { name: format!("{namespace}/{name}"), holder, renewed_at })
    }
}
