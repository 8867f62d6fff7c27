//! Resource kinds, and the names by which kubectl accepts them.

use berth_api::ResourceType;
use kube_core::{ApiResource, GroupVersionKind};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct ResourceKind {
    pub api: ApiResource,
    pub short_names: Vec<String>,
    pub is_namespaced: bool,
}

/// The kinds that need no discovery, as API version, kind, plural and short name.
const NAMESPACED_KINDS: [[&str; 4]; 14] = [
    ["apps/v1", "Deployment", "deployments", "deploy"],
    ["apps/v1", "StatefulSet", "statefulsets", "sts"],
    ["apps/v1", "ReplicaSet", "replicasets", "rs"],
    ["apps/v1", "DaemonSet", "daemonsets", "ds"],
    ["batch/v1", "Job", "jobs", ""],
    ["batch/v1", "CronJob", "cronjobs", "cj"],
    ["v1", "Pod", "pods", "po"],
    ["v1", "Service", "services", "svc"],
    ["v1", "ConfigMap", "configmaps", "cm"],
    ["v1", "Secret", "secrets", ""],
    ["v1", "ServiceAccount", "serviceaccounts", "sa"],
    ["v1", "PersistentVolumeClaim", "persistentvolumeclaims", "pvc"],
    ["networking.k8s.io/v1", "Ingress", "ingresses", "ing"],
    ["work.karmada.io/v1alpha2", "ResourceBinding", "resourcebindings", "rb"],
];
const CLUSTER_SCOPED_KINDS: [[&str; 4]; 11] = [
    ["work.karmada.io/v1alpha2", "ClusterResourceBinding", "clusterresourcebindings", "crb"],
    ["v1", "Namespace", "namespaces", "ns"],
    ["v1", "PersistentVolume", "persistentvolumes", "pv"],
    ["rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", ""],
    ["rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", ""],
    ["apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", "crd"],
    ["scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", "pc"],
    ["storage.k8s.io/v1", "StorageClass", "storageclasses", "sc"],
    ["networking.k8s.io/v1", "IngressClass", "ingressclasses", ""],
    [ADMISSION_API, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", ""],
    [ADMISSION_API, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", ""],
];
const ADMISSION_API: &str = "admissionregistration.k8s.io/v1";

impl ResourceKind {
    /// A kind without short names.
    pub fn new(api_version: &str, kind: &str, plural: &str, is_namespaced: bool) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let gvk = GroupVersionKind::gvk(group, version, kind);
        let api = ApiResource::from_gvk_with_plural(&gvk, plural);
        Self { api, short_names: Vec::new(), is_namespaced }
    }

    /// A kind that neither discovery nor a CRD describes. It is assumed to be namespaced.
    pub fn guess(api_version: &str, kind: &str) -> Self {
        Self::new(api_version, kind, &format!("{}s", kind.to_lowercase()), true)
    }

    pub fn list_built_in() -> impl Iterator<Item = Self> {
        let rows = NAMESPACED_KINDS.map(|row| (row, true)).into_iter();
        let rows = rows.chain(CLUSTER_SCOPED_KINDS.map(|row| (row, false)));
        rows.map(|([api_version, kind, plural, short_name], is_namespaced)| Self {
            short_names: short_name.split_whitespace().map(Into::into).collect(),
            ..Self::new(api_version, kind, plural, is_namespaced)
        })
    }

    /// One kind for each version of a CustomResourceDefinition.
    pub fn from_crd(crd: &Value) -> impl Iterator<Item = Self> {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let to_string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        spec["versions"].as_array().into_iter().flatten().map(move |version| {
            let [group, version, kind, plural] =
                [&spec["group"], &version["name"], &names["kind"], &names["plural"]].map(to_string);
            let short_names = names["shortNames"].as_array().into_iter().flatten();
            let short_names = short_names.map(to_string).collect();
            let (api_version, is_namespaced) =
                (format!("{group}/{version}"), spec["scope"] != "Cluster");
            Self { short_names, ..Self::new(&api_version, &kind, &plural, is_namespaced) }
        })
    }

    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        self.api.kind == kind && self.api.api_version == api_version
    }

    pub fn is_binding(&self) -> bool {
        self.api.group == ResourceType::BINDINGS.group && self.api.kind.ends_with("ResourceBinding")
    }

    /// Accepts `deploy`, `Deployment`, `deployments.apps` and `deployments.v1.apps`.
    pub fn matches_argument(&self, argument: &str) -> bool {
        let ApiResource { group, version, kind, plural, .. } = &self.api;
        let argument = argument.to_lowercase();
        let (name, qualifier) = argument.split_once('.').unwrap_or((&argument, ""));
        let mut names = [kind, plural].into_iter().chain(&self.short_names);
        names.any(|known| known.eq_ignore_ascii_case(name))
            && ["", group, &format!("{version}.{group}")].contains(&qualifier)
    }
}

/// False for Karmada's own kinds and for others that no policy can select.
pub fn is_propagated(api_version: &str, kind: &str) -> bool {
    const KARMADA_GROUPS: [&str; 8] =
        ["cluster", "policy", "work", "config", "networking", "autoscaling", "remedy", "apps"];
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    !(group.strip_suffix(".karmada.io").is_some_and(|name| KARMADA_GROUPS.contains(&name))
        || ["events.k8s.io", "coordination.k8s.io", "kustomize.config.k8s.io"].contains(&group)
        || (api_version, kind) == ("v1", "Event"))
}
