//! Reads the objects in `-f` files, validated and defaulted as Karmada's API server would.

mod admission;
mod documents;
mod json;
mod schema;
mod source;
mod validation;

use std::{path::PathBuf, sync::LazyLock};

use anyhow::{Result, anyhow, ensure};
use berth_api::{Name, ResourceType};
use berth_simulator::{
    FieldError, ObjectSet, PathSegment, ResourceKind, decode_value,
    detector::{PropagationPolicy, ResourceTemplate},
    is_propagated,
    text::suggest_spelling,
};
use clap::{Args, ValueHint};
use serde_json::Value;

use self::{
    source::{SourceFile, list_files},
    validation::{Schema, Validation, remove_nulls},
};

#[derive(Args)]
pub struct FileArgs {
    /// A YAML or JSON file, a directory, or - for standard input. If the files contain a Cluster,
    /// no server is contacted
    #[arg(short = 'f', long = "filename", value_name = "PATH", value_delimiter = ',')]
    #[arg(value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,

    /// Read directories recursively
    #[arg(short = 'R', long)]
    recursive: bool,
}

const KARMADA_SCHEMAS: [(ResourceType, Schema); 5] = [
    (ResourceType::CLUSTERS, schema::CLUSTER),
    (ResourceType::BINDINGS, schema::BINDING),
    (ResourceType::CLUSTER_BINDINGS, schema::BINDING),
    (ResourceType::POLICIES, schema::POLICY),
    (ResourceType::CLUSTER_POLICIES, schema::POLICY),
];

impl FileArgs {
    /// Policies and bindings get `default_namespace`. Templates do not, since their scope may be
    /// known only from discovery.
    pub fn load(&self, default_namespace: &str) -> Result<ObjectSet> {
        let mut loader = ManifestLoader { default_namespace, ..ManifestLoader::default() };
        for path in &self.paths {
            let mut document_count = 0;
            for file in list_files(path, self.recursive)? {
                let source = SourceFile::read(&file)?;
                for (position, mut document) in documents::parse_documents(&source)? {
                    document_count += 1;
                    loader.add_document(&mut document).map_err(|(object_name, error)| {
                        let path = [&loader.item_path[..], &error.path].concat();
                        let location = documents::locate_value(&source.text, position, &path);
                        let location = location.unwrap_or_default();
                        anyhow!("{}{location}: {object_name}{error}", source.name)
                    })?;
                }
            }
            // For example, the empty output of a `helm template` that failed.
            ensure!(document_count > 0, "-f {} contains no objects", path.display());
        }
        Ok(loader.objects)
    }
}

#[derive(Default)]
struct ManifestLoader<'a> {
    objects: ObjectSet,
    default_namespace: &'a str,
    /// The path from the document to the current list item. After an error it locates the object.
    item_path: Vec<PathSegment>,
}

impl ManifestLoader<'_> {
    /// Adds an object or a list of objects. An error comes with a prefix that names the object.
    fn add_document(&mut self, document: &mut Value) -> Result<(), (String, FieldError)> {
        let kind = document["kind"].as_str().unwrap_or_default().to_owned();
        let api_version = document["apiVersion"].clone();
        let item_kind = kind.strip_suffix("List").filter(|_| document.get("items").is_some());
        let items = match (document, item_kind) {
            (Value::Array(items), _) => items,
            (list, Some(_)) => match &mut list["items"] {
                Value::Null => return Ok(()),
                Value::Array(items) => items,
                _ => return Err(("".into(), FieldError::new("expected a list").within("items"))),
            },
            (object, None) => {
                return self.add_object(object).map_err(|error| {
                    let name = object["metadata"]["name"].as_str();
                    let prefix = name.map(|name| format!("{kind} {name}: ")).unwrap_or_default();
                    (prefix.trim_start().into(), error)
                });
            }
        };
        let depth = self.item_path.len();
        for (index, mut item) in std::mem::take(items).into_iter().enumerate() {
            self.item_path.extend(item_kind.map(|_| "items".into()));
            self.item_path.push(index.into());
            // The API server omits kind and apiVersion from the items of a typed list.
            if let (Some(object), Some(kind)) = (item.as_object_mut(), item_kind)
                && !kind.is_empty()
            {
                object.entry("kind").or_insert_with(|| kind.into());
                object.entry("apiVersion").or_insert_with(|| api_version.clone());
            }
            self.add_document(&mut item)?;
            self.item_path.truncate(depth);
        }
        Ok(())
    }

    fn add_object(&mut self, object: &mut Value) -> Validation {
        schema::TYPE_META.validate(object)?;
        let to_name = |value: &Value| Name::from(value.as_str().unwrap_or_default());
        let (api_version, kind) = (to_name(&object["apiVersion"]), to_name(&object["kind"]));
        reject_misspelled_type(&api_version, &kind)?;
        let Some((resource_type, schema)) = (KARMADA_SCHEMAS.into_iter())
            .find(|(known, _)| known.kind == kind && known.api_version() == api_version)
        else {
            return self.add_template(object, &api_version, &kind);
        };
        normalize_object(object, schema)?;
        let namespace = match to_name(&object["metadata"]["namespace"]) {
            // The API server ignores the namespace of a cluster-scoped object.
            _ if kind.starts_with("Cluster") => Name::default(),
            namespace if namespace.is_empty() => self.default_namespace.into(),
            namespace => namespace,
        };
        object["metadata"]["namespace"] = namespace.as_str().into();
        match resource_type {
            ResourceType::CLUSTERS => self.objects.clusters.push(decode_value(object)?),
            ResourceType::POLICIES | ResourceType::CLUSTER_POLICIES => {
                admission::admit_policy(&mut object["spec"], &namespace)
                    .map_err(|error| error.within("spec"))?;
                self.objects.policies.push(PropagationPolicy::from_value(object)?);
            }
            _ => {
                admission::default_scheduling_type(&mut object["spec"]);
                self.objects.bindings.push(decode_value(object)?);
            }
        }
        Ok(())
    }

    fn add_template(&mut self, object: &mut Value, api_version: &str, kind: &str) -> Validation {
        if !is_propagated(api_version, kind) {
            return Ok(());
        }
        let is_priority_class = (api_version, kind) == ("scheduling.k8s.io/v1", "PriorityClass");
        let schema = match (api_version, kind) {
            ("v1", "Pod") => schema::POD,
            _ if is_priority_class => schema::PRIORITY_CLASS,
            _ if ResourceTemplate::is_pod_controller(api_version, kind) => schema::POD_CONTROLLER,
            _ => schema::ANY_OBJECT,
        };
        normalize_object(object, schema)?;
        let template = ResourceTemplate::from_value(api_version, kind, object)?;
        if is_priority_class {
            let priority = object["value"].as_i64().unwrap_or(0) as i32;
            self.objects.priority_classes.insert(template.resource.name.clone(), priority);
        } else if kind == "CustomResourceDefinition" {
            self.objects.kinds.extend(ResourceKind::from_crd(object));
        }
        self.objects.templates.push(template);
        Ok(())
    }
}

/// Validates `object`, removes its nulls, and defaults its name to `generateName`.
fn normalize_object(object: &mut Value, schema: Schema) -> Validation {
    schema.validate(object)?;
    remove_nulls(object);
    let metadata = &mut object["metadata"];
    let mut names = ["name", "generateName"].into_iter().map(|field| &metadata[field]);
    let name = names.find(|name| name.as_str().is_some_and(|name| !name.is_empty())).cloned();
    metadata["name"] = name.ok_or(FieldError::new("name is required").within("metadata"))?;
    Ok(())
}

/// Accepting a misspelled kind as a custom resource would silently change the result.
fn reject_misspelled_type(api_version: &str, kind: &str) -> Validation {
    static KNOWN_TYPES: LazyLock<Vec<kube::api::ApiResource>> = LazyLock::new(|| {
        let karmada = KARMADA_SCHEMAS.map(|(resource_type, _)| resource_type.api_resource());
        ResourceKind::list_built_in().map(|kind| kind.api).chain(karmada).collect()
    });
    let same_version = || KNOWN_TYPES.iter().filter(|known| known.api_version == api_version);
    if same_version().any(|known| known.kind == kind) {
        return Ok(());
    }
    // Other projects also define Cluster and Job, but only in groups that are domain names.
    let group = api_version.split('/').next().unwrap_or_default();
    let is_known_group =
        !group.contains('.') || group.contains("karmada") || kind.ends_with("PropagationPolicy");
    if is_known_group && let Some(known) = KNOWN_TYPES.iter().find(|known| known.kind == kind) {
        let message = format!("expected {}, found {api_version:?}", known.api_version);
        return Err(FieldError::new(message).within("apiVersion"));
    }
    let hint = suggest_spelling(kind, same_version().map(|known| known.kind.as_str()));
    if hint.is_empty() && kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Ok(());
    }
    Err(FieldError::new(format!("{api_version} has no kind {kind:?}{hint}")).within("kind"))
}
