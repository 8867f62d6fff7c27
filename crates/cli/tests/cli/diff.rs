use crate::*;

#[test]
fn up_to_date_bindings() {
    let mut objects = with_fleet([
        dynamic_binding("web", 4).scheduled_on("member-1:2 member-2:2"),
        binding("cache", 1, duplicated()).scheduled_on("member-1:1 member-2:1 member-3:1"),
    ]);
    // NoSchedule does not apply to running replicas.
    objects[0] = objects[0].clone().tainted();
    assert_snapshot!(run_with("diff", &objects).to_snapshot());
}

#[test]
fn moves_updates_and_violations() {
    let weights = static_weights(&[("member-1", 1), ("member-2", 1), ("member-3", 1)]);
    let spread = weights.with_spread("cluster", 1, 2);
    let elsewhere = dynamic_weights().with(cluster_names(&["member-3"]));
    let new_generation = json!({"metadata": {"generation": 2}});
    let mut objects = with_fleet([
        dynamic_binding("scheduled", 2).scheduled_on("member-1:2"),
        dynamic_binding("orphaned", 4).scheduled_on("member-1:2 gone:2"),
        dynamic_binding("pending", 2),
        dynamic_binding("too-large", 99),
        dynamic_binding("edited", 1).scheduled_on("member-1:1").with(new_generation),
        binding("overspread", 3, spread).scheduled_on("member-1:1 member-2:1 member-3:1"),
        binding("mismatched", 1, elsewhere).scheduled_on("member-1:1"),
        dynamic_binding("ignored", 1).with_spec(json!({"schedulerName": "batch"})),
    ]);
    objects[1]["spec"]["taints"] = json!([{"key": "drain", "effect": "NoExecute"}]);
    assert_snapshot!(run_with("diff", &objects).to_snapshot());
}

#[test]
fn shared_cluster_violates_anti_affinity() {
    let groups = json!({"workloadAffinityGroups": {"antiAffinityGroup": "db=orders"}});
    let shard =
        |name| dynamic_binding(name, 1).scheduled_on("member-1:1").with_spec(groups.clone());
    let diff = |objects: &[_]| get_json("diff --feature-gates=WorkloadAffinity=true", objects);
    assert_eq!(diff(&with_fleet([shard("x")]))["workloads"], json!([]));
    let violations = &diff(&with_fleet([shard("x"), shard("y")]))["workloads"][0]["violations"];
    let expected =
        "It runs on member-1, which already ran a member of the workload's anti-affinity group.";
    assert_eq!(as_array(violations), [expected]);
}

#[test]
fn namespace_flag_filters_results() {
    let shop = json!({"namespace": "shop"});
    let web = dynamic_binding("web", 1).with(json!({"metadata": shop, "spec": {"resource": shop}}));
    let get_status = |flags| run_with(&format!("diff {flags}"), &with_fleet([web.clone()])).status;
    assert_eq!(["", "-A", "-n shop", "-n default"].map(get_status), [1, 1, 1, 0]);
}

/// The `writes` for `binding` if its `Scheduled` condition is False with `reason` and `message`.
fn get_writes(clusters: &[Value], binding: &Value, reason: &str, message: &str) -> Vec<Value> {
    let stored = binding.clone().with_status(failed_status(reason, message));
    let diff = get_json("diff", &[clusters, &[stored]].concat());
    assert_eq!(diff["bindingCount"], 1);
    as_array(&diff["workloads"][0]["writes"]).into()
}

#[test]
fn message_truncated_to_1024_bytes_causes_no_write() {
    let tainted = |index| {
        let taint = json!({"key": format!("{index}{}", "x".repeat(200)), "effect": "NoSchedule"});
        cluster(&format!("c{index}"), 1).with_spec(json!({"taints": [taint]}))
    };
    let (clusters, web) = ([0, 1, 2, 3, 4, 5].map(tainted), dynamic_binding("web", 1));
    let plan = get_json("plan", &[&clusters[..], std::slice::from_ref(&web)].concat());
    let (web, message) = (web.scheduled_on(""), as_str(&plan["workloads"][0]["message"]));
    let truncate_to = |length| get_writes(&clusters, &web, "NoClusterFit", &message[..length]);
    assert!(truncate_to(1024).is_empty());
    assert_eq!(truncate_to(1000), ["status.conditions"]);
}

#[test]
fn messages_of_release_0_1_0_cause_no_write() {
    let (clusters, web) = ([cluster("a", 4)], dynamic_binding("web", 9));
    let message = "Cannot place 9 replica(s): 1 feasible cluster(s) have room for 4. Nearest: a has room for 4 (limited by cpu).";
    assert!(get_writes(&clusters, &web, "Unschedulable", message).is_empty());
    let outdated = message.replace('4', "3");
    assert_eq!(get_writes(&clusters, &web, "Unschedulable", &outdated), ["status.conditions"]);

    // With an unobserved generation, the scheduler compares a successful condition's message too.
    let mut web = binding("web", 1, duplicated().with_spread("cluster", 2, 2)).scheduled_on("a:1");
    web["metadata"]["generation"] = 2.into();
    web["status"]["conditions"][0]["message"] = "Binding has been scheduled successfully. Unmet spread constraint: by cluster, minGroups is 2 and 1 in use.".into();
    let diff = get_json("diff", &[cluster("a", 4), web]);
    assert_eq!(diff["workloads"][0]["writes"], json!(["status.schedulerObservedGeneration"]));
}
