//! `berth plan`. `command_line` checks its output for `examples/` against the manual.

use jiff::Timestamp;

use crate::*;

#[test]
fn overcommitted_cluster_is_still_reported_after_removal() {
    let plan = |flags| run_berth(&format!("plan -f examples deploy/web --replicas 200 {flags}"));
    assert_eq!(["", "--without private"].map(|flags| plan(flags).status), [1, 1]);
    let web = &plan("--without cloud-west -o json").parse_json()["workloads"][0];
    let clusters = as_array(&web["overcommitted"]).iter().map(|item| &item["cluster"]);
    assert_eq!(clusters.collect_vec(), ["cloud-east"]);
}

#[test]
fn empty_namespace_is_rejected() {
    let output = run_berth("plan -f examples --without private --namespace=");
    assert!(output.expect_error().starts_with("a value is required for '--namespace"));
}

/// The outcome of 6 new replicas on a cluster with 10 cores, on which `existing` is scheduled.
fn schedule_after(existing: Value) -> String {
    plan_outcomes("deploy/new", &[cluster("a", 10), existing, dynamic_binding("new", 6)]).remove(0)
}

#[test]
fn binding_with_pending_status_patch_reserves_capacity() {
    let old = dynamic_binding("old", 6).scheduled_on("a:6").with_metadata(json!({"generation": 3}));
    let old = old.with_status(json!({"schedulerObservedGeneration": 1}));
    assert_eq!(schedule_after(old.clone()), "new Unschedulable");
    // An unschedulable placement change also leaves the generation unobserved, but moves nothing.
    let placement = dynamic_weights().with_spread("cluster", 2, 2);
    assert_eq!(schedule_after(old.with_spec(json!({"placement": placement}))), "new a:6");
}

#[test]
fn workloads_that_do_not_fit() {
    let named = |name: &str, placement: Value| {
        policy_selecting(name, json!({"name": name})).with_spec(json!({"placement": placement}))
    };
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}});
    let mut objects = with_fleet([deployment("web", 6), named("web", dynamic_weights())]);
    objects.extend([deployment("batch", 40), named("batch", aggregated())]);
    let misspelled = cluster_names(&["member-2", "member3"]);
    objects.extend([deployment("cache", 5), named("cache", misspelled)]);
    objects.extend([deployment("search", 1), named("serach", dynamic_weights()), service]);
    assert_snapshot!(run_with("plan", &objects).to_snapshot());
}

#[test]
fn scale_up() {
    let web = dynamic_binding("web", 4).scheduled_on("member-1:2 member-2:2");
    assert_snapshot!(run_with("plan deploy/web --replicas 9", &with_fleet([web])).to_snapshot());
}

#[test]
fn earlier_workload_consumes_capacity_of_later_one() {
    let objects = [cluster("a", 10), dynamic_binding("x", 6), dynamic_binding("y", 6)];
    assert_eq!(plan_outcomes("", &objects), ["x a:6", "y Unschedulable"]);
    let gate = "--feature-gates=SchedulingOvercommitProtection=false";
    assert_eq!(plan_outcomes(gate, &objects), ["x a:6", "y a:6"]);
    assert_eq!(run_with(&format!("plan {gate}"), &objects).status, 0);
}

#[test]
fn recent_placement_reserves_unreported_replicas() {
    let old = dynamic_binding("old", 6).scheduled_on("a:6");
    let now = format!("{:.0}", Timestamp::now());
    let recent = old.clone().with_status(json!({"lastScheduledTime": now}));
    assert_eq!(schedule_after(old), "new a:6");
    assert_eq!(schedule_after(recent.clone()), "new Unschedulable");
    assert_eq!(schedule_after(recent.with_ready(&[("a", 6, 6)])), "new a:6");
}

#[test]
fn anti_affinity_sees_earlier_results_of_same_plan() {
    let anti_affinity = json!({"workloadAffinity": {"antiAffinity": {"groupByLabelKey": "db"}}});
    let shard = |name| deployment(name, 1).with_labels(json!({"db": "orders"}));
    let policy = policy("p", aggregated().with(anti_affinity));
    let objects = with_fleet([policy, shard("x"), shard("y")]);
    let gate = "--feature-gates=WorkloadAffinity=true";
    assert_eq!(plan_outcomes(gate, &objects), ["x member-3:1", "y member-1:1"]);
    assert_eq!(plan_outcomes("", &objects), ["x member-3:1", "y member-3:1"]);
    assert!(get_strings("plan", "warnings", &objects)[0].contains("without the feature gate"));
}

fn build_european_workloads() -> Vec<Value> {
    let terms = [affinity_term("main", &["member-2"]), affinity_term("backup", &["member-3"])];
    let ledger = binding("ledger", 2, aggregated().with_affinity_terms(&terms));
    let in_us = equal_weights().with(cluster_names(&["member-3"]));
    let other_scheduler = json!({"schedulerName": "other"});
    with_fleet([
        dynamic_binding("reports", 6).scheduled_on("member-1:6"),
        dynamic_binding("checkout", 10).scheduled_on("member-1:6 member-2:4").with_priority(100),
        ledger.scheduled_on("member-2:2").with_priority(50),
        binding("untouched", 1, in_us).scheduled_on("member-3:1"),
        dynamic_binding("already-unschedulable", 99),
        config_map("settings", duplicated()).scheduled_on("member-1 member-2 member-3"),
        dynamic_binding("ignored", 1).scheduled_on("member-1:1").with_spec(other_scheduler),
    ])
}

#[test]
fn removed_region_reschedules_in_priority_order() {
    let objects = build_european_workloads();
    assert_snapshot!(run_with("plan --without region=eu", &objects).to_snapshot());
}

#[test]
fn without_accepts_names_fields_and_labels() {
    let mut objects = build_european_workloads();
    for cluster in &mut objects[..2] {
        cluster["metadata"]["labels"] = json!({"site": "old"});
    }
    let without = |selector| get_json(&format!("plan --without {selector}"), &objects);
    assert_eq!(without("region=eu")["without"], json!(["member-1", "member-2"]));
    assert_eq!(without("site=old"), without("region=eu"));
    assert_eq!(without("member-1,member-2"), without("region=eu"));
}

#[test]
fn large_plan_is_truncated_unless_output_is_wide() {
    let clusters = (0..30).map(|n| cluster(&format!("c{n:02}"), 100));
    let scheduled = (0..50).map(|n| dynamic_binding(&format!("old{n}"), 1).scheduled_on("c00:1"));
    let new = (0..30).map(|n| binding(&format!("new{n}"), 30, equal_weights()));
    let objects: Vec<_> = clusters.chain(scheduled).chain(new).collect();
    let text = run_with("plan", &objects).to_snapshot();
    assert!(text.starts_with("Everything fits: 30 to schedule, 50 unchanged."), "{text}");
    assert!(!text.contains("old0") && !text.contains("new29") && text.contains("10 more"));
    let wide = run_with("plan -o wide", &objects).to_snapshot();
    assert!(wide.contains("old0") && wide.contains("new29") && !wide.contains("more"));
}

#[test]
fn no_cluster_fit_names_clusters_that_workload_is_deleted_from() {
    let web = binding("web", 1, duplicated()).scheduled_on("member-3:1");
    let web = web.with_spec(json!({"placement": cluster_names(&["absent"])}));
    let words = run_with("plan", &with_fleet([web])).stdout.split_whitespace().join(" ");
    assert!(words.contains("It will be deleted from member-3 and run nowhere."), "{words}");
}

#[test]
fn bindings_with_same_uid_are_both_scheduled() {
    let copy = |name| binding(name, 1, duplicated()).with_metadata(json!({"uid": "copied"}));
    assert_eq!(plan_outcomes("", &[cluster("a", 4), copy("x"), copy("y")]), ["x a:1", "y a:1"]);
}
