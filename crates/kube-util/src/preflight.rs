//! Startup checks of APIs and permissions, so that a misconfiguration produces one error message
//! instead of repeated request failures. Each check waits until the API server responds, and
//! bypasses the client's rate limit.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use berth_api::ResourceType;
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use kube::{Api, api::PostParams};

use crate::{client::ApiClient, error::KubeErrorExt};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// An RBAC rule that a program needs. Empty strings mean no subresource, namespace or name.
#[derive(Clone, Debug)]
pub struct Permission {
    pub resource_type: ResourceType,
    verbs: &'static [&'static str],
    subresource: &'static str,
    namespace: String,
    name: String,
}

impl Permission {
    /// `verbs` on all objects of `resource_type`.
    pub fn new(resource_type: ResourceType, verbs: &'static [&'static str]) -> Self {
        Self { resource_type, verbs, subresource: "", namespace: "".into(), name: "".into() }
    }

    pub fn with_subresource(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }

    /// Restricts the rule to objects with this `name`; in all namespaces if `namespace` is empty.
    pub fn with_name(self, namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into(), ..self }
    }

    /// Describes the denied verbs, as in `get/update leases (coordination.k8s.io) in default`.
    async fn describe_denied(&self, client: &ApiClient) -> Result<Option<String>> {
        let reviews = self.verbs.iter().map(|verb| self.review_verb(client, verb));
        let denied: Vec<_> = try_join_all(reviews).await?.into_iter().flatten().collect();
        let Self { resource_type: ResourceType { group, plural, .. }, subresource, .. } = *self;
        let resource = format!("{plural}/{subresource}");
        let group = if group.is_empty() { "core" } else { group };
        let mut text = format!("{} {} ({group})", denied.join("/"), resource.trim_end_matches('/'));
        if !self.namespace.is_empty() {
            text += &format!(" in {}", self.namespace);
        }
        Ok((!denied.is_empty()).then_some(text))
    }

    /// Returns `verb` if it is denied.
    async fn review_verb<'a>(&self, client: &ApiClient, verb: &'a str) -> Result<Option<&'a str>> {
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(ResourceAttributes {
            group: Some(self.resource_type.group.into()),
            resource: Some(self.resource_type.plural.into()),
            subresource: Some(self.subresource.into()),
            verb: Some(verb.into()),
            namespace: Some(self.namespace.clone()),
            // RBAC cannot restrict `create` by name.
            name: (verb != "create").then(|| self.name.clone()),
            ..ResourceAttributes::default()
        });
        let (api, params) = (Api::all(client.client()), PostParams::default());
        let result = send_with_retry(client, "access reviews", || api.create(&params, &review));
        // If the review itself is rejected, the real requests reveal any missing permission.
        let status = result.await?.ok().and_then(|review| review.status);
        Ok(status.is_some_and(|status| !status.allowed).then_some(verb))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the kubeconfig's user may not {}; grant it the roles in deploy/rbac", .0.join(", "))]
pub struct MissingPermissionsError(Vec<String>);

/// Returns the denied subset of `permissions`, if any.
pub async fn find_missing_permissions(
    client: &ApiClient,
    permissions: &[Permission],
) -> Result<Option<MissingPermissionsError>> {
    let client = client.without_rate_limit();
    let checks = permissions.iter().map(|permission| permission.describe_denied(&client));
    let denied: Vec<_> = try_join_all(checks).await?.into_iter().flatten().collect();
    Ok((!denied.is_empty()).then_some(MissingPermissionsError(denied)))
}

/// Fails if one of `permissions` is denied.
pub async fn require_permissions(client: &ApiClient, permissions: &[Permission]) -> Result<()> {
    find_missing_permissions(client, permissions).await?.map_or(Ok(()), |error| Err(error.into()))
}

/// Fails if the API server does not serve `resource_type`, which is one of Karmada's.
pub async fn require_served(client: &ApiClient, resource_type: ResourceType) -> Result<()> {
    let ResourceType { group, version, plural, .. } = resource_type;
    ensure!(
        is_served(client, resource_type).await?,
        "{} does not serve {plural}.{group}/{version}; point --kubeconfig at the Karmada API \
         server, or install Karmada's CRDs and APIs there",
        client.server(),
    );
    Ok(())
}

/// Whether discovery lists `resource_type`, which is not in the core group.
pub async fn is_served(client: &ApiClient, resource_type: ResourceType) -> Result<bool> {
    let (discovery, version) = (client.without_rate_limit().client(), resource_type.api_version());
    let list_resources = || discovery.list_api_group_resources(&version);
    match send_with_retry(client, &version, list_resources).await? {
        Ok(list) => Ok(list.resources.iter().any(|resource| resource.name == resource_type.plural)),
        Err(error) if error.status_code() == Some(403) => {
            let (message, server) = (error.message(), client.server());
            bail!("{message}; check that the kubeconfig has credentials for {server}")
        }
        Err(_) => Ok(false),
    }
}

/// Retries transient errors indefinitely, and fails on a 401. The inner result is the response.
async fn send_with_retry<T, F: Future<Output = kube::Result<T>>>(
    client: &ApiClient,
    api_name: &str,
    send: impl Fn() -> F,
) -> Result<kube::Result<T>> {
    let (server, mut is_logged) = (client.server(), false);
    loop {
        let error = match send().await {
            Err(error) if !matches!(error, kube::Error::SerdeError(_)) => error,
            result => return Ok(result),
        };
        match error.status_code() {
            Some(401) => bail!(
                "{server} rejects the kubeconfig's credentials; renew them, or check that they \
                 are for this server"
            ),
            Some(400..429) => return Ok(Err(error)),
            _ if std::mem::replace(&mut is_logged, true) => {}
            _ => tracing::warn!(
                "waiting for {server} to serve {api_name} ({}); check that it is running and that \
                 --kubeconfig points at it",
                error.message()
            ),
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}
