//! Requests to API servers.

mod connection;
mod discovery;
mod kubeconfig;
mod lease;
mod reader;

pub use connection::{ClusterConnection, has_status};
pub use discovery::KindResolver;
pub use kubeconfig::ConnectionArgs;
pub use lease::LeaseStatus;
pub use reader::{LiveReader, MAX_QUICK_LIST_BINDINGS, get_policy};
