//! Conversions between the protobuf messages and the API types. A renumbered field is written
//! under both numbers, and read from whichever is set.

use std::{collections::BTreeMap, time::Duration};

use berth_api::{
    Component, Name, NodeClaim, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm,
    ObjectReference, ParseQuantityError, ReplicaRequirements, Resources, Toleration,
};

/// The generated protobuf messages.
pub mod pb {
    tonic::include_proto!("github.com.karmada_io.karmada.pkg.estimator.service");
}

impl pb::MaxAvailableReplicasRequest {
    pub fn new(cluster: &str, requirements: &ReplicaRequirements) -> Self {
        let replica_requirements = Some(requirements.into());
        Self { cluster: cluster.into(), replica_requirements, assumed_workloads: vec![] }
    }
}

impl pb::MaxAvailableComponentSetsRequest {
    pub fn new(cluster: &str, namespace: &str, components: &[Component]) -> Self {
        let (cluster, namespace) = (cluster.into(), namespace.into());
        Self { cluster, namespace, components: convert_all(components), assumed_workloads: vec![] }
    }
}

impl pb::UnschedulableReplicasRequest {
    pub fn new(cluster: &str, workload: &ObjectReference, threshold: Duration) -> Self {
        let unschedulable_threshold_nanos = threshold.as_nanos().try_into().unwrap_or(i64::MAX);
        let resource = Some(workload.clone().into());
        Self { cluster: cluster.into(), resource, unschedulable_threshold_nanos }
    }

    pub fn threshold(&self) -> Duration {
        Duration::from_nanos(self.unschedulable_threshold_nanos.try_into().unwrap_or(0))
    }
}

/// Converts a response from and to its only field, a count.
macro_rules! convert_response {
    ($response:ty, $field:ident) => {
        impl From<u32> for $response {
            fn from(count: u32) -> Self {
                Self { $field: count.try_into().unwrap_or(i32::MAX) }
            }
        }

        impl From<$response> for i32 {
            fn from(response: $response) -> Self {
                response.$field
            }
        }
    };
}

convert_response!(pb::MaxAvailableReplicasResponse, max_replicas);
convert_response!(pb::MaxAvailableComponentSetsResponse, max_sets);
convert_response!(pb::UnschedulableReplicasResponse, unschedulable_replicas);

/// Converts in both directions between an API type and the message of the same name. The fields
/// before `;` are strings, and those after it are lists.
macro_rules! convert_fields {
    ($type:ident { $($string:ident),* ; $($list:ident),* }) => {
        convert_fields!($type => pb::$type { $($string),* ; $($list),* });
        convert_fields!(pb::$type => $type { $($string),* ; $($list),* });
    };
    ($source:ty => $target:ty { $($string:ident),* ; $($list:ident),* }) => {
        impl From<$source> for $target {
            #[allow(clippy::needless_update, reason = "only ObjectReference has another field")]
            fn from(source: $source) -> Self {
                Self {
                    $($string: source.$string.into(),)*
                    $($list: convert_all(source.$list),)*
                    ..Self::default()
                }
            }
        }
    };
}

convert_fields!(ObjectReference { api_version, kind, namespace, name; });
convert_fields!(Toleration { key, operator, value, effect; });
convert_fields!(NodeSelectorRequirement { key, operator; values });
convert_fields!(NodeSelectorTerm { ; match_expressions, match_fields });
convert_fields!(NodeSelector { ; node_selector_terms });

fn convert_all<T>(items: impl IntoIterator<Item: Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

impl From<NodeClaim> for pb::NodeClaim {
    fn from(claim: NodeClaim) -> Self {
        let node_affinity = claim.hard_node_affinity.map(pb::NodeSelector::from);
        let tolerations = convert_all(claim.tolerations);
        let labels = claim.node_selector.into_iter();
        Self {
            node_selector: labels.map(|(key, value)| (key.into(), value.into())).collect(),
            legacy_node_affinity: node_affinity.clone(),
            node_affinity,
            legacy_tolerations: tolerations.clone(),
            tolerations,
        }
    }
}

impl From<pb::NodeClaim> for NodeClaim {
    fn from(claim: pb::NodeClaim) -> Self {
        let (current, legacy) = (claim.tolerations, claim.legacy_tolerations);
        let labels = claim.node_selector.into_iter();
        Self {
            node_selector: labels.map(|(key, value)| (key.into(), value.into())).collect(),
            hard_node_affinity: claim.node_affinity.or(claim.legacy_node_affinity).map(Into::into),
            tolerations: convert_all(if current.is_empty() { legacy } else { current }),
        }
    }
}

impl From<&ReplicaRequirements> for pb::ReplicaRequirements {
    fn from(requirements: &ReplicaRequirements) -> Self {
        let encode = |(name, amount): (&str, i64)| {
            let suffix = if name == "cpu" { "m" } else { "" };
            (name.to_owned(), pb::Quantity { string: format!("{amount}{suffix}") })
        };
        let request: BTreeMap<_, _> = requirements.resource_request.iter().map(encode).collect();
        Self {
            node_claim: requirements.node_claim.as_deref().cloned().map(Into::into),
            namespace: requirements.namespace.to_string(),
            priority_class_name: requirements.priority_class_name.to_string(),
            legacy_resource_request: request.clone(),
            resource_request: request,
        }
    }
}

impl TryFrom<pb::ReplicaRequirements> for ReplicaRequirements {
    type Error = ParseQuantityError;

    fn try_from(message: pb::ReplicaRequirements) -> Result<Self, Self::Error> {
        let (request, legacy_request) = (message.resource_request, message.legacy_resource_request);
        let request = if request.is_empty() { legacy_request } else { request };
        let parse = |(name, quantity): (String, pb::Quantity)| {
            Ok((Name::from(name), quantity.string.parse()?))
        };
        let request: BTreeMap<_, _> = request.into_iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self {
            resource_request: Resources::from(request),
            node_claim: message.node_claim.map(|claim| Box::new(claim.into())),
            namespace: message.namespace.into(),
            priority_class_name: message.priority_class_name.into(),
        })
    }
}

impl From<&Component> for pb::Component {
    fn from(component: &Component) -> Self {
        let requirements = pb::ReplicaRequirements::from(&component.replica_requirements);
        Self {
            name: component.name.to_string(),
            replicas: component.replicas.try_into().unwrap_or(i32::MAX),
            replica_requirements: Some(pb::ComponentReplicaRequirements {
                node_claim: requirements.node_claim,
                priority_class_name: requirements.priority_class_name,
                resource_request: requirements.resource_request,
                legacy_resource_request: requirements.legacy_resource_request,
            }),
        }
    }
}

/// Decodes the components of a request or of an assumed workload.
pub fn decode_components(list: Vec<pb::Component>) -> Result<Vec<Component>, ParseQuantityError> {
    let decode = |component: pb::Component| {
        let requirements = component.replica_requirements.unwrap_or_default();
        let requirements = pb::ReplicaRequirements {
            namespace: String::new(),
            node_claim: requirements.node_claim,
            priority_class_name: requirements.priority_class_name,
            resource_request: requirements.resource_request,
            legacy_resource_request: requirements.legacy_resource_request,
        };
        Ok(Component {
            name: component.name.into(),
            replicas: component.replicas.try_into().unwrap_or(0),
            replica_requirements: requirements.try_into()?,
        })
    };
    list.into_iter().map(decode).collect()
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use serde_json::json;

    use super::*;

    fn build_requirements() -> ReplicaRequirements {
        let requirements = json!({
            "resourceRequest": {"cpu": "1500m", "memory": "1Gi", "nvidia.com/gpu": 2},
            "priorityClassName": "high",
            "nodeClaim": {
                "nodeSelector": {"disk": "ssd"},
                "tolerations": [{"key": "gpu", "operator": "Equal", "value": "a", "effect": "NoSchedule"}],
                "hardNodeAffinity": {"nodeSelectorTerms": [{
                    "matchExpressions": [{"key": "generation", "operator": "Gt", "values": ["5"]}],
                    "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["a"]}],
                }]},
            },
        });
        serde_json::from_value(requirements).unwrap()
    }

    #[test]
    fn requirements_round_trip_with_either_field_numbering() {
        let expected = ReplicaRequirements { namespace: "shop".into(), ..build_requirements() };
        let [mut legacy, mut current] = [&expected; 2].map(pb::ReplicaRequirements::from);
        let claim = legacy.node_claim.as_mut().unwrap();
        (legacy.resource_request, claim.node_affinity, claim.tolerations) = Default::default();
        let claim = current.node_claim.as_mut().unwrap();
        (current.legacy_resource_request, claim.legacy_node_affinity, claim.legacy_tolerations) =
            Default::default();
        assert_eq!(legacy.try_into().as_ref(), Ok(&expected));
        assert_eq!(current.try_into().as_ref(), Ok(&expected));
    }

    #[test]
    fn components_round_trip() {
        let replica_requirements = build_requirements();
        let expected = [Component { name: "worker".into(), replicas: 3, replica_requirements }];
        let request = pb::MaxAvailableComponentSetsRequest::new("member", "shop", &expected);
        assert_eq!(decode_components(request.components).unwrap(), expected);
    }

    #[test]
    fn resource_request_is_encoded_under_both_field_numbers() {
        let resource_request = [("cpu", 5)].into_iter().collect();
        let requirements = ReplicaRequirements { resource_request, ..Default::default() };
        let encoded = pb::ReplicaRequirements::from(&requirements).encode_to_vec();
        let entry = b"\x0b\x0a\x03cpu\x12\x04\x0a\x025m".as_slice();
        assert_eq!(encoded, [&[2 << 3 | 2], entry, &[5 << 3 | 2], entry].concat());
    }

    #[test]
    fn malformed_quantity_is_an_error() {
        let resource_request = [("cpu".into(), pb::Quantity { string: "two".into() })].into();
        let message = pb::ReplicaRequirements { resource_request, ..Default::default() };
        let error = ReplicaRequirements::try_from(message).unwrap_err();
        assert!(error.to_string().contains("\"two\" is not a quantity"));
    }
}
