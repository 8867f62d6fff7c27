//! The contents of `deploy/` and `hack/`, on real API servers and a real Prometheus.
// Each pod gets its own address in 127.0.0.0/8, which only Linux routes by default.
#![cfg(target_os = "linux")]
#![cfg(test)]

mod install;
mod kind_script;
mod manifests;
mod monitoring;
mod pod;

use std::{fs, path::PathBuf, process::Command};

use berth_e2e::*;
use berth_fixtures::*;
use serde_json::{Value, json};

const NAMESPACE: &str = "karmada-system";

/// Returns stdout. Panics on a warning too, such as an unknown field or a Pod Security violation.
fn run_kubectl(env: &TestEnv, args: &[&str]) -> String {
    let mut kubectl = Command::new(find_kube_tool("kubectl").unwrap());
    kubectl.current_dir(get_project_path("")).env("KUBECACHEDIR", env.temp_dir().join("kubectl"));
    kubectl.env("KUBECONFIG", env.kubeconfig(User::Admin));
    run_command(kubectl.arg("--warnings-as-errors").args(args)).assert_exit_code(0).stdout
}

fn parse_yaml_documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

/// The entries of `directory`, as paths relative to the repository root.
fn list_project_directory(directory: &str) -> Vec<String> {
    let entries = fs::read_dir(get_project_path(directory)).unwrap();
    entries.map(|entry| format!("{directory}/{}", entry.unwrap().file_name().display())).collect()
}
