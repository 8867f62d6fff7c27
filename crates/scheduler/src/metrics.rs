//! The scheduler's counters and histograms. Those of Karmada keep its labels and buckets.

use std::time::{Duration, Instant};

use berth_api::ScheduledReason;
use berth_daemon::metrics::{register, register_histogram};
use berth_engine::{Observer, ScheduleStep, ScheduleTriggers};
use prometheus::{
    Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
};

use crate::queue::{QueueEvent, QueueLengths};

/// Plugins are timed in one of this many cycles.
const PLUGIN_SAMPLING_INTERVAL: u32 = 16;
/// The label values, in the order of [`ScheduleStep`].
const STEPS: [&str; 4] = ["Filter", "Score", "Select", "AssignReplicas"];
/// The first bound, the factor and the count.
const KARMADA_BUCKETS: (f64, f64, usize) = (0.001, 2.0, 15);

fn karmada_opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("karmada_scheduler")
}

pub struct QueueMetrics {
    incoming: [IntCounter; 4],
    lengths: [IntGauge; 3],
    pub placement_latency: Histogram,
}

impl QueueMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let incoming = karmada_opts("queue_incoming_bindings_total", "Bindings added to the queue");
        let incoming = register(registry, IntCounterVec::new(incoming, &["event"]))?;
        let lengths = Opts::new("scheduler_pending_bindings", "Pending bindings, by queue");
        let lengths = register(registry, IntGaugeVec::new(lengths, &["queue"]))?;
        let help = "Time from a change to the end of the patches that schedule the binding";
        let latency = Opts::new("berth_placement_latency_seconds", help);
        let latency = register_histogram(registry, latency, &[], (0.005, 2.0, 17))?;
        let events = ["BindingAdd", "BindingUpdate", "ScheduleAttemptFailure", "ClusterChanged"];
        let queues = ["active", "backoff", "unschedulable"];
        Ok(Self {
            incoming: events.map(|event| incoming.with_label_values(&[event])),
            lengths: queues.map(|queue| lengths.with_label_values(&[queue])),
            placement_latency: latency.with_label_values::<&str>(&[]),
        })
    }

    pub fn count_incoming(&self, event: QueueEvent) {
        self.incoming[event as usize].inc();
    }

    pub fn set_lengths(&self, QueueLengths { active, backoff, unschedulable }: QueueLengths) {
        let gauges = self.lengths.iter().zip([active, backoff, unschedulable]);
        gauges.for_each(|(gauge, length)| gauge.set(length));
    }
}

pub struct BindMetrics {
    attempts: IntCounterVec,
    durations: HistogramVec,
    pub spec_errors: IntCounter,
    pub status_errors: IntCounter,
}

impl BindMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let labels = &["result", "schedule_type"];
        let attempts = karmada_opts("schedule_attempts_total", "Scheduling attempts");
        let help = "Time from the start of a cycle to the end of its patches";
        let durations = karmada_opts("e2e_scheduling_duration_seconds", help);
        let errors = Opts::new("berth_write_errors_total", "Failed patches of bindings");
        let errors = register(registry, IntCounterVec::new(errors, &["write"]))?;
        Ok(Self {
            attempts: register(registry, IntCounterVec::new(attempts, labels))?,
            durations: register_histogram(registry, durations, labels, KARMADA_BUCKETS)?,
            spec_errors: errors.with_label_values(&["spec"]),
            status_errors: errors.with_label_values(&["status"]),
        })
    }

    pub fn observe_attempt(&self, triggers: ScheduleTriggers, succeeded: bool, elapsed: Duration) {
        let kind = if triggers.is_scale_schedule() { "ScaleSchedule" } else { "ReconcileSchedule" };
        let labels = [if succeeded { "scheduled" } else { "error" }, kind];
        self.attempts.with_label_values(&labels).inc();
        self.durations.with_label_values(&labels).observe(elapsed.as_secs_f64());
    }
}

pub struct CycleMetrics {
    steps: [Histogram; 4],
    extension_points: HistogramVec,
    plugins: HistogramVec,
    cycle_count: u32,
}

impl CycleMetrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let help = "Time of each step of a cycle";
        let steps = karmada_opts("scheduling_algorithm_duration_seconds", help);
        let steps = register_histogram(registry, steps, &["schedule_step"], KARMADA_BUCKETS)?;
        let help = "Time of all plugins at one extension point";
        let points = karmada_opts("framework_extension_point_duration_seconds", help);
        let help = "Time of one plugin over all clusters, sampled";
        let plugins = karmada_opts("plugin_execution_duration_seconds", help);
        let labels = ["plugin", "extension_point", "result"];
        let extension_points =
            register_histogram(registry, points, &labels[1..], (0.0001, 2.0, 12))?;
        Ok(Self {
            steps: STEPS.map(|step| steps.with_label_values(&[step])),
            extension_points,
            plugins: register_histogram(registry, plugins, &labels, (0.00001, 1.5, 20))?,
            cycle_count: 0,
        })
    }

    pub fn start_timer(&mut self) -> CycleTimer {
        let is_sampled = self.cycle_count.is_multiple_of(PLUGIN_SAMPLING_INTERVAL);
        self.cycle_count = self.cycle_count.wrapping_add(1);
        let plugins = is_sampled.then(Vec::new);
        let (step, now) = (ScheduleStep::Filter, Instant::now());
        CycleTimer { step, step_start: now, plugin_start: now, steps: [None; 4], plugins }
    }

    /// The steps add up to the whole time since [`Self::start_timer`].
    pub fn observe(&self, mut timer: CycleTimer, reason: ScheduledReason) {
        let last_step = timer.step as usize;
        timer.on_step_start(ScheduleStep::Filter);
        // Scoring is skipped if no cluster passes the filters.
        let has_scored = timer.steps[ScheduleStep::Score as usize].is_some();
        for (step, duration) in timer.steps.into_iter().enumerate() {
            let Some(seconds) = duration.map(|duration| duration.as_secs_f64()) else { continue };
            self.steps[step].observe(seconds);
            let result = match reason {
                ScheduledReason::SchedulerError if step == last_step => "Error",
                _ if has_scored => "Success",
                _ => "Unschedulable",
            };
            if step <= ScheduleStep::Score as usize {
                self.extension_points.with_label_values(&[STEPS[step], result]).observe(seconds);
            }
        }
        for (name, step, duration) in timer.plugins.into_iter().flatten() {
            let labels = [name, STEPS[step as usize], "Success"];
            self.plugins.with_label_values(&labels).observe(duration.as_secs_f64());
        }
    }
}

/// Times the steps and the plugins of one cycle.
pub struct CycleTimer {
    step: ScheduleStep,
    step_start: Instant,
    plugin_start: Instant,
    steps: [Option<Duration>; 4],
    plugins: Option<Vec<(&'static str, ScheduleStep, Duration)>>,
}

impl Observer for CycleTimer {
    fn on_step_start(&mut self, step: ScheduleStep) {
        let now = Instant::now();
        *self.steps[self.step as usize].get_or_insert_default() += now - self.step_start;
        (self.step, self.step_start, self.plugin_start) = (step, now, now);
    }

    fn on_plugin_finish(&mut self, name: &'static str) {
        if let Some(plugins) = &mut self.plugins {
            let now = Instant::now();
            plugins.push((name, self.step, now - self.plugin_start));
            self.plugin_start = now;
        }
    }
}
