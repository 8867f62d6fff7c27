//! Flags, logging, metrics, probes, leader election and events for the daemons.
//!
//! - This crate has no knowledge of scheduling or of bindings.
//! - A [`Controller`] writes only while it holds the Lease; losing the Lease ends the process.
//! - An invalid configuration is reported as one line, before the first log line.

pub mod metrics;

mod args;
mod bind_address;
mod controller;
mod election;
mod events;
mod flags;
mod logging;
mod probes;
mod process;
mod runtime;

pub use args::parse_args;
pub use bind_address::BindAddress;
pub use controller::*;
pub use events::{EventRecorder, EventType};
pub use flags::{CommonFlags, LeaderElectionFlags};
pub use probes::ProbeState;
pub use process::{Daemon, run_main};
pub use runtime::{ShutdownSignal, new_ticker};
