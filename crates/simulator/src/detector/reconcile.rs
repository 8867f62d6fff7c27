//! Applies bindings, templates and policies from files to the bindings that already exist.

use berth_api::{Binding, Name, ObjectReference, PolicyRef, feature_gates::FeatureGates};
use foldhash::{HashMap, HashSet};

use super::{
    binding::{apply_manifest, apply_policy, apply_template},
    policy::PropagationPolicy,
    policy_index::PolicyIndex,
    template::{ResourceTemplate, TemplatePods},
};
use crate::{
    text::{format_full_name, format_resources, suggest_spelling},
    workload::{NoBindingReason, WorkloadEntry, WorkloadRef, get_binding_name},
};

/// Each search for near misses scans all policies, so only this many templates get one.
const MAX_NEAR_MISS_SEARCHES: usize = 20;

/// A binding's namespace and name.
type BindingKey = (Name, Name);

#[derive(Default)]
pub struct Detector<'a> {
    pub bindings: Vec<Binding>,
    pub workloads: Vec<WorkloadEntry>,
    pub warnings: Vec<String>,
    policies: PolicyIndex<'a>,
    priority_classes: HashMap<Name, i32>,
    gates: FeatureGates,
    binding_indexes: HashMap<BindingKey, usize>,
    workload_indexes: HashMap<BindingKey, usize>,
    no_binding_count: usize,
}

fn get_binding_key(Binding { metadata, .. }: &Binding) -> BindingKey {
    (metadata.namespace.clone(), metadata.name.clone())
}

fn get_resource_key(resource: &ObjectReference) -> BindingKey {
    (resource.namespace.clone(), get_binding_name(&resource.kind, &resource.name))
}

impl<'a> Detector<'a> {
    pub fn new(
        bindings: Vec<Binding>,
        policies: &'a [PropagationPolicy],
        priority_classes: HashMap<Name, i32>,
        gates: FeatureGates,
    ) -> Self {
        let binding_indexes = bindings.iter().map(get_binding_key).zip(0..).collect();
        let policies = PolicyIndex::new(policies);
        Self { bindings, binding_indexes, policies, priority_classes, gates, ..Self::default() }
    }

    /// Adds a binding from a file. Without a server (`is_live`), the files are the current state.
    pub fn add_binding(&mut self, binding: Binding, is_live: bool) {
        let key = get_binding_key(&binding);
        let (index, is_new) = self.find_or_create_binding(&key);
        match is_live && !is_new {
            true => apply_manifest(&mut self.bindings[index], binding),
            false => self.bindings[index] = binding,
        }
        let workload = WorkloadEntry::from_binding(index, &self.bindings[index]);
        let is_new = is_new && is_live;
        self.insert_workload(key, WorkloadEntry { is_new, is_hypothetical: is_live, ..workload });
    }

    /// Adds all `file_templates`, and those `live_templates` that are `named` or that one of the
    /// `file_policies` selects or owns.
    pub fn add_templates(
        &mut self,
        file_templates: &[ResourceTemplate],
        live_templates: &[ResourceTemplate],
        file_policies: &[PropagationPolicy],
        named: &[WorkloadRef],
    ) {
        let (mut added, mut templates) = (HashSet::default(), Vec::new());
        for template in file_templates.iter().rev() {
            if added.insert(get_resource_key(&template.resource)) {
                templates.push((template, true));
            } else {
                let name = format_full_name(&template.resource);
                self.warnings.push(format!("{name} is defined twice; the last one is used."));
            }
        }
        templates.reverse();
        templates.extend(live_templates.iter().map(|template| (template, false)));

        let changed: HashSet<_> = file_policies.iter().map(|policy| &policy.reference).collect();
        let mut unused = changed.clone();
        for (template, is_from_file) in templates {
            let key = get_resource_key(&template.resource);
            let matching = self.policies.find_matching(template);
            let mut is_hypothetical =
                is_from_file || self.get_owner(&key).is_some_and(|owner| changed.contains(owner));
            for policy in &matching {
                unused.remove(&policy.reference);
                is_hypothetical |= changed.contains(&policy.reference);
            }
            let is_named = named.iter().any(|named| named.matches_resource(&template.resource));
            if is_from_file || ((is_hypothetical || is_named) && added.insert(key.clone())) {
                let workload = self.reconcile(template, &matching, is_from_file);
                self.insert_workload(key, WorkloadEntry { is_hypothetical, ..workload });
            }
        }
        // An export of bindings and policies contains no templates, but its policies are in use.
        let owners: HashSet<_> = self.bindings.iter().filter_map(Binding::policy_ref).collect();
        for PropagationPolicy { reference, .. } in file_policies {
            if unused.remove(reference) && !owners.contains(reference) {
                self.warnings.push(format!("{reference} selects none of these objects."));
            }
        }
    }

    /// Adds a workload for each existing binding that is `named`.
    pub fn add_named_bindings(&mut self, named: &[WorkloadRef]) {
        for (index, binding) in self.bindings.iter().enumerate() {
            if named.iter().any(|named| named.matches_binding(binding))
                && !self.workload_indexes.contains_key(&get_binding_key(binding))
            {
                self.workloads.push(WorkloadEntry::from_binding(index, binding));
            }
        }
    }

    fn insert_workload(&mut self, key: BindingKey, workload: WorkloadEntry) {
        let index = *self.workload_indexes.entry(key).or_insert(self.workloads.len());
        match self.workloads.get_mut(index) {
            Some(existing) => *existing = workload,
            None => self.workloads.push(workload),
        }
    }

    /// Returns the binding's index, and whether it was created.
    fn find_or_create_binding(&mut self, key: &BindingKey) -> (usize, bool) {
        let index = *self.binding_indexes.entry(key.clone()).or_insert(self.bindings.len());
        let is_new = index == self.bindings.len();
        if is_new {
            let metadata = &mut self.bindings.push_mut(Binding::default()).metadata;
            (metadata.namespace, metadata.name) = key.clone();
        }
        (index, is_new)
    }

    /// The policy that has claimed the binding's template.
    fn get_owner(&self, key: &BindingKey) -> Option<&PolicyRef> {
        self.bindings[*self.binding_indexes.get(key)?].policy_ref()
    }

    /// Creates or updates the binding of `template`, which the `matching` policies select.
    fn reconcile(
        &mut self,
        template: &ResourceTemplate,
        matching: &[&'a PropagationPolicy],
        is_from_file: bool,
    ) -> WorkloadEntry {
        let (resource, key) = (template.resource.clone(), get_resource_key(&template.resource));
        let binding_index = self.binding_indexes.get(&key).copied();
        let owner = self.get_owner(&key).cloned();
        let workload = WorkloadEntry { resource, binding_index, ..WorkloadEntry::default() };
        // If the owning policy was not loaded, the binding keeps the placement that it has.
        if let Some(index) = binding_index
            && matching.is_empty()
            && owner.as_ref().is_none_or(|owner| !self.policies.contains(owner))
        {
            apply_template(&mut self.bindings[index], template);
            return workload;
        }
        let (policy, priority) = match self.select_policy(template, matching, owner.as_ref()) {
            Ok(selected) => selected,
            Err(reason) => {
                self.no_binding_count += 1;
                let requires_binding = template.runs_pods() || binding_index.is_some();
                let no_binding_reason = Some(reason);
                return WorkloadEntry { no_binding_reason, requires_binding, ..workload };
            }
        };
        let (index, is_new) = self.find_or_create_binding(&key);
        let binding = &mut self.bindings[index];
        if is_new {
            binding.spec.resource = template.resource.clone();
        }
        binding.spec.schedule_priority.priority = priority;
        apply_template(binding, template);
        apply_policy(binding, policy, &template.labels);

        let PropagationPolicy { reference, spec, .. } = policy;
        if spec.activation_preference == "Lazy" && !is_new && !is_from_file {
            let effect = "a change applies to each object only when that object is next updated";
            self.warnings.push(format!("{reference} is Lazy: {effect}."));
        }
        if is_new && !spec.dependent_overrides.is_empty() {
            let names = spec.dependent_overrides.join(", ");
            self.warnings.push(format!("{reference} waits until these overrides exist: {names}."));
        }
        self.warnings.extend(check_pod_accounting(template, is_new));
        WorkloadEntry { binding_index: Some(index), is_new, ..workload }
    }

    /// Returns the policy for `template`, and the value of its PriorityClass.
    fn select_policy(
        &mut self,
        template: &ResourceTemplate,
        matching: &[&'a PropagationPolicy],
        owner: Option<&PolicyRef>,
    ) -> Result<(&'a PropagationPolicy, i32), NoBindingReason> {
        let namespace = &template.resource.namespace;
        if is_skipped_namespace(namespace) && owner.is_none() {
            return Err(NoBindingReason::SkippedNamespace(namespace.clone()));
        }
        let Some(&best) = matching.first() else {
            let limit = if self.no_binding_count < MAX_NEAR_MISS_SEARCHES { 3 } else { 0 };
            let near_misses = self.policies.list_near_misses(template).take(limit).collect();
            return Err(NoBindingReason::NoPolicy { had_policy: owner.is_some(), near_misses });
        };
        let owner = matching.iter().find(|policy| Some(&policy.reference) == owner);
        let policy = owner.map_or(best, |owner| {
            let preempts =
                |p: &&&PropagationPolicy| p.spec.preemption == "Always" && p.rank() > owner.rank();
            matching.iter().find(preempts).filter(|_| self.gates.policy_preemption).unwrap_or(owner)
        });
        if policy.reference != best.reference {
            self.warnings.push(format!(
                "{} stays with {}, which claimed it first. To preempt it, {} needs a higher priority, preemption: Always and the feature gate PropagationPolicyPreemption.",
                format_full_name(&template.resource), policy.reference, best.reference
            ));
        }
        let class = &policy.spec.schedule_priority.priority_class_name;
        match self.priority_classes.get(class) {
            _ if class.is_empty() || !self.gates.priority_scheduling => Ok((policy, 0)),
            Some(&priority) => Ok((policy, priority)),
            None => Err(NoBindingReason::MissingPriorityClass {
                policy: policy.reference.clone(),
                class: class.clone(),
                hint: suggest_spelling(class, self.priority_classes.keys().map(Name::as_str)),
            }),
        }
    }
}

/// The default of the controller manager's `--skipped-propagating-namespaces`, and Karmada's own.
fn is_skipped_namespace(namespace: &str) -> bool {
    ["karmada-system", "karmada-cluster"].contains(&namespace)
        || ["karmada-es-", "kube-"].iter().any(|prefix| namespace.starts_with(prefix))
}

/// Returns a warning if the binding's replicas or requests may differ from the template's.
fn check_pod_accounting(template: &ResourceTemplate, is_new: bool) -> Option<String> {
    let name = format_full_name(&template.resource);
    match &template.pods {
        TemplatePods::Interpreted { has_pod_fields: true } => Some(format!(
            "Only Karmada's resource interpreter can count the pods of {name}, so {}.",
            if is_new { "it is simulated without pods" } else { "its binding's counts are used" }
        )),
        TemplatePods::Counted { spec, .. } => {
            let (counted, actual) = (spec.replica_requirements().resource_request, spec.request());
            (counted != actual).then(|| {
                let [counted, actual] = [counted, actual].map(|list| format_resources(&list));
                let counted = if counted.is_empty() { "nothing" } else { &counted };
                format!("A pod of {name} requests {actual}, but Karmada ignores sidecars and pod-level resources and counts {counted}.")
            })
        }
        _ => None,
    }
}
