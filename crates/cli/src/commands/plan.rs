//! `berth plan`.

use anyhow::{Result, ensure};
use berth_engine::Plugins;
use berth_simulator::{
    ClusterChange, NoBindingReason, Plan, ResourceUsage, ResultReason, WorkloadResult, text::*,
};
use itertools::Itertools;

use super::{
    formatting::*,
    input::{CommandContext, ScenarioArgs},
};
use crate::terminal::{Column::*, Style, Table, TerminalWriter};

const MAX_CLUSTER_ROWS: usize = 8;
const MAX_UNSELECTED_NAMES: usize = 6;

pub async fn run(args: &ScenarioArgs, plugins: Plugins, context: &CommandContext) -> Result<bool> {
    let removes_clusters = !args.without.is_empty();
    let hint = "specify files with -f, a workload such as deploy/web, or clusters with --without";
    ensure!(args.has_workloads_or_files() || removes_clusters, hint);
    let (snapshot, _) = args.load(true, context).await?;
    let has_work = !snapshot.is_empty() || removes_clusters;
    ensure!(has_work, "the files contain no object to schedule; add one with -f");
    // Removing a cluster affects all namespaces, so only an explicit -n narrows the output.
    let namespace = context.connection_args.namespace.as_deref().filter(|_| removes_clusters);
    let mut simulator = args.build_simulator(snapshot, plugins)?;
    simulator.progress = Box::new(context.terminal.progress.clone());
    let plan = Plan::new(simulator, namespace);
    context.terminal.print(&plan, |writer| write_plan(writer, &plan))?;
    Ok(plan.fits)
}

fn write_plan(writer: &mut TerminalWriter, plan: &Plan) {
    writer.write_line(if plan.fits { Style::Success } else { Style::Error }.apply(summarize(plan)));
    let shows_unchanged = writer.truncate(MAX_WORKLOAD_ROWS, &plan.workloads).1.is_empty();
    let (mut fitting, mut failing, mut unselected) = (Vec::new(), Vec::new(), Vec::new());
    for result in &plan.workloads {
        match &result.reason {
            _ if !result.fits => failing.push(result),
            // For example a Namespace, or a Secret that is propagated with its workload.
            ResultReason::NoBinding(NoBindingReason::NoPolicy { near_misses, .. })
                if near_misses.is_empty() =>
            {
                unselected.push(format_short_name(&result.resource))
            }
            _ if shows_unchanged || result.changes_clusters() => fitting.push(result),
            _ => {}
        }
    }
    for (results, heading) in [(&fitting, "CLUSTERS"), (&failing, "DOES NOT FIT")] {
        write_workloads(writer, results, heading, &|i, writer| format_result(results[i], writer));
    }
    if !unselected.is_empty() {
        let limit = writer.truncate(MAX_UNSELECTED_NAMES, &unselected).0.len();
        let names = join_truncated(limit, unselected);
        writer.write_paragraph(Style::Dim.apply(format!("No policy selects {names}.")));
    }
    write_cluster_changes(writer, &plan.clusters);
    writer.write_list("Warnings", Style::Warning, &plan.warnings);
    write_capacity_sources(writer, &plan.capacity_sources);
}

fn summarize(Plan { workloads, removed_clusters, .. }: &Plan) -> String {
    let count = |predicate: fn(&WorkloadResult) -> bool| {
        workloads.iter().filter(|result| result.fits && predicate(result)).count()
    };
    let counts = [
        (count(|r| r.changes_clusters() && r.before.is_empty()), "to schedule"),
        (count(|r| r.changes_clusters() && !r.before.is_empty()), "to change"),
        (count(|r| !r.changes_clusters() && r.is_scheduled()), "unchanged"),
        (count(|r| !r.is_scheduled()), "skipped"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts = counts.map(|(count, label)| format!("{count} {label}")).join(", ");
    let total = pluralize(workloads.len(), "workload");
    let summary = match (workloads.len() - count(|_| true), counts.is_empty()) {
        (0, true) => "nothing would change".into(),
        (0, false) => format!("everything fits: {counts}"),
        (1, true) => format!("{} does not fit", format_full_name(&workloads[0].resource)),
        (_, true) => format!("none of {total} fits"),
        (1, false) => format!("1 of {total} does not fit; {counts}"),
        (failing_count, false) => format!("{failing_count} of {total} do not fit; {counts}"),
    };
    format_summary(removed_clusters, summary)
}

fn write_cluster_changes(writer: &mut TerminalWriter, changes: &[ClusterChange]) {
    let mut table =
        Table::new([Left("CLUSTER"), Right("ADDED"), Right("REMOVED"), Left("REQUESTS")]);
    let format_usage = |ResourceUsage { resource, requested, available }: &ResourceUsage| {
        let style = if requested > available { Style::Error } else { Style::Success };
        let bar = style.apply(format_bar(*requested, *available));
        let [requested, available] = [requested, available].map(|n| format_quantity(resource, *n));
        bar.append(format!(" {requested} of {available} available {resource}"))
    };
    let (shown, omitted) = writer.truncate(MAX_CLUSTER_ROWS, changes);
    for change in shown {
        let [added, removed] = [change.added_replicas, change.removed_replicas]
            .map(|count| (count > 0).then_some(count).map_or_default(Into::into));
        let usage = change.dominant_resource.as_ref().map_or_default(format_usage);
        table.add_row([change.name.as_str().into(), added, removed, usage]);
    }
    writer.write_table(table);
    writer.write_omitted_count(omitted.len());
}
