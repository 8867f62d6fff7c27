//! Why one workload is scheduled where it is, or why it is not scheduled.

mod clusters;
mod descheduling;
mod explanation;
mod suggestions;
mod trace;

pub use clusters::{ClusterEvaluation, Feasibility};
pub use explanation::{AffinityTermResult, Explanation};
