//! Parses the command line and runs the subcommand, each of which has its own module.

mod cluster_table;
mod diff;
mod estimator;
mod explain;
mod formatting;
mod input;
mod plan;

use std::{env, io, path::Path, process::ExitCode};

use anyhow::Result;
use berth_engine::Plugins;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use self::{
    estimator::EstimatorCommand,
    explain::ExplainArgs,
    input::{CommandContext, InputArgs, ScenarioArgs},
};
use crate::{
    api::ConnectionArgs,
    terminal::{OutputArgs, Terminal, write_all},
};

/// Explain and predict where Karmada schedules workloads.
#[derive(Parser)]
#[command(name = "berth", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: BerthCommand,

    #[command(flatten)]
    connection: ConnectionArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Subcommand)]
enum BerthCommand {
    /// Explain why a workload is scheduled to its clusters, or why it is not scheduled
    #[command(after_help = "\
Examples:
  berth explain deploy/web -n shop
  berth explain deploy/web --replicas 40
  berth explain -f app.yaml -f policy.yaml")]
    Explain(ExplainArgs),

    /// Predict where workloads would be scheduled, or what would move if clusters were removed
    #[command(after_help = "\
Examples:
  berth plan -f app.yaml -f policy.yaml
  berth plan deploy/web --replicas 40
  berth plan --without region=eu

The exit status is 0 if everything fits, 1 if not, and 2 on an error.")]
    Plan(ScenarioArgs),

    /// Show what switching to berth's scheduler would change, and which bindings violate their policy
    #[command(after_help = "\
The exit status is 0 if no binding's clusters would change, 1 if any would, and 2 on an error.")]
    Diff(InputArgs),

    /// Install, remove and check the estimators of member clusters
    #[command(subcommand)]
    Estimator(Box<EstimatorCommand>),

    /// Print a shell completion script
    Completion { shell: Shell },
}

/// Runs the `berth` command. To predict a custom scheduler, pass the `plugins` that it is built with.
pub fn main(plugins: Plugins) -> ExitCode {
    let program = env::args_os().next().unwrap_or_default();
    let is_plugin = Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-berth");
    let command = Cli::command().bin_name(if is_plugin { "kubectl berth" } else { "berth" });
    let cli = Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
    let terminal = Terminal::new(cli.output, cli.connection.progress.clone());
    let context = CommandContext { connection_args: cli.connection, terminal };
    match run(cli.command, plugins, &context) {
        Ok(is_success) => ExitCode::from(u8::from(!is_success)),
        Err(error) => {
            context.terminal.print_error(&error);
            ExitCode::from(2)
        }
    }
}

/// Each subcommand returns false for a negative result, such as a workload that does not fit.
fn run(command: BerthCommand, plugins: Plugins, context: &CommandContext) -> Result<bool> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            BerthCommand::Explain(args) => args.run(plugins, context).await,
            BerthCommand::Plan(args) => plan::run(&args, plugins, context).await,
            BerthCommand::Diff(args) => diff::run(&args, plugins, context).await,
            BerthCommand::Estimator(command) => command.run(context).await,
            BerthCommand::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "berth", &mut script);
                write_all(io::stdout(), &script)?;
                Ok(true)
            }
        }
    });
    // A DNS lookup that hangs must not delay the exit beyond the request timeout.
    runtime.shutdown_background();
    result
}
