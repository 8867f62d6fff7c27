//! The flags that `explain`, `plan` and `diff` share, and how they become a simulator.

use anyhow::{Context, Result, ensure};
use berth_api::feature_gates::{FeatureGateSetting, FeatureGates};
use berth_engine::Plugins;
use berth_scheduler_cache::{EngineFlags, Now};
use berth_simulator::{InputSnapshot, LiveState, ReservationCoverage, Simulator, SimulatorConfig};
use clap::{Args, value_parser};

use crate::{
    api::{ClusterConnection, ConnectionArgs, KindResolver, LiveReader},
    manifests::FileArgs,
    terminal::Terminal,
};

/// What the global flags provide to every subcommand.
pub struct CommandContext {
    pub connection_args: ConnectionArgs,
    pub terminal: Terminal,
}

/// The connection is `None` if the clusters came from files.
type LoadedInput = (InputSnapshot, Option<ClusterConnection>);

#[derive(Args)]
pub struct ScenarioArgs {
    /// A workload, as in deploy/web or `deploy web`, or the name of a binding
    #[arg(value_name = "WORKLOAD")]
    pub workloads: Vec<String>,

    /// Simulate the workload with this many replicas
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=i64::from(i32::MAX)))]
    replicas: Option<u32>,

    /// Simulate removing these clusters: by name, by a field as in region=eu, or by label
    #[arg(long, value_name = "CLUSTERS", value_delimiter = ',')]
    pub without: Vec<String>,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Args)]
pub struct InputArgs {
    #[command(flatten)]
    files: FileArgs,

    /// Search all namespaces
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    #[command(flatten)]
    scheduler: SchedulerArgs,
}

// The scheduler's flags that affect results. The API server does not know them.
#[derive(Args)]
#[command(next_help_heading = "Scheduler settings (must match your scheduler's flags)")]
struct SchedulerArgs {
    /// Simulate the scheduler for bindings with this spec.schedulerName
    #[arg(long, value_name = "NAME", default_value = "default-scheduler")]
    scheduler_name: String,

    /// Feature gates, as Name=true or Name=false
    #[arg(long, value_name = "GATES", value_delimiter = ',')]
    feature_gates: Vec<FeatureGateSetting>,

    #[command(flatten)]
    engine: EngineFlags,
}

impl ScenarioArgs {
    pub fn has_workloads_or_files(&self) -> bool {
        !(self.workloads.is_empty() && self.input.files.paths.is_empty())
    }

    pub async fn load(&self, reads_all: bool, context: &CommandContext) -> Result<LoadedInput> {
        let reads_all = reads_all || !self.without.is_empty();
        let (mut snapshot, server) = self.input.load(&self.workloads, reads_all, context).await?;
        if self.workloads.is_empty() && !self.without.is_empty() {
            require_all_bindings(&snapshot, context)?;
        }
        if let Some(replicas) = self.replicas {
            snapshot.scale(replicas).context("--replicas")?;
        }
        Ok((snapshot, server))
    }

    /// Applies `--without` to a simulator for `snapshot`.
    pub fn build_simulator(&self, snapshot: InputSnapshot, plugins: Plugins) -> Result<Simulator> {
        let mut simulator = self.input.build_simulator(snapshot, plugins)?;
        for selector in &self.without {
            simulator.remove_clusters(selector).context("--without")?;
        }
        Ok(simulator)
    }
}

impl InputArgs {
    /// Reads the files, and then the server unless the files contain a Cluster.
    pub async fn load(
        &self,
        workloads: &[String],
        reads_all_bindings: bool,
        CommandContext { connection_args, terminal }: &CommandContext,
    ) -> Result<LoadedInput> {
        let default_namespace = &connection_args.get_default_namespace().await;
        terminal.progress.start_spinner("Reading files");
        let mut files = self.files.load(default_namespace)?;
        terminal.progress.start_spinner("Reading from the server");
        let mut connection = None;
        if files.clusters.is_empty() {
            let result = connection_args.connect().await;
            connection = Some(match self.files.paths.is_empty() {
                true => result?,
                false => result.context("the files contain no Cluster, so a server is required")?,
            });
        }
        let mut kinds = KindResolver::new(&files.kinds, connection.as_ref());
        kinds.resolve_files(&mut files, default_namespace).await?;
        let namespace = if self.all_namespaces { "" } else { default_namespace };
        let named = &kinds.parse_names(workloads, namespace).await?;
        let mut state = LiveState::default();
        if let Some(connection) = &connection {
            let full_list_fallback = reads_all_bindings.then_some(default_namespace.as_str());
            let reader = LiveReader { connection, files: &files, named, full_list_fallback };
            state = reader.read(&mut kinds).await?;
        }
        let gates = FeatureGates::new(&self.scheduler.feature_gates);
        Ok((InputSnapshot::new(state, files, named, gates)?, connection))
    }

    pub fn build_simulator(&self, snapshot: InputSnapshot, plugins: Plugins) -> Result<Simulator> {
        let gates = FeatureGates::new(&self.scheduler.feature_gates);
        let engine = self.scheduler.engine.build_engine(plugins, gates)?;
        let scheduler_name = self.scheduler.scheduler_name.clone();
        Ok(Simulator::new(snapshot, SimulatorConfig { engine, scheduler_name, gates }, Now::read()))
    }
}

/// A result for some of the bindings must not be mistaken for a result for the whole fleet.
pub fn require_all_bindings(snapshot: &InputSnapshot, context: &CommandContext) -> Result<()> {
    let is_complete = snapshot.state.sources.reservations == ReservationCoverage::Complete;
    ensure!(
        is_complete || context.connection_args.namespace.is_some(),
        "you may not list the bindings of all namespaces; pass -n to check one namespace"
    );
    Ok(())
}
