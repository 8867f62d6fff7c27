use std::time::Duration;

/// Jitter only shortens a delay, so that `max` remains an upper bound.
const MAX_JITTER: f64 = 0.2;

/// Exponential backoff with jitter.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The delay after `failure_count` consecutive failures: `initial` after the first, doubling
    /// up to `max`, less up to 20% of jitter.
    pub fn delay(&self, failure_count: u32) -> Duration {
        let factor = 2_u32.saturating_pow(failure_count.saturating_sub(1));
        let delay = self.initial.saturating_mul(factor).min(self.max);
        delay.mul_f64(1.0 - MAX_JITTER * fastrand::f64())
    }
}
