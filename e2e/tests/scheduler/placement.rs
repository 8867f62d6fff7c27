//! Scheduling results, as stored by the API server.

use super::*;

#[test]
fn both_binding_kinds_are_rescheduled_on_spec_and_cluster_changes() {
    let terms = [affinity_term("both", &["a", "b"])];
    let web = binding("web", 6, static_weights(&[("a", 2), ("b", 1)]).with_affinity_terms(&terms));
    let finalizer = json!({"metadata": {"finalizers": ["karmada.io/cluster-controller"]}});
    for web in [web.clone(), web.cluster_scoped()] {
        let env = TestEnv::new(&[cluster("a", 9).with(finalizer.clone()), cluster("b", 9)]);
        env.create(&web);
        let _scheduler = env.start_scheduler(&[]);
        let stored = env.wait_for_outcome(&web, "a:4 b:2");
        assert_eq!(stored["status"]["schedulerObservingAffinityName"], "both");
        env.patch(&web, json!({"spec": {"replicas": 3}}));
        env.wait_for_outcome(&web, "a:2 b:1");
        env.delete(&cluster("a", 9));
        env.wait_for_outcome(&web, "b:3");
        env.delete(&cluster("b", 9));
        env.wait_for_outcome(&web, "NoClusterFit");
        env.patch(&web, json!({"spec": {"placement": {"clusterAffinities": null}}}));
        env.create(&cluster("c", 9));
        let stored = env.wait_for_outcome(&web, "c:3");
        assert_eq!(stored["status"]["schedulerObservingAffinityName"], Value::Null);
    }
}

#[test]
fn burst_never_overcommits_and_uses_added_capacity_after_restart() {
    let jobs: [_; 12] = array::from_fn(|index| {
        let job = dynamic_binding(&format!("job{index}"), 1);
        if index % 2 == 0 { job } else { job.cluster_scoped() }
    });
    let env = TestEnv::new(&[&[cluster("a", 3), cluster("b", 2)], &jobs[..]].concat());
    let count = |expected| jobs.iter().filter(|job| env.get_outcome(job) == expected).count();
    let scheduler = env.start_scheduler(&["--leader-elect=false"]);
    wait_until_equal(|| ["a:1", "b:1", "Unschedulable"].map(count), [3, 2, 7]);
    drop(scheduler);
    let _scheduler = env.start_scheduler(&["--leader-elect=false"]);
    env.patch(&cluster("b", 0), json!({"status": cluster("b", 6)["status"]}));
    wait_until_equal(|| ["a:1", "b:1", "Unschedulable"].map(count), [3, 6, 3]);
}

#[test]
fn applied_placement_is_the_raw_placement_and_foreign_fields_are_preserved() {
    let condition = build_foreign_condition("FullyApplied", "False");
    let affinity = json!({"workloadAffinity": {"affinity": {"groupByLabelKey": "app"}}});
    let web = binding("web", 2, equal_weights().with(affinity))
        .with_annotations(json!({"note": "user"}))
        .with_status(json!({"conditions": [condition]}));
    let env = TestEnv::new(&[cluster("a", 9), web.clone()]);
    let _scheduler = env.start_scheduler(&[]);
    let stored = env.wait_for_outcome(&web, "a:2");
    let annotations = &stored["metadata"]["annotations"];
    let applied_placement: Value = as_str(&annotations[APPLIED_PLACEMENT]).parse().unwrap();
    assert_eq!(applied_placement, web["spec"]["placement"]);
    assert_eq!(annotations["note"], "user");
    assert!(as_array(&stored["status"]["conditions"]).contains(&condition));
}

#[test]
fn concurrently_written_conditions_are_preserved() {
    let bindings: [_; 40] = array::from_fn(|n| binding(&format!("web{n}"), 1, equal_weights()));
    let env = TestEnv::new(&[cluster("a", 99)]);
    let scheduler = env.start_scheduler(&[]);
    scheduler.wait_for_log(STARTED_LOG);
    let foreign = [build_foreign_condition("FullyApplied", "True")];
    for web in &bindings {
        env.create(web);
        env.update_with_retry(web, |stored| {
            let conditions = [as_array(&stored["status"]["conditions"]), &foreign].concat();
            json!({"status": {"conditions": conditions}})
        });
    }
    for web in &bindings {
        let stored = env.wait_for_outcome(web, "a:1");
        assert_eq!(as_array(&stored["status"]["conditions"])[1..], foreign);
    }
}

#[test]
fn ignored_bindings_are_not_modified() {
    let build = |name| binding(name, 1, equal_weights());
    let ignored = [
        build("attached").with_labels(json!(null)),
        build("other-scheduler").with_spec(json!({"schedulerName": "other"})),
        build("no-placement").with_spec(json!({"placement": null})),
        build("suspended").with_spec(json!({"suspension": {"scheduling": true}})),
    ];
    let env = TestEnv::new(&[&[cluster("a", 9)], &ignored[..]].concat());
    let before = ignored.each_ref().map(|binding| env.get(binding));
    let _scheduler = env.start_scheduler(&[]);
    env.create(&build("web"));
    env.wait_for_outcome(&build("web"), "a:1");
    assert_eq!(ignored.each_ref().map(|binding| env.get(binding)), before);
    env.patch(&ignored[3], json!({"spec": {"suspension": null}}));
    env.wait_for_outcome(&ignored[3], "a:1");
}

/// The bindings are as Karmada's scheduler leaves them: it ignores these spread constraints.
#[test]
fn startup_over_karmada_placements_writes_nothing() {
    let topology = |region, zone| json!({"region": region, "zones": [zone], "provider": "p"});
    let env = TestEnv::new(&[
        cluster("a", 30).with_spec(topology("east", "1")),
        cluster("b", 20).with_spec(topology("east", "1")).tainted(),
        cluster("c", 10).with_spec(topology("west", "2")).with_labels(json!({"rack": "r"})),
    ]);
    let spread_by = |key| duplicated().with_spread(key, 2, 2).with_spread("cluster", 1, 2);
    let nested = duplicated().with_spread("region", 1, 2).with_spread("zone", 2, 2);
    let zones = dynamic_weights().with_spread("zone", 2, 2).with_spread("cluster", 2, 3);
    let one_cluster = |placement: Value| placement.with_spread("cluster", 1, 1);
    let settled = [
        binding("zones", 2, spread_by("zone")).scheduled_on("b:2 a:2"),
        binding("providers", 2, spread_by("provider")).scheduled_on("a:2 b:2"),
        binding("racks", 2, spread_by("rack")).scheduled_on("a:2 b:2"),
        binding("nested", 2, nested.with_spread("cluster", 1, 3)).scheduled_on("a:2 b:2"),
        binding("static", 3, one_cluster(equal_weights())).scheduled_on("a:1 b:1 c:1"),
        binding("aggregated", 4, aggregated().with_spread("cluster", 2, 2)).scheduled_on("a:4"),
        binding("dynamic", 9, zones).scheduled_on("b:9"),
        config_map("settings", one_cluster(static_weights(&[("a", 1)]))).scheduled_on("a b c"),
    ];
    let settled = [settled.clone(), settled.map(ObjectBuilder::cluster_scoped)].concat();
    env.create_all(&settled);
    let get_all = || Vec::from_iter(settled.iter().map(|binding| env.get(binding)));
    let before = get_all();

    let scheduler = env.start_scheduler(&["--leader-elect=false"]);
    for name in ["karmada_scheduler_schedule_attempts_total", "berth_spread_unmet_bindings"] {
        wait_until_equal(|| scheduler.sum_metric(name, ""), 10.0);
    }
    assert_eq!(scheduler.sum_metric("rest_client_requests_total", "PATCH"), 0.0);
    assert_eq!(get_all(), before);
    assert_eq!(env.list_events(), [""; 0]);
}

#[test]
fn scheduling_resumes_after_apiserver_restart() {
    let [before, after] = ["before", "after"].map(|name| binding(name, 1, equal_weights()));
    let mut env = TestEnv::new(&[cluster("a", 9), before.clone()]);
    let _scheduler = env.start_scheduler(&["--leader-elect=false"]);
    env.wait_for_outcome(&before, "a:1");
    env.restart_apiserver().unwrap();
    env.create(&after);
    env.wait_for_outcome(&after, "a:1");
}
