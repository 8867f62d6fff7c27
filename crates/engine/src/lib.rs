//! The scheduling algorithm: filter clusters, score them, select some, and assign replicas.
//!
//! - The engine does no I/O and has no clock. The same binding and [`SchedulingSnapshot`] give the
//!   same [`ScheduleResult`] in every program, whatever the order in which clusters were added.
//! - Scheduling mutates nothing, and a plugin's error or panic never changes `spec.clusters`.
//! - A plugin is called once for all clusters, never once per cluster.
//! - For a workload that is placed as sets of components, "replica" means one whole set.

pub mod framework;

mod algorithm;
mod apportion;
mod capacity;
mod fleet;
mod observer;
mod options;
mod reservation;
mod result;
mod spread;
mod tie_breaker;
mod tiers;
mod trigger;

pub use algorithm::Engine;
pub use apportion::{Party, apportion};
pub use capacity::{Availability, CapacityIncrease, Demand, LimitingFactor};
pub use fleet::*;
pub use framework::*;
pub use observer::{AffinityTermAttempt, Observer, ScheduleStep};
pub use options::EngineOptions;
pub use reservation::*;
pub use result::*;
pub use spread::{GroupLimit, RequiredReplicas, SelectionError, SpreadViolation};
pub use trigger::ScheduleTriggers;
