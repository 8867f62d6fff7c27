//! PropagationPolicy and ClusterPropagationPolicy, as one type.

use std::sync::Arc;

use berth_api::{
    Name, Policy, PolicyRef, RawPlacement, SelectorOperator, SelectorRequirement,
    deserialize_label_selector,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, from_str};

use super::template::{Labels, ResourceTemplate};
use crate::field_error::{FieldError, decode_value};

#[derive(Clone, Debug, Deserialize)]
pub struct PropagationPolicy {
    pub spec: PropagationSpec,
    #[serde(skip)]
    pub reference: PolicyRef,
    /// The part that the scheduler's cache stores.
    #[serde(skip)]
    pub(crate) metadata_only: Policy,
    pub(super) metadata: DeletionMeta,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DeletionMeta {
    pub deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PropagationSpec {
    pub resource_selectors: Vec<ResourceSelector>,
    #[serde(deserialize_with = "RawPlacement::deserialize")]
    pub placement: Option<Arc<RawPlacement>>,
    pub priority: i32,
    pub scheduler_name: Name,
    pub schedule_priority: PriorityClassRef,
    pub dependent_overrides: Vec<Name>,
    pub preemption: Name,
    pub activation_preference: Name,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClassRef {
    pub priority_class_name: Name,
}

impl PropagationPolicy {
    pub fn from_value(object: &Value) -> Result<Self, FieldError> {
        let metadata_only: Policy = decode_value(object)?;
        Ok(Self { reference: metadata_only.policy_ref(), metadata_only, ..decode_value(object)? })
    }

    pub fn from_json(json: &str) -> serde_json::Result<Self> {
        let metadata_only: Policy = from_str(json)?;
        Ok(Self { reference: metadata_only.policy_ref(), metadata_only, ..from_str(json)? })
    }

    pub fn is_namespaced(&self) -> bool {
        !self.reference.namespace.is_empty()
    }

    /// Any PropagationPolicy ranks above any ClusterPropagationPolicy; `spec.priority` comes second.
    pub(crate) fn rank(&self) -> (bool, i32) {
        (self.is_namespaced(), self.spec.priority)
    }

    /// The implicit priority of the best selector that matches `template`, if any does.
    pub(crate) fn match_template(&self, template: &ResourceTemplate) -> Option<ImplicitPriority> {
        if self.is_namespaced() && self.reference.namespace != template.resource.namespace {
            return None;
        }
        let selectors = self.spec.resource_selectors.iter();
        selectors.filter_map(|selector| selector.match_template(template)).max()
    }

    /// The `groupByLabelKey` of the workload affinity and of the anti-affinity.
    pub(crate) fn get_affinity_label_keys(&self) -> [Option<String>; 2] {
        let json = self.spec.placement.as_ref().map_or("", |placement| &placement.json);
        let placement: Value = from_str(json).unwrap_or_default();
        ["affinity", "antiAffinity"].map(|field| {
            placement["workloadAffinity"][field]["groupByLabelKey"].as_str().map(Into::into)
        })
    }
}

/// Karmada's tie-breaker between policies of equal priority: the greater variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ImplicitPriority {
    Kind,
    Labels,
    Name,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSelector {
    pub api_version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    label_selector: Option<LabelRequirements>,
}

#[derive(Clone, Debug, Deserialize)]
struct LabelRequirements(
    #[serde(deserialize_with = "deserialize_label_selector")] Vec<SelectorRequirement>,
);

impl ResourceSelector {
    /// Empty if the selector has a name, because Karmada then ignores its labels.
    pub(crate) fn label_requirements(&self) -> &[SelectorRequirement] {
        match &self.label_selector {
            Some(requirements) if self.name.is_empty() => &requirements.0,
            _ => &[],
        }
    }

    pub(crate) fn find_mismatch(&self, labels: &Labels) -> Option<&SelectorRequirement> {
        self.label_requirements().iter().find(|SelectorRequirement { key, operator, values }| {
            let is_listed = labels.get(key).is_some_and(|value| values.contains(value));
            match (operator, values.is_empty()) {
                (SelectorOperator::In, false) => !is_listed,
                (SelectorOperator::NotIn, false) => is_listed,
                (SelectorOperator::Exists, true) => !labels.contains_key(key),
                (SelectorOperator::DoesNotExist, true) => labels.contains_key(key),
                _ => true,
            }
        })
    }

    fn match_template(&self, template: &ResourceTemplate) -> Option<ImplicitPriority> {
        let resource = &template.resource;
        let is_match = self.kind == resource.kind
            && self.api_version == resource.api_version
            && (self.namespace.is_empty() || self.namespace == resource.namespace)
            && (self.name.is_empty() || self.name == resource.name)
            && self.find_mismatch(&template.labels).is_none();
        is_match.then_some(match &self.label_selector {
            _ if !self.name.is_empty() => ImplicitPriority::Name,
            Some(_) => ImplicitPriority::Labels,
            None => ImplicitPriority::Kind,
        })
    }
}
