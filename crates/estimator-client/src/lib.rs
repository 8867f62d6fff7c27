//! The I/O of [`berth_scheduler_cache::estimates`]: gRPC calls to estimators, and their reports.
//!
//! - Every call completes, at the latest at `--scheduler-estimator-timeout`.
//! - Calls and the report informer make progress only in [`EstimatorClient::next_event`].
//! - Only state transitions are logged, not each failure.

mod circuit_breaker;
mod client;
mod connector;
mod error;
mod flags;
mod reports;
mod resolver;

pub use client::EstimatorClient;
pub use flags::EstimatorFlags;
