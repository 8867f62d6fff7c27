//! Cluster selection under spread constraints.
//!
//! A *topology* is one way to group clusters: by cluster, region, zone, provider or label. A
//! *selection* is valid if its group counts are within each topology's bounds and the replicas fit.
//! Karmada's `greedy` selection is tried first, so that results agree wherever it is valid.
//! Otherwise `search` finds a valid one, after relaxing the bounds if the cycle allows that.

mod backtracking;
mod dynamic_programming;
mod error;
mod greedy;
mod min_groups;
mod partial_selection;
mod problem;
mod request;
mod search;
mod selector;
mod violation;

pub use error::{GroupLimit, SelectionError};
pub use min_groups::enforce_min_groups;
pub use request::{RelaxationMode, RequiredReplicas, SelectionRequest};
pub use selector::select_clusters;
pub use violation::{SpreadViolation, find_violations};
