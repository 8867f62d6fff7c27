//! Metric registration, and the metrics of the process itself.

use std::{env::consts, fs};

use berth_kube_util::VERSION;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntGauge, Opts, PullingGauge, Registry, Result,
    TextEncoder, core::Collector, exponential_buckets,
};

/// Registers a newly constructed metric and returns it.
pub fn register<M: Collector + Clone + 'static>(registry: &Registry, new: Result<M>) -> Result<M> {
    let metric = new?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

/// Registers a histogram with `count` exponential buckets from `start`.
pub fn register_histogram(
    registry: &Registry,
    opts: Opts,
    labels: &[&str],
    (start, factor, count): (f64, f64, usize),
) -> Result<HistogramVec> {
    let opts = HistogramOpts::from(opts).buckets(exponential_buckets(start, factor, count)?);
    register(registry, HistogramVec::new(opts, labels))
}

/// A registry with `process_*`, the current runtime's `berth_tasks`, and `karmada_build_info`.
pub(crate) fn new_registry() -> Result<Registry> {
    let registry = Registry::new();
    #[cfg(target_os = "linux")]
    registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;

    let runtime = tokio::runtime::Handle::current().metrics();
    let count_tasks = Box::new(move || runtime.num_alive_tasks() as f64);
    register(&registry, PullingGauge::new("berth_tasks", "Live tokio tasks", count_tasks))?;

    let commit = option_env!("BERTH_GIT_COMMIT").unwrap_or("unknown");
    let build_info = Opts::new("karmada_build_info", "Build information in labels; always 1")
        .const_label("git_version", VERSION)
        .const_label("git_commit", commit)
        .const_label("git_short_commit", commit.get(..7).unwrap_or(commit))
        .const_label("git_tree_state", "unknown")
        .const_label("build_date", "unknown")
        .const_label("go_version", "none")
        .const_label("compiler", "rustc")
        .const_label("platform", format!("{}/{}", consts::OS, consts::ARCH));
    register(&registry, IntGauge::with_opts(build_info))?.set(1);
    Ok(registry)
}

/// Encodes `registry`, and the `process_*` metrics that only Go's Prometheus client provides.
pub(crate) fn encode_metrics(registry: &Registry) -> Result<String> {
    let extra = Registry::new();
    let netstat = fs::read_to_string("/proc/self/net/netstat").unwrap_or_default();
    let rows = netstat.lines().filter(|row| row.starts_with("IpExt:"));
    let mut rows = rows.map(str::split_whitespace);
    let columns = rows.next().zip(rows.next()).map(|(names, values)| names.zip(values));
    for (column, bytes) in columns.into_iter().flatten() {
        let (name, help) = match column {
            "InOctets" => ("process_network_receive_bytes_total", "Network bytes received"),
            "OutOctets" => ("process_network_transmit_bytes_total", "Network bytes sent"),
            _ => continue,
        };
        register(&extra, IntCounter::new(name, help))?.inc_by(bytes.parse().unwrap_or(0));
    }
    let limits = fs::read_to_string("/proc/self/limits").unwrap_or_default();
    if let Some(row) = limits.lines().find_map(|row| row.strip_prefix("Max address space")) {
        let limit = row.split_whitespace().next().and_then(|bytes| bytes.parse().ok());
        let gauge = IntGauge::new("process_virtual_memory_max_bytes", "Virtual memory limit");
        register(&extra, gauge)?.set(limit.unwrap_or(i64::MAX));
    }
    TextEncoder::new().encode_to_string(&[registry.gather(), extra.gather()].concat())
}
