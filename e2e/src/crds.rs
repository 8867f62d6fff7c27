//! The CRDs of the test control plane: generated from berth's types, or Karmada's own.

use std::{env, path::Path, time::Duration};

use anyhow::Context;
use berth_api::{BindingSpec, BindingStatus, ClusterSpec, ClusterStatus, ResourceType};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{client::*, wait::poll_until_some};

const PRESERVE_UNKNOWN_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";

/// Installs the Cluster and binding CRDs. If the environment variable `KARMADA_CRDS` names a
/// directory, the binding CRDs are read from it instead of generated.
pub(crate) fn install_karmada_crds(admin: &JsonClient) -> anyhow::Result<()> {
    // Karmada serves Clusters from an aggregated API server, so it has no CRD for them.
    let schema = generate_schema::<ClusterSpec, ClusterStatus>();
    admin.create(&build_crd(ResourceType::CLUSTERS, "Cluster", &schema))?;
    wait_until_served(admin, ResourceType::CLUSTERS)?;
    let bindings =
        [(ResourceType::BINDINGS, "Namespaced"), (ResourceType::CLUSTER_BINDINGS, "Cluster")];
    let schema = generate_schema::<BindingSpec, BindingStatus>();
    for (resource_type, scope) in bindings {
        if let Some(directory) = env::var_os("KARMADA_CRDS") {
            let file_name = format!("{}_{}.yaml", resource_type.group, resource_type.plural);
            admin.create_from_file(&Path::new(&directory).join(file_name))?;
        } else {
            admin.create(&build_crd(resource_type, scope, &schema))?;
        }
        wait_until_served(admin, resource_type)?;
    }
    Ok(())
}

/// Installs a CRD that accepts any content, unless it exists. `scope` is its `spec.scope`.
pub fn install_crd(admin: &JsonClient, resource: ResourceType, scope: &str) -> anyhow::Result<()> {
    if admin.get_text(&get_collection_path(resource, "")).is_err() {
        let schema = json!({"type": "object", PRESERVE_UNKNOWN_FIELDS: true});
        admin.create(&build_crd(resource, scope, &schema))?;
    }
    wait_until_served(admin, resource)
}

/// Waits until the resource is in discovery and can be listed.
fn wait_until_served(admin: &JsonClient, resource_type: ResourceType) -> anyhow::Result<()> {
    let ResourceType { group, version, plural, .. } = resource_type;
    let list = || {
        let discovery = admin.get_text(&format!("/apis/{group}/{version}")).ok()?;
        discovery.find(&format!("\"{plural}\""))?;
        admin.get_text(&get_collection_path(resource_type, "")).ok().map(drop)
    };
    poll_until_some(Duration::from_mins(1), list).context(format!("{plural} are not served"))
}

fn build_crd(resource_type: ResourceType, scope: &str, schema: &Value) -> Value {
    let ResourceType { group, version, kind, plural } = resource_type;
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [{
            "name": version, "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        }]},
    })
}

fn generate_schema<Spec: JsonSchema, Status: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let mut generator = settings.into_generator();
    let schemas = [generator.root_schema_for::<Spec>(), generator.root_schema_for::<Status>()];
    let [spec, status] = schemas.map(|schema| prune_schema(schema.as_value()));
    json!({"type": "object", "properties": {"spec": spec, "status": status}})
}

/// Keeps only the type information. berth's types declare only the fields that it reads, so the API
/// server must preserve unknown fields and apply no defaults.
fn prune_schema(schema: &Value) -> Value {
    let mut pruned = Map::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let value = match key.as_str() {
            "type" | "x-kubernetes-int-or-string" => value.clone(),
            "items" | "additionalProperties" => prune_schema(value),
            "properties" if let Some(properties) = value.as_object() => {
                properties.iter().map(|(name, schema)| (name, prune_schema(schema))).collect()
            }
            _ => continue,
        };
        pruned.insert(key.clone(), value);
    }
    if schema["type"] == "object" && !pruned.contains_key("additionalProperties") {
        pruned.insert(PRESERVE_UNKNOWN_FIELDS.into(), true.into());
    }
    pruned.into()
}
