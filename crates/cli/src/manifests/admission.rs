//! The defaulting and validation that Karmada's CRDs and webhook apply to a policy.

use std::collections::HashSet;

use berth_simulator::FieldError;
use serde_json::Value;

use super::validation::Validation;

const DUPLICATE_NAME: &str = "must be unique";

/// The only CRD default that changes a placement. It also applies to bindings.
pub fn default_scheduling_type(spec: &mut Value) {
    if let Some(scheduling) = spec.pointer_mut("/placement/replicaScheduling") {
        set_default(scheduling, "replicaSchedulingType", "Divided");
    }
}

/// `spec` must match the schema. `namespace` is empty for a ClusterPropagationPolicy.
pub fn admit_policy(spec: &mut Value, namespace: &str) -> Validation {
    default_policy(spec, namespace);
    reject_if(is_unset(&spec["resourceSelectors"]), "resourceSelectors", "must not be empty")?;
    validate_items(spec, "resourceSelectors", |selector| {
        let is_other_namespace = !namespace.is_empty() && selector["namespace"] != namespace;
        let message = format!("must be the PropagationPolicy's own namespace, {namespace}");
        reject_if(is_other_namespace, "namespace", &message)?;
        let lacks_name = spec["preemption"] == "Always" && is_unset(&selector["name"]);
        reject_if(lacks_name, "name", "required with preemption: Always")?;
        validate_selectors(selector)
    })?;
    let lacks_deps = spec["failover"]["application"].is_object() && spec["propagateDeps"] != true;
    reject_if(lacks_deps, "failover", "application failover requires propagateDeps: true")?;
    validate_placement(&spec["placement"]).map_err(|error| error.within("placement"))
}

/// Without these defaults, an unchanged policy would differ from the placement of its live binding.
fn default_policy(spec: &mut Value, namespace: &str) {
    set_default(spec, "placement", serde_json::Map::new());
    default_scheduling_type(spec);
    if let Some(scheduling) = spec.pointer_mut("/placement/replicaScheduling")
        && scheduling["replicaSchedulingType"] == "Divided"
    {
        set_default(scheduling, "replicaDivisionPreference", "Weighted");
    }
    for selector in get_items_mut(spec, "/resourceSelectors") {
        set_default(selector, "namespace", namespace);
    }
    for constraint in get_items_mut(spec, "/placement/spreadConstraints") {
        set_default(constraint, "minGroups", 1);
        if is_unset(&constraint["spreadByLabel"]) {
            set_default(constraint, "spreadByField", "cluster");
        }
    }
}

fn validate_placement(placement: &Value) -> Validation {
    let affinity = &placement["clusterAffinity"];
    let has_both = affinity.is_object() && !is_unset(&placement["clusterAffinities"]);
    reject_if(has_both, "clusterAffinities", "cannot be combined with clusterAffinity")?;
    validate_selectors(affinity).map_err(|error| error.within("clusterAffinity"))?;

    let scheduling = &placement["replicaScheduling"];
    let is_capacity_aware = scheduling["replicaSchedulingType"] == "Divided"
        && (scheduling["replicaDivisionPreference"] == "Aggregated"
            || !is_unset(&scheduling["weightPreference"]["dynamicWeight"]));
    let mut names = HashSet::new();
    validate_items(placement, "clusterAffinities", |term| {
        reject_if(!names.insert(&term["affinityName"]), "affinityName", DUPLICATE_NAME)?;
        validate_affinity_term(term, is_capacity_aware)
    })?;
    validate_items(&scheduling["weightPreference"], "staticWeightList", |weight| {
        validate_selectors(&weight["targetCluster"]).map_err(|error| error.within("targetCluster"))
    })
    .map_err(|error| error.within("weightPreference").within("replicaScheduling"))?;

    let [key, anti_key] = ["affinity", "antiAffinity"]
        .map(|field| placement["workloadAffinity"][field]["groupByLabelKey"].as_str());
    let message = "affinity and antiAffinity must use different label keys";
    reject_if(key.is_some() && key == anti_key, "workloadAffinity", message)?;
    validate_spread_constraints(placement)
}

fn validate_affinity_term(term: &Value, is_capacity_aware: bool) -> Validation {
    const TIERS: &str = "overflowAffinities";
    if !is_unset(&term[TIERS]) {
        reject_if(!is_capacity_aware, TIERS, "requires Aggregated or a dynamicWeight")?;
        let fields = ["clusterNames", "exclude", "labelSelector", "fieldSelector"];
        let matches_all = fields.iter().all(|field| is_unset(&term[field]));
        reject_if(matches_all, TIERS, "requires an affinity term that selects its own clusters")?;
    }
    validate_selectors(term)?;
    let mut names = HashSet::from([&term["affinityName"]]);
    validate_items(term, TIERS, |tier| {
        reject_if(!names.insert(&tier["affinityName"]), "affinityName", DUPLICATE_NAME)?;
        validate_selectors(tier)
    })
}

fn validate_spread_constraints(placement: &Value) -> Validation {
    let mut fields = HashSet::new();
    validate_items(placement, "spreadConstraints", |constraint| {
        let [min, max] = ["minGroups", "maxGroups"].map(|bound| constraint[bound].as_u64());
        reject_if(max > Some(0) && max < min, "maxGroups", "must not be less than minGroups")?;
        let Some(field) = constraint["spreadByField"].as_str() else { return Ok(()) };
        let has_both = !is_unset(&constraint["spreadByLabel"]);
        reject_if(has_both, "spreadByLabel", "cannot be combined with spreadByField")?;
        reject_if(!fields.insert(field), "spreadByField", DUPLICATE_NAME)
    })?;
    let message = "a constraint by region, zone or provider requires a constraint by cluster";
    reject_if(!fields.is_empty() && !fields.contains("cluster"), "spreadConstraints", message)
}

/// Karmada admits an invalid selector, which then silently matches nothing.
fn validate_selectors(parent: &Value) -> Validation {
    ["labelSelector", "fieldSelector"].into_iter().try_for_each(|selector| {
        validate_items(&parent[selector], "matchExpressions", |expression| {
            let needs_values = expression["operator"] == "In" || expression["operator"] == "NotIn";
            let message = if needs_values { "requires values" } else { "does not take values" };
            reject_if(needs_values == is_unset(&expression["values"]), "operator", message)
        })
        .map_err(|error| error.within(selector))
    })
}

fn validate_items<'a>(
    parent: &'a Value,
    field: &str,
    mut validate: impl FnMut(&'a Value) -> Validation,
) -> Validation {
    for (index, item) in parent[field].as_array().into_iter().flatten().enumerate() {
        validate(item).map_err(|error| error.within(index).within(field))?;
    }
    Ok(())
}

fn reject_if(is_invalid: bool, field: &str, message: &str) -> Validation {
    if is_invalid { Err(FieldError::new(message).within(field)) } else { Ok(()) }
}

fn get_items_mut<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Absent, or the zero value, which Go cannot distinguish from absent.
fn is_unset(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == 0 || value.as_array().is_some_and(Vec::is_empty)
}

fn set_default(object: &mut Value, field: &str, default: impl Into<Value>) {
    if is_unset(&object[field]) {
        object[field] = default.into();
    }
}
