//! The command's predictions match what the scheduler then does.

use super::*;

#[test]
fn diff_lists_exactly_the_fields_that_scheduler_writes() {
    let one_cluster = equal_weights().with_spread("cluster", 1, 1);
    let term_b = aggregated().with_affinity_terms(&[affinity_term("g", &["b"])]);
    let absent_cluster = cluster_names(&["c"]);
    let scheduled = |name| dynamic_binding(name, 1).scheduled_on("a:1");
    let bindings = [
        dynamic_binding("up-to-date", 2).scheduled_on("a:2"),
        binding("overspread", 2, one_cluster).scheduled_on("a:1 b:1"),
        scheduled("edited"),
        scheduled("new-policy").with_spec(json!({"placement": aggregated()})),
        dynamic_binding("orphaned", 4).scheduled_on("a:2 gone:2").with_priority(4),
        binding("new", 3, term_b).with_priority(3),
        binding("nowhere", 1, absent_cluster).with_priority(2),
        dynamic_binding("too-large", 99).with_priority(1),
        config_map("duplicated", duplicated()).scheduled_on("a").cluster_scoped(),
        dynamic_binding("ignored", 1).with_spec(json!({"schedulerName": "other"})),
    ];
    let env = create_env(&[&[cluster("a", 8), cluster("b", 8)], &bindings[..]].concat());
    env.patch(&bindings[2], json!({"spec": {"propagateDeps": true}}));
    let before = bindings.each_ref().map(|binding| env.get(binding));
    let diff = run_berth(&env, "diff -o json").assert_exit_code(1);

    let _scheduler = env.start_scheduler(&[]);
    for (name, outcome) in list_outcomes(&diff) {
        let binding = bindings.iter().find(|binding| binding["metadata"]["name"] == name);
        env.wait_for_outcome(binding.unwrap(), &outcome);
    }
    let (diff, mut written_count) = (diff.text.parse::<Value>().unwrap(), 0);
    for before in &before {
        let (name, after) = (&before["metadata"]["name"], env.get(before));
        let fields = [
            "spec.clusters",
            "metadata.annotations",
            "status.conditions",
            "status.schedulerObservingAffinityName",
            "status.schedulerObservedGeneration",
            "status.lastScheduledTime",
        ];
        let is_changed = |path: &&str| {
            let pointer = format!("/{}", path.replace('.', "/"));
            before.pointer(&pointer) != after.pointer(&pointer)
        };
        let changed = Vec::from_iter(fields.into_iter().filter(is_changed));
        let result = as_array(&diff["workloads"]).iter().find(|result| result["binding"] == *name);
        let predicted = result.map_or(json!([]), |result| result["writes"].clone());
        assert_eq!(predicted, json!(changed), "{name}");
        written_count += usize::from(!changed.is_empty());
    }
    assert_eq!(written_count, 7);
    run_berth(&env, "diff").assert_exit_code(0);
}

#[test]
fn plan_without_cluster_matches_scheduler() {
    let running = |name, priority, replicas, targets, statuses: &[_]| {
        let binding = dynamic_binding(name, replicas).scheduled_on(targets);
        binding.with_ready(statuses).with_priority(priority)
    };
    let bindings = [
        running("low", 1, 5, "removed:5", &[("removed", 5, 5)]),
        running("high", 9, 8, "a:2 removed:6", &[("a", 2, 2), ("removed", 6, 6)]),
        running("middle", 5, 2, "removed:2", &[("removed", 2, 2)]),
        running("unaffected", 0, 1, "b:1", &[("b", 1, 1)]),
    ];
    let fleet = [cluster("removed", 1), cluster("a", 6), cluster("b", 4)];
    let env = create_env(&[&fleet[..], &bindings[..]].concat());
    let plan = run_berth(&env, "plan --without removed -o json").assert_exit_code(1);
    let planned = list_outcomes(&plan);
    assert_eq!(planned.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["high", "middle", "low"]);
    assert_eq!(planned[2].1, "removed:5 Unschedulable");

    let _scheduler = env.start_scheduler(&[]);
    env.delete(&fleet[0]);
    for (name, outcome) in planned {
        env.wait_for_outcome(&binding(&name, 0, Value::Null), &outcome);
    }
}

#[test]
fn files_are_applied_over_live_objects() {
    let split = |a, b| static_weights(&[("a", a), ("b", b)]);
    let running = web_binding(split(2, 1)).scheduled_on("a:4 b:2");
    let env = create_env(&[cluster("a", 8), cluster("b", 8), running.clone()]);
    let applied = [deployment(), build_policy("web", split(2, 1))];
    env.create_all(&applied);

    plan_objects(&env, "", &applied).assert_contains("1 unchanged");
    let scaled = deployment().with_spec(json!({"replicas": 9}));
    plan_objects(&env, "", &[scaled]).assert_contains("a:4→6 b:2→3");
    plan_objects(&env, "", &[web_binding(split(1, 1))]).assert_contains("a:4→3 b:2→3");
    assert_output(&env, "plan deploy/web --replicas 3", &["a:4→2 b:2→1"]);
    let unselected = plan_objects(&env, "", &[build_policy("another", split(2, 1))]);
    unselected.assert_contains("No policy selects it any more").assert_exit_code(1);

    // A policy without templates is applied to the templates on the server.
    let planned =
        list_outcomes(&plan_objects(&env, "-o json", &[build_policy("web", split(1, 2))]));
    assert_eq!(planned, [("web".into(), "a:2 b:4".into())]);
    let _scheduler = env.start_scheduler(&[]);
    env.patch(&running, json!({"spec": {"placement": split(1, 2)}}));
    env.wait_for_outcome(&running, &planned[0].1);
}

#[test]
fn plan_with_custom_plugin_matches_scheduler_with_same_plugin() {
    let web = web_binding(dynamic_weights().with_spread("cluster", 1, 1));
    let renewable = cluster("solar", 8).with_labels(json!({"power": "renewable"}));
    let env = create_env(&[cluster("coal", 16), renewable, web.clone()]);
    let kubeconfig = env.kubeconfig(User::Nobody);
    for (program, expected) in [("berth", "coal:6"), ("examples/custom_plugin_berth", "solar:6")] {
        let mut plan = build_command(program, &kubeconfig, "plan deploy/web -o json");
        assert_eq!(list_outcomes(&run_command(&mut plan))[0].1, expected);
    }

    let _scheduler = env.start_daemon("examples/custom_plugin", User::Scheduler, &[]).unwrap();
    env.wait_for_outcome(&web, "solar:6");
}
