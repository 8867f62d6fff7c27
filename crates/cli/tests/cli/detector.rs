//! How resource templates and policies become bindings, as in Karmada's detector.

use crate::*;

fn to_cluster_policy(policy: Value) -> Value {
    policy.with(json!({"kind": "ClusterPropagationPolicy"}))
}

/// The name of the policy among `objects` that claims the Deployment `web`, or an empty string.
fn select_policy(flags: &str, objects: &[Value]) -> String {
    let objects = [&with_fleet([deployment("web", 1)]), objects].concat();
    let plan = get_json(&format!("plan deploy/web {flags}"), &objects);
    as_str(&plan["workloads"][0]["policy"]["name"]).into()
}

#[test]
fn policies_rank_by_scope_priority_implicit_priority_and_name() {
    let by_name = |name| policy_selecting(name, json!({"name": "web"}));
    let with_labels = json!({"name": "web", "labelSelector": {"matchLabels": {"ignored": "yes"}}});
    let worst_first = [
        to_cluster_policy(by_name("cluster").with_spec(json!({"priority": 100}))),
        by_name("negative").with_spec(json!({"priority": -1})),
        policy_selecting("b-kind", json!({})),
        policy_selecting("a-kind", json!({})),
        policy_selecting("x-labels", json!({"labelSelector": {"matchLabels": {"app": "web"}}})),
        policy_selecting("y-name", with_labels),
        policy_selecting("z-priority", json!({})).with_spec(json!({"priority": 1})),
    ];
    for (index, best) in worst_first.iter().enumerate() {
        assert_eq!(select_policy("", &worst_first[..=index]), best["metadata"]["name"]);
    }
}

#[test]
fn policy_selects_only_in_its_namespace() {
    let in_shop = [policy("p", json!({})).with_metadata(json!({"namespace": "shop"}))];
    assert_eq!(["", "-n shop"].map(|flags| select_policy(flags, &in_shop)), ["", "p"]);
    let for_shop = to_cluster_policy(policy_selecting("p", json!({"namespace": "shop"})));
    assert_eq!(select_policy("", &[for_shop]), "");
}

#[test]
fn label_selector_operators_match() {
    let selects = |key, operator, values: &[&str]| {
        let expression = json!({"key": key, "operator": operator, "values": values});
        let selector = json!({"labelSelector": {"matchExpressions": [expression]}});
        select_policy("", &[policy_selecting("p", selector)]) == "p"
    };
    assert!(selects("app", "In", &["db", "web"]) && !selects("app", "In", &["db"]));
    assert!(selects("tier", "NotIn", &["db"]) && !selects("app", "NotIn", &["web"]));
    assert!(selects("app", "Exists", &[]) && !selects("tier", "Exists", &[]));
    assert!(selects("tier", "DoesNotExist", &[]) && !selects("app", "DoesNotExist", &[]));
}

fn owned_by(policy: &str, binding: Value) -> Value {
    binding.with_policy(policy).with_metadata(json!({"name": "web-deployment"}))
}

#[test]
fn claimed_template_changes_policy_only_by_preemption() {
    let running = owned_by("old", binding("web", 1, json!({})).scheduled_on("member-1:1"));
    let new = policy_selecting("new", json!({"name": "web"})).with_spec(json!({"priority": 1}));
    let preempting = new.clone().with_spec(json!({"preemption": "Always"}));
    let gate = "--feature-gates=PropagationPolicyPreemption=true";
    let old = policy("old", json!({}));
    let select = |flags, new| select_policy(flags, &[running.clone(), old.clone(), new]);
    assert_eq!([select(gate, new), select("", preempting.clone())], ["old", "old"]);
    assert_eq!(select(gate, preempting), "new");
}

#[test]
fn defaulted_policy_equals_live_placement() {
    let as_written = json!({"replicaScheduling": {}, "spreadConstraints": [{"maxGroups": 2}]});
    let as_stored = json!({
        "replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"},
        "spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 2}],
    });
    let running = owned_by("p", binding("web", 5, as_stored).scheduled_on("member-2:5"));
    // An autoscaler sets its replicas.
    let web = deployment("web", 0).with_spec(json!({"replicas": null}));
    let objects = with_fleet([running, web, policy("p", as_written)]);
    assert_eq!(plan_outcomes("", &objects), ["web member-2:5"]);
    assert_eq!(get_json("plan", &objects)["workloads"][0]["trigger"], "up to date");
}

#[test]
fn replicas_of_each_kind_match_karmada() {
    let template = &deployment("x", 1)["spec"]["template"];
    let kinds = [
        ("apps/v1", "Deployment", json!({}), Some(1)),
        ("apps/v1", "StatefulSet", json!({"replicas": 3}), Some(3)),
        ("apps/v1", "ReplicaSet", json!({"replicas": 0}), Some(0)),
        ("batch/v1", "Job", json!({"completions": 9}), Some(1)),
        ("batch/v1", "Job", json!({"parallelism": 4}), Some(4)),
        ("batch/v1", "Job", json!({"parallelism": 4, "completions": 2}), Some(2)),
        ("v1", "Pod", template["spec"].clone(), Some(1)),
        ("apps/v1", "DaemonSet", json!({}), None),
        ("rbac.authorization.k8s.io/v1", "ClusterRole", json!(null), None),
    ];
    for (version, kind, spec, replicas) in kinds {
        let type_meta = json!({"apiVersion": version, "kind": kind});
        let object = json!({"metadata": {"name": "x"}, "spec": {"template": template}});
        let object = object.with(type_meta.clone()).with_spec(spec);
        let apis = json!([{"groupVersion": version, "resources": [{"kind": kind}]}]);
        let member = cluster("a", 9).with_status(json!({"apiEnablements": apis}));
        let policy = to_cluster_policy(policy_selecting("p", type_meta));
        let planned = &get_json("plan", &[member, object, policy])["workloads"][0];
        assert_eq!(planned["replicas"].as_u64(), replicas, "{kind}");
        assert_eq!(planned["reason"], "Success", "{kind}");
        assert_eq!(planned["resource"]["namespace"] == "", kind == "ClusterRole");
    }
}

#[test]
fn priority_class_determines_scheduling_order() {
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9});
    let urgent = policy_selecting("urgent", json!({"name": "late"})).with_spec(json!({
        "placement": dynamic_weights(), "schedulePriority": {"priorityClassSource": "KubePriorityClass", "priorityClassName": "high"},
    }));
    let [early, late] = ["early", "late"].map(|name| deployment(name, 6));
    let objects = [cluster("a", 8), early, late, policy("p", dynamic_weights()), urgent, class];
    assert_eq!(plan_outcomes("", &objects)[..2], ["late a:6", "early Unschedulable"]);
}

#[test]
fn sidecars_and_custom_kinds_produce_warnings() {
    let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "500m"}}});
    let pod_template = json!({"template": {"spec": {"initContainers": [sidecar]}}});
    let web = deployment("web", 1).with_spec(pod_template);
    let custom = json!({"apiVersion": "example.com/v1", "kind": "Farm", "metadata": {"name": "f"}, "spec": {"replicas": 3}});
    let farms = policy_selecting("farms", json!({"apiVersion": "example.com/v1", "kind": "Farm"}));
    let objects = with_fleet([web, custom, farms, policy("p", cluster_names(&["member-1"]))]);
    let warnings = get_strings("plan", "warnings", &objects);
    assert!(warnings[0].contains("requests cpu 1.5") && warnings[0].ends_with("counts cpu 1."));
    assert!(warnings[1].contains("resource interpreter can count the pods of Farm default/f"));
}
