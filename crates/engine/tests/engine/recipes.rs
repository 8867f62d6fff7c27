//! The policies in `docs/recipes.md` behave as that page describes.

use crate::harness::*;

fn load_recipe(name: &str, replicas: u32) -> Value {
    let page = include_str!("../../../../docs/recipes.md");
    let blocks = page.split("```yaml").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut policies = blocks.map(|yaml| serde_saphyr::from_str::<Value>(yaml).unwrap());
    let policy = policies.find(|policy| policy["metadata"]["name"] == name).unwrap();
    web(replicas, policy["spec"]["placement"].clone())
}

fn hybrid_fleet(private_cores: u32) -> [Value; 2] {
    let private = cluster("dc", private_cores).with_labels(json!({"tier": "private"}));
    [private, cluster("cloud", 100).with_labels(json!({"tier": "public"}))]
}

#[test]
fn overflow_tier_scales_up_last_and_down_first() {
    let binding = |replicas| load_recipe("private-first", replicas);
    check(&hybrid_fleet(8), binding(6), "dc:6");
    check(&hybrid_fleet(2), binding(12).scheduled_on("dc:6"), "cloud:4 dc:8");
    check(&hybrid_fleet(0), binding(9).scheduled_on("cloud:4 dc:8"), "cloud:1 dc:8");
    check(&hybrid_fleet(0), binding(5).scheduled_on("cloud:1 dc:8"), "dc:5");
}

#[test]
fn second_affinity_term_takes_and_keeps_all_replicas() {
    let binding =
        |replicas, current| load_recipe("not-an-overflow", replicas).scheduled_on(current);
    check(&hybrid_fleet(2), binding(12, "dc:6").with_observed_term("private"), "cloud:12");
    check(&hybrid_fleet(8), binding(5, "cloud:12").with_observed_term("public"), "cloud:5");
}

#[test]
fn failover_uses_backup_and_trigger_fails_back() {
    let new = || load_recipe("primary-and-backup", 4);
    let running = |term, current| new().scheduled_on(current).with_observed_term(term);
    let [primary, backup] = [("a", "primary"), ("b", "backup")]
        .map(|(name, role)| cluster(name, 9).with_labels(json!({"role": role})));
    let healthy = [primary.clone(), backup.clone()];
    check(&healthy, new(), "a:4");
    check(&[primary.tainted(), backup], running("primary", "").evicted_from("a"), "b:4");
    check(&healthy, running("backup", "b:4"), "b:4");
    check(&healthy, with_trigger(running("backup", "b:4")), "a:4");
    check(&healthy, running("backup", "").evicted_from("b"), "a:4");
}

#[test]
fn three_zones_each_get_a_replica() {
    let clusters = [("1", "a", 500), ("2", "c", 5), ("1", "b", 400), ("3", "d", 5)]
        .map(|(zone, name, cores)| cluster_in(zone, name, cores));
    let binding = || load_recipe("across-zones", 6);
    check(&clusters, binding(), "a:4 c:1 d:1");
    check(&clusters[..3], binding(), "Unschedulable");
    check(&clusters[..2], binding().scheduled_on("a:4 c:1 d:1"), "a:5 c:1 unmet");
}

#[test]
fn gpu_workload_is_aggregated_on_dedicated_clusters() {
    let with_gpus = |name, gpus: &str| {
        cluster(name, 99)
            .with_labels(json!({"accelerator": "a100"}))
            .with_spec(json!({"taints": [{"key": "gpu", "value": "true", "effect": "NoSchedule"}]}))
            .with_status(json!({"resourceSummary": {"allocatable": {"nvidia.com/gpu": gpus}}}))
    };
    let clusters = [with_gpus("large", "16"), with_gpus("small", "8"), cluster("plain", 999)];
    let job = |replicas| load_recipe("gpu", replicas).with_request(json!({"nvidia.com/gpu": "4"}));
    check(&clusters, job(4), "large:4");
    check(&clusters, job(5), "Unschedulable");
    check(&clusters, web(3, dynamic_weights()), "plain:3");
}
