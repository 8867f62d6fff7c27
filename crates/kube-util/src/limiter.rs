//! The adaptive limiter: an optional QPS limit, a pause after a 429, and a limit on concurrent
//! writes that follows the measured latency.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

/// The upper bound of the congestion window, in concurrent writes.
const MAX_WINDOW: f64 = 64.0;
/// This many queued writes keep the API server busy and let etcd batch commits. Many more starve
/// its watches, which it then closes, including other controllers' watches.
const TARGET_SERVER_QUEUE_DEPTH: f64 = 16.0;
/// Even without queueing, the latency of a long network path is usually above its minimum.
const LATENCY_JITTER_FACTOR: f64 = 1.5;
/// The weight of one sample in the exponential moving average.
const SMOOTHING_FACTOR: f64 = 0.1;
const MIN_RETRY_AFTER: Duration = Duration::from_millis(50);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A limit applies if either value is set. The other then has Karmada's default.
#[derive(Clone, Copy, Debug, Default)]
pub struct RateLimit {
    pub qps: Option<f64>,
    pub burst: Option<u32>,
}

pub struct AdaptiveLimiter {
    /// 1/QPS, or zero without a QPS limit.
    request_interval: Duration,
    burst: u32,
    /// When the next request would be due if there were no burst allowance.
    next_request_time: Instant,
    paused_until: Instant,
    /// The congestion window: halved by a 429, and increased additively by other responses.
    window: f64,
    max_window: f64,
    /// The latency of a write that is not queued behind another.
    min_latency: Duration,
    /// How many writes the network and the server can carry without queueing.
    pipeline_capacity: f64,
    /// Each write in flight holds a clone, so failed and cancelled writes leave the count too.
    in_flight_token: Arc<()>,
}

pub struct InFlightWrite {
    start_time: Instant,
    /// The number of writes in flight at `start_time`, including this one.
    concurrency: usize,
    _token: Arc<()>,
}

impl AdaptiveLimiter {
    pub fn new(RateLimit { qps, burst }: RateLimit, now: Instant) -> Self {
        let qps = qps.or(burst.map(|_| 40.0)).filter(|qps| *qps > 0.0).unwrap_or(f64::INFINITY);
        // Under a QPS limit, a larger window only lets scheduling results go stale in the queue.
        let max_window = (qps / 4.0).clamp(1.0, MAX_WINDOW);
        Self {
            request_interval: Duration::from_secs_f64(qps.recip().min(3600.0)),
            burst: burst.unwrap_or(60),
            next_request_time: now,
            paused_until: now,
            window: max_window,
            max_window,
            min_latency: Duration::MAX,
            pipeline_capacity: 0.0,
            in_flight_token: Arc::default(),
        }
    }

    /// Reserves one request and returns its delay.
    pub fn reserve(&mut self, now: Instant) -> Duration {
        let earliest = now.max(self.paused_until);
        let due = self.next_request_time.max(earliest);
        self.next_request_time = due + self.request_interval;
        let burst_allowance = self.request_interval * self.burst.saturating_sub(1);
        (due - now).saturating_sub(burst_allowance).max(earliest - now)
    }

    pub fn max_in_flight_writes(&self) -> usize {
        let target = self.pipeline_capacity * LATENCY_JITTER_FACTOR + TARGET_SERVER_QUEUE_DEPTH;
        self.window.min(target) as usize
    }

    pub fn start_write(&self, now: Instant) -> InFlightWrite {
        let concurrency = Arc::strong_count(&self.in_flight_token);
        InFlightWrite { start_time: now, concurrency, _token: self.in_flight_token.clone() }
    }

    /// Records the latency of a successful write.
    pub fn finish_write(&mut self, write: InFlightWrite, now: Instant) {
        let (latency, concurrency) = (now - write.start_time, write.concurrency);
        // A write without concurrent writes resets the minimum, as the path may have become slower.
        self.min_latency = if concurrency == 1 { latency } else { self.min_latency.min(latency) };
        // Little's law: the throughput times the latency without queueing.
        let capacity = concurrency as f64 * self.min_latency.div_duration_f64(latency).min(1.0);
        self.pipeline_capacity += SMOOTHING_FACTOR * (capacity - self.pipeline_capacity);
    }

    /// Records a response other than 429.
    pub fn record_admitted(&mut self) {
        self.window = (self.window + self.window.recip()).min(self.max_window);
    }

    /// Records a 429. Further ones during the resulting pause do not halve the window again.
    pub fn record_throttled(&mut self, retry_after: Option<Duration>, now: Instant) {
        if now >= self.paused_until {
            self.window = (self.window / 2.0).max(1.0);
        }
        let delay = retry_after.unwrap_or(Duration::from_secs(1));
        let delay = delay.clamp(MIN_RETRY_AFTER, MAX_RETRY_AFTER);
        self.paused_until = self.paused_until.max(now + delay);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn requests_beyond_burst_are_delayed_to_qps() {
        let now = Instant::now();
        let mut limiter = AdaptiveLimiter::new(RateLimit { qps: Some(10.0), burst: Some(3) }, now);
        assert_eq!([now; 5].map(|now| limiter.reserve(now).as_millis()), [0, 0, 0, 100, 200]);
        let later = now + Duration::from_secs(60);
        assert_eq!([later; 4].map(|now| limiter.reserve(now).as_millis()), [0, 0, 0, 100]);
    }

    /// Saturates a server that needs 2 ms per write, and returns the resulting write limit.
    fn simulate_burst(limiter: &mut AdaptiveLimiter, round_trip_millis: u64) -> usize {
        let (now, mut in_flight) = (Instant::now(), VecDeque::new());
        for _ in 0..1000 {
            while in_flight.len() < limiter.max_in_flight_writes() {
                in_flight.push_back(limiter.start_write(now));
            }
            let write = in_flight.pop_front().unwrap();
            let latency_millis = (round_trip_millis + 2).max(2 * write.concurrency as u64);
            limiter.finish_write(write, now + Duration::from_millis(latency_millis));
        }
        limiter.max_in_flight_writes()
    }

    #[test]
    fn write_limit_follows_round_trip_time() {
        let mut limiter = AdaptiveLimiter::new(RateLimit::default(), Instant::now());
        assert_eq!(limiter.max_in_flight_writes(), 16);
        let limits = [1, 51, 501, 1].map(|millis| simulate_burst(&mut limiter, millis));
        assert_eq!(limits, [18, 55, 64, 18]);
    }

    #[test]
    fn concurrent_429s_pause_requests_and_halve_window_once() {
        let (now, retry_after) = (Instant::now(), Duration::from_secs(3));
        let mut limiter = AdaptiveLimiter::new(RateLimit::default(), now);
        simulate_burst(&mut limiter, 500);
        assert_eq!((limiter.reserve(now), limiter.max_in_flight_writes()), (Duration::ZERO, 64));
        (0..10).for_each(|_| limiter.record_throttled(Some(retry_after), now));
        assert_eq!((limiter.reserve(now), limiter.max_in_flight_writes()), (retry_after, 32));
        (0..2000).for_each(|_| limiter.record_admitted());
        assert_eq!(limiter.max_in_flight_writes(), 64);
    }
}
