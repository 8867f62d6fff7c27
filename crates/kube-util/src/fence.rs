//! The fence that stops a former leader's writes.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Open while the local clock proves that this process holds the Lease; initially closed. It is a
/// deadline, not a flag, so it also closes while the process is suspended.
#[derive(Clone, Debug, Default)]
pub struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    pub fn is_open(&self) -> bool {
        !self.remaining().is_zero()
    }

    /// The time until the fence closes.
    pub fn remaining(&self) -> Duration {
        self.0.lock().map_or_default(|deadline| deadline.duration_since(Instant::now()))
    }

    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    pub fn close(&self) {
        self.open_until(Instant::now());
    }
}
