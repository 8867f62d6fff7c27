use kube_core::{ApiResource, GroupVersion, GroupVersionKind};

/// The group, version, kind and resource name of an API type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceType {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

type ApiVersion = [&'static str; 2];

const CLUSTER_GROUP: ApiVersion = ["cluster.karmada.io", "v1alpha1"];
const WORK_GROUP: ApiVersion = ["work.karmada.io", "v1alpha2"];
const POLICY_GROUP: ApiVersion = ["policy.karmada.io", "v1alpha1"];

impl ResourceType {
    pub const CLUSTERS: Self = Self::new(CLUSTER_GROUP, "Cluster", "clusters");
    pub const BINDINGS: Self = Self::new(WORK_GROUP, "ResourceBinding", "resourcebindings");
    pub const CLUSTER_BINDINGS: Self =
        Self::new(WORK_GROUP, "ClusterResourceBinding", "clusterresourcebindings");
    pub const POLICIES: Self = Self::new(POLICY_GROUP, "PropagationPolicy", "propagationpolicies");
    pub const CLUSTER_POLICIES: Self =
        Self::new(POLICY_GROUP, "ClusterPropagationPolicy", "clusterpropagationpolicies");
    pub const CONFIG_MAPS: Self = Self::core("ConfigMap", "configmaps");

    const fn new([group, version]: ApiVersion, kind: &'static str, plural: &'static str) -> Self {
        Self { group, version, kind, plural }
    }

    /// A type in Kubernetes' core API group.
    pub const fn core(kind: &'static str, plural: &'static str) -> Self {
        Self::new(["", "v1"], kind, plural)
    }

    pub fn api_version(&self) -> String {
        GroupVersion::gv(self.group, self.version).api_version()
    }

    pub fn api_resource(&self) -> ApiResource {
        let gvk = GroupVersionKind::gvk(self.group, self.version, self.kind);
        ApiResource::from_gvk_with_plural(&gvk, self.plural)
    }
}
