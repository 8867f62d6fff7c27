//! Reads the objects that a simulation needs from the Karmada API server, and no others.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, bail};
use berth_api::{Binding, Cluster, Name, Object, PolicyRef, ResourceType};
use berth_engine::AffinityGroup;
use berth_node_estimator::report::{CONFIG_MAP_NAME, ReportConfigMap};
use berth_simulator::{
    LiveState, ObjectSet, ReservationCoverage, ResourceKind, WorkloadRef,
    detector::{PropagationPolicy, ResourceTemplate},
    get_binding_name,
};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use kube::api::{ApiResource, ListParams};
use serde::de::Error as _;

use super::{
    ClusterConnection, KindResolver, connection::Decoder, discovery::is_url_safe, has_status,
};

/// Listing up to this many bindings is cheap for the API server.
pub const MAX_QUICK_LIST_BINDINGS: u32 = 500;
const POLICY_DECODER: Decoder<PropagationPolicy> = &PropagationPolicy::from_json;
const BINDING_DECODER: Decoder<Binding> = &Binding::decode;

type Names = BTreeSet<Name>;

pub struct LiveReader<'a> {
    pub connection: &'a ClusterConnection,
    pub files: &'a ObjectSet,
    pub named: &'a [WorkloadRef],
    /// `Some` to read all bindings. It is the namespace that is read instead if the user may not
    /// list all. With `None` and many bindings, only the named ones and their groups are read.
    pub full_list_fallback: Option<&'a str>,
}

impl LiveReader<'_> {
    pub async fn read(&self, kinds: &mut KindResolver<'_>) -> Result<LiveState> {
        let Self { connection, files, .. } = self;
        let mut namespaces: BTreeSet<_> = (files.templates.iter().map(|t| &t.resource.namespace))
            .chain(files.bindings.iter().map(|binding| &binding.metadata.namespace))
            .chain(files.policies.iter().map(|policy| &policy.reference.namespace))
            .cloned()
            .collect();
        namespaces.extend(self.full_list_fallback.map(Name::from));

        let (url, mut state) = (connection.url(), LiveState::default());
        state.sources.server = Some(url.into());
        let [clusters, config_maps] = [ResourceType::CLUSTERS, ResourceType::CONFIG_MAPS]
            .map(|resource_type| connection.collection(&resource_type.api_resource(), ""));
        let (clusters, reports, bindings) = tokio::join!(
            // The watch cache responds several times faster, and it is what the scheduler sees.
            clusters.list(ListParams::default().match_any(), &Cluster::decode),
            // A role can allow a list by name without allowing any other ConfigMap.
            config_maps.list(select_by_name(CONFIG_MAP_NAME), &ReportConfigMap::decode),
            self.read_bindings(&mut state, namespaces.clone()),
        );
        // This error has precedence, because it identifies a server that is not Karmada's.
        state.objects.clusters = match clusters {
            Err(error) if has_status(&error, 404) => bail!(
                "{url} serves no Karmada Clusters; choose the Karmada API server with --kubeconfig or --context"
            ),
            clusters => clusters?,
        };
        bindings?;
        // Reports only refine capacity, so the simulation can run without them.
        state.sources.has_report_list_error = reports.is_err();
        state.estimator_reports = reports.unwrap_or_default();

        let ObjectSet { bindings, templates, .. } = &mut state.objects;
        for named in self.named {
            if let Some(kind) = named.template_kind()
                && !bindings.iter().any(|binding| named.matches_binding(binding))
                && !files.templates.iter().any(|t| named.matches_resource(&t.resource))
            {
                templates.extend(self.read_templates(kind, &named.namespace, &named.name).await?);
            }
        }
        if !(templates.is_empty() && files.templates.is_empty() && files.policies.is_empty()) {
            namespaces.extend(templates.iter().map(|template| template.resource.namespace.clone()));
            self.read_policies(&mut state, namespaces).await?;
            self.read_selected_templates(&mut state, kinds).await?;
            self.read_priority_classes(&mut state).await?;
        }
        Ok(state)
    }

    async fn read_bindings(&self, state: &mut LiveState, mut namespaces: Names) -> Result<()> {
        let (bindings, mut incomplete_types) = (&mut state.objects.bindings, Vec::new());
        for binding_type in [ResourceType::BINDINGS, ResourceType::CLUSTER_BINDINGS] {
            let listed = self.list_all_bindings(&binding_type.api_resource()).await;
            state.sources.reservations = match listed {
                Ok(Some(listed)) => {
                    bindings.extend(listed);
                    continue;
                }
                Ok(None) => ReservationCoverage::Skipped,
                Err(error) if has_status(&error, 403) => ReservationCoverage::Forbidden,
                Err(error) => return Err(error),
            };
            incomplete_types.push(binding_type);
        }

        let mut named_bindings = Vec::new();
        for named in self.named {
            let types = named.binding_types().iter().filter(|t| incomplete_types.contains(t));
            for binding_type in types {
                let is_namespaced = *binding_type == ResourceType::BINDINGS;
                let namespace = is_namespaced.then_some(named.namespace.as_str());
                let (resource, name) = (binding_type.api_resource(), named.binding_name());
                // A bare name is tried as both types, and a role may allow only ResourceBindings.
                let is_optional = named.kind.is_none() && !is_namespaced;
                match self.find(&resource, namespace, &name, BINDING_DECODER).await {
                    Err(error) if is_optional && has_status(&error, 403) => {}
                    found => named_bindings.extend(found?),
                }
            }
        }
        if incomplete_types.contains(&ResourceType::BINDINGS) {
            let grouped =
                named_bindings.iter().filter(|b| AffinityGroup::from_binding(b).count() > 0);
            namespaces.extend(grouped.map(|binding| binding.metadata.namespace.clone()));
            let resource = ResourceType::BINDINGS.api_resource();
            for namespace in namespaces.iter().filter(|namespace| !namespace.is_empty()) {
                bindings.extend(self.find(&resource, Some(namespace), "", BINDING_DECODER).await?);
            }
        }
        let mut uids: HashSet<_> = bindings.iter().map(Binding::key).collect();
        bindings.extend(named_bindings.into_iter().filter(|binding| uids.insert(binding.key())));
        Ok(())
    }

    /// `None` if there are too many for a quick list, and no full list is required.
    async fn list_all_bindings(&self, resource: &ApiResource) -> Result<Option<Vec<Binding>>> {
        let collection = self.connection.collection(resource, "");
        if self.full_list_fallback.is_some() {
            return collection.list(ListParams::default(), BINDING_DECODER).await.map(Some);
        }
        let mut page = Vec::new();
        let params = &mut ListParams::default().limit(MAX_QUICK_LIST_BINDINGS);
        Ok((!collection.list_page(params, BINDING_DECODER, &mut page).await?).then_some(page))
    }

    async fn read_policies(&self, state: &mut LiveState, mut namespaces: Names) -> Result<()> {
        namespaces.remove("");
        // A ClusterPropagationPolicy competes with the policies of every namespace.
        if self.files.policies.iter().any(|policy| !policy.is_namespaced()) {
            namespaces = [Name::default()].into();
        }
        let policies = &mut state.objects.policies;
        for namespace in &namespaces {
            let resource = ResourceType::POLICIES.api_resource();
            policies.extend(self.find(&resource, Some(namespace), "", POLICY_DECODER).await?);
        }
        let resource = ResourceType::CLUSTER_POLICIES.api_resource();
        match self.find(&resource, None, "", POLICY_DECODER).await {
            Err(error) if has_status(&error, 403) => (state.warnings)
                .push("You may not list ClusterPropagationPolicies, so they are ignored.".into()),
            listed => policies.extend(listed?),
        }
        Ok(())
    }

    /// Reads the templates that the policies in the files, or their live versions, may select.
    async fn read_selected_templates(
        &self,
        state: &mut LiveState,
        kinds: &mut KindResolver<'_>,
    ) -> Result<()> {
        let ObjectSet { policies, templates, .. } = self.files;
        let changed: HashSet<_> = policies.iter().map(|policy| &policy.reference).collect();
        let replaced = state.objects.policies.iter().filter(|p| changed.contains(&p.reference));
        let in_files: HashSet<_> = (templates.iter().map(|template| &template.resource))
            .map(|resource| (&resource.namespace, get_binding_name(&resource.kind, &resource.name)))
            .collect();
        let mut names_by_scope = BTreeMap::<_, BTreeSet<_>>::new();
        for selector in policies.iter().chain(replaced).flat_map(|p| &p.spec.resource_selectors) {
            let (kind, namespace) = (&selector.kind, &selector.namespace);
            if !in_files.contains(&(namespace, get_binding_name(kind, &selector.name))) {
                let scope = (&selector.api_version, kind, namespace);
                names_by_scope.entry(scope).or_default().insert(selector.name.as_str());
            }
        }
        for ((api_version, kind, namespace), names) in names_by_scope {
            let kind = kinds.resolve(api_version, kind).await?;
            let name = names.first().filter(|_| names.len() == 1).unwrap_or(&"");
            match self.read_templates(kind, namespace, name).await {
                Err(error) if has_status(&error, 404) => {}
                Err(error) if has_status(&error, 403) => state.warnings.push(format!(
                    "You may not read {}, so those on the server are omitted.",
                    kind.api.plural
                )),
                found => state.objects.templates.extend(found?),
            }
        }
        Ok(())
    }

    async fn read_priority_classes(&self, state: &mut LiveState) -> Result<()> {
        let names: BTreeSet<_> = (state.objects.policies.iter().chain(&self.files.policies))
            .map(|policy| &policy.spec.schedule_priority.priority_class_name)
            .filter(|name| !name.is_empty() && !self.files.priority_classes.contains_key(*name))
            .collect();
        for name in names {
            let priority = match self.connection.get::<PriorityClass>("", name).await {
                Err(error) if has_status(&error, 403) => {
                    let warning = format!("You may not read PriorityClass {name}; assuming 0.");
                    state.warnings.push(warning);
                    Some(0)
                }
                class => class?.map(|class| class.value),
            };
            state.objects.priority_classes.extend(priority.map(|value| (name.clone(), value)));
        }
        Ok(())
    }

    async fn read_templates(
        &self,
        ResourceKind { api, is_namespaced, .. }: &ResourceKind,
        namespace: &str,
        name: &str,
    ) -> Result<Vec<ResourceTemplate>> {
        if !is_url_safe(&api.api_version) || !is_url_safe(&api.plural) {
            return Ok(Vec::new());
        }
        let decode = |json: &str| {
            ResourceTemplate::from_value(&api.api_version, &api.kind, &serde_json::from_str(json)?)
                .map_err(serde_json::Error::custom)
        };
        self.find(api, is_namespaced.then_some(namespace), name, &decode).await
    }

    /// Gets or lists objects. An empty `name` or `namespace` matches all; `None` is cluster scope.
    async fn find<T>(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        name: &str,
        decode: Decoder<'_, T>,
    ) -> Result<Vec<T>> {
        let collection = self.connection.collection(resource, namespace.unwrap_or(""));
        match (namespace, name) {
            (_, "") => collection.list(ListParams::default(), decode).await,
            (Some(""), _) => collection.list(select_by_name(name), decode).await,
            _ => Ok(Vec::from_iter(collection.get(name, decode).await?)),
        }
    }
}

/// `None` if the policy cannot be read. It uses `list`, since a reader's role need not allow `get`.
pub async fn get_policy(server: &ClusterConnection, key: &PolicyRef) -> Option<PropagationPolicy> {
    let kind = match key.namespace.as_str() {
        "" => ResourceType::CLUSTER_POLICIES,
        _ => ResourceType::POLICIES,
    };
    let collection = server.collection(&kind.api_resource(), &key.namespace);
    collection.list(select_by_name(&key.name), POLICY_DECODER).await.ok()?.pop()
}

fn select_by_name(name: &str) -> ListParams {
    ListParams::default().fields(&format!("metadata.name={name}"))
}
