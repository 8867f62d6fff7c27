//! An API server with a generated fleet, and the resource usage of the programs that run on it.

use std::{fs, ops::Range, thread, time::Duration};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use berth_e2e::*;
use berth_fixtures::{generated::Generator, *};
use serde_json::{Value, json};

use crate::observer::TIMEOUT;

/// Disables leader election and the client rate limit.
pub const UNTHROTTLED: &[&str] =
    &["--leader-elect=false", "--kube-api-qps=100000", "--kube-api-burst=100000"];

pub struct Testbed {
    pub env: TestEnv,
    pub generator: Generator,
    pub clusters: Vec<Value>,
}

impl Testbed {
    pub fn new(seed: u64, cluster_count: usize) -> anyhow::Result<Self> {
        let mut generator = Generator::new(seed, cluster_count);
        let env = TestEnv::start_karmada(&[]);
        let testbed = Self { env, clusters: generator.fleet(), generator };
        testbed.load(&testbed.clusters)?;
        Ok(testbed)
    }

    /// Writes `objects` directly to etcd, which is much faster than creating them. Each batch
    /// shares a resourceVersion, so a watch that resumes inside a batch skips some objects.
    pub fn write_to_etcd(&self, objects: &[Value]) -> anyhow::Result<()> {
        let build_put = |object: &Value| {
            // The path is /apis/GROUP/VERSION/[namespaces/NAMESPACE/]PLURAL/NAME.
            let key = match get_object_path(object).split('/').collect::<Vec<_>>()[2..] {
                [group, _, _, namespace, plural, name] => {
                    [group, plural, namespace, name].join("/")
                }
                [group, _, plural, name] => [group, plural, name].join("/"),
                _ => unreachable!("not a custom resource: {object}"),
            };
            let metadata = json!({"uid": format!("{:0>36}", as_str(&object["metadata"]["name"])), "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"});
            let value = object.clone().with(json!({"metadata": metadata})).to_string();
            json!({"requestPut": {"key": BASE64.encode(format!("/registry/{key}")), "value": BASE64.encode(value)}})
        };
        let etcd = JsonClient::from_address(([127, 0, 0, 1], self.env.etcd_port))?;
        for batch in objects.chunks(50) {
            let puts: Value = batch.iter().map(build_put).collect();
            etcd.post("/v3/kv/txn", &json!({"success": puts}))?;
        }
        Ok(())
    }

    /// Writes `objects` to etcd, and waits until the API server's watch cache has them.
    pub fn load(&self, objects: &[Value]) -> anyhow::Result<()> {
        for batch in objects.chunks(2000) {
            self.write_to_etcd(batch)?;
            let last_path = get_object_path(&batch[batch.len() - 1]) + "?resourceVersion=0";
            poll_until_some(TIMEOUT, || self.env.admin.get_text(&last_path).ok())
                .context("the watch cache did not catch up with etcd")?;
        }
        Ok(())
    }

    /// Loads bindings that were scheduled long ago and whose replicas are ready.
    pub fn load_settled_bindings(&mut self, indexes: Range<usize>) -> anyhow::Result<()> {
        for batch in Vec::from_iter(indexes).chunks(2000) {
            let generate = |&index| self.generator.generate_settled_binding(index);
            let bindings = Vec::from_iter(batch.iter().map(generate));
            self.load(&bindings)?;
        }
        Ok(())
    }

    /// Creates an estimator report of 200 nodes for each cluster.
    pub fn publish_reports(&self) -> anyhow::Result<()> {
        let free_cores: Vec<_> = (0..200).map(|node| 4 + node % 29).collect();
        for cluster in (0..self.clusters.len()).map(generated::name_of_cluster) {
            let report = build_estimator_report(&cluster, &free_cores, 0);
            self.env.create_all(&[namespace(as_str(&report["metadata"]["namespace"])), report]);
        }
        Ok(())
    }

    /// The API server's counts of write requests for bindings and for events, once neither has
    /// changed for two seconds. Schedulers write events asynchronously.
    pub fn wait_for_write_counts(&self) -> anyhow::Result<[u64; 2]> {
        let mut previous_counts = None;
        loop {
            let metrics = self.env.admin.get_text("/metrics")?;
            let counts = ["resourcebindings", "events"].map(|name| count_writes(&metrics, name));
            if previous_counts.replace(counts) == Some(counts) {
                return Ok(counts);
            }
            thread::sleep(Duration::from_secs(2));
        }
    }
}

fn count_writes(metrics: &str, resource: &str) -> u64 {
    let parse_sample = |line: &str| {
        let (labels, value) = line.strip_prefix("apiserver_request_total{")?.split_once("} ")?;
        let has_label = |name, value| labels.contains(&format!(",{name}=\"{value}\""));
        let verbs = ["POST", "PUT", "PATCH", "APPLY"];
        let is_write = verbs.into_iter().any(|verb| has_label("verb", verb));
        value.parse::<f64>().ok().filter(|_| is_write && has_label("resource", resource))
    };
    metrics.lines().filter_map(parse_sample).sum::<f64>() as u64
}

/// User plus system time.
pub fn read_cpu_seconds(daemon: &DaemonProcess) -> anyhow::Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{}/stat", daemon.process.id()))?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

pub fn read_peak_rss_mib(daemon: &DaemonProcess) -> anyhow::Result<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.process.id()))?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(kib.context("the process has exited")?.trim().parse::<u64>()? / 1024)
}
