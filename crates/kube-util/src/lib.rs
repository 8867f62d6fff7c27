//! Kubernetes client layers, kubeconfig loading, informers and preflight checks.
//!
//! - A write passes the [`Fence`] after the limiter's delay, immediately before it is sent.
//! - An error with a status code is the server's response. After any other error, except
//!   [`KubeErrorExt::is_not_leader`], the request may or may not have been applied.
//! - An [`Informer`] retries indefinitely and reports every deletion, also across a relist.

pub mod preflight;

mod backoff;
mod client;
mod error;
mod fence;
mod informer;
mod kubeconfig;
mod layers;
mod limiter;
mod partial_object;
mod service;
#[cfg(test)]
mod tests;

pub use backoff::Backoff;
pub use client::{ApiClient, VERSION};
pub use error::{KubeErrorExt, RequestError, root_cause, status_error};
pub use fence::Fence;
pub use informer::{Informer, InformerGroup, WatchEvent};
pub use kubeconfig::{load_daemon_config, load_kubeconfig};
pub use layers::RequestMetrics;
pub use limiter::RateLimit;
pub use partial_object::PartialObject;
