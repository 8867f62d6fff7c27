//! Shared helpers. Every test module imports `*` from here, including the fixtures.

pub use berth_api::Object;
pub use berth_engine::*;
pub use berth_fixtures::*;
pub use serde_json::{Value, json};

pub fn schedule(clusters: &[Value], binding: &Value) -> ScheduleResult {
    TestScheduler::new(clusters).schedule(binding)
}

pub fn get_assignment(clusters: &[Value], binding: &Value) -> Option<Assignment> {
    let ScheduleResult::Scheduled(assignment) = schedule(clusters, binding) else { return None };
    Some(assignment)
}

/// `a:4 b:2`, followed by `unmet` if a spread constraint is violated; or the failure's reason.
pub fn format_result(result: &ScheduleResult) -> String {
    let ScheduleResult::Scheduled(assignment) = result else {
        return result.reason().as_str().into();
    };
    let targets = assignment.clusters.iter().map(|t| format!("{}:{}", t.name, t.replicas));
    let suffix = if assignment.spread_violations.is_empty() { "" } else { " unmet" };
    targets.collect::<Vec<_>>().join(" ") + suffix
}

/// Checks the result for `binding`, as a ResourceBinding and as a ClusterResourceBinding.
#[track_caller]
pub fn check(clusters: &[Value], binding: Value, expected: &str) {
    for binding in [binding.clone(), binding.cluster_scoped()] {
        let result = schedule(clusters, &binding);
        assert_eq!(format_result(&result), expected, "{result}");
    }
}

/// The binding of a Deployment named `web`, with one core per replica.
pub fn web(replicas: u32, placement: Value) -> Value {
    binding("web", replicas, placement)
}

pub fn with_trigger(binding: Value) -> Value {
    binding.with_spec(json!({"rescheduleTriggeredAt": "2026-01-01T00:00:00Z"}))
}

/// A cluster whose region, zone, provider and `rack` label are all `group`.
pub fn cluster_in(group: &str, name: &str, cores: u32) -> Value {
    let spec = json!({"region": group, "zones": [group], "provider": group});
    cluster(name, cores).with_spec(spec).with_labels(json!({"rack": group}))
}

/// A single-cluster binding with components of `(pod count, cores per pod)`.
pub fn component_set(components: &[(u32, u32)]) -> Value {
    let build = |(index, (pod_count, cores)): (usize, &(u32, u32))| {
        let requirements = json!({"resourceRequest": {"cpu": cores}});
        json!({"name": format!("part{index}"), "replicas": pod_count, "replicaRequirements": requirements})
    };
    let components: Vec<_> = components.iter().enumerate().map(build).collect();
    let placement = aggregated().with_spread("cluster", 1, 1);
    config_map("job", placement).with_spec(json!({"components": components}))
}
