use berth_api::feature_gates::FeatureGates;
use berth_fixtures::{Failing, ObjectBuilder, cluster, dynamic_binding};
use berth_scheduler_cache::Now;
use berth_simulator::{InputSnapshot, LiveState, ObjectSet, Plan, Simulator, SimulatorConfig};
use serde_json::{from_value, json};

#[test]
fn plugin_error_gives_scheduler_error_and_keeps_clusters() -> anyhow::Result<()> {
    let (mut plugins, gates) = (berth_plugins::built_in(), FeatureGates::default());
    plugins.filters.push(Box::new(Failing(|_| Err("backend is down".into()))));
    let engine = berth_plugins::build_engine(plugins, &["*".into()], gates, false)?;
    let config = SimulatorConfig { engine, scheduler_name: "default-scheduler".into(), gates };
    let clusters = vec![from_value(cluster("a", 8))?];
    let bindings = vec![from_value(dynamic_binding("web", 4).scheduled_on("a:2"))?];
    let files = ObjectSet { clusters, bindings, ..ObjectSet::default() };
    let snapshot = InputSnapshot::new(LiveState::default(), files, &[], gates)?;

    let plan = json!(Plan::new(Simulator::new(snapshot, config, Now::read()), None));
    let web = &plan["workloads"][0];
    assert_eq!((&plan["fits"], &web["reason"]), (&json!(false), &json!("SchedulerError")));
    assert_eq!(web["message"], "Plugin Failing failed: backend is down");
    assert_eq!(web["clusters"], json!([{"name": "a", "replicas": 2}]));
    assert_eq!(web["writes"], json!(["status.conditions"]));
    Ok(())
}
