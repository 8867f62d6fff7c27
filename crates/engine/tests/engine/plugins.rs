//! Plugin failures, `--plugins`, feature gates and queueing hints.

use berth_api::feature_gates::FeatureGates;
use berth_plugins::{UnknownPluginError, build_engine, built_in};

use crate::harness::*;

#[test]
fn plugin_error_or_panic_gives_scheduler_error_and_no_clusters() {
    // Only the first term has an overflow tier, so the second would not fail.
    let fails = Failing(|cycle| if cycle.tiers.len() > 1 { Err("timeout".into()) } else { Ok(()) });
    let panics = Failing(|_| panic!("expected by the test"));
    let first = affinity_term("first", &["a"])
        .with(json!({"overflowAffinities": [{"clusterNames": ["a"]}]}));
    let placement = equal_weights().with_affinity_terms(&[first, affinity_term("second", &["b"])]);
    let binding = web(3, placement).scheduled_on("a:2");
    let registrations: [fn(&mut Plugins, Box<Failing>); 3] =
        [|all, p| all.filters.push(p), |all, p| all.scores.push(p), |all, p| all.assigners.push(p)];
    let cases = [(fails, "failed: timeout"), (panics, "panicked; see the scheduler's log.")];
    for (register, (plugin, expected)) in itertools::iproduct!(registrations, cases) {
        let mut scheduler = TestScheduler::new(&[cluster("a", 9), cluster("b", 9)]);
        register(&mut scheduler.engine.plugins, Box::new(plugin));
        let result = scheduler.schedule(&binding);
        assert_eq!((result.reason().as_str(), result.clusters()), ("SchedulerError", None));
        assert_eq!(result.message(), format!("Plugin Failing {expected}"));
    }
}

fn build_with(plugins_flag: &str, workload_affinity: bool) -> Result<Engine, UnknownPluginError> {
    let enabled: Vec<_> = plugins_flag.split(',').map(String::from).collect();
    let gates = FeatureGates { workload_affinity, ..Default::default() };
    build_engine(built_in(), &enabled, gates, false)
}

#[test]
fn plugins_flag_enables_and_disables_by_name() {
    let get_filters = |flag| {
        build_with(flag, true).unwrap().plugins.filters.iter().map(|f| f.name()).collect::<Vec<_>>()
    };
    assert_eq!(get_filters("TaintToleration,ClusterLocality"), ["TaintToleration"]);
    for flag in ["*,-APIEnablement", "-APIEnablement,*"] {
        assert_eq!(get_filters(flag)[..2], ["ClusterAffinity", "TaintToleration"]);
    }
    let error = build_with("*,-TaintTolerations", true).err().unwrap().to_string();
    assert!(error.starts_with(r#"unknown plugin "TaintTolerations" in --plugins; choose from"#));
}

#[test]
fn schedule_without_skips_only_named_filters() {
    let TestScheduler { engine, fleet, affinity_groups, .. } =
        &TestScheduler::new(&[cluster("a", 1).tainted()]);
    let binding = &decode_binding(&web(1, duplicated()));
    let triggers = ScheduleTriggers::from_binding(binding, fleet, NOW);
    let snapshot = SchedulingSnapshot { fleet, affinity_groups, estimates: &() };
    for (skipped, expected) in [("TaintToleration", "a:1"), ("ClusterAffinity", "NoClusterFit")] {
        let result = engine.schedule_without(&[skipped], binding, triggers, snapshot, &mut ());
        assert_eq!(format_result(&result), expected);
    }
}

#[test]
fn queueing_hints_come_from_enabled_plugins() {
    for gate in [true, false] {
        assert_eq!(build_with("*", gate).unwrap().requeues_on_affinity_group_change(), gate);
    }
    let placement = serde_json::from_value(cluster_names(&["a"])).unwrap();
    let cases = [("*", "a", true), ("*", "b", false), ("*,-ClusterAffinity", "b", true)];
    for (flag, added, expected) in cases {
        let versions = [Fleet::default(), TestScheduler::new(&[cluster(added, 1)]).fleet];
        let engine = build_with(flag, true).unwrap();
        assert_eq!(engine.requeues_on_cluster_change(&placement, &versions), expected);
    }
}
