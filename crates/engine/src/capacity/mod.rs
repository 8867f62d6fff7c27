//! How many more replicas fit on a cluster.

mod cluster_capacity;
mod demand;
mod resource_models;

pub use cluster_capacity::{Availability, CapacityIncrease, ClusterCapacity, LimitingFactor};
pub use demand::Demand;
pub use resource_models::{FitCache, GradeInterner};
