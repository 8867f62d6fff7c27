//! A cycle's result as data, and its message in the `Scheduled` condition.

mod assignment;
mod legacy_message;
mod schedule_result;
mod unschedulable;

pub use assignment::{Assignment, are_same_clusters};
pub use schedule_result::{ScheduleResult, SchedulerError};
pub use unschedulable::{CapacityShortfall, Unschedulable};
