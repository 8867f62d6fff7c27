//! The metadata of a PropagationPolicy or ClusterPropagationPolicy.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Name, Object, ResourceType, annotations::*, parse_go_duration};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default)]
pub struct PolicyRef {
    /// Empty for a ClusterPropagationPolicy.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: Name,
    pub name: Name,
}

impl fmt::Display for PolicyRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", ResourceType::CLUSTER_POLICIES.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", ResourceType::POLICIES.kind, self.name),
        }
    }
}

/// Policies must be watched because Karmada does not copy their annotations to bindings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Policy {
    metadata: PolicyMeta,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyMeta {
    namespace: Name,
    name: Name,
    resource_version: Name,
    annotations: PolicyOptions,
}

impl Policy {
    pub fn policy_ref(&self) -> PolicyRef {
        PolicyRef { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone() }
    }

    pub fn options(&self) -> &PolicyOptions {
        &self.metadata.annotations
    }
}

impl Object for Policy {
    type Key = PolicyRef;

    fn key(&self) -> PolicyRef {
        self.policy_ref()
    }

    fn resource_version(&self) -> &Name {
        &self.metadata.resource_version
    }
}

/// berth's options, deserialized from a policy's `metadata.annotations`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct PolicyOptions {
    #[serde(rename = "berth/rebalance-after")]
    rebalance_after: Option<String>,
    #[serde(rename = "berth/deschedule-stuck")]
    deschedule_stuck: Option<String>,
}

impl PolicyOptions {
    pub fn rebalance_after(&self) -> Result<Option<Duration>, InvalidAnnotation> {
        let Some(value) = &self.rebalance_after else { return Ok(None) };
        let error = || InvalidAnnotation::new(REBALANCE_AFTER, value, "a duration such as 10m");
        parse_go_duration(value.trim()).map(Some).map_err(|_| error())
    }

    pub fn deschedule_stuck(&self) -> Result<Option<bool>, InvalidAnnotation> {
        let Some(value) = &self.deschedule_stuck else { return Ok(None) };
        let error = || InvalidAnnotation::new(DESCHEDULE_STUCK, value, "true or false");
        value.trim().to_lowercase().parse().map(Some).map_err(|_| error())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("invalid annotation {annotation}: {value:?}; expected {expected}")]
pub struct InvalidAnnotation {
    pub annotation: &'static str,
    /// Truncated to 40 characters.
    pub value: String,
    pub expected: &'static str,
}

impl InvalidAnnotation {
    fn new(annotation: &'static str, value: &str, expected: &'static str) -> Self {
        Self { annotation, value: value.chars().take(40).collect(), expected }
    }
}
