//! The Kubernetes objects of one cluster's estimator. This module does no I/O.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use berth_node_estimator::report::{build_empty_config_map, execution_namespace};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, Secret, Service},
};
use kube::{
    Resource,
    api::{ApiResource, DynamicObject},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    args::InstallArgs,
    servers::{MemberCluster, ServerRole, SyncMode},
};

const MEMBER_RBAC: &str = include_str!("../../../../deploy/rbac/estimator.yaml");
const REPORT_RBAC: &str = include_str!("../../../../deploy/rbac/estimator-report.yaml");
/// Must match both RBAC manifests.
const SERVICE_ACCOUNT: &str = "berth-estimator";
/// Must match `MEMBER_RBAC`.
const MEMBER_NAMESPACE: &str = "karmada-system";

const PROGRAM: &str = "karmada-scheduler-estimator";
const TLS_DIRECTORY: &str = "/etc/berth/tls";
const GRPC_PORT: u16 = 10352;
const PROBE_PORT: u16 = 10351;
const METRICS_PORT: u16 = 8080;

/// An object of `cluster`'s estimator, and the server that stores it.
#[derive(Clone, Debug, Serialize)]
pub struct ManagedObject {
    pub cluster: String,
    pub server: ServerRole,
    pub object: DynamicObject,
    #[serde(skip)]
    pub resource: ApiResource,
}

impl ManagedObject {
    pub fn namespace(&self) -> &str {
        self.object.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }
}

/// Where an estimator's objects are and what they are named. For Push, the names are Karmada's.
pub struct EstimatorLayout {
    pub cluster: MemberCluster,
    mode: SyncMode,
    /// The server, namespace and name of the Deployment and the Service.
    pub server: ServerRole,
    pub namespace: String,
    pub name: String,
    /// The server that the estimator's kubeconfig is for.
    pub token_issuer: ServerRole,
    /// The name of the Secret with that kubeconfig, and of its key.
    pub kubeconfig_name: String,
}

impl EstimatorLayout {
    pub fn new(cluster: &MemberCluster, mode: SyncMode, host_namespace: &str) -> Self {
        use ServerRole::{Host, Karmada, Member};
        let (server, namespace, token_issuer) = match mode {
            SyncMode::Push => (Host, host_namespace.into(), Member),
            SyncMode::Pull => (Member, MEMBER_NAMESPACE.into(), Karmada),
        };
        let (cluster, member) = (cluster.clone(), &cluster.name);
        let (name, kubeconfig_name) = match mode {
            SyncMode::Push => (format!("{PROGRAM}-{member}"), format!("{member}-kubeconfig")),
            SyncMode::Pull => (SERVICE_ACCOUNT.into(), "berth-estimator-karmada-kubeconfig".into()),
        };
        Self { cluster, mode, server, namespace, name, token_issuer, kubeconfig_name }
    }

    /// `disable` does not delete this, because karmada-agent may run in it.
    pub fn build_member_namespace(&self) -> ManagedObject {
        self.build_object::<Namespace>(ServerRole::Member, "", MEMBER_NAMESPACE)
    }

    /// The service accounts, roles and token Secret, in creation order.
    pub fn build_rbac_objects(&self) -> Result<Vec<ManagedObject>> {
        let mut objects = self.parse_manifests(ServerRole::Member, MEMBER_RBAC)?;
        if self.mode == SyncMode::Pull {
            // It precedes its role so that it is deleted after it, when nothing can recreate it.
            let mut report = self.build_object::<ConfigMap>(ServerRole::Karmada, "", "");
            report.object.metadata = build_empty_config_map(&self.cluster.name).metadata;
            objects.push(report);
            let manifests = REPORT_RBAC.replace("CLUSTER", &self.cluster.name);
            objects.extend(self.parse_manifests(ServerRole::Karmada, &manifests)?);
        }
        objects.push(self.build_token_secret());
        Ok(objects)
    }

    pub fn build_token_secret(&self) -> ManagedObject {
        let namespace = match self.mode {
            SyncMode::Push => MEMBER_NAMESPACE,
            SyncMode::Pull => &execution_namespace(&self.cluster.name),
        };
        let mut secret = self.build_object::<Secret>(self.token_issuer, namespace, SERVICE_ACCOUNT);
        let annotation = ("kubernetes.io/service-account.name".into(), SERVICE_ACCOUNT.into());
        secret.object.metadata.annotations = Some([annotation].into());
        secret.object.data["type"] = "kubernetes.io/service-account-token".into();
        secret
    }

    /// The Secret with the kubeconfig `config`, the Service in Push mode, and the Deployment.
    pub fn build_workload_objects(&self, args: &InstallArgs, config: &str) -> Vec<ManagedObject> {
        let Self { server, namespace, name, kubeconfig_name, .. } = self;
        let mut secret = self.build_object::<Secret>(*server, namespace, kubeconfig_name);
        secret.object.data["data"] = json!({kubeconfig_name: BASE64.encode(config)});
        let mut service = self.build_object::<Service>(*server, namespace, name);
        let port = json!({"protocol": "TCP", "port": GRPC_PORT, "targetPort": GRPC_PORT});
        service.object.data["spec"] = json!({"selector": {"app": name}, "ports": [port]});
        let mut deployment = self.build_object::<Deployment>(*server, namespace, name);
        let pod_labels = json!({"app": name, "cluster": self.cluster.name});
        deployment.object.data["spec"] = json!({
            "replicas": if self.mode == SyncMode::Push { args.replicas } else { 1 },
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": pod_labels}, "spec": self.build_pod_spec(args)},
        });
        let labels = Some([("cluster".into(), self.cluster.name.clone())].into());
        service.object.metadata.labels.clone_from(&labels);
        deployment.object.metadata.labels = labels;
        match self.mode {
            SyncMode::Push => vec![secret, service, deployment],
            SyncMode::Pull => vec![secret, deployment],
        }
    }

    fn build_object<K>(&self, server: ServerRole, namespace: &str, name: &str) -> ManagedObject
    where
        K: Resource<DynamicType = ()>,
    {
        let resource = ApiResource::erase::<K>(&());
        let mut object = DynamicObject::new(name, &resource);
        object.metadata.namespace = (!namespace.is_empty()).then(|| namespace.into());
        ManagedObject { cluster: self.cluster.name.clone(), server, object, resource }
    }

    fn parse_manifests(&self, server: ServerRole, yaml: &str) -> Result<Vec<ManagedObject>> {
        let parse = |document: Value| {
            let object: DynamicObject = serde_json::from_str(&document.to_string())?;
            let gvk = object.types.clone().unwrap_or_default().try_into()?;
            let resource = ApiResource::from_gvk(&gvk);
            Ok(ManagedObject { cluster: self.cluster.name.clone(), server, object, resource })
        };
        serde_saphyr::from_multiple(yaml)?.into_iter().map(parse).collect()
    }

    /// JSON rather than k8s-openapi's `PodSpec`, whose serializer is slow to compile.
    fn build_pod_spec(&self, args: &InstallArgs) -> Value {
        let (file, is_pull) = (&self.kubeconfig_name, self.mode == SyncMode::Pull);
        let (flag, volume) = match self.mode {
            // As in Karmada's manifests, so that applying over one of those replaces its mount.
            SyncMode::Push => ("kubeconfig", "member-kubeconfig"),
            SyncMode::Pull => ("report-kubeconfig", "karmada-kubeconfig"),
        };
        let path = format!("/etc/{file}");
        let cluster_flag = format!("--cluster-name={}", self.cluster.name);
        let mut command = vec![format!("/bin/{PROGRAM}"), cluster_flag, format!("--{flag}={path}")];
        command.extend(args.feature_gates.iter().map(|gates| format!("--feature-gates={gates}")));
        let mut volumes = vec![json!({"name": volume, "secret": {"secretName": file}})];
        let mut mounts =
            vec![json!({"name": volume, "mountPath": path, "subPath": file, "readOnly": true})];
        if let Some(source) = args.tls_volume.as_ref().filter(|_| !is_pull) {
            command.extend([
                format!("--grpc-auth-cert-file={TLS_DIRECTORY}/tls.crt"),
                format!("--grpc-auth-key-file={TLS_DIRECTORY}/tls.key"),
                format!("--grpc-client-ca-file={TLS_DIRECTORY}/ca.crt"),
            ]);
            volumes.push(json!({"name": "tls", "secret": source}));
            mounts.push(json!({"name": "tls", "mountPath": TLS_DIRECTORY, "readOnly": true}));
        }
        let build_probe = |path, period| json!({"httpGet": {"path": path, "port": PROBE_PORT}, "periodSeconds": period, "timeoutSeconds": 5});
        let container = json!({
            "name": PROGRAM, "image": args.image, "command": command, "volumeMounts": mounts,
            "ports": [{"name": "metrics", "containerPort": METRICS_PORT, "protocol": "TCP"}],
            "livenessProbe": build_probe("/healthz", 15), "readinessProbe": build_probe("/readyz", 2),
            "resources": {"requests": {"cpu": "20m", "memory": "32Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
            },
        });
        let mut pod = json!({
            "containers": [container], "volumes": volumes,
            "automountServiceAccountToken": is_pull,
            "priorityClassName": "system-cluster-critical",
            "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        });
        if is_pull {
            pod["serviceAccountName"] = SERVICE_ACCOUNT.into();
        }
        pod
    }
}
