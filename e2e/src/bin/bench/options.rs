//! The benchmark's command line.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::{Parser, ValueEnum};

/// Measures berth and other schedulers, each on a new API server. Linux only.
#[derive(Parser)]
pub struct Options {
    /// Workloads to run; Karmada's scheduler can complete the first three [default: all]
    pub workloads: Vec<Workload>,

    /// Also measure this program, which must take karmada-scheduler's flags; repeatable
    #[arg(long = "scheduler", value_name = "PATH", value_parser = |path: &str| fs::canonicalize(path))]
    other_schedulers: Vec<PathBuf>,

    /// Multiplier for every workload's binding count
    #[arg(long, default_value_t = 1.0)]
    scale: f64,

    /// Seed of the generated clusters and bindings
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Workload {
    /// 400 new bindings, with default flags; the other workloads lift the client rate limit
    Defaults,
    /// 2,000 new bindings, and the floor: the time of their two patches each, without a scheduler
    Burst,
    /// Startup with one new binding behind 10,000 settled ones
    Restart,
    /// 2,000 new bindings of all placement kinds, with 0 and 50 ms added to each request
    Latency,
    /// 500 new bindings for each placement kind
    Kinds,
    /// 1,000 new bindings with healthy estimators, with 10% of them down, and with reports
    Estimators,
    /// Deletion of a cluster that has 5,000 bindings
    Loss,
    /// A cluster label change that reschedules 10,000 bindings
    Follow,
    /// 100,000 bindings on 1,000 clusters: startup, idle latency, CPU with 10,000 unschedulable
    Fleet,
    /// The descheduler and the berth command, with 1,000 and 10,000 bindings
    Tools,
}

impl Options {
    pub fn scale_count(&self, count: usize) -> usize {
        (count as f64 * self.scale).ceil() as usize
    }

    /// Prints `title`, and then the result of `measure` for each scheduler, berth first.
    pub fn compare_schedulers(
        &self,
        title: &str,
        measure: impl Fn(&Path) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        println!("{title}");
        println!("  {}  berth", measure(Path::new("karmada-scheduler"))?);
        for path in &self.other_schedulers {
            println!("  {}  {}", measure(path)?, path.display());
        }
        Ok(())
    }
}
