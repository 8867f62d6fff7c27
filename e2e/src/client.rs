//! A blocking JSON client for the API server and for plain HTTP endpoints.

use std::{fs, net::SocketAddr, path::Path, time::Duration};

use anyhow::Context;
use berth_api::ResourceType;
use berth_fixtures::as_str;
use kube::{
    Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    config::Kubeconfig,
};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, time::timeout};

pub struct JsonClient {
    runtime: Runtime,
    client: kube::Client,
}

impl JsonClient {
    pub fn from_kubeconfig(kubeconfig: &Path) -> anyhow::Result<Self> {
        Self::new(create_kube_client(kubeconfig))
    }

    /// A plain HTTP client.
    pub fn from_address(address: impl Into<SocketAddr>) -> anyhow::Result<Self> {
        let url = format!("http://{}", address.into());
        Self::new(async { build_client(kube::Config::new(url.parse()?)) })
    }

    fn new(client: impl Future<Output = anyhow::Result<kube::Client>>) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { client: runtime.block_on(client)?, runtime })
    }

    fn send(&self, method: &str, path: &str, body: String) -> anyhow::Result<String> {
        let media_type = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", format!("application/{media_type}"));
        let response = self.client.request_text(request.body(body.into())?);
        let response = async { timeout(Duration::from_mins(1), response).await };
        self.runtime.block_on(response)?.with_context(|| format!("{method} {path}"))
    }

    pub fn get_text(&self, path: &str) -> anyhow::Result<String> {
        self.send("GET", path, String::new())
    }

    pub fn get(&self, path: &str) -> anyhow::Result<Value> {
        Ok(self.get_text(path)?.parse()?)
    }

    /// Applies a JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> anyhow::Result<Value> {
        Ok(self.send("PATCH", path, patch.to_string())?.parse()?)
    }

    /// Patches `object`, or its status subresource if `patch` has a status.
    pub fn patch_object(&self, object: &Value, patch: &Value) -> anyhow::Result<Value> {
        let subresource = if patch["status"].is_null() { "" } else { "/status" };
        self.patch(&(get_object_path(object) + subresource), patch)
    }

    pub fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        Ok(self.send("POST", path, body.to_string())?.parse()?)
    }

    pub fn delete(&self, path: &str) -> anyhow::Result<()> {
        self.send("DELETE", path, String::new()).map(drop)
    }

    /// Creates `object`, and then writes its status subresource if it has a status.
    pub fn create(&self, object: &Value) -> anyhow::Result<()> {
        let path = get_object_path(object);
        self.post(path.rsplit_once('/').unwrap_or_default().0, object)?;
        if object["status"].as_object().is_some_and(|status| !status.is_empty())
            && object["kind"] != "CustomResourceDefinition"
        {
            self.patch_object(object, &json!({"status": object["status"]}))?;
        }
        Ok(())
    }

    /// Creates the objects of a YAML file, and returns them.
    pub fn create_from_file(&self, file: &Path) -> anyhow::Result<Vec<Value>> {
        let yaml = fs::read_to_string(file).with_context(|| format!("cannot read {file:?}"))?;
        let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml)?;
        objects.iter().try_for_each(|object| self.create(object))?;
        Ok(objects)
    }
}

/// Creates a client that neither retries nor uses an HTTP proxy.
pub async fn create_kube_client(kubeconfig: &Path) -> anyhow::Result<kube::Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    build_client(kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?)
}

fn build_client(mut config: kube::Config) -> anyhow::Result<kube::Client> {
    (config.default_retry, config.proxy_url) = (false, None);
    Ok(config.try_into()?)
}

/// The URL path of `object`. The resource name is inferred from its kind.
pub fn get_object_path(object: &Value) -> String {
    let (api_version, metadata) = (as_str(&object["apiVersion"]), &object["metadata"]);
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let gvk = GroupVersionKind::gvk(group, version, as_str(&object["kind"]));
    let resource = ApiResource::from_gvk(&gvk);
    let path = DynamicObject::url_path(&resource, metadata["namespace"].as_str());
    format!("{path}/{}", as_str(&metadata["name"]))
}

/// The URL path of a collection. An empty `namespace` means all namespaces, or cluster scope.
pub fn get_collection_path(resource_type: ResourceType, namespace: &str) -> String {
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    DynamicObject::url_path(&resource_type.api_resource(), namespace)
}
