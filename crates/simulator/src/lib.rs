//! Predicts and explains what Karmada's detector and berth's scheduler would do.
//!
//! An [`InputSnapshot`] goes into a [`Simulator`], and a [`Plan`], a [`Diff`] or an [`Explanation`]
//! comes out. Invariants:
//! - This crate does no I/O, and callers pass the time in.
//! - Reservations, queue order and write rules come from `berth-scheduler-cache`, and placements
//!   from the engine. None of them is restated here, so a prediction cannot drift from the scheduler.
//! - The serialized results are the `-o json` output of the `berth` command.

pub mod detector;
pub mod text;

mod capacity_sources;
mod diff;
mod explain;
mod field_error;
mod kind;
mod lint;
mod plan;
mod result;
mod scheduler;
mod simulator;
mod snapshot;
mod violations;
mod workload;

pub use capacity_sources::{CapacitySources, ReservationCoverage};
pub use diff::Diff;
pub use explain::{AffinityTermResult, ClusterEvaluation, Explanation, Feasibility};
pub use field_error::{FieldError, PathSegment, decode_value};
pub use kind::{ResourceKind, is_propagated};
pub use plan::{ClusterChange, Plan, ResourceUsage};
pub use result::{ReplicaChange, ResultReason, WorkloadResult};
pub use scheduler::SimulatorConfig;
pub use simulator::{ProgressObserver, Simulator};
pub use snapshot::{InputSnapshot, LiveState, ObjectSet};
pub use workload::{NoBindingReason, WorkloadRef, get_binding_name};
