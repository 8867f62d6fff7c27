//! The tokio runtime, timers and signals.

use std::time::Duration;

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::{Interval, MissedTickBehavior, interval},
};

/// Runs `future` on the calling thread. One thread is much faster than the API server, and needs
/// no synchronization between cores.
pub fn block_on(future: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(future);
    // A blocked DNS lookup must not delay the exit of a leader that has lost its Lease.
    runtime.shutdown_background();
    result
}

/// An interval that does not catch up on missed ticks.
pub fn new_ticker(period: Duration) -> Interval {
    let mut ticker = interval(period);
    ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticker
}

/// SIGTERM and SIGINT.
pub struct ShutdownSignal([Signal; 2]);

impl ShutdownSignal {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// Waits for either signal. Cancel-safe.
    pub async fn recv(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
