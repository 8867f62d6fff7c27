//! The JSON schema of report format 1. Fields may be added; any other change needs a new format.

use std::{collections::BTreeMap, iter};

use berth_api::{Name, Resources, Taint};
use serde::{Deserialize, Serialize};

use crate::{
    MemberSnapshot, NodeSet, Quotas, UnschedulablePods, WorkloadKey,
    node_index::{NodeIndex, NodeIndexes},
};

#[derive(Deserialize, Serialize)]
pub(super) struct ReportV1 {
    /// Sorted node names. The other fields refer to nodes by index into this list.
    nodes: Vec<Name>,
    /// For each resource, the available amount on every node.
    #[serde(rename = "free")]
    available: BTreeMap<Name, Vec<i64>>,
    labels: BTreeMap<Name, BTreeMap<Name, IndexDeltas>>,
    taints: Vec<TaintEntry>,
    quotas: Quotas,
    #[serde(rename = "stuck")]
    unschedulable: Vec<UnschedulableEntry>,
}

#[derive(Deserialize, Serialize)]
struct TaintEntry {
    key: Name,
    value: Name,
    effect: Name,
    nodes: IndexDeltas,
}

#[derive(Deserialize, Serialize)]
struct UnschedulableEntry {
    workload: WorkloadKey,
    since: Vec<i64>,
}

/// Delta-encoded node indexes. Deltas repeat, so they compress well.
#[derive(Deserialize, Serialize)]
struct IndexDeltas(Vec<u32>);

impl IndexDeltas {
    fn encode(indexes: &NodeIndexes) -> Self {
        let previous = iter::once(&0).chain(indexes);
        Self(indexes.iter().zip(previous).map(|(index, previous)| index - previous).collect())
    }

    fn decode(mut self, node_count: usize) -> Result<NodeIndexes, &'static str> {
        let mut index = 0_u32;
        for delta in &mut self.0 {
            index = index.saturating_add(*delta);
            *delta = index;
        }
        let is_in_range = self.0.is_empty() || (index as usize) < node_count;
        is_in_range.then_some(self.0).ok_or("a label or taint has a node index out of range")
    }
}

impl From<&MemberSnapshot> for ReportV1 {
    fn from(MemberSnapshot { nodes, quotas, unschedulable_pods }: &MemberSnapshot) -> Self {
        let mut available = BTreeMap::<_, Vec<_>>::new();
        for (index, resources) in nodes.available.iter().enumerate() {
            for (name, amount) in resources.iter() {
                available.entry(name).or_insert_with(|| vec![0; nodes.len()])[index] = amount;
            }
        }
        let labels = nodes.index.labels.iter().map(|(key, values)| {
            let deltas = values.values().map(IndexDeltas::encode);
            (key.clone(), values.keys().cloned().zip(deltas).collect())
        });
        let taints = nodes.index.taints.iter().map(|(taint, indexes)| {
            let Taint { key, value, effect } = taint.clone();
            TaintEntry { key, value, effect, nodes: IndexDeltas::encode(indexes) }
        });
        let to_entry = |(workload, since)| UnschedulableEntry { workload, since };
        Self {
            nodes: nodes.index.names.clone(),
            available: available.into_iter().map(|(name, row)| (name.into(), row)).collect(),
            labels: labels.collect(),
            taints: taints.collect(),
            quotas: quotas.clone(),
            unschedulable: unschedulable_pods.0.clone().into_iter().map(to_entry).collect(),
        }
    }
}

impl TryFrom<ReportV1> for MemberSnapshot {
    type Error = &'static str;

    fn try_from(report: ReportV1) -> Result<Self, Self::Error> {
        let count = report.nodes.len();
        if !report.nodes.is_sorted_by(|a, b| a < b) {
            return Err("node names are not sorted and unique");
        }
        let mut available = vec![Resources::default(); count];
        for (name, amounts) in &report.available {
            if amounts.len() != count {
                return Err("a resource does not have one amount per node");
            }
            available.iter_mut().zip(amounts).for_each(|(node, amount)| node.set(name, *amount));
        }
        let mut index = NodeIndex { names: report.nodes, ..NodeIndex::default() };
        for (key, values) in report.labels {
            let values = values.into_iter().map(|(value, nodes)| Ok((value, nodes.decode(count)?)));
            index.labels.insert(key, values.collect::<Result<_, Self::Error>>()?);
        }
        for TaintEntry { key, value, effect, nodes } in report.taints {
            index.taints.insert(Taint { key, value, effect }, nodes.decode(count)?);
        }
        let pods = report.unschedulable.into_iter().map(|entry| (entry.workload, entry.since));
        Ok(Self {
            nodes: NodeSet { index: index.into(), available },
            quotas: report.quotas,
            unschedulable_pods: UnschedulablePods(pods.collect()),
        })
    }
}
