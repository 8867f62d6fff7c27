//! `karmada-descheduler` with the scheduler, on a real API server, under the shipped RBAC role.
#![cfg(test)]

mod rebalancing;
mod unschedulable;

use berth_e2e::*;
use berth_fixtures::*;
use serde_json::{Value, json};

const FAST_PASS_FLAGS: [&str; 2] = ["--descheduling-interval=100ms", "--leader-elect=false"];

/// Creates the policy CRDs and `objects`, and starts an estimator with ample capacity for each
/// cluster. The estimator of `a` counts every unready pod as unschedulable.
fn create_env(objects: &[Value]) -> (TestEnv, Vec<MockEstimator>) {
    let env = TestEnv::new(&[]);
    env.install_policy_crds().unwrap();
    env.create_all(objects);
    let clusters = objects.iter().filter(|object| object["kind"] == "Cluster");
    let start_estimator = |cluster: &Value| match as_str(&cluster["metadata"]["name"]) {
        "a" => env.start_mock_estimator("a", MockResponse::Count(99)),
        name => env.start_mock_estimator(name, MockResponse::Available(99)),
    };
    let estimators = clusters.map(start_estimator).collect();
    (env, estimators)
}

fn start_descheduler(env: &TestEnv, flags: &[&str]) -> DaemonProcess {
    env.start_descheduler(&[&FAST_PASS_FLAGS, flags].concat())
}

fn count_passes(descheduler: &DaemonProcess) -> f64 {
    descheduler.sum_metric("berth_descheduler_pass_duration_seconds_count", "")
}

/// Waits for several complete passes, so that any pending action has been executed.
fn wait_for_passes(descheduler: &DaemonProcess) {
    let expected = count_passes(descheduler) + 5.0;
    wait_until(|| count_passes(descheduler) >= expected);
}

fn count_skips(descheduler: &DaemonProcess, reason: &str) -> f64 {
    descheduler.sum_metric("berth_descheduler_skipped_bindings", reason)
}

#[track_caller]
fn wait_for_skips(descheduler: &DaemonProcess, reason: &str, expected: u32) {
    wait_until_equal(|| count_skips(descheduler, reason), f64::from(expected));
}

#[track_caller]
fn wait_for_event(env: &TestEnv, expected: &str) {
    wait_until(|| env.list_events().iter().any(|event| event == expected));
}

fn set_free_cores(env: &TestEnv, name: &str, cores: u32) {
    let cluster = cluster(name, cores);
    env.patch(&cluster, json!({"status": cluster["status"]}));
}

fn build_policy(annotations: Value) -> Value {
    policy("policy", json!({}))
        .with_metadata(json!({"namespace": "default", "annotations": annotations}))
}

/// Six replicas in cluster `a`, of which two are ready.
fn build_unready_binding(name: &str) -> Value {
    dynamic_binding(name, 6).scheduled_on("a:6").with_ready(&[("a", 6, 2)])
}
