//! Estimators' results, cached so that a scheduling cycle never blocks on a call.
//!
//! A cycle runs on the cached estimates. If it missed one that an estimator can provide, its result
//! is discarded, the calls are queued, and it runs again once they have all completed. Other
//! bindings are scheduled in the meantime.

mod cache;
mod cycle;
mod messages;
mod store;

pub use cache::{CallPolicy, EstimateCache};
pub use cycle::CycleEstimates;
pub use messages::{EstimateChange, EstimatorCall, EstimatorEvent};
