//! `berth diff`.

use anyhow::Result;
use berth_api::ScheduledReason;
use berth_engine::Plugins;
use berth_simulator::{Diff, ResultReason, WorkloadResult, text::pluralize};
use itertools::Itertools;

use super::{
    formatting::{format_result, write_capacity_sources, write_workloads},
    input::{CommandContext, InputArgs, require_all_bindings},
};
use crate::terminal::{Style, TerminalWriter};

pub async fn run(args: &InputArgs, plugins: Plugins, context: &CommandContext) -> Result<bool> {
    let (snapshot, _) = args.load(&[], true, context).await?;
    require_all_bindings(&snapshot, context)?;
    let mut simulator = args.build_simulator(snapshot, plugins)?;
    simulator.progress = Box::new(context.terminal.progress.clone());
    let diff = Diff::new(simulator, context.connection_args.namespace.as_deref());
    context.terminal.print(&diff, |writer| write_diff(writer, &diff))?;
    Ok(!diff.workloads.iter().any(|binding| binding.result.changes_clusters()))
}

fn write_diff(writer: &mut TerminalWriter, diff: &Diff) {
    let (moved, updated): (Vec<_>, Vec<_>) = (diff.workloads.iter().map(|binding| &binding.result))
        .filter(|result| !result.writes.is_empty())
        .partition(|result| result.changes_clusters());
    let violating = diff.workloads.iter().filter(|binding| !binding.violations.is_empty());
    let (violating, violations): (Vec<_>, Vec<_>) =
        violating.map(|binding| (&binding.result, &binding.violations)).unzip();

    let total = pluralize(diff.binding_count, "ResourceBinding");
    let summary = match (moved.len(), updated.len()) {
        (0, 0) => format!("none of {total}"),
        (0, updated) => format!("only the status or annotations of {updated} of {total}"),
        (moved, 0) => format!("the clusters of {moved} of {total}"),
        (moved, updated) => format!(
            "the clusters of {moved} of {total}, and only the status or annotations of {updated} more"
        ),
    };
    let style = if moved.is_empty() { Style::Success } else { Style::Warning };
    writer.write_line(style.apply(format!("Switching changes {summary}.")));
    if diff.ignored_binding_count > 0 {
        let ignored = pluralize(diff.ignored_binding_count, "other binding");
        writer.write_line(format!("The scheduler ignores {ignored}."));
    }
    if !violating.is_empty() {
        let verb = if violating.len() == 1 { "violates its" } else { "violate their" };
        let count = pluralize(violating.len(), "binding");
        writer.write_line(Style::Warning.apply(format!("{count} already {verb} policy.")));
    }

    write_workloads(writer, &moved, "NEW CLUSTERS", &|index, writer| {
        let trigger = Style::Dim.apply(format!(" ({})", moved[index].trigger));
        format_result(moved[index], writer).append(trigger)
    });
    write_workloads(writer, &updated, "UPDATED FIELDS", &|i, _| format_writes(updated[i]).into());
    let format_violations = |index: usize, _: &_| violations[index].join(" ").into();
    write_workloads(writer, &violating, "POLICY VIOLATIONS", &format_violations);
    if violating.iter().any(|result| !result.changes_clusters()) {
        writer.write_paragraph("Switching does not move a workload to fix a violation. To fix one, trigger a reschedule, for example with a WorkloadRebalancer.");
    }
    write_capacity_sources(writer, &diff.capacity_sources);
}

fn format_writes(result: &WorkloadResult) -> String {
    let fields = result.writes.iter().join(", ");
    match result.reason {
        ResultReason::Condition(reason) if reason != ScheduledReason::Success => {
            format!("{fields}: {}. {}", reason.as_str(), result.short_message)
        }
        _ => fields,
    }
}
