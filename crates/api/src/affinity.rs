use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::Name;

/// Matches a cluster that is not in `exclude` and satisfies every other non-empty field.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterAffinity {
    pub cluster_names: Box<[Name]>,
    pub exclude: Box<[Name]>,
    #[serde(deserialize_with = "deserialize_label_selector")]
    #[schemars(with = "RawLabelSelector")]
    pub label_selector: Vec<SelectorRequirement>,
    /// Supports the keys `provider`, `region` and `zone`.
    #[serde(deserialize_with = "deserialize_label_selector")]
    #[schemars(with = "RawLabelSelector")]
    pub field_selector: Vec<SelectorRequirement>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct SelectorRequirement {
    pub key: Name,
    pub operator: SelectorOperator,
    #[serde(default)]
    pub values: Vec<Name>,
}

/// Uses the syntax of `kubectl --selector`.
impl fmt::Display for SelectorRequirement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { key, operator, values } = self;
        match (operator, values.as_slice()) {
            (SelectorOperator::In, [value]) => write!(f, "{key}={value}"),
            (SelectorOperator::NotIn, [value]) => write!(f, "{key}!={value}"),
            (SelectorOperator::In, values) => write!(f, "{key} in ({})", values.join(",")),
            (SelectorOperator::NotIn, values) => write!(f, "{key} notin ({})", values.join(",")),
            (SelectorOperator::Exists, _) => write!(f, "{key}"),
            (SelectorOperator::DoesNotExist, _) => write!(f, "!{key}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum SelectorOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RawLabelSelector {
    match_labels: BTreeMap<Name, Name>,
    match_expressions: Vec<SelectorRequirement>,
}

/// Deserializes a label selector as a conjunction of requirements.
pub fn deserialize_label_selector<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Vec<SelectorRequirement>, D::Error> {
    let RawLabelSelector { match_labels, match_expressions } = Deserialize::deserialize(input)?;
    let operator = SelectorOperator::In;
    let from_label = |(key, value)| SelectorRequirement { key, operator, values: vec![value] };
    Ok(match_labels.into_iter().map(from_label).chain(match_expressions).collect())
}
