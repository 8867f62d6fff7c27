//! `karmada-descheduler`, as a library so that another `main` can add plugins.
//!
//! `berth-descheduler-core` decides. This crate watches, keeps timers and writes. Invariants:
//! - A pass evaluates a clone of the `SchedulerCache`, while the informers update the original.
//! - Every patch tests the binding's uid and generation, so a concurrent edit is never overwritten.
//! - A restart loses only the `berth/rebalance-after` timers, which can only delay a move.

mod action;
mod controller;
mod evaluator;
mod event_loop;
mod executor;
mod flags;
mod limiter;
mod metrics;

use std::process::ExitCode;

use berth_engine::Plugins;

/// Runs the descheduler with the process's arguments. `plugins` should equal the scheduler's.
pub fn main(plugins: Plugins) -> ExitCode {
    let run = async |flags| controller::run(flags, plugins).await;
    berth_daemon::run_main(&[], |flags: &mut flags::DeschedulerFlags| &mut flags.common, run)
}
