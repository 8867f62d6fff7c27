//! Small random fleets and bindings, with a brute-force reference of the spread constraints.

use std::collections::BTreeMap;

use berth_api::Strategy::*;
use itertools::Itertools;
use proptest::{bool::weighted, collection::vec, prelude::*, sample, test_runner::RngSeed};

use crate::harness::*;

pub fn seeded_config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { rng_seed, cases, failure_persistence: None, ..Default::default() }
}

#[derive(Clone, Debug)]
pub struct TestCluster {
    pub cores: u32,
    pub is_tainted: bool,
    pub is_excluded: bool,
    pub weight: u64,
    pub current_replicas: u32,
    /// By topology.
    pub groups: BTreeMap<&'static str, Vec<u8>>,
}

#[derive(Clone, Copy, Debug)]
pub struct TestConstraint {
    pub by: &'static str,
    pub min: usize,
    /// 0 for no limit.
    pub max: usize,
}

/// `clusters[i]` is named `c<i>`.
#[derive(Clone, Debug)]
pub struct TestCase {
    pub clusters: Vec<TestCluster>,
    pub strategy: berth_api::Strategy,
    pub replicas: u32,
    pub constraints: Vec<TestConstraint>,
}

prop_compose! {
    fn any_cluster()(
        cores in prop_oneof![1 => Just(0), 2 => 0..9_u32],
        (is_tainted, is_excluded, weight) in (weighted(0.1), weighted(0.1), 0..4_u64),
        current_replicas in prop_oneof![1 => Just(0), 2 => 0..4_u32],
        (region, zones, provider, rack) in (0..4_u8, vec(0..5_u8, 1..3), 0..3_u8, 0..4_u8),
    ) -> TestCluster {
        let groups = [("region", vec![region]), ("zone", zones), ("provider", vec![provider]), ("rack", vec![rack])];
        TestCluster { cores, is_tainted, is_excluded, weight, current_replicas, groups: groups.into() }
    }
}

prop_compose! {
    pub fn any_case()(
        clusters in vec(any_cluster(), 1..9),
        strategy in sample::select(vec![Duplicated, StaticWeight, DynamicWeight, DynamicWeight, Aggregated]),
        replicas in prop_oneof![1..5_u32, 1..20_u32],
        topologies in sample::subsequence(vec!["cluster", "region", "zone", "provider", "rack"], 0..=3),
        bounds in vec((1..4_usize, 0..4_usize), 3),
    ) -> TestCase {
        let build = |(by, (min, slack))| TestConstraint { by, min, max: if slack == 3 { 0 } else { min + slack } };
        let constraints = topologies.into_iter().zip(bounds).map(build).collect();
        TestCase { clusters, strategy, replicas, constraints }
    }
}

impl TestCase {
    pub fn build_clusters(&self) -> Vec<Value> {
        let build = |(index, input): (usize, &TestCluster)| {
            let names = |by| input.groups[by].iter().map(|group| format!("g{group}")).collect_vec();
            let spec = json!({"region": names("region")[0], "zones": names("zone"), "provider": names("provider")[0]});
            let cluster = cluster(&format!("c{index}"), input.cores).with_spec(spec);
            let cluster = cluster.with_labels(json!({"rack": names("rack")[0]}));
            if input.is_tainted { cluster.tainted() } else { cluster }
        };
        self.clusters.iter().enumerate().map(build).collect()
    }

    pub fn build_new_binding(&self) -> Value {
        let names = (0..self.clusters.len()).map(|index| format!("c{index}")).collect_vec();
        let clusters = names.iter().map(String::as_str).zip(&self.clusters);
        let weights = clusters.clone().map(|(name, cluster)| (name, cluster.weight)).collect_vec();
        let exclude = clusters.filter(|(_, c)| c.is_excluded).map(|(name, _)| name).collect_vec();
        let mut placement = match self.strategy {
            Duplicated => duplicated(),
            StaticWeight => static_weights(&weights),
            DynamicWeight => dynamic_weights(),
            Aggregated => aggregated(),
        };
        for TestConstraint { by, min, max } in &self.constraints {
            placement = placement.with_spread(by, *min as u32, *max as u32);
        }
        web(self.replicas, placement.with(json!({"clusterAffinity": {"exclude": exclude}})))
    }

    /// The binding with each cluster's `current_replicas`.
    pub fn build_running_binding(&self) -> Value {
        let current = self.clusters.iter().enumerate().filter(|(_, c)| c.current_replicas > 0);
        let targets =
            current.map(|(index, c)| format!("c{index}:{}", c.current_replicas)).join(" ");
        self.build_new_binding().scheduled_on(&targets)
    }

    pub fn is_capacity_aware(&self) -> bool {
        matches!(self.strategy, DynamicWeight | Aggregated)
    }

    /// The distinct groups of `clusters` in the topology `by`.
    fn get_groups(&self, clusters: &[usize], by: &str) -> Vec<u8> {
        let get = |index: usize| self.clusters[index].groups.get(by).cloned();
        clusters.iter().flat_map(|&i| get(i).unwrap_or(vec![i as u8])).unique().collect()
    }

    /// Whether between `min` and `max` of the groups of `clusters` cover them all.
    pub fn satisfies(&self, clusters: &[usize], constraint: TestConstraint) -> bool {
        let TestConstraint { by, min, max } = constraint;
        let group_counts = min..=if max == 0 { usize::MAX } else { max };
        self.get_groups(clusters, by).into_iter().powerset().any(|groups| {
            let is_covered = |&c| self.get_groups(&[c], by).iter().any(|g| groups.contains(g));
            group_counts.contains(&groups.len()) && clusters.iter().all(is_covered)
        })
    }

    /// Whether the new binding has a valid selection in which each required group gets a replica.
    pub fn has_valid_selection(&self) -> bool {
        let Self { clusters, strategy, constraints, .. } = self;
        let replicas = self.replicas as usize;
        let mut feasible =
            clusters.iter().positions(|c| !c.is_tainted && !c.is_excluded).collect_vec();
        let has_weight = |&index: &usize| clusters[index].weight > 0;
        if *strategy == StaticWeight && !constraints.is_empty() && feasible.iter().any(has_weight) {
            feasible.retain(has_weight);
        }
        let meets_minimums = |used: Vec<usize>| {
            let is_met = |c: &TestConstraint| self.get_groups(&used, c.by).len() >= c.min;
            used.len() <= replicas && constraints.iter().filter(|c| c.min <= replicas).all(is_met)
        };
        feasible.into_iter().powerset().any(|selected| {
            let mut usable = selected.clone();
            usable.retain(|&index| !self.is_capacity_aware() || clusters[index].cores > 0);
            let capacity: u32 = selected.iter().map(|&index| clusters[index].cores).sum();
            let count_usable = |by| self.get_groups(&usable, by).len();
            let fits = capacity >= self.replicas
                && constraints.iter().all(|c| count_usable(c.by) >= c.min.min(replicas));
            !selected.is_empty()
                && (fits || !self.is_capacity_aware())
                && constraints.iter().all(|&constraint| self.satisfies(&selected, constraint))
                && (*strategy == Duplicated || usable.into_iter().powerset().any(meets_minimums))
        })
    }
}
