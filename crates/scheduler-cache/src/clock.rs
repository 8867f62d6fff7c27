//! One reading of both clocks.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Timers use the monotonic clock; API objects carry wall-clock time.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub time: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), time: Timestamp::now() }
    }

    /// The monotonic deadline for `time`, at most an hour away because the clocks can drift apart.
    pub fn to_deadline(self, time: Timestamp) -> Instant {
        let delay = Duration::try_from(time.duration_since(self.time)).unwrap_or_default();
        self.instant + delay.min(Duration::from_hours(1))
    }
}
