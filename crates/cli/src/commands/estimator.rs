//! `berth estimator`.

use anyhow::Result;
use berth_simulator::{ProgressObserver, text::pluralize};
use clap::Subcommand;
use futures::future::try_join_all;
use serde::Serialize;

use super::input::CommandContext;
use crate::{
    install::*,
    terminal::{Column::Left, Style, StyledText, Table, Terminal},
};

#[derive(Subcommand)]
pub enum EstimatorCommand {
    /// Install or update estimators: on the host cluster for a Push member, inside a Pull member
    #[command(after_help = "\
Examples:
  berth estimator enable member1 --image example.com/berth:v0.1.0 --dry-run
  berth estimator enable --all --image example.com/berth:v0.1.0 --member-kubeconfig members.config

The exit status is 0 if all are ready, 1 if one is not ready within --timeout, and 2 on an error.")]
    Enable {
        #[command(flatten)]
        targets: TargetArgs,
        #[command(flatten)]
        install: InstallArgs,
    },

    /// Remove estimators and their credentials
    Disable {
        #[command(flatten)]
        targets: TargetArgs,
        /// Do not delete the objects on the member itself; for a member that is unreachable
        #[arg(long)]
        skip_member: bool,
    },

    /// Show the state of each cluster's estimator, and the next step if it is not ready
    #[command(after_help = "The exit status is 0 if all are ready, 1 if not, and 2 on an error.")]
    Status {
        /// Clusters, by their names in Karmada [default: all]
        #[arg(value_name = "CLUSTER")]
        clusters: Vec<String>,
        #[command(flatten)]
        host: HostArgs,
    },
}

impl EstimatorCommand {
    pub async fn run(self, context: &CommandContext) -> Result<bool> {
        context.terminal.progress.start_spinner("Checking the servers");
        match self {
            Self::Enable { targets, install } => targets.enable(install, context).await,
            Self::Disable { targets, skip_member } => targets.disable(skip_member, context).await,
            Self::Status { clusters, host } => show_status(&clusters, &host, context).await,
        }
    }
}

impl TargetArgs {
    async fn enable(&self, mut args: InstallArgs, context: &CommandContext) -> Result<bool> {
        let CommandContext { connection_args, terminal } = context;
        let progress = &terminal.progress;
        let installers = EstimatorInstaller::connect_all(self, false, connection_args).await?;
        let host = installers.first().and_then(|installer| installer.host.as_deref());
        if let Some(host) = host.filter(|_| !args.no_tls) {
            args.tls_volume = Some(find_tls_volume(host, args.tls_secret.as_deref()).await?);
        }
        let plans = installers.iter().map(|installer| installer.plan_install(&args));
        let objects = collect_all(plans).await?.concat();
        let mut warnings = Vec::from_iter(check_scheduler_flags(host).await);
        for installer in &installers {
            warnings.extend(installer.check_endpoint(&args)?);
        }
        if self.dry_run {
            return ChangeOutput { objects, warnings }.print("Would apply", terminal);
        }

        progress.start_spinner("Installing");
        collect_all(installers.iter().map(|installer| installer.install(&args))).await?;
        progress.start_step("Waiting for the estimators", installers.len());
        let rollouts = installers.iter().map(async |installer| {
            installer.wait_for_rollout(args.timeout).await.inspect(|_| progress.advance(1))
        });
        let clusters = try_join_all(rollouts).await?;
        Ok(StatusOutput { clusters, warnings }.print(terminal)? || args.timeout.is_zero())
    }

    async fn disable(&self, skip_member: bool, context: &CommandContext) -> Result<bool> {
        let CommandContext { connection_args, terminal } = context;
        let installers =
            EstimatorInstaller::connect_all(self, skip_member, connection_args).await?;
        let plans = collect_all(installers.iter().map(EstimatorInstaller::plan_removal)).await?;
        terminal.progress.start_spinner("Removing");
        for (installer, objects) in installers.iter().zip(&plans).filter(|_| !self.dry_run) {
            installer.delete_all(objects).await?;
        }
        let verb = if self.dry_run { "Would remove" } else { "Removed" };
        ChangeOutput { objects: plans.concat(), warnings: Vec::new() }.print(verb, terminal)
    }
}

async fn show_status(names: &[String], args: &HostArgs, context: &CommandContext) -> Result<bool> {
    let (karmada, clusters) = connect_karmada(&context.connection_args, names).await?;
    let host = connect_host(&context.connection_args, args).await?;
    let statuses = clusters.iter().map(|c| get_estimator_status(c, &karmada, host.as_ref()));
    let clusters = try_join_all(statuses).await?;
    let warnings = Vec::from_iter(check_scheduler_flags(host.as_ref()).await);
    StatusOutput { clusters, warnings }.print(&context.terminal)
}

#[derive(Serialize)]
struct ChangeOutput {
    objects: Vec<ManagedObject>,
    warnings: Vec<String>,
}

impl ChangeOutput {
    fn print(&self, verb: &str, terminal: &Terminal) -> Result<bool> {
        let mut table = Table::new(["CLUSTER", "SERVER", "KIND", "NAMESPACE", "NAME"].map(Left));
        for object in &self.objects {
            let (server, kind) = (&object.server.to_string(), &object.resource.kind);
            let cells = [&object.cluster, server, kind, object.namespace(), object.name()];
            table.add_row(cells.map(StyledText::from));
        }
        terminal.print(self, |writer| {
            writer.write_line(format!("{verb} {}.", pluralize(self.objects.len(), "object")));
            writer.write_table(table);
            writer.write_list("Warnings", Style::Warning, &self.warnings);
        })?;
        Ok(true)
    }
}

#[derive(Serialize)]
struct StatusOutput {
    clusters: Vec<EstimatorStatus>,
    warnings: Vec<String>,
}

impl StatusOutput {
    /// Returns whether all estimators are ready.
    fn print(&self, terminal: &Terminal) -> Result<bool> {
        let mut table = Table::new(["CLUSTER", "MODE", "STATE", "DETAIL", "NEXT STEP"].map(Left));
        for EstimatorStatus { cluster, mode, state, detail, next_step } in &self.clusters {
            let style = match state {
                InstallState::Ready => Style::Success,
                InstallState::StaleReport | InstallState::InvalidReport => Style::Error,
                _ => Style::Warning,
            };
            let (mode, state) = (format!("{mode:?}"), style.apply(format!("{state:?}")));
            table.add_row([cluster.into(), mode.into(), state, detail.into(), next_step.into()]);
        }
        terminal.print(self, |writer| {
            match self.clusters.is_empty() {
                true => writer.write_line("No cluster is registered."),
                false => writer.write_table(table),
            }
            writer.write_list("Warnings", Style::Warning, &self.warnings);
        })?;
        Ok(self.clusters.iter().all(|status| status.state == InstallState::Ready))
    }
}
