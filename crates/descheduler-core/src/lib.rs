//! Decides which bindings to deschedule or rebalance, and why others are skipped.
//!
//! The descheduler acts on these decisions, and `berth explain` prints them. Invariants:
//! - This crate does no I/O and reads no clock.
//! - A change is proposed only after the engine has simulated the scheduler's response to it.
//! - The state of a move is stored on its binding, so a restart neither repeats nor abandons it.

mod context;
mod progress;
mod rebalance;
mod skip_reason;
mod unschedulable;
mod violation;

pub use context::{DeschedulingContext, is_eligible};
pub use progress::*;
pub use rebalance::{DEFAULT_REBALANCE_COOL_DOWN, Rebalance, check_cool_down};
pub use skip_reason::{SkipReason, SkipResult};
pub use unschedulable::*;
pub use violation::Violation;
