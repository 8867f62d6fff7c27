//! The member clusters and their indexes.

mod affinity_groups;
mod cluster_set;
mod index;
mod store;

pub use affinity_groups::{AffinityGroup, AffinityGroupIndex};
pub use cluster_set::{ClusterId, ClusterSet};
pub use index::{ClusterIndex, ValueIndex};
pub use store::Fleet;
