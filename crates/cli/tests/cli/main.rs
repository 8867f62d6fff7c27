//! The `berth` command without Karmada. `e2e/tests/cli` tests it against an API server.
#![allow(clippy::expect_used, clippy::unwrap_used)]

mod command_line;
mod conformance;
mod detector;
mod diff;
mod estimator;
mod explain;
mod manifests;
mod plan;

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use berth_fixtures::*;
use insta::assert_snapshot;
use itertools::Itertools;
use serde_json::{Value, json};

pub struct BerthOutput {
    status: i32,
    stdout: String,
    stderr: String,
}

impl BerthOutput {
    fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }

    /// Standard output, which must fit 80 columns, and the exit status.
    fn to_snapshot(&self) -> String {
        assert_eq!(self.stderr, "");
        assert!(self.stdout.lines().all(|line| line.chars().count() <= 80), "{}", self.stdout);
        format!("{}[exit {}]", self.stdout, self.status)
    }

    fn expect_error(&self) -> &str {
        assert_eq!((self.status, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        self.stderr.trim_end().strip_prefix("error: ").unwrap()
    }
}

/// Runs in the project's root, at 80 columns and without a kubeconfig.
fn run_with_stdin(args: &str, input: impl AsRef<[u8]>) -> BerthOutput {
    let mut child = Command::new(env!("CARGO_BIN_EXE_berth"))
        .args(args.split_whitespace())
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))
        .env_clear()
        .envs([("COLUMNS", "80"), ("KUBECONFIG", "no-such-file")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that fails early closes its input.
    drop(child.stdin.take().unwrap().write_all(input.as_ref()));
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    BerthOutput { status: output.status.code().unwrap(), stdout, stderr }
}

fn run_berth(args: &str) -> BerthOutput {
    run_with_stdin(args, "")
}

/// Runs with `objects` as an input file, if there are any.
fn run_with(args: &str, objects: &[Value]) -> BerthOutput {
    let file_flag = if objects.is_empty() { "" } else { "-f -" };
    run_with_stdin(&format!("{args} {file_flag}"), objects.iter().join("\n"))
}

fn get_json(args: &str, objects: &[Value]) -> Value {
    run_with(&format!("{args} -o json"), objects).parse_json()
}

/// The list of strings under `key` in the JSON output.
fn get_strings(args: &str, key: &str, objects: &[Value]) -> Vec<String> {
    serde_json::from_value(get_json(args, objects)[key].take()).unwrap()
}

/// Each workload of a plan, as in `web a:4 b:2` or `web Unschedulable`.
fn list_outcomes(plan: Value) -> Vec<String> {
    let format_target = |t: &Value| format!("{}:{}", as_str(&t["name"]), t["replicas"]);
    let format_outcome = |workload: &Value| {
        let result = match as_str(&workload["reason"]) {
            "Success" => &as_array(&workload["clusters"]).iter().map(format_target).join(" "),
            reason => reason,
        };
        format!("{} {result}", as_str(&workload["resource"]["name"]))
    };
    as_array(&plan["workloads"]).iter().map(format_outcome).collect()
}

fn plan_outcomes(flags: &str, objects: &[Value]) -> Vec<String> {
    list_outcomes(get_json(&format!("plan {flags}"), objects))
}

fn fleet() -> [Value; 3] {
    let member = |(name, cores, region)| cluster(name, cores).with_spec(json!({"region": region}));
    [("member-1", 8, "eu"), ("member-2", 4, "eu"), ("member-3", 16, "us")].map(member)
}

fn with_fleet(objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    fleet().into_iter().chain(objects).collect()
}

fn failed_status(reason: &str, message: &str) -> Value {
    json!({"conditions": [{"type": "Scheduled", "status": "False", "reason": reason, "message": message}]})
}

fn cluster_labels(labels: Value) -> Value {
    json!({"clusterAffinity": {"labelSelector": {"matchLabels": labels}}})
}

/// Each replica requests 1 CPU.
fn deployment(name: &str, replicas: u32) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": {"cpu": 1}}}]);
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"replicas": replicas, "template": {"spec": {"containers": containers}}},
    })
}

/// A policy with one resource selector: `selector`, merged over one for all Deployments.
fn policy_selecting(name: &str, selector: Value) -> Value {
    let selector = json!({"apiVersion": "apps/v1", "kind": "Deployment"}).with(selector);
    policy(name, json!({})).with_spec(json!({"resourceSelectors": [selector]}))
}
