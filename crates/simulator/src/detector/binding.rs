//! How a resource template and a policy change a binding.

use berth_api::Binding;

use super::{
    policy::PropagationPolicy,
    template::{Labels, ResourceTemplate, TemplatePods},
};

/// Copies the replicas and requests. What `template` does not specify keeps the binding's value.
pub fn apply_template(Binding { spec, .. }: &mut Binding, template: &ResourceTemplate) {
    spec.resource.api_version = template.resource.api_version.clone();
    if let TemplatePods::Counted { replicas, spec: pod } = &template.pods {
        spec.replicas = replicas.unwrap_or(if spec.is_workload() { spec.replicas } else { 1 });
        let mut requirements = pod.replica_requirements();
        // A feature gate of the controller manager determines whether these two fields are set.
        if let Some(previous) = spec.replica_requirements.take() {
            requirements.namespace = previous.namespace;
            requirements.priority_class_name = previous.priority_class_name;
        }
        spec.replica_requirements = Some(requirements);
    }
}

/// Copies what `policy` determines. `labels` are the template's, which name its affinity groups.
pub fn apply_policy(binding: &mut Binding, policy: &PropagationPolicy, labels: &Labels) {
    binding.set_policy_ref(Some(policy.reference.clone()));
    binding.metadata.has_owner_label = true;
    binding.spec.placement = policy.spec.placement.clone();
    binding.spec.scheduler_name = policy.spec.scheduler_name.clone();
    let to_group = |key: String| Some(format!("{key}={}", labels.get(&*key)?).into());
    let groups = &mut binding.spec.workload_affinity_groups;
    [groups.affinity_group, groups.anti_affinity_group] =
        policy.get_affinity_label_keys().map(|key| key.and_then(to_group).unwrap_or_default());
}

/// Applies a `manifest` to its `live` binding, which keeps the fields that controllers own.
pub fn apply_manifest(live: &mut Binding, manifest: Binding) {
    if let Some(policy) = manifest.policy_ref() {
        live.set_policy_ref(Some(policy.clone()));
    }
    live.metadata.has_owner_label |= manifest.metadata.has_owner_label;
    live.decode_error = manifest.decode_error;
    let previous = std::mem::replace(&mut live.spec, manifest.spec);
    live.spec.clusters = previous.clusters;
    live.spec.graceful_eviction_tasks = previous.graceful_eviction_tasks;
    if live.spec.resource.uid.is_empty() {
        live.spec.resource.uid = previous.resource.uid;
    }
}
