//! Node-level replica estimation for a member cluster.
//!
//! - The estimator serves gRPC from a [`MemberSnapshot`] and publishes the same snapshot as its
//!   [`report`], so both give the same result for an [`EstimateRequest`].
//! - Every report format that a release has written stays decodable.
//! - This crate does no I/O and reads no clock.

pub mod report;

mod count;
mod node_index;
mod node_set;
mod quota;
mod request;
mod snapshot;
mod unschedulable_pods;

pub use self::{count::*, node_set::*, quota::*, request::*, snapshot::*, unschedulable_pods::*};
