//! The objects that are simulated, and references to them from a command line.

use std::fmt;

use berth_api::{Binding, Name, ObjectReference, PolicyRef, ResourceType};

use crate::{
    kind::ResourceKind,
    text::{format_short_name, suggest_spelling},
};

/// A resource template or a binding that gets a result.
#[derive(Default)]
pub(crate) struct WorkloadEntry {
    pub resource: ObjectReference,
    /// An index into the snapshot's bindings, if it has a binding or would get one.
    pub binding_index: Option<usize>,
    pub no_binding_reason: Option<NoBindingReason>,
    /// Whether `no_binding_reason` is a failure, because it runs pods or already has a binding.
    pub requires_binding: bool,
    /// Whether its binding does not exist yet.
    pub is_new: bool,
    /// Whether a file or a flag makes it differ from the server's state.
    pub is_hypothetical: bool,
    /// If false, it only consumes capacity and its result is omitted.
    pub is_shown: bool,
}

impl WorkloadEntry {
    pub fn from_binding(index: usize, binding: &Binding) -> Self {
        let resource = binding.spec.resource.clone();
        Self { resource, binding_index: Some(index), is_shown: true, ..Self::default() }
    }
}

/// Why Karmada's detector would not create or update a template's binding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoBindingReason {
    SkippedNamespace(Name),
    NoPolicy { had_policy: bool, near_misses: Vec<String> },
    MissingPriorityClass { policy: PolicyRef, class: Name, hint: String },
}

impl fmt::Display for NoBindingReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SkippedNamespace(namespace) => {
                write!(f, "Karmada does not propagate objects in the namespace {namespace}.")
            }
            Self::NoPolicy { had_policy, near_misses } => {
                let unmanaged = " any more, so it stays on its clusters, unmanaged";
                let effect = if *had_policy { unmanaged } else { "" };
                write!(f, "No policy selects it{effect}.")?;
                near_misses.iter().try_for_each(|near_miss| write!(f, " {near_miss}"))
            }
            Self::MissingPriorityClass { policy, class, hint } => {
                let end = if hint.is_empty() { "." } else { hint };
                write!(f, "{policy} names the PriorityClass {class}, which does not exist{end}")
            }
        }
    }
}

/// The name that Karmada gives the binding of a resource template.
pub fn get_binding_name(kind: &str, name: &str) -> Name {
    format!("{}-{kind}", name.replace(':', ".")).to_lowercase().into()
}

/// A workload that the user named, as in `deploy/web`, or by the name of its binding.
pub struct WorkloadRef {
    /// `None` for a binding of either scope.
    pub kind: Option<ResourceKind>,
    pub name: Name,
    /// Empty for all namespaces.
    pub namespace: Name,
}

impl WorkloadRef {
    /// `None` if this names a binding.
    pub fn template_kind(&self) -> Option<&ResourceKind> {
        self.kind.as_ref().filter(|kind| !kind.is_binding())
    }

    pub fn binding_name(&self) -> Name {
        let kind = self.template_kind();
        kind.map_or(self.name.clone(), |kind| get_binding_name(&kind.api.kind, &self.name))
    }

    /// The types that its binding may have.
    pub fn binding_types(&self) -> &'static [ResourceType] {
        match self.kind.as_ref().map(|kind| kind.is_namespaced) {
            Some(true) => &[ResourceType::BINDINGS],
            Some(false) => &[ResourceType::CLUSTER_BINDINGS],
            None => &[ResourceType::BINDINGS, ResourceType::CLUSTER_BINDINGS],
        }
    }

    pub fn matches_resource(&self, resource: &ObjectReference) -> bool {
        self.template_kind().is_some_and(|kind| kind.api.kind == resource.kind)
            && self.name == resource.name
            && self.matches_namespace(&resource.namespace)
    }

    pub fn matches_binding(&self, binding: &Binding) -> bool {
        if self.template_kind().is_some() {
            return self.matches_resource(&binding.spec.resource);
        }
        binding.metadata.name == self.name
            && self.matches_namespace(&binding.metadata.namespace)
            && self.binding_types().contains(&binding.resource_type())
    }

    fn matches_namespace(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || namespace.is_empty() || self.namespace == namespace
    }

    /// The error suggests the most similar of the `known` objects.
    pub(crate) fn to_not_found_error(&self, known: &[&ObjectReference]) -> anyhow::Error {
        let kind = self.kind.as_ref().map_or("binding", |kind| &kind.api.kind);
        let scope = match (self.namespace.as_str(), &self.kind) {
            ("", _) | (_, Some(ResourceKind { is_namespaced: false, .. })) => String::new(),
            (namespace, _) => format!(" in the namespace {namespace}"),
        };
        let in_scope = known.iter().filter(|object| self.matches_namespace(&object.namespace));
        let hint = match in_scope.clone().chain(known).find(|object| object.name == self.name) {
            Some(object) => {
                let (name, namespace) = (format_short_name(object), &object.namespace);
                let flag = (!self.matches_namespace(namespace)).then(|| format!(" -n {namespace}"));
                format!("; did you mean {name}{}?", flag.unwrap_or_default())
            }
            None if self.kind.is_none() => "; name a workload as in deploy/web".into(),
            None => suggest_spelling(&self.name, in_scope.map(|object| object.name.as_str())),
        };
        anyhow::anyhow!("{kind} {} not found{scope}{hint}", self.name)
    }
}
