use serde_json::{Map, Value};

use crate::{Name, hash_value};

/// A hash of a placement's JSON that ignores key order and empty values, so that placements from
/// different serializers compare equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlacementHash {
    other_fields: u64,
    terms: Box<[(Name, u64)]>,
}

impl PlacementHash {
    /// `None` unless `json` is an object.
    pub fn from_json(json: &str) -> Option<Self> {
        let mut placement: Map<String, Value> = serde_json::from_str(json).ok()?;
        let terms = placement.remove("clusterAffinities");
        let terms = terms.iter().filter_map(Value::as_array).flatten().map(|term| {
            (term["affinityName"].as_str().unwrap_or_default().into(), hash_json(term, ""))
        });
        Some(Self { terms: terms.collect(), other_fields: hash_json(&placement.into(), "") })
    }

    /// Whether the placements differ, ignoring affinity terms other than `active_term`.
    pub fn differs_from(&self, other: &Self, active_term: &str) -> bool {
        let [own_term, other_term] =
            [self, other].map(|hash| hash.terms.iter().find(|(name, _)| name == active_term));
        let terms_match = self.terms == other.terms || own_term.is_some() && own_term == other_term;
        self.other_fields != other.other_fields || !terms_match
    }
}

const EMPTY: u64 = 0;

fn hash_json(value: &Value, field: &str) -> u64 {
    match value {
        // An empty label value and `tolerationSeconds: 0` differ from absent ones.
        Value::Object(labels) if field == "matchLabels" && !labels.is_empty() => hash_value(labels),
        Value::Number(seconds) if field == "tolerationSeconds" => hash_value(seconds),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key, hash_json(value, key)))
            .filter(|(_, hash)| *hash != EMPTY)
            .fold(EMPTY, |sum, entry| sum.wrapping_add(hash_value(entry))),
        Value::Array(items) => {
            items.iter().fold(EMPTY, |sum, item| hash_value((1, sum, hash_json(item, ""))))
        }
        _ if value.is_null() || *value == false || *value == 0 || *value == "" => EMPTY,
        scalar => hash_value(scalar),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differs(a: &str, b: &str, active_term: &str) -> bool {
        let [a, b] = [a, b].map(|json| PlacementHash::from_json(json).unwrap());
        a.differs_from(&b, active_term)
    }

    #[test]
    fn key_order_and_empty_values_are_ignored() {
        let verbose = r#"{"spreadConstraints": [{"minGroups": 0, "maxGroups": 2, "spreadByLabel": ""}],
            "clusterAffinity": {"exclude": [], "labelSelector": {"matchLabels": {}}}, "clusterAffinities": null}"#;
        assert!(!differs(verbose, r#"{"spreadConstraints":[{"maxGroups":2}]}"#, ""));
    }

    #[test]
    fn significant_zero_values_and_unknown_fields_are_hashed() {
        for changed in [
            r#"{"clusterAffinity": {"labelSelector": {"matchLabels": {"spot": ""}}}, "clusterTolerations": [{}]}"#,
            r#"{"clusterTolerations": [{"tolerationSeconds": 0}]}"#,
            r#"{"clusterTolerations": [{}], "fromALaterVersion": {"on": true}}"#,
            "{}",
        ] {
            assert!(differs(r#"{"clusterTolerations": [{}]}"#, changed, ""), "{changed}");
        }
    }

    #[test]
    fn inactive_affinity_terms_are_ignored() {
        let before = r#"{"clusterAffinities": [{"affinityName": "main", "clusterNames": ["a"]},
            {"affinityName": "backup", "clusterNames": ["old"]}]}"#;
        let differs_for = |active_term| differs(before, &before.replace("old", "new"), active_term);
        assert_eq!(["main", "backup", ""].map(differs_for), [false, true, true]);
    }
}
