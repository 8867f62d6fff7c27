//! A circuit breaker for each cluster's estimator. A failure opens it, and a probe closes it.

use std::time::{Duration, Instant};

use berth_api::Name;
use berth_daemon::metrics::{register, register_histogram};
use berth_engine::Fleet;
use berth_kube_util::Backoff;
use foldhash::HashMap;
use prometheus::{HistogramVec, IntGaugeVec, Opts, Registry};

use crate::{connector::LazyChannel, error::CallError};

const PROBE_BACKOFF: Backoff =
    Backoff { initial: Duration::from_secs(1), max: Duration::from_secs(30) };
const OUTCOME_LABELS: [&str; 4] = ["answered", "declined", "timeout", "error"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum EstimatorState {
    #[default]
    NeverCalled,
    Up,
    Down,
    Absent,
}

#[derive(Default)]
struct CircuitBreaker {
    state: EstimatorState,
    channel: LazyChannel,
    /// A successful probe does not reset this. Otherwise an estimator that times out only on real
    /// requests would delay scheduling every second.
    failure_count: u32,
    next_probe: Option<Instant>,
    /// The `state` label that is currently exported.
    state_label: &'static str,
}

impl CircuitBreaker {
    fn is_open(&self) -> bool {
        matches!(self.state, EstimatorState::Down | EstimatorState::Absent)
    }
}

pub struct CircuitBreakers {
    by_cluster: HashMap<Name, CircuitBreaker>,
    state_gauge: IntGaugeVec,
    call_duration: HistogramVec,
}

impl CircuitBreakers {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let state = Opts::new("berth_estimator_state", "1 for the state of a cluster's estimator");
        let duration =
            Opts::new("berth_estimator_call_duration_seconds", "Duration of calls to estimators");
        let labels = ["cluster", "outcome"];
        Ok(Self {
            by_cluster: HashMap::default(),
            state_gauge: register(registry, IntGaugeVec::new(state, &["cluster", "state"]))?,
            call_duration: register_histogram(registry, duration, &labels, (0.001, 4.0, 7))?,
        })
    }

    pub fn is_open(&self, cluster: &Name) -> bool {
        self.by_cluster.get(cluster).is_some_and(CircuitBreaker::is_open)
    }

    pub fn get_channel(&mut self, cluster: &Name) -> LazyChannel {
        self.by_cluster.entry(cluster.clone()).or_default().channel.clone()
    }

    pub fn record_result(
        &mut self,
        cluster: &str,
        result: &Result<u32, CallError>,
        duration: Duration,
        is_probe: bool,
    ) {
        use CallError::{Declined, Timeout, Unavailable};
        use EstimatorState::{Absent, Down, Up};
        let Some(breaker) = self.by_cluster.get_mut(cluster) else { return };
        let [answered, declined, timeout, error] = OUTCOME_LABELS;
        let (outcome, state, cause) = match result {
            Ok(_) => (answered, Up, ""),
            Err(Declined(cause)) if !is_probe => (declined, Up, &**cause),
            Err(Timeout) => (timeout, Down, "the call timed out"),
            Err(Unavailable(cause) | Declined(cause)) => (error, Down, &**cause),
            Err(CallError::Absent) => (error, Absent, ""),
        };
        if state != Absent {
            let histogram = self.call_duration.with_label_values(&[cluster, outcome]);
            histogram.observe(duration.as_secs_f64());
        }
        // The call was sent before the circuit opened, so its result is outdated.
        if breaker.is_open() && !is_probe {
            return;
        }
        if state == Up && result.is_err() {
            tracing::debug!(cluster, cause, "estimator declined a request");
            breaker.next_probe.get_or_insert_with(Instant::now);
            return;
        }
        match state {
            _ if state == breaker.state => {}
            Absent => tracing::info!(cluster, "no estimator; using the resource summary"),
            Down => tracing::warn!(cluster, cause, "estimator is down; using the resource summary"),
            _ => tracing::info!(cluster, "estimator is up"),
        }
        breaker.state = state;
        if breaker.is_open() {
            breaker.failure_count = breaker.failure_count.saturating_add(1);
            breaker.next_probe = Some(Instant::now() + PROBE_BACKOFF.delay(breaker.failure_count));
            // The probe resolves the address again.
            breaker.channel = LazyChannel::default();
        } else if !is_probe {
            breaker.failure_count = 0;
        }
    }

    /// Updates the state gauge of `cluster`, and returns true if a probe must be sent to it.
    pub fn tick(&mut self, cluster: &Name, has_report: bool, now: Instant) -> bool {
        let breaker = self.by_cluster.entry(cluster.clone()).or_default();
        let label = match breaker.state {
            _ if has_report => "reporting",
            EstimatorState::NeverCalled => "unasked",
            EstimatorState::Up => "up",
            EstimatorState::Down => "down",
            EstimatorState::Absent => "absent",
        };
        if label != breaker.state_label {
            let _ = self.state_gauge.remove_label_values(&[cluster.as_str(), breaker.state_label]);
            self.state_gauge.with_label_values(&[cluster.as_str(), label]).set(1);
            breaker.state_label = label;
        }
        !has_report && breaker.next_probe.take_if(|time| *time <= now).is_some()
    }

    /// Removes the breakers and metrics of the clusters that are not in `fleet`. Returns the removed
    /// clusters whose circuit was open.
    pub fn remove_deleted_clusters(&mut self, fleet: &Fleet) -> Vec<Name> {
        let deleted = self.by_cluster.extract_if(|cluster, _| fleet.id(cluster).is_none());
        let remove_metrics = |(cluster, breaker): (Name, CircuitBreaker)| {
            let _ = self.state_gauge.remove_label_values(&[cluster.as_str(), breaker.state_label]);
            for outcome in OUTCOME_LABELS {
                let _ = self.call_duration.remove_label_values(&[cluster.as_str(), outcome]);
            }
            breaker.is_open().then_some(cluster)
        };
        deleted.filter_map(remove_metrics).collect()
    }
}
