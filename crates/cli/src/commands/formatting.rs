//! The text output that `explain`, `plan` and `diff` share.

use std::cmp::Reverse;

use berth_simulator::{
    CapacitySources, ReplicaChange, ReservationCoverage, WorkloadResult,
    text::{format_short_name, join_truncated, pluralize},
};

use crate::{
    api::MAX_QUICK_LIST_BINDINGS,
    terminal::{Column::*, Style, StyledText, Table, TerminalWriter},
};

pub const MAX_WORKLOAD_ROWS: usize = 20;
const MAX_CLUSTERS_PER_ROW: usize = 6;

/// Writes a table of workloads. `format_last` returns the last cell for an index into `results`.
pub fn write_workloads(
    writer: &mut TerminalWriter,
    results: &[&WorkloadResult],
    last_heading: &'static str,
    format_last: &dyn Fn(usize, &TerminalWriter) -> StyledText,
) {
    let has_namespaces = results.iter().any(|r| !["", "default"].contains(&&*r.resource.namespace));
    let has_priorities = results.iter().any(|result| result.priority != 0);
    let columns = [Right("PRIORITY"), Left("NAMESPACE"), Left("WORKLOAD"), Right("REPLICAS")];
    let mut table = Table::new(columns.into_iter().chain([Left(last_heading)]));
    let (shown, omitted) = writer.truncate(MAX_WORKLOAD_ROWS, results);
    for (index, result) in shown.iter().enumerate() {
        table.add_row([
            has_priorities.then_some(result.priority).map_or_default(Into::into),
            has_namespaces.then_some(&result.resource.namespace).map_or_default(Into::into),
            format_short_name(&result.resource).into(),
            result.replicas.map_or_default(Into::into),
            format_last(index, writer),
        ]);
    }
    writer.write_table(table);
    writer.write_omitted_count(omitted.len());
}

/// The workload's clusters, or why it is not scheduled.
pub fn format_result(result: &WorkloadResult, writer: &TerminalWriter) -> StyledText {
    let style = if result.fits { Style::Dim } else { Style::Error };
    if !result.is_scheduled() {
        return style.apply(result.format_failure());
    }
    let mut text = format_replica_changes(result, writer);
    if !result.overcommitted.is_empty() {
        text = text.append(style.apply(format!(" but {}", result.format_overcommitted())));
    }
    match result.short_message.as_str() {
        "" => text,
        violations => text.append(".").append(Style::Warning.apply(violations)),
    }
}

/// `c:1→0 a:4 b:2→3`: removed clusters first, then the largest. Of many, changed ones come first.
fn format_replica_changes(result: &WorkloadResult, writer: &TerminalWriter) -> StyledText {
    let mut changes = result.list_replica_changes();
    let has_many = changes.len() > MAX_CLUSTERS_PER_ROW;
    changes.sort_unstable_by_key(|&ReplicaChange { cluster, before, after }| {
        (has_many && before == after, after.is_some(), Reverse(after), cluster)
    });
    let format = |&ReplicaChange { cluster, before, after }: &ReplicaChange| {
        let (style, sign) =
            if after > before { (Style::Success, '+') } else { (Style::Warning, '-') };
        let is_change = before != after && !result.before.is_empty();
        let (before, after) = (before.unwrap_or(0), after.unwrap_or(0));
        match (result.replicas.is_some(), is_change) {
            (true, true) => style.apply(format!("{cluster}:{before}→{after}")),
            (true, false) => format!("{cluster}:{after}").into(),
            (false, true) => style.apply(format!("{sign}{cluster}")),
            (false, false) => cluster.into(),
        }
    };
    let (shown, omitted) = writer.truncate(MAX_CLUSTERS_PER_ROW, &changes);
    let suffix = (!omitted.is_empty()).then(|| format!("and {} more", omitted.len()).into());
    let words = shown.iter().map(format).chain(suffix);
    words.reduce(|text, word| text.append(" ").append(word)).unwrap_or_else(|| "none".into())
}

/// A bar of eight cells. Any `value` above zero fills one, and only `total` fills all.
pub fn format_bar(value: i64, total: i64) -> String {
    const CELL_COUNT: i128 = 8;
    let filled = match value {
        ..=0 => 0,
        _ if value >= total => CELL_COUNT,
        _ => (i128::from(value) * CELL_COUNT / i128::from(total)).max(1),
    };
    "■".repeat(filled as usize) + &"·".repeat((CELL_COUNT - filled) as usize)
}

pub fn write_capacity_sources(writer: &mut TerminalWriter, sources: &CapacitySources) {
    let clusters = pluralize(sources.cluster_count, "cluster");
    let origin = if sources.server.is_some() { "" } else { " in the files" };
    let mut text = format!("Capacity is from the resource summaries of {clusters}{origin}");
    if let count @ 1.. = sources.resource_model_count {
        text += &format!(", with resource models for {count}");
    }
    if let count @ 1.. = sources.estimator_report_count {
        text += &format!(", with estimator reports for {count}");
    }
    text += ".";
    if sources.server.is_some() && sources.estimator_report_count != sources.cluster_count {
        text += match sources.has_report_list_error {
            true => " Estimators were not called, and their reports could not be listed.",
            false => " Estimators were not called.",
        };
    }
    if !sources.unusable_reports.is_empty() {
        let names = join_truncated(3, &sources.unusable_reports);
        text += &format!(" Stale or invalid reports: {names}.");
    }
    if sources.reservations == ReservationCoverage::Skipped {
        text += &format!(
            " There are over {MAX_QUICK_LIST_BINDINGS} bindings, so capacity that others reserve is ignored; --reservations reads them all."
        );
    } else if sources.reservations == ReservationCoverage::Forbidden {
        text += " You may not list all bindings, so the others and their reservations are ignored.";
    }
    writer.write_paragraph(Style::Dim.apply(text));
}
