use std::{cmp::Ordering, collections::BTreeMap};

use berth_api::{Name, NodeClaim, NodeSelectorRequirement, NodeSelectorTerm, Taint};
use fixedbitset::FixedBitSet;

/// Indexes into [`NodeIndex::names`], in ascending order.
pub(crate) type NodeIndexes = Vec<u32>;

/// An inverted index from labels and taints to nodes. Nodes share most labels, so it is compact,
/// and a selector evaluates each distinct value once.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct NodeIndex {
    /// Sorted.
    pub names: Vec<Name>,
    pub labels: BTreeMap<Name, BTreeMap<Name, NodeIndexes>>,
    /// Only taints that prevent scheduling.
    pub taints: BTreeMap<Taint, NodeIndexes>,
}

impl NodeIndex {
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|node| node.as_str().cmp(name)).ok()
    }

    pub fn find_eligible(&self, claim: Option<&NodeClaim>) -> FixedBitSet {
        let tolerations = claim.map_or(&[][..], |claim| &claim.tolerations);
        let is_tolerated = |taint| tolerations.iter().any(|toleration| toleration.tolerates(taint));
        let untolerated = self.taints.iter().filter(|(taint, _)| !is_tolerated(taint));
        let mut nodes = complement(self.union(untolerated.map(|(_, nodes)| nodes)));
        let Some(claim) = claim else { return nodes };

        for (key, value) in &claim.node_selector {
            nodes &= self.union(self.labels.get(key).and_then(|values| values.get(value)));
        }
        let terms =
            claim.hard_node_affinity.iter().flat_map(|affinity| &affinity.node_selector_terms);
        if let Some(matching) = terms.map(|term| self.match_term(term)).reduce(|a, b| &a | &b) {
            nodes &= matching;
        }
        nodes
    }

    /// As in Kubernetes, a term that is empty or malformed matches no node.
    fn match_term(&self, term: &NodeSelectorTerm) -> FixedBitSet {
        let by_label = term.match_expressions.iter().map(|expression| self.match_label(expression));
        let by_field = term.match_fields.iter().map(|expression| self.match_field(expression));
        let intersection = by_label.chain(by_field).reduce(|a, b| Some(&a? & &b?));
        intersection.flatten().unwrap_or_else(|| self.union([]))
    }

    fn match_label(&self, expression: &NodeSelectorRequirement) -> Option<FixedBitSet> {
        let values = self.labels.get(&expression.key);
        let match_values =
            || self.union(expression.values.iter().filter_map(|value| values?.get(value)));
        let match_predicate = |predicate: &dyn Fn(&str) -> bool| {
            let matching = values.into_iter().flatten().filter(|(value, _)| predicate(value));
            self.union(matching.map(|(_, nodes)| nodes))
        };
        let match_comparison = |bound: &str, ordering| {
            let bound: i64 = bound.parse().ok()?;
            Some(match_predicate(&|value| {
                value.parse().is_ok_and(|value: i64| value.cmp(&bound) == ordering)
            }))
        };
        match (expression.operator.as_str(), &expression.values[..]) {
            ("In", [_, ..]) => Some(match_values()),
            ("NotIn", [_, ..]) => Some(complement(match_values())),
            ("Exists", []) => Some(match_predicate(&|_| true)),
            ("DoesNotExist", []) => Some(complement(match_predicate(&|_| true))),
            ("Gt", [bound]) => match_comparison(bound, Ordering::Greater),
            ("Lt", [bound]) => match_comparison(bound, Ordering::Less),
            _ => None,
        }
    }

    fn match_field(&self, expression: &NodeSelectorRequirement) -> Option<FixedBitSet> {
        let ("metadata.name", [name]) = (expression.key.as_str(), &expression.values[..]) else {
            return None;
        };
        let mut nodes = self.union([]);
        nodes.extend(self.index_of(name));
        match expression.operator.as_str() {
            "In" => Some(nodes),
            "NotIn" => Some(complement(nodes)),
            _ => None,
        }
    }

    fn union<'a>(&self, lists: impl IntoIterator<Item = &'a NodeIndexes>) -> FixedBitSet {
        let mut nodes = FixedBitSet::with_capacity(self.names.len());
        lists.into_iter().flatten().for_each(|&index| nodes.insert(index as usize));
        nodes
    }
}

fn complement(mut nodes: FixedBitSet) -> FixedBitSet {
    nodes.toggle_range(..);
    nodes
}
