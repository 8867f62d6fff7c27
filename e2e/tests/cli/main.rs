//! The `berth` command against a real API server, as a user with the examples' read-only role.
#![cfg(test)]

mod access;
mod agreement;
mod explain;

use std::{fs, process::Command};

use berth_api::ResourceType;
use berth_e2e::*;
use berth_fixtures::*;
use serde_json::{Value, json};

/// What `explain` prints if cluster `a` can run all of [`web_binding`].
const SCHEDULABLE: &str = "should be scheduled to a (6)";

/// Creates a server that also has the policy CRDs, and grants `User::Nobody` the read-only role.
fn create_env(objects: &[Value]) -> TestEnv {
    let env = TestEnv::new(&[]);
    if env.admin.get_text("/apis/policy.karmada.io").is_err() {
        env.install_policy_crds().unwrap();
        let role = get_project_path("examples/rbac/berth-reader.yaml");
        env.admin.create_from_file(&role).unwrap();
        grant_reader_role(&env);
    }
    env.create_all(objects);
    // The command lists clusters from the watch cache.
    let path = get_collection_path(ResourceType::CLUSTERS, "");
    let list = |query| env.admin.get(&format!("{path}{query}")).unwrap()["items"].take();
    wait_until_equal(|| list("?resourceVersion=0"), list(""));
    env
}

fn grant_reader_role(env: &TestEnv) {
    env.create(&role_binding("ClusterRoleBinding", "berth:reader"));
    wait_until(|| run_berth(env, "diff").exit_code != 2);
}

fn run_berth(env: &TestEnv, args: &str) -> CommandOutput {
    run_command(&mut build_command("berth", &env.kubeconfig(User::Nobody), args))
}

/// Runs `berth`, and asserts that its output contains each of `expected`.
#[track_caller]
fn assert_output(env: &TestEnv, args: &str, expected: &[&str]) -> CommandOutput {
    expected.iter().fold(run_berth(env, args), |output, text| output.assert_contains(text))
}

fn plan_objects(env: &TestEnv, flags: &str, objects: &[Value]) -> CommandOutput {
    let file = env.temp_dir().join("objects.json");
    fs::write(&file, json!(objects).to_string()).unwrap();
    run_berth(env, &format!("plan {flags} -f {}", file.display()))
}

/// Each workload's name, and the [`format_outcome`] that is predicted for its binding.
fn list_outcomes(output: &CommandOutput) -> Vec<(String, String)> {
    let to_outcome = |result: &Value| {
        let condition = json!({"type": "Scheduled", "reason": result["reason"]});
        let binding = json!({"spec": {"clusters": result["clusters"]}, "status": {"conditions": [condition]}});
        (as_str(&result["resource"]["name"]).into(), format_outcome(&binding))
    };
    let json: Value = output.text.parse().expect(&output.text);
    as_array(&json["workloads"]).iter().map(to_outcome).collect()
}

/// Binds `User::Nobody` to a ClusterRole.
fn role_binding(kind: &str, role: &str) -> Value {
    let group = "rbac.authorization.k8s.io";
    json!({
        "apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": role},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": group, "kind": "User", "name": "nobody"}],
    })
}

/// The examples' Deployment `web`, which requests half a CPU per replica.
fn deployment() -> Value {
    let yaml = read_project_file("examples/app.yaml");
    let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml).unwrap();
    objects[1].clone().with_metadata(json!({"namespace": "default"}))
}

fn build_policy(deployment_name: &str, placement: Value) -> Value {
    let selector = json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": deployment_name});
    let policy = policy("p", placement).with_metadata(json!({"namespace": "default"}));
    policy.with_spec(json!({"resourceSelectors": [selector]}))
}

/// The binding that Karmada creates from [`deployment`] and [`build_policy`].
fn web_binding(placement: Value) -> Value {
    let request = json!({"cpu": "500m", "memory": "512Mi"});
    let binding = binding("web", 6, placement).with_request(request).with_policy("p");
    binding.with_metadata(json!({"name": "web-deployment"}))
}
