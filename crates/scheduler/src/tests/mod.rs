//! The core against a simulated API server, under any interleaving of events and faults.

mod binding;
mod churn;
mod deferral;
mod estimators;
mod messages;
mod metrics;
mod queueing;
mod simulation;

mod prelude {
    pub use std::time::Duration;

    pub use berth_fixtures::*;
    pub use serde_json::{Value, json};

    pub use super::simulation::*;
}
