//! The estimator's metrics. Those prefixed `karmada_scheduler_estimator_` keep Karmada's labels
//! and buckets.

use std::time::{Duration, Instant};

use berth_daemon::metrics::{register, register_histogram};
use prometheus::{HistogramVec, IntCounterVec, IntGauge, Opts, Registry};

pub struct EstimatorMetrics {
    calls: IntCounterVec,
    call_duration: HistogramVec,
    total_duration: HistogramVec,
    plugin_duration: HistogramVec,
    report_writes: IntCounterVec,
    pub report_bytes: IntGauge,
}

impl EstimatorMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let new_opts = |name, help| Opts::new(name, help).namespace("karmada_scheduler_estimator");
        let call = new_opts("estimating_algorithm_duration_seconds", "Duration of a gRPC call");
        let help = "Duration of the node and quota estimates together";
        let point = new_opts("estimating_plugin_extension_point_duration_seconds", help);
        let help = "Duration of the node estimate or the quota estimate";
        let plugin = new_opts("estimating_plugin_execution_duration_seconds", help);
        let call_labels = ["result", "type", "step"];
        let labels = ["estimating_plugin", "estimating_plugin_extension_point"];
        let calls = new_opts("estimating_request_total", "gRPC calls served");
        let writes = Opts::new("berth_estimator_report_writes_total", "Report write attempts");
        let bytes = IntGauge::new("berth_estimator_report_bytes", "Size of the published report");
        Ok(Self {
            calls: register(registry, IntCounterVec::new(calls, &["result", "type"]))?,
            call_duration: register_histogram(registry, call, &call_labels, (1e-3, 2.0, 10))?,
            total_duration: register_histogram(registry, point, &labels[1..], (1e-4, 2.0, 12))?,
            plugin_duration: register_histogram(registry, plugin, &labels, (1e-5, 1.5, 20))?,
            report_writes: register(registry, IntCounterVec::new(writes, &["result"]))?,
            report_bytes: register(registry, bytes)?,
        })
    }

    pub fn record_call(&self, method: &str, is_success: bool, duration: Duration) {
        let result = get_result_label(is_success);
        self.calls.with_label_values(&[result, method]).inc();
        let histogram = self.call_duration.with_label_values(&[result, method, "Total"]);
        histogram.observe(duration.as_secs_f64());
    }

    /// Runs both estimates and returns the lower. `extension_point` is Karmada's label value.
    pub fn measure_estimate(
        &self,
        extension_point: &str,
        estimate_nodes: impl FnOnce() -> u32,
        estimate_quotas: impl FnOnce() -> u32,
    ) -> u32 {
        let (node_limit, node_seconds) = measure_seconds(estimate_nodes);
        let (quota_limit, quota_seconds) = measure_seconds(estimate_quotas);
        let plugin = |name| self.plugin_duration.with_label_values(&[name, extension_point]);
        plugin("NodeResourceEstimator").observe(node_seconds);
        plugin("ResourceQuotaEstimator").observe(quota_seconds);
        let total = self.total_duration.with_label_values(&[extension_point]);
        total.observe(node_seconds + quota_seconds);
        node_limit.min(quota_limit)
    }

    pub fn record_report_write(&self, is_success: bool) {
        self.report_writes.with_label_values(&[get_result_label(is_success)]).inc();
    }
}

fn measure_seconds(estimate: impl FnOnce() -> u32) -> (u32, f64) {
    let start = Instant::now();
    (estimate(), start.elapsed().as_secs_f64())
}

fn get_result_label(is_success: bool) -> &'static str {
    if is_success { "success" } else { "error" }
}
