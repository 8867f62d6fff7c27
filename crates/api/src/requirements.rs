use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Name, ResourceList, Resources, Toleration};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplicaRequirements {
    #[schemars(with = "ResourceList")]
    pub resource_request: Resources,
    pub node_claim: Option<Box<NodeClaim>>,
    /// This and `priority_class_name` are used only to evaluate ResourceQuotas.
    pub namespace: Name,
    pub priority_class_name: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClaim {
    pub node_selector: BTreeMap<Name, Name>,
    pub hard_node_affinity: Option<NodeSelector>,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    pub node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelectorTerm {
    pub match_expressions: Vec<NodeSelectorRequirement>,
    pub match_fields: Vec<NodeSelectorRequirement>,
}

/// `operator` is not validated here, because only node-level estimation evaluates it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeSelectorRequirement {
    pub key: Name,
    pub operator: Name,
    pub values: Vec<Name>,
}
