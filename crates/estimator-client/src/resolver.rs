//! Resolves a cluster's name to the host and port of its estimator.

use std::{
    net::ToSocketAddrs,
    sync::Arc,
    time::{Duration, Instant},
};

use berth_kube_util::{ApiClient, KubeErrorExt};
use foldhash::HashMap;
use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::util::intstr::IntOrString};
use kube::{Api, ResourceExt, api::ListParams};
use tokio::{
    sync::{Mutex, Semaphore},
    task::spawn_blocking,
};

use crate::{error::CallError, flags::EstimatorFlags};

/// The clusters that are resolved within this time share one list request.
const SERVICE_LIST_TTL: Duration = Duration::from_secs(1);
/// Each DNS lookup occupies a blocking thread, which resolving the API server's host also needs.
const MAX_CONCURRENT_LOOKUPS: usize = 32;

type ServicesByName = HashMap<String, Service>;

pub struct EndpointResolver {
    services: Api<Service>,
    flags: EstimatorFlags,
    cached_list: Mutex<Option<(Instant, kube::Result<ServicesByName>)>>,
    lookup_permits: Arc<Semaphore>,
}

impl EndpointResolver {
    pub fn new(client: &ApiClient, flags: &EstimatorFlags) -> Self {
        Self {
            services: Api::namespaced(client.client(), &flags.service_namespace),
            flags: flags.clone(),
            cached_list: Mutex::new(None),
            lookup_permits: Semaphore::new(MAX_CONCURRENT_LOOKUPS).into(),
        }
    }

    pub async fn resolve(&self, cluster: &str) -> Result<(String, u16), CallError> {
        let EstimatorFlags { service_prefix, service_namespace, port, .. } = &self.flags;
        let name = format!("{service_prefix}-{cluster}");
        let service = self.get_service(&name).await.map_err(|error| {
            CallError::Unavailable(format!("cannot get Service {name}: {error}"))
        })?;
        if let Some(service) = service {
            return get_external_address(&service, *port)
                .map_err(|error| CallError::Unavailable(format!("Service {name} {error}")));
        }
        // Usually the Service is in the host cluster, where only DNS can find it.
        let (hosts, port) = (build_dns_names(&name, service_namespace), *port);
        let permit = self.lookup_permits.clone().acquire_owned().await;
        // The thread owns the permit, because it outlives a caller that times out.
        let lookup = spawn_blocking(move || {
            let _permit = permit;
            hosts.into_iter().find(|host| (host.as_str(), port).to_socket_addrs().is_ok())
        });
        Ok((lookup.await.ok().flatten().ok_or(CallError::Absent)?, port))
    }

    async fn get_service(&self, name: &str) -> Result<Option<Service>, String> {
        let mut cached = self.cached_list.lock().await;
        if cached.as_ref().is_none_or(|(list_time, _)| list_time.elapsed() > SERVICE_LIST_TTL) {
            let to_entry = |service: Service| (service.name_any(), service);
            let list = self.services.list(&ListParams::default()).await;
            let by_name = list.map(|list| list.into_iter().map(to_entry).collect());
            *cached = Some((Instant::now(), by_name));
        }
        match &*cached {
            Some((_, Ok(services))) => return Ok(services.get(name).cloned()),
            Some((_, Err(error))) if error.status_code() != Some(403) => {
                return Err(error.message());
            }
            _ => drop(cached),
        }
        // A role written for Karmada's scheduler may allow `get` but not `list`.
        match self.services.get(name).await {
            Err(error) if matches!(error.status_code(), Some(403 | 404)) => Ok(None),
            result => result.map(Some).map_err(|error| error.message()),
        }
    }
}

fn build_dns_names(service: &str, namespace: &str) -> [String; 2] {
    ["svc.cluster.local", "svc"].map(|domain| format!("{service}.{namespace}.{domain}"))
}

/// The error completes a sentence that starts with "Service NAME".
fn get_external_address(service: &Service, port: u16) -> Result<(String, u16), String> {
    let spec = service.spec.as_ref().filter(|spec| spec.type_.as_deref() == Some("ExternalName"));
    let spec = spec.ok_or("is in the Karmada API server, so it must have the type ExternalName")?;
    let service_port = (spec.ports.iter().flatten().find(|entry| entry.port == i32::from(port)))
        .ok_or(format!("has no port {port}; add it or change --scheduler-estimator-port"))?;
    let target_port = match service_port.target_port {
        Some(IntOrString::Int(target_port)) => u16::try_from(target_port).ok(),
        _ => None,
    };
    let host = spec.external_name.clone().unwrap_or_default();
    Ok((host, target_port.ok_or("needs a numeric targetPort")?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn external_name_service_resolves_to_target_port() {
        let resolve = |kind: &str, target, port| {
            let ports = json!([{"port": 80, "targetPort": 1}, {"port": 8, "targetPort": target}]);
            let service = json!({"spec": {"type": kind, "externalName": "host", "ports": ports}});
            get_external_address(&serde_json::from_value(service).unwrap(), port)
        };
        assert_eq!(resolve("ExternalName", json!(9000), 8), Ok(("host".into(), 9000)));
        assert!(resolve("ExternalName", json!("grpc"), 8).unwrap_err().contains("targetPort"));
        assert!(resolve("ExternalName", json!(9000), 7).unwrap_err().starts_with("has no port 7"));
        assert!(resolve("ClusterIP", json!(9000), 8).unwrap_err().contains("ExternalName"));
    }

    #[test]
    fn dns_names_are_tried_with_and_without_cluster_domain() {
        assert_eq!(build_dns_names("e-a", "ns"), ["e-a.ns.svc.cluster.local", "e-a.ns.svc"]);
    }
}
