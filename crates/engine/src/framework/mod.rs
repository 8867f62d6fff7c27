//! The extension points, and the data that plugins read and write.

mod candidate;
mod cycle;
mod filter_state;
mod plugin;

pub use candidate::Candidate;
pub use cycle::{Cycle, Estimates, SchedulingSnapshot};
pub use filter_state::{CurrentClusterPolicy, FilterState, Rejection, RejectionReason};
pub use plugin::{Assign, AssignmentProperties, Filter, PluginError, PluginResult, Plugins, Score};
