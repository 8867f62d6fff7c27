use crate::*;

fn explain(binding: Value) -> String {
    run_with("explain", &with_fleet([binding])).to_snapshot()
}

#[test]
fn up_to_date() {
    assert_snapshot!(explain(dynamic_binding("web", 6).scheduled_on("member-1:4 member-2:2")));
}

#[test]
fn insufficient_capacity() {
    let [first, second, third] = fleet();
    let web = dynamic_binding("web", 20).scheduled_on("member-1:4");
    let objects = [first.tainted(), second, third.tainted(), web];
    assert_snapshot!(run_with("explain", &objects).to_snapshot());
}

#[test]
fn misspelled_cluster_names() {
    assert_snapshot!(explain(binding("web", 2, cluster_names(&["member1", "member2"]))));
}

#[test]
fn affinity_terms() {
    let terms = [("small", 2), ("again", 2), ("large", 3), ("last", 1)];
    let terms = terms.map(|(name, n)| affinity_term(name, &[&format!("member-{n}")]));
    assert_snapshot!(explain(binding("web", 6, aggregated().with_affinity_terms(&terms))));
}

#[test]
fn unused_weights() {
    let placement = static_weights(&[("member-1", 2), ("member-2", 1), ("member-3", 1)])
        .with(json!({"clusterAffinity": {"exclude": ["member-3"]}}))
        .with_spread("cluster", 1, 1);
    assert_snapshot!(explain(binding("web", 3, placement)));
}

#[test]
fn resource_without_pods() {
    let in_europe = json!([{"key": "region", "operator": "In", "values": ["eu"]}]);
    let placement = json!({"clusterAffinity": {"fieldSelector": {"matchExpressions": in_europe}}});
    assert_snapshot!(explain(config_map("settings", placement)));
}

#[test]
fn thousand_clusters_fit_24_lines() {
    let member = |n: u32| {
        let labels = json!({"ring": (n % 3).to_string()});
        let member = cluster(&format!("edge-{n:03}"), 1 + n % 7).with_labels(labels);
        let drain = json!({"key": format!("drain-{n}"), "effect": "NoSchedule"});
        match n % 10 {
            0 => member.with_spec(json!({"taints": [drain]})),
            1 => member.tainted(),
            _ => member,
        }
    };
    let web = binding("web", 500, dynamic_weights().with(cluster_labels(json!({"ring": "1"}))));
    let objects: Vec<_> = (0..1000).map(member).chain([web]).collect();
    let text = run_with("explain", &objects).to_snapshot();
    assert!(text.lines().count() <= 24 + 1, "{text}");
    assert_snapshot!(text);
    assert_eq!(as_array(&get_json("explain", &objects)["fleet"]).len(), 1000);
}

#[test]
fn ignored_or_not_propagated() {
    let web = || dynamic_binding("web", 2);
    let selecting = |selector| vec![deployment("web", 2), policy_selecting("p", selector)];
    let with_class = json!({"schedulePriority": {"priorityClassSource": "KubePriorityClass", "priorityClassName": "high"}});
    let cases = [
        vec![web().with_spec(json!({"schedulerName": "batch"}))],
        vec![web().with_spec(json!({"suspension": {"scheduling": true}}))],
        vec![web().with_spec(json!({"placement": null}))],
        vec![web().with_metadata(json!({"labels": null}))],
        vec![web().with_metadata(json!({"deletionTimestamp": "2020-01-01T00:00:00Z"}))],
        vec![deployment("web", 2)],
        selecting(json!({"name": "wep"})),
        selecting(json!({"apiVersion": "v1"})),
        selecting(json!({"kind": "deployment"})),
        selecting(json!({"labelSelector": {"matchLabels": {"app": "frontend"}}})),
        vec![deployment("web", 2).with_metadata(json!({"namespace": "kube-system"}))],
        vec![deployment("web", 2), policy("p", dynamic_weights()).with_spec(with_class)],
    ];
    let explanations = cases.map(|objects| get_json("explain", &with_fleet(objects)));
    assert_snapshot!(explanations.iter().map(|result| as_str(&result["summary"])).join("\n"));
}

#[test]
fn suggestions_are_sufficient_and_minimal() {
    let web = |replicas, min, max| {
        with_fleet([binding("web", replicas, dynamic_weights().with_spread("cluster", min, max))])
    };
    let fits = |objects: Vec<_>| get_json("plan", &objects)["workloads"][0]["reason"] == "Success";
    let suggest = |objects: Vec<_>| get_strings("explain", "suggestions", &objects);
    let changes = suggest(web(20, 1, 1));
    assert!(changes[0].starts_with("Free or add capacity for at least 4 more replicas (cpu 4)"));
    assert_eq!(changes[1..], ["Scale it to 16.", "Raise maxGroups by cluster to 2."]);
    assert!(fits(web(16, 1, 1)) && !fits(web(17, 1, 1)) && fits(web(20, 1, 2)));
    assert_eq!(suggest(web(20, 5, 0)), ["Lower minGroups by cluster to 3."]);
    assert!(fits(web(20, 3, 0)) && !fits(web(20, 4, 0)));
}

#[test]
fn jointly_blocking_filters_are_suggested_together() {
    let without_apis = cluster("a", 4).tainted().with_status(json!({"apiEnablements": null}));
    let expected = "Install the kind's API on a cluster, and tolerate or remove a taint: it would then be scheduled to a.";
    let objects = [without_apis, binding("web", 1, duplicated())];
    assert_eq!(get_strings("explain", "suggestions", &objects), [expected]);
}

#[test]
fn lint_warnings() {
    let mut clusters = fleet();
    clusters[0]["metadata"]["labels"] = json!({"environment": "staging"});
    let bindings = [
        binding("web", 2, cluster_labels(json!({"enviroment": "staging"}))),
        binding("web", 2, cluster_labels(json!({"environment": "stagign"}))),
        binding("web", 2, cluster_labels(json!({"region": "eu"}))),
        binding("web", 2, static_weights(&[("member-1", 1)]).with(duplicated())),
        binding("web", 2, dynamic_weights().with_spread("cluster", 3, 3)),
        dynamic_binding("web", 2).with_spec(json!({"replicaRequirements": null})),
        binding("web", 2, static_weights(&[("member-1", 2), ("member-2", 1)])),
    ];
    let lint = |web| get_strings("explain", "warnings", &[&clusters[..], &[web]].concat());
    assert_snapshot!(bindings.map(|web| format!("{:?}\n", lint(web))).concat());
}

#[test]
fn differing_stored_condition_is_shown() {
    let status = failed_status("QuotaExceeded", "cpu: 2 > 1");
    let text = explain(dynamic_binding("web", 2).with_status(status));
    assert!(text.contains("The scheduler last reported QuotaExceeded: cpu: 2 > 1"), "{text}");
}

#[test]
fn removed_cluster() {
    let placement = dynamic_weights().with(cluster_names(&["member-1", "member-2"]));
    let objects = with_fleet([binding("web", 7, placement).scheduled_on("member-1:5 member-2:2")]);
    assert_snapshot!(run_with("explain deploy web --without member-1", &objects).to_snapshot());
}

#[test]
fn notes_state_what_descheduler_would_do() {
    let get_note = |web| get_strings("explain", "notes", &with_fleet([web])).pop().unwrap();
    let status = [("member-1", 3, 1)];
    let unready =
        |placement| binding("web", 3, placement).scheduled_on("member-1:3").with_ready(&status);
    let premise = "Some replicas are not ready. If the estimator reports them as unschedulable,";
    let note = get_note(unready(dynamic_weights()));
    assert!(note.starts_with(&format!("{premise} the descheduler will change the placement to")));
    assert!(note.contains("member-1 (1)"), "{note}");
    let note = get_note(unready(static_weights(&[("member-1", 1)])));
    assert!(note.starts_with(&format!("{premise} the descheduler will not move them. Duplicated")));
    let unbalanced = binding("web", 2, static_weights(&[("member-1", 1), ("member-2", 1)]));
    let expected = "Replicas are not divided according to the static weights. Rebalancing is not enabled; annotate the policy with berth/rebalance-after: 10m.";
    assert_eq!(get_note(unbalanced.scheduled_on("member-1:2")), expected);
}
