//! Requests to one API server.
//!
//! `kube::Api` is instantiated only for `DynamicObject`, which keeps the build short. Reads decode
//! the response body directly into the caller's type, which keeps large lists fast.

use std::time::Duration;

use anyhow::{Context, Result};
use berth_kube_util::{ApiClient, KubeErrorExt, RequestError};
use berth_simulator::ProgressObserver;
use kube::{
    Api, Resource,
    api::{ApiResource, DynamicObject, GetParams, ListParams, ObjectList},
    core::Request,
};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::terminal::Progress;

const PAGE_SIZE: u32 = 2000;

/// Decodes one object from its JSON.
pub type Decoder<'a, T> = &'a dyn Fn(&str) -> serde_json::Result<T>;

/// In every method, an empty `namespace` means all namespaces, or cluster scope.
pub struct ClusterConnection {
    pub client: ApiClient,
    pub config: kube::Config,
    progress: Progress,
}

/// Whether `error` was caused by a response with the HTTP status `code`.
pub fn has_status(error: &anyhow::Error, code: u16) -> bool {
    error.downcast_ref::<RequestError>().is_some_and(|error| error.0.status_code() == Some(code))
}

impl ClusterConnection {
    pub fn new(config: kube::Config, timeout: Duration, progress: Progress) -> Result<Self> {
        Ok(Self { client: ApiClient::for_cli(config.clone(), timeout)?, config, progress })
    }

    pub fn url(&self) -> &str {
        self.client.server()
    }

    pub fn api(&self, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        Api::all_with(self.client.client(), resource).constrain(namespace)
    }

    /// Maps the 404 of a read to `None`, and names the server in any other error.
    pub fn ignore_not_found<T>(&self, result: kube::Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.status_code() == Some(404) => Ok(None),
            result => (result.map(Some).map_err(RequestError))
                .with_context(|| format!("cannot read from {}", self.url())),
        }
    }

    /// Gets an object of a k8s-openapi type.
    pub async fn get<K>(&self, namespace: &str, name: &str) -> Result<Option<K>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        self.collection_of::<K>(namespace).get(name, &|json| serde_json::from_str(json)).await
    }

    pub fn collection_of<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Collection<'_> {
        self.collection(&ApiResource::erase::<K>(&()), namespace)
    }

    pub fn collection(&self, resource: &ApiResource, namespace: &str) -> Collection<'_> {
        let request = Request::new(self.api(resource, namespace).resource_url());
        Collection { server: self, request, plural: resource.plural.clone() }
    }
}

/// The objects of one resource in one namespace, or in all.
pub struct Collection<'a> {
    server: &'a ClusterConnection,
    request: Request,
    plural: String,
}

impl Collection<'_> {
    pub async fn get<T>(self, name: &str, decode: Decoder<'_, T>) -> Result<Option<T>> {
        let response = self.server.client.send(self.request.get(name, &GetParams::default())).await;
        let body = self.server.ignore_not_found(response)?;
        Ok(body.map(|body| decode(&String::from_utf8_lossy(&body))).transpose()?)
    }

    /// Lists all objects. It uses pages, unless `params` asks for a resourceVersion.
    pub async fn list<T>(self, mut params: ListParams, decode: Decoder<'_, T>) -> Result<Vec<T>> {
        params.limit = params.resource_version.is_none().then_some(PAGE_SIZE);
        let mut objects = Vec::new();
        while self.list_page(&mut params, decode, &mut objects).await? {}
        Ok(objects)
    }

    /// Appends one page to `objects`, and advances `params`. Returns whether another page follows.
    pub async fn list_page<T>(
        &self,
        params: &mut ListParams,
        decode: Decoder<'_, T>,
        objects: &mut Vec<T>,
    ) -> Result<bool> {
        let ClusterConnection { client, progress, .. } = self.server;
        let context = || format!("cannot list {} at {}", self.plural, client.server());
        let body = client.send(self.request.list(params)).await;
        let body = body.map_err(RequestError).with_context(context)?;
        let page: ObjectList<&RawValue> = serde_json::from_slice(&body).with_context(context)?;
        for item in page.items {
            objects.push(decode(item.get()).with_context(context)?);
        }
        if let Some(remaining) = page.metadata.remaining_item_count {
            progress.start_step("Reading from the server", objects.len() + remaining as usize);
            progress.advance(objects.len());
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        Ok(params.continue_token.is_some())
    }
}
