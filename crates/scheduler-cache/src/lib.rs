//! The state that scheduling reads, and the update that it writes to a binding.
//!
//! The scheduler, the descheduler and the simulator share this crate, so they agree on
//! reservations, queue order and writes. It does no I/O, and callers pass the time in.

pub mod estimates;

mod cache;
mod clock;
mod deadline_queue;
mod flags;
mod patch;
mod update;

pub use cache::{QueueOrder, SchedulerCache};
pub use clock::Now;
pub use deadline_queue::DeadlineQueue;
pub use flags::EngineFlags;
pub use patch::BindingPatch;
pub use update::{BindingHistory, BindingUpdate};
