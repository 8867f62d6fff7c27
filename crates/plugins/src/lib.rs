//! The built-in plugins, and the registry from which `--plugins` selects.
//!
//! They use only the engine's public API, so a custom plugin can do whatever they do.

mod assign {
    pub mod capacity_aware;
    pub mod duplicated;
    pub mod static_weight;
}
mod filter {
    pub mod api_enablement;
    pub mod cluster_affinity;
    pub mod cluster_eviction;
    pub mod spread_constraint;
    pub mod taint_toleration;
    pub mod workload_affinity;
}
mod score {
    pub mod cluster_locality;
}
mod registry;

pub use filter::taint_toleration::TaintToleration;
pub use registry::{UnknownPluginError, build_engine, built_in};
