//! The table of clusters in `berth explain`. A large fleet is summarized to fit one screen.

use std::cmp::Reverse;

use berth_simulator::{
    ClusterEvaluation, Feasibility, WorkloadResult,
    text::{join_truncated, parenthesize, pluralize},
};
use itertools::Itertools;

use super::formatting::format_bar;
use crate::terminal::{Column::*, Style, StyledText, Table, TerminalWriter};

/// With more clusters than this, the other two limits apply.
const MAX_UNSUMMARIZED_CLUSTERS: usize = 12;
const MAX_FEASIBLE_ROWS: usize = 6;
const MAX_REJECTION_ROWS: usize = 4;

pub fn build_cluster_table(
    clusters: &[ClusterEvaluation],
    result: &WorkloadResult,
    writer: &TerminalWriter,
) -> Table {
    let is_feasible = |c: &ClusterEvaluation| matches!(c.feasibility, Feasibility::Feasible { .. });
    let (feasible, rejected) = clusters.split_at(clusters.partition_point(is_feasible));
    let shows_all = writer.truncate(MAX_UNSUMMARIZED_CLUSTERS, clusters).1.is_empty();
    let get_limit = |limit| if shows_all { usize::MAX } else { limit };
    let mut columns = vec![Left("CLUSTER")];
    if feasible.is_empty() {
        columns.push(Left("REJECTED BY"));
    } else {
        let desired = if result.replicas.is_some() { "DESIRED" } else { "SELECTED" };
        let has_limits = feasible.iter().any(|cluster| cluster.available_replicas().is_some());
        columns.extend(["SCORE", "WEIGHT", "AVAILABLE", "CURRENT", desired].map(Right));
        columns.extend([Left(""), Left(if has_limits { "LIMITED BY" } else { "NOTE" })]);
    }
    let mut table = Table::new(columns);

    let (shown, omitted) = writer.truncate(get_limit(MAX_FEASIBLE_ROWS), feasible);
    shown.chunks(1).for_each(|cluster| table.add_row(format_row(cluster, result)));
    if !omitted.is_empty() {
        let available = sum(omitted, |cluster| cluster.available_replicas().unwrap_or(0));
        let current = sum(omitted, |cluster| cluster.current_replicas);
        let desired = sum(omitted, |cluster| cluster.desired_replicas);
        let totals = match result.replicas {
            Some(_) => format!("{available} available, {current} current, {desired} desired"),
            None => format!("{} selected", sum(omitted, |cluster| cluster.is_selected.into())),
        };
        table.add_row([format!("{} more", omitted.len()), totals].map(|t| Style::Dim.apply(t)));
    }

    let groups = rejected.chunk_by(|a, b| !shows_all && a.feasibility == b.feasibility);
    let mut groups = groups.collect_vec();
    groups.sort_by_key(|group| Reverse((group[0].current_replicas > 0, group.len())));
    let (shown, omitted) = writer.truncate(get_limit(MAX_REJECTION_ROWS), &groups);
    shown.iter().for_each(|group| table.add_row(format_row(group, result)));
    if !omitted.is_empty() {
        let cluster_count: usize = omitted.iter().map(|group| group.len()).sum();
        let reasons = format!("rejected for {} other reasons", omitted.len());
        table.add_row([format!("{cluster_count} more"), reasons].map(|t| Style::Dim.apply(t)));
    }
    table
}

/// `group` is one feasible cluster, or several that were rejected for the same reason.
fn format_row(group: &[ClusterEvaluation], result: &WorkloadResult) -> Vec<StyledText> {
    let ClusterEvaluation { name, current_replicas, desired_replicas, is_selected, .. } = &group[0];
    match &group[0].feasibility {
        Feasibility::Feasible { score, weight, available_replicas, limited_by, notes } => {
            let style = match result.overcommitted.iter().any(|item| item.cluster == *name) {
                _ if *desired_replicas == 0 => Style::Dim,
                true => Style::Error,
                false => Style::Success,
            };
            let [current, desired, share_bar] = match result.replicas {
                Some(total) => {
                    let bar = style.apply(format_bar((*desired_replicas).into(), total.into()));
                    [current_replicas.into(), desired_replicas.into(), bar]
                }
                None => ["", if *is_selected { "yes" } else { "no" }, ""].map(Into::into),
            };
            let weight = weight.map_or_default(Into::into);
            let available = available_replicas.map_or_default(Into::into);
            let notes = format!("{limited_by}{}", parenthesize("", notes.join(", ")));
            let notes = notes.trim_start().into();
            vec![name.into(), score.into(), weight, available, current, desired, share_bar, notes]
        }
        Feasibility::Rejected { rejected_by, reason } => {
            let filter = if rejected_by.is_empty() { "rejected" } else { rejected_by };
            let mut text = Style::Error.apply(filter).append(format!(": {reason}"));
            if let count @ 1.. = sum(group, |cluster| cluster.current_replicas) {
                text = text.append(Style::Warning.apply(format!("; current replicas: {count}")));
            }
            if group.len() == 1 {
                return vec![name.into(), text];
            }
            let names = parenthesize("", join_truncated(1, group.iter().map(|c| &c.name)));
            vec![pluralize(group.len(), "cluster").into(), text.append(Style::Dim.apply(names))]
        }
    }
}

fn sum(clusters: &[ClusterEvaluation], get_count: fn(&ClusterEvaluation) -> u32) -> u64 {
    clusters.iter().map(|cluster| u64::from(get_count(cluster))).sum()
}
