//! `berth explain`.

use anyhow::{Context, Result, ensure};
use berth_api::{Condition, ScheduledReason};
use berth_engine::Plugins;
use berth_simulator::{AffinityTermResult, Explanation, ResultReason};
use clap::Args;
use serde::Serialize;

use super::{
    cluster_table::build_cluster_table,
    formatting::write_capacity_sources,
    input::{CommandContext, ScenarioArgs},
};
use crate::{
    api::{LeaseStatus, get_policy},
    terminal::{Style, TerminalWriter},
};

const MAX_AFFINITY_TERMS: usize = 6;
const MAX_CONDITION_MESSAGE_BYTES: usize = 400;

#[derive(Args)]
pub struct ExplainArgs {
    /// Read all bindings, even if there are many, to account for the capacity that they reserve
    #[arg(long)]
    reservations: bool,

    /// The scheduler's leader election Lease
    #[arg(long, value_name = "NAMESPACE/NAME", default_value = "karmada-system/karmada-scheduler")]
    lease: String,

    #[command(flatten)]
    scenario: ScenarioArgs,
}

#[derive(Serialize)]
struct ExplainOutput {
    #[serde(flatten)]
    explanation: Explanation,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease: Option<LeaseStatus>,
}

impl ExplainArgs {
    pub async fn run(&self, plugins: Plugins, context: &CommandContext) -> Result<bool> {
        let Self { scenario, lease, reservations } = self;
        let has_input = scenario.has_workloads_or_files();
        ensure!(has_input, "specify a workload, as in `berth explain deploy/web`");
        let (namespace, name) = lease.split_once('/').context("--lease must be NAMESPACE/NAME")?;
        let (mut snapshot, connection) = scenario.load(*reservations, context).await?;
        let missing_policy = snapshot.select_single_workload()?;
        if let Some((policy, connection)) = missing_policy.zip(connection.as_ref()) {
            snapshot.state.objects.policies.extend(get_policy(connection, &policy).await);
        }
        let mut simulator = scenario.build_simulator(snapshot, plugins)?;
        simulator.progress = Box::new(context.terminal.progress.clone());
        let explanation = Explanation::new(simulator)?;
        let lease = match connection.filter(|_| explanation.is_live) {
            Some(connection) => LeaseStatus::get(&connection, namespace, name).await,
            None => None,
        };
        let output = ExplainOutput { explanation, lease };
        context.terminal.print(&output, |writer| write_explanation(writer, &output))?;
        Ok(true)
    }
}

fn write_explanation(writer: &mut TerminalWriter, output: &ExplainOutput) {
    let (explanation, result) = (&output.explanation, &output.explanation.result);
    if let ResultReason::Condition(reason) = result.reason {
        let style = if result.fits { Style::Success } else { Style::Error };
        writer.write_line(style.apply(&explanation.summary));
        for text in list_scheduler_warnings(output, reason) {
            writer.write_line(Style::Warning.apply(text));
        }
    } else {
        writer.write_line(Style::Warning.apply(&explanation.summary));
    }
    let policy = result.policy.as_ref().map_or_default(ToString::to_string);
    writer.write_blank_line();
    for (label, text) in [("Policy", &policy), ("Workload", &explanation.demand)] {
        if !text.is_empty() {
            writer.write_indented(Style::Dim.apply(format!("{label:10}")), text.into());
        }
    }
    writer.write_table(build_cluster_table(&explanation.fleet, result, writer));
    write_affinity_terms(writer, explanation);
    writer.write_list("Warnings", Style::Warning, &explanation.warnings);
    writer.write_list("To make it fit", Style::Success, &explanation.suggestions);
    writer.write_list("Notes", Style::Plain, &explanation.notes);
    if !explanation.fleet.is_empty() {
        write_capacity_sources(writer, &explanation.capacity_sources);
    }
}

/// Warns if the real scheduler is not running, or disagrees with the `simulated` reason.
fn list_scheduler_warnings(output: &ExplainOutput, simulated: ScheduledReason) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(LeaseStatus { name, holder: None, renewed_at }) = &output.lease {
        let renewal = renewed_at.map_or_default(|time| format!(", last renewed at {time:.0}"));
        warnings.push(format!("No scheduler holds the Lease {name}{renewal}. Nothing is scheduled, unless a scheduler runs without leader election."));
    }
    // The scheduler may know of a quota, an estimate or a reservation that the simulation does not.
    if let Some(Condition { status, reason, message, .. }) = &output.explanation.condition
        && status != "True"
        && reason != simulated.as_str()
    {
        let message = &message[..message.floor_char_boundary(MAX_CONDITION_MESSAGE_BYTES)];
        warnings.push(format!("The scheduler last reported {reason}: {message}"));
    }
    warnings
}

fn write_affinity_terms(writer: &mut TerminalWriter, explanation: &Explanation) {
    let Explanation { affinity_terms, fleet_affinity_name, .. } = explanation;
    if affinity_terms.len() < 2 {
        return;
    }
    let heading = format!("Affinity terms (the table above is for {fleet_affinity_name})");
    writer.write_paragraph(Style::Bold.apply(heading));
    let (shown, omitted) = writer.truncate(MAX_AFFINITY_TERMS, affinity_terms);
    for AffinityTermResult { name, reason, message } in shown {
        let bullet = match reason {
            Some(ResultReason::Condition(ScheduledReason::Success)) => Style::Success.apply("  ✓ "),
            Some(_) => Style::Error.apply("  ✗ "),
            None => Style::Dim.apply("  · "),
        };
        writer.write_indented(bullet, format!("{name}: {message}").into());
    }
    writer.write_omitted_count(omitted.len());
}
