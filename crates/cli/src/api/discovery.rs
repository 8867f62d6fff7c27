//! Resolves resource kinds, with API discovery for those that are not built in.

use anyhow::{Context, Result, bail, ensure};
use berth_simulator::{ObjectSet, ResourceKind, WorkloadRef, text::suggest_spelling};
use futures::future::join_all;

use super::connection::ClusterConnection;

pub struct KindResolver<'a> {
    kinds: Vec<ResourceKind>,
    connection: Option<&'a ClusterConnection>,
}

impl<'a> KindResolver<'a> {
    pub fn new(crd_kinds: &[ResourceKind], connection: Option<&'a ClusterConnection>) -> Self {
        let kinds = ResourceKind::list_built_in().chain(crd_kinds.to_vec()).collect();
        Self { kinds, connection }
    }

    /// Resolves an object's type, and remembers it. A kind that is not served is guessed.
    pub async fn resolve(&mut self, api_version: &str, kind: &str) -> Result<&ResourceKind> {
        if let Some(index) = self.kinds.iter().position(|known| known.matches(api_version, kind)) {
            return Ok(&self.kinds[index]);
        }
        let served = self.discover(api_version).await?.into_iter().find(|k| k.api.kind == kind);
        Ok(self.kinds.push_mut(served.unwrap_or_else(|| ResourceKind::guess(api_version, kind))))
    }

    /// Resolves every kind that `files` mention. A namespaced template defaults to `namespace`.
    pub async fn resolve_files(&mut self, files: &mut ObjectSet, namespace: &str) -> Result<()> {
        for resource in files.templates.iter_mut().map(|template| &mut template.resource) {
            if !self.resolve(&resource.api_version, &resource.kind).await?.is_namespaced {
                resource.namespace = "".into();
            } else if resource.namespace.is_empty() {
                resource.namespace = namespace.into();
            }
        }
        for resource in files.bindings.iter().map(|binding| &binding.spec.resource) {
            self.resolve(&resource.api_version, &resource.kind).await?;
        }
        for selector in files.policies.iter().flat_map(|policy| &policy.spec.resource_selectors) {
            self.resolve(&selector.api_version, &selector.kind).await?;
        }
        Ok(())
    }

    /// Accepts kubectl's forms, `deploy/a deploy/b` and `deploy a b`, and a binding's name.
    pub async fn parse_names(&self, args: &[String], namespace: &str) -> Result<Vec<WorkloadRef>> {
        let has_shared_kind = args.len() > 1 && !args.concat().contains('/');
        let mut workloads = Vec::new();
        for argument in &args[usize::from(has_shared_kind)..] {
            let (kind, name) = match argument.split_once('/') {
                Some((kind, name)) => (Some(kind), name),
                None => (has_shared_kind.then(|| args[0].as_str()), argument.as_str()),
            };
            let is_valid = !["", ".", ".."].contains(&name) && !name.contains('/');
            ensure!(is_valid, "invalid name {name:?}; use deploy/web, and -n for its namespace");
            let kind = match kind {
                Some(kind) => Some(self.resolve_argument(kind).await?),
                None => None,
            };
            workloads.push(WorkloadRef { kind, name: name.into(), namespace: namespace.into() });
        }
        Ok(workloads)
    }

    /// Resolves a kind from the command line, such as `deploy` or `rayjobs.ray.io`.
    async fn resolve_argument(&self, argument: &str) -> Result<ResourceKind> {
        if let Some(kind) = self.kinds.iter().find(|kind| kind.matches_argument(argument)) {
            return Ok(kind.clone());
        }
        let names = self.kinds.iter().flat_map(|k| k.short_names.iter().chain([&k.api.plural]));
        let hint = suggest_spelling(argument, names.map(String::as_str));
        let Some(connection) = self.connection else {
            bail!("the files have no resource type {argument}{hint}")
        };
        let list = connection.client.client().list_api_groups().await;
        let groups = connection.ignore_not_found(list)?.map_or_default(|list| list.groups);
        let versions =
            groups.iter().filter_map(|g| Some(&*g.preferred_version.as_ref()?.group_version));
        // A group whose aggregated API server is down is skipped.
        let results = join_all(["v1"].into_iter().chain(versions).map(|v| self.discover(v))).await;
        let kind = results.into_iter().flatten().flatten().find(|k| k.matches_argument(argument));
        kind.with_context(|| format!("the server has no resource type {argument}{hint}"))
    }

    /// `kube::Discovery` is not used because it omits short names.
    async fn discover(&self, api_version: &str) -> Result<Vec<ResourceKind>> {
        let Some(connection) = self.connection.filter(|_| is_url_safe(api_version)) else {
            return Ok(Vec::new());
        };
        let list = match api_version.contains('/') {
            true => connection.client.client().list_api_group_resources(api_version).await,
            false => connection.client.client().list_core_api_resources(api_version).await,
        };
        let resources = connection.ignore_not_found(list)?.map_or_default(|list| list.resources);
        let kinds = resources.into_iter().filter(|r| !r.name.contains('/')).map(|r| ResourceKind {
            short_names: r.short_names.unwrap_or_default(),
            ..ResourceKind::new(api_version, &r.kind, &r.name, r.namespaced)
        });
        Ok(kinds.collect())
    }
}

/// kube does not escape API versions and plurals in URLs, and ours can come from files.
pub fn is_url_safe(path: &str) -> bool {
    let is_valid = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
    path.splitn(2, '/')
        .all(|part| part.starts_with(char::is_alphanumeric) && part.chars().all(is_valid))
}
