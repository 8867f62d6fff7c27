//! `make bench`: measures the programs on a real API server. See docs/performance.md.

mod bursts;
mod observer;
mod options;
mod scale;
mod testbed;
mod tools;

use clap::{Parser, ValueEnum};

use crate::options::{Options, Workload};

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let workloads =
        if options.workloads.is_empty() { Workload::value_variants() } else { &options.workloads };
    workloads.iter().try_for_each(|workload| match workload {
        Workload::Defaults => bursts::run_defaults(&options),
        Workload::Burst => bursts::run_burst(&options),
        Workload::Restart => bursts::run_restart(&options),
        Workload::Latency => bursts::run_latency(&options),
        Workload::Kinds => bursts::run_kinds(&options),
        Workload::Estimators => bursts::run_estimators(&options),
        Workload::Loss => scale::run_cluster_loss(&options),
        Workload::Follow => scale::run_label_change(&options),
        Workload::Fleet => scale::run_large_fleet(&options),
        Workload::Tools => tools::run_tools(&options),
    })
}
