//! Finds the policies that select a resource template.

use std::cmp::Reverse;

use berth_api::{Name, ObjectReference, PolicyRef, SelectorOperator};
use foldhash::{HashMap, HashSet};

use super::{PropagationPolicy, ResourceTemplate, policy::ResourceSelector};
use crate::text::find_similar;

/// One policy per workload is common, so a linear search would make detection quadratic.
#[derive(Default)]
pub struct PolicyIndex<'a> {
    policies: Vec<&'a PropagationPolicy>,
    references: HashSet<&'a PolicyRef>,
    /// The first part of the key is the policy's namespace.
    by_key: HashMap<(Name, SelectorKey), Vec<&'a PropagationPolicy>>,
}

/// An attribute that a template must have to match a selector.
#[derive(Clone, PartialEq, Eq, Hash)]
enum SelectorKey {
    Name(Name),
    Label(Name, Name),
    Kind(Name),
}

/// A template that matches `selector` has at least one of these keys.
fn list_keys(selector: &ResourceSelector) -> Vec<SelectorKey> {
    let mut requirements = selector.label_requirements().iter();
    match requirements.find(|requirement| requirement.operator == SelectorOperator::In) {
        _ if !selector.name.is_empty() => vec![SelectorKey::Name(selector.name.clone())],
        Some(label) => (label.values.iter())
            .map(|value| SelectorKey::Label(label.key.clone(), value.clone()))
            .collect(),
        None => vec![SelectorKey::Kind(selector.kind.clone())],
    }
}

impl<'a> PolicyIndex<'a> {
    /// A later policy replaces an earlier one with the same name.
    pub fn new(policies: &'a [PropagationPolicy]) -> Self {
        let (mut index, mut seen) = (Self::default(), HashSet::default());
        for policy in policies.iter().rev() {
            if seen.insert(&policy.reference) && policy.metadata.deletion_timestamp.is_none() {
                index.policies.push(policy);
                index.references.insert(&policy.reference);
                for key in policy.spec.resource_selectors.iter().flat_map(list_keys) {
                    let key = (policy.reference.namespace.clone(), key);
                    index.by_key.entry(key).or_default().push(policy);
                }
            }
        }
        index.policies.reverse();
        index
    }

    pub fn contains(&self, reference: &PolicyRef) -> bool {
        self.references.contains(reference)
    }

    /// The policies that select `template`, best first: by rank, implicit priority and name.
    pub fn find_matching(&self, template: &ResourceTemplate) -> Vec<&'a PropagationPolicy> {
        let ObjectReference { kind, namespace, name, .. } = &template.resource;
        let mut matches: Vec<_> = (template.labels.iter())
            .map(|(key, value)| SelectorKey::Label(key.clone(), value.clone()))
            .chain([SelectorKey::Name(name.clone()), SelectorKey::Kind(kind.clone())])
            .flat_map(|key| [(namespace.clone(), key.clone()), (Name::default(), key)])
            .flat_map(|key| self.by_key.get(&key).into_iter().flatten())
            .filter_map(|&policy| Some((policy.match_template(template)?, policy)))
            .collect();
        matches.sort_by_key(|&(implicit_priority, policy)| {
            (Reverse((policy.rank(), implicit_priority)), &policy.reference.name)
        });
        matches.dedup_by_key(|(_, policy)| &policy.reference);
        matches.into_iter().map(|(_, policy)| policy).collect()
    }

    /// A sentence for each policy with a selector that fails to match `template` in only one field.
    pub fn list_near_misses(&self, template: &ResourceTemplate) -> impl Iterator<Item = String> {
        self.policies.iter().filter_map(|policy| {
            let mut selectors = policy.spec.resource_selectors.iter();
            let mismatch = selectors.find_map(|selector| find_only_mismatch(selector, template))?;
            Some(format!("{} {mismatch}.", policy.reference))
        })
    }
}

fn find_only_mismatch(selector: &ResourceSelector, template: &ResourceTemplate) -> Option<String> {
    let (resource, mut mismatches) = (&template.resource, Vec::new());
    for (field, expected, actual) in
        [("kind", &selector.kind, &resource.kind), ("name", &selector.name, &resource.name)]
    {
        if !expected.is_empty() && expected != actual {
            find_similar(expected, [actual.as_str()])?;
            mismatches.push(format!("selects the {field} {expected}, not {actual}"));
        }
    }
    if selector.api_version != resource.api_version {
        mismatches.push(format!("selects {}, not {}", selector.api_version, resource.api_version));
    }
    if !selector.namespace.is_empty() && selector.namespace != resource.namespace {
        mismatches.push(format!("selects only in the namespace {}", selector.namespace));
    }
    if let Some(requirement) = selector.find_mismatch(&template.labels) {
        mismatches.push(format!("requires {requirement} in the object's own metadata.labels"));
    }
    mismatches.pop().filter(|_| mismatches.is_empty())
}
