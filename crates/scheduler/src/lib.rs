//! `karmada-scheduler`, as a library so that another `main` can add plugins.
//!
//! - Only `controller` and `informers` do I/O. The rest is a state machine, tested by simulation.
//! - A binding has at most one cycle or bind operation in progress, and none on a standby.
//! - A result is never written to another generation than the one that it was computed for.

mod binder;
mod controller;
mod core;
mod event_handlers;
mod flags;
mod gauges;
mod informers;
mod message_limiter;
mod metrics;
mod queue;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use berth_engine::Plugins;

use crate::flags::{IGNORED_FLAGS, SchedulerFlags};

/// Runs the scheduler with these plugins and the process's command line.
pub fn main(plugins: Plugins) -> ExitCode {
    let run = async |flags| controller::run(flags, plugins).await;
    berth_daemon::run_main(&IGNORED_FLAGS, |flags: &mut SchedulerFlags| &mut flags.common, run)
}
