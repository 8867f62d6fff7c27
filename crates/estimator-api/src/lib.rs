//! Karmada's estimator gRPC protocol, with the transport and TLS of its client and server.
//!
//! The wire format is compatible with Karmada before and after v1.18. This crate neither computes
//! nor caches estimates.

mod convert;
mod tls;
mod transport;

pub use convert::{decode_components, pb};
pub use pb::{estimator_client::EstimatorClient as EstimatorStub, estimator_server::Estimator};
pub use tls::{ClientTls, ServerTls, TlsFiles};
pub use transport::{connect_lazy, serve};

/// The gRPC metadata key that identifies the workload in the estimator's log.
pub const OBJECT_METADATA_KEY: &str = "object";
pub const DEFAULT_PORT: u16 = 10352;
