//! Where workloads would be scheduled, and what that does to each cluster.

use std::{cmp::Reverse, collections::BTreeSet};

use berth_api::{Name, Resources};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use crate::{CapacitySources, Simulator, WorkloadResult, lint::lint_placement, text::*};

/// Each spelling suggestion scans the fleet, so linting stops at this many warnings.
const MAX_LINT_WARNINGS: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub fits: bool,
    #[serde(rename = "without", skip_serializing_if = "BTreeSet::is_empty")]
    pub removed_clusters: BTreeSet<Name>,
    /// In scheduling order.
    pub workloads: Vec<WorkloadResult>,
    /// The clusters whose replicas change, in descending order of utilization.
    pub clusters: Vec<ClusterChange>,
    pub warnings: Vec<String>,
    pub capacity_sources: CapacitySources,
}

/// The change on one cluster, summed over all workloads.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterChange {
    pub name: Name,
    pub added_replicas: i64,
    pub removed_replicas: i64,
    /// The resource of which the added replicas request the largest share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dominant_resource: Option<ResourceUsage>,
    #[serde(skip)]
    requests: Resources,
}

/// CPU is in millicores.
#[derive(Debug, Serialize)]
pub struct ResourceUsage {
    pub resource: Name,
    pub requested: i64,
    pub available: i64,
}

impl ResourceUsage {
    fn per_mille(&self) -> i128 {
        i128::from(self.requested) * 1000 / i128::from(self.available.max(1))
    }
}

impl Plan {
    /// With a `namespace`, workloads in other namespaces consume capacity but are not reported.
    pub fn new(mut simulator: Simulator, namespace: Option<&str>) -> Self {
        let warnings = collect_warnings(&simulator);
        let workloads: Vec<_> = (simulator.run(&mut |_, _| {}).into_iter())
            .map(|(_, result)| result)
            .filter(|result| namespace.is_none_or(|name| result.resource.namespace == name))
            .collect();
        Self {
            fits: workloads.iter().all(|result| result.fits),
            clusters: list_cluster_changes(&workloads, &simulator),
            capacity_sources: simulator.scheduler.count_capacity_sources(),
            removed_clusters: simulator.removed_clusters,
            workloads,
            warnings,
        }
    }
}

/// The input's warnings, and the lint warnings of each distinct placement.
fn collect_warnings(Simulator { scheduler, workloads, warnings, .. }: &Simulator) -> Vec<String> {
    let mut seen = HashSet::default();
    let lint_warnings = (workloads.iter())
        .filter(|workload| workload.is_shown && workload.no_binding_reason.is_none())
        .filter_map(|workload| scheduler.get_binding(workload.binding_index))
        .filter(|b| seen.insert((b.policy_ref(), b.spec.placement.as_ref().map(|p| &p.json))))
        .flat_map(|binding| {
            let policy = binding.policy_ref().map(ToString::to_string);
            let source = policy.unwrap_or_else(|| format_full_name(&binding.spec.resource));
            let warnings = lint_placement(binding, scheduler).into_iter();
            warnings.map(move |warning| format!("{source}: {warning}"))
        });
    warnings.iter().cloned().chain(lint_warnings.take(MAX_LINT_WARNINGS)).unique().collect()
}

fn list_cluster_changes(results: &[WorkloadResult], simulator: &Simulator) -> Vec<ClusterChange> {
    let before_removal = sum_by_cluster(simulator.results_before_removal.values());
    let mut changes = Vec::new();
    for (name, mut change) in sum_by_cluster(results.iter()) {
        let cluster = simulator.scheduler.fleet().get(name);
        if let Some(summary) = cluster.and_then(|c| c.status.resource_summary.as_ref()) {
            let usages = change.requests.iter().map(|(resource, requested)| {
                let used = before_removal.get(name).map_or(0, |sum| sum.requests.get(resource));
                let available = summary.available_resources.get(resource).saturating_sub(used);
                ResourceUsage { resource: resource.into(), requested, available: available.max(0) }
            });
            change.dominant_resource = usages.max_by_key(ResourceUsage::per_mille);
        }
        changes.push(ClusterChange { name: name.clone(), ..change });
    }
    changes.sort_by_cached_key(|ClusterChange { name, dominant_resource, .. }| {
        (Reverse(dominant_resource.as_ref().map(ResourceUsage::per_mille)), name.clone())
    });
    changes
}

fn sum_by_cluster<'a>(
    results: impl Iterator<Item = &'a WorkloadResult>,
) -> HashMap<&'a Name, ClusterChange> {
    let mut sums = HashMap::<_, ClusterChange>::default();
    for result in results.filter(|result| result.replicas.is_some()) {
        for change in result.list_replica_changes().iter().filter(|change| change.delta() != 0) {
            let sum = sums.entry(change.cluster).or_default();
            sum.added_replicas += change.delta().max(0);
            sum.removed_replicas -= change.delta().min(0);
            sum.requests.add(&result.unit_resources, change.delta().max(0));
        }
    }
    sums
}
