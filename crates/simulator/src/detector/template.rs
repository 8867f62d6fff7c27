//! A resource template: any object that a policy can select.

use std::collections::BTreeMap;

use berth_api::{Name, ObjectReference, PodSpec, Uid};
use serde::Deserialize;
use serde_json::Value;

use crate::field_error::{FieldError, decode_value};

pub type Labels = BTreeMap<Name, Name>;

#[derive(Clone, Debug)]
pub struct ResourceTemplate {
    pub resource: ObjectReference,
    pub labels: Labels,
    pub pods: TemplatePods,
}

#[derive(Clone, Debug)]
pub enum TemplatePods {
    /// A built-in kind for which Karmada counts no replicas.
    None,
    Counted {
        /// `None` if the object omits it, for example because an autoscaler sets it.
        replicas: Option<u32>,
        spec: Box<PodSpec>,
    },
    /// A custom kind. Only its resource interpreter, which runs in Karmada, can count its pods.
    Interpreted { has_pod_fields: bool },
}

#[derive(Deserialize)]
struct RawTemplate<Spec> {
    metadata: TemplateMeta,
    spec: Option<Spec>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    name: Name,
    namespace: Name,
    uid: Uid,
    labels: Labels,
}

#[derive(Deserialize)]
struct ControllerSpec {
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    template: PodTemplate,
}

#[derive(Deserialize)]
struct PodTemplate {
    spec: Box<PodSpec>,
}

impl ResourceTemplate {
    /// Whether Karmada reads replicas and requests from the kind's `spec.template`.
    pub fn is_pod_controller(api_version: &str, kind: &str) -> bool {
        let is_replicated = ["Deployment", "ReplicaSet", "StatefulSet"].contains(&kind);
        (api_version == "apps/v1" && is_replicated) || (api_version, kind) == ("batch/v1", "Job")
    }

    pub fn from_value(api_version: &str, kind: &str, object: &Value) -> Result<Self, FieldError> {
        let is_built_in = |group: &str| !group.contains('.') || group.ends_with(".k8s.io");
        let pods = if Self::is_pod_controller(api_version, kind)
            && let Some(spec) = decode_value::<RawTemplate<ControllerSpec>>(object)?.spec
        {
            // A Job runs no more pods at once than it needs completions.
            let job_pods = spec.parallelism.unwrap_or(1).min(spec.completions.unwrap_or(u32::MAX));
            let replicas = if kind == "Job" { Some(job_pods) } else { spec.replicas };
            TemplatePods::Counted { replicas, spec: spec.template.spec }
        } else if (api_version, kind) == ("v1", "Pod") {
            let spec = decode_value::<RawTemplate<Box<PodSpec>>>(object)?.spec.unwrap_or_default();
            TemplatePods::Counted { replicas: Some(1), spec }
        } else if api_version.split('/').next().is_some_and(is_built_in) {
            TemplatePods::None
        } else {
            TemplatePods::Interpreted { has_pod_fields: contains_pod_fields(&object["spec"]) }
        };
        let TemplateMeta { name, namespace, uid, labels } =
            decode_value::<RawTemplate<serde::de::IgnoredAny>>(object)?.metadata;
        let (api_version, kind) = (api_version.into(), kind.into());
        let resource = ObjectReference { api_version, kind, namespace, name, uid };
        Ok(Self { resource, labels, pods })
    }

    pub fn runs_pods(&self) -> bool {
        use TemplatePods::{Counted, Interpreted};
        matches!(self.pods, Counted { .. } | Interpreted { has_pod_fields: true })
    }
}

fn contains_pod_fields(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(contains_pod_fields),
        Value::Object(fields) => (fields.iter()).any(|(key, value)| {
            key == "replicas" || key == "containers" || contains_pod_fields(value)
        }),
        _ => false,
    }
}
