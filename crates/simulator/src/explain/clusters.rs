//! How each cluster was filtered, scored and assigned replicas.

use std::cmp::Reverse;

use berth_api::{Binding, Cluster, ClusterAffinity, Name};
use berth_engine::{ClusterSet, Fleet, LimitingFactor, Rejection, RejectionReason};
use foldhash::HashMap;
use serde::Serialize;

use super::trace::{TermTrace, TracedCycle};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterEvaluation {
    pub name: Name,
    pub current_replicas: u32,
    pub desired_replicas: u32,
    /// Whether the cluster is in `spec.clusters` after scheduling.
    pub is_selected: bool,
    #[serde(flatten)]
    pub feasibility: Feasibility,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Feasibility {
    Feasible {
        score: i64,
        #[serde(skip_serializing_if = "Option::is_none")]
        weight: Option<u64>,
        /// `None` if the resource runs no pods.
        available_replicas: Option<u32>,
        #[serde(skip_serializing_if = "String::is_empty")]
        limited_by: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        notes: Vec<String>,
    },
    /// `rejected_by` is the filter's name, or empty if the engine itself rejected the cluster.
    Rejected { rejected_by: &'static str, reason: String },
}

impl ClusterEvaluation {
    pub fn available_replicas(&self) -> Option<u32> {
        match self.feasibility {
            Feasibility::Feasible { available_replicas, .. } => available_replicas,
            Feasibility::Rejected { .. } => None,
        }
    }
}

/// Returns the selected clusters, then the other feasible ones, and then the rejected ones.
pub fn evaluate_clusters(trace: &TermTrace, cycle: TracedCycle) -> Vec<ClusterEvaluation> {
    let TracedCycle { binding, result, scheduler, .. } = cycle;
    let (fleet, demand) = (scheduler.fleet(), scheduler.get_demand(binding));
    let [before, after] = [&result.before, &result.clusters].map(|targets| {
        targets.iter().map(|target| (&target.name, target.replicas)).collect::<HashMap<_, _>>()
    });
    let to_row = |name: Name, feasibility| ClusterEvaluation {
        current_replicas: before.get(&name).copied().unwrap_or(0),
        desired_replicas: after.get(&name).copied().unwrap_or(0),
        is_selected: after.contains_key(&name),
        name,
        feasibility,
    };
    let has_weights = result.replicas.is_some()
        && scheduler.get_assignment_properties(binding).is_some_and(|p| p.uses_static_weights);
    let selected = fleet.set_of(trace.selected.iter().copied());

    let mut rows = Vec::new();
    for candidate in &trace.candidates {
        let (id, name) = (candidate.id, fleet.name(candidate.id));
        let availability = scheduler.availability(id, binding, &demand);
        let reserved = availability.without_reservations - availability.available_replicas;
        let is_unselected =
            !(selected.is_empty() || selected.contains(id) || after.contains_key(&name));
        let deprioritized = fleet.cluster(id).filter(|_| candidate.deprioritized);
        let notes = [
            (reserved > 0).then(|| format!("{reserved} more reserved")),
            (candidate.tier > 0).then(|| format!("overflow tier {}", candidate.tier)),
            deprioritized.map(|cluster| explain_deprioritized(cluster, binding)),
            is_unselected.then(|| "not selected".into()),
        ];
        let limited_by = match &availability.limiting_factor {
            LimitingFactor::None => "",
            LimitingFactor::Resource(name) => name,
            LimitingFactor::ResourceModels => "resource models",
            LimitingFactor::Estimator => "estimator report",
            LimitingFactor::NoResourceSummary => "no resource summary",
            LimitingFactor::DecodeError => "invalid Cluster object",
        };
        let has_limit = availability.limiting_factor != LimitingFactor::None;
        let feasibility = Feasibility::Feasible {
            score: candidate.score,
            weight: has_weights.then_some(candidate.weight),
            available_replicas: has_limit.then_some(availability.available_replicas),
            limited_by: limited_by.into(),
            notes: notes.into_iter().flatten().collect(),
        };
        rows.push(to_row(name, feasibility));
    }
    rows.sort_by_cached_key(|row| {
        let replicas = (row.desired_replicas, row.current_replicas, row.available_replicas());
        (Reverse((row.is_selected, replicas)), row.name.clone())
    });

    let affinity = match &trace.term {
        Some(term) => (term.tiers().count() == 1).then_some(&term.affinity),
        None => binding.spec.placement.as_ref().map(|raw| &raw.parsed.cluster_affinity),
    };
    let mut reject = |name, rejected_by, reason: &str| {
        rows.push(to_row(name, Feasibility::Rejected { rejected_by, reason: reason.into() }));
    };
    for Rejection { plugin, reason, clusters } in &trace.rejections {
        let by_reason = match (reason, affinity) {
            (RejectionReason::ClusterAffinity, Some(affinity)) => {
                split_by_mismatch(clusters.clone(), affinity, fleet)
            }
            _ => vec![(reason.to_string(), clusters.clone())],
        };
        for (reason, clusters) in by_reason {
            let mut names: Vec<_> = clusters.iter().map(|id| fleet.name(id)).collect();
            names.sort_by_cached_key(|name| (!before.contains_key(name), name.clone()));
            names.into_iter().for_each(|name| reject(name, plugin, &reason));
        }
    }
    for target in result.before.iter().filter(|target| fleet.id(&target.name).is_none()) {
        reject(target.name.clone(), "", "not in the fleet");
    }
    rows
}

/// Why `cluster` gets more replicas only as a last resort.
fn explain_deprioritized(cluster: &Cluster, binding: &Binding) -> String {
    let tolerations = binding.spec.placement.iter().flat_map(|raw| &raw.parsed.cluster_tolerations);
    let taint = cluster.spec.taints.iter().find(|taint| {
        taint.effect != "PreferNoSchedule" && !tolerations.clone().any(|t| t.tolerates(taint))
    });
    let cause = if let Some(taint) = taint {
        format!("tainted {}:{}", taint.key.trim_start_matches("cluster.karmada.io/"), taint.effect)
    } else if binding.unschedulable_clusters().iter().any(|(name, _)| name == cluster.name()) {
        "had unschedulable replicas".into()
    } else {
        "fails a filter".into()
    };
    format!("{cause}; keeps its current replicas")
}

/// Groups the `rejected` clusters by the first part of `affinity` that they do not match.
fn split_by_mismatch(
    mut rejected: ClusterSet,
    affinity: &ClusterAffinity,
    fleet: &Fleet,
) -> Vec<(String, ClusterSet)> {
    let mut groups = Vec::new();
    let mut split = |reason: String, part: ClusterAffinity| {
        let mismatching = rejected.difference(&fleet.find_matching(&part));
        rejected.difference_with(&mismatching);
        groups.push((reason, mismatching));
    };
    let ClusterAffinity { exclude, cluster_names, label_selector, field_selector } =
        affinity.clone();
    split("in exclude".into(), ClusterAffinity { exclude, ..Default::default() });
    split("not in clusterNames".into(), ClusterAffinity { cluster_names, ..Default::default() });
    for label in label_selector {
        let reason = format!("labels do not match {label}");
        split(reason, ClusterAffinity { label_selector: vec![label], ..Default::default() });
    }
    for field in field_selector {
        let reason = format!("fields do not match {field}");
        split(reason, ClusterAffinity { field_selector: vec![field], ..Default::default() });
    }
    groups
}
