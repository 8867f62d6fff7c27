use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};
use serde_json::Value;

use crate::Name;

/// The type of the condition that the scheduler owns.
pub const SCHEDULED: &str = "Scheduled";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingStatus {
    /// False if the object has no `status`, in which case a JSON Patch must create it.
    #[serde(skip)]
    pub exists: bool,
    pub scheduler_observed_generation: i64,
    pub scheduler_observing_affinity_name: Name,
    pub last_scheduled_time: Option<Timestamp>,
    pub conditions: Option<Vec<Condition>>,
    /// Sorted by cluster name.
    aggregated_status: Vec<AggregatedStatusItem>,
}

impl BindingStatus {
    pub(crate) fn deserialize_existing<'de, D: Deserializer<'de>>(de: D) -> Result<Self, D::Error> {
        let mut status = Self { exists: true, ..Self::deserialize(de)? };
        status.aggregated_status.sort_by(|a, b| a.cluster_name.cmp(&b.cluster_name));
        status.aggregated_status.shrink_to_fit();
        Ok(status)
    }

    /// Go omits a zero count. A status with `observedGeneration` is complete, so absent means zero.
    pub(crate) fn default_omitted_replicas_to_zero(&mut self) {
        for AggregatedStatusItem { status, .. } in &mut self.aggregated_status {
            status.replicas = status.replicas.or(status.observed_generation.map(|_| 0));
        }
    }

    pub fn scheduled_condition(&self) -> Option<&Condition> {
        self.conditions.iter().flatten().find(|condition| condition.r#type == SCHEDULED)
    }

    pub fn is_scheduled(&self) -> bool {
        self.scheduled_condition().is_some_and(|condition| condition.status == "True")
    }

    pub fn aggregated_status_for(&self, cluster: &str) -> Option<&AggregatedStatusItem> {
        let items = &self.aggregated_status;
        items.get(items.binary_search_by(|item| item.cluster_name.as_str().cmp(cluster)).ok()?)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: Name,
    pub status: Name,
    pub reason: Name,
    pub message: Box<str>,
    pub last_transition_time: Name,
}

/// The reasons of the `Scheduled` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduledReason {
    Success,
    NoClusterFit,
    Unschedulable,
    QuotaExceeded,
    SchedulerError,
}

impl ScheduledReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Success => "Success",
            Self::NoClusterFit => "NoClusterFit",
            Self::Unschedulable => "Unschedulable",
            Self::QuotaExceeded => "QuotaExceeded",
            Self::SchedulerError => "SchedulerError",
        }
    }

    pub fn condition_status(self) -> &'static str {
        if self == Self::Success { "True" } else { "False" }
    }
}

/// An entry of `status.aggregatedStatus`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AggregatedStatusItem {
    cluster_name: Name,
    #[serde(rename = "health", deserialize_with = "deserialize_is_healthy")]
    #[schemars(with = "String")]
    is_healthy: bool,
    #[schemars(with = "AnyObject")]
    status: WorkloadStatus,
}

impl AggregatedStatusItem {
    pub fn is_healthy(&self) -> bool {
        self.is_healthy
    }

    /// `None` for kinds that report no `status.replicas`.
    pub fn replicas(&self) -> Option<u32> {
        self.status.replicas
    }

    pub fn ready_replicas(&self) -> u32 {
        self.status.ready_replicas.unwrap_or(0)
    }
}

fn deserialize_is_healthy<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(Name::deserialize(input)? == "Healthy")
}

#[derive(JsonSchema)]
struct AnyObject {}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadStatus {
    #[serde(deserialize_with = "deserialize_count")]
    replicas: Option<u32>,
    #[serde(deserialize_with = "deserialize_count")]
    ready_replicas: Option<u32>,
    observed_generation: Option<IgnoredAny>,
}

/// A custom resource may use these fields with any type, which must not be a decode error.
fn deserialize_count<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    Ok(Value::deserialize(input)?.as_u64().and_then(|count| count.try_into().ok()))
}
