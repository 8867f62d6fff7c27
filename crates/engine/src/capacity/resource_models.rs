//! Capacity by Karmada's resource models, which count a cluster's nodes by grade (size class).

use std::{borrow::Cow, iter::repeat_n, sync::Arc};

use berth_api::{Cluster, Name, Resources, bin_packing::*};
use foldhash::HashSet;
use itertools::Itertools;
use smallvec::SmallVec;

use super::demand::{Demand, DemandKind};

const PODS_PER_NODE: i64 = 110;
/// Bin packing ignores any further nodes.
const MAX_PACKED_NODES: usize = 20_000;

/// Karmada's default models have nine grades.
type CountByGrade = SmallVec<u32, 10>;

#[derive(Debug, PartialEq, Eq, Hash)]
struct Grades {
    /// The resources that the models define. Only the summary limits the others.
    resource_names: Vec<Name>,
    has_cpu_and_memory: bool,
    /// The minimum resources of a node of each grade, ascending.
    node_sizes: Vec<Resources>,
}

impl Grades {
    /// The part of `request` that is in `resource_names`.
    fn filter_request<'a>(&self, request: &'a Resources) -> Cow<'a, Resources> {
        if self.has_cpu_and_memory && !request.has_scalar_resources() {
            return Cow::Borrowed(request);
        }
        let is_modeled = |(name, _): &(&str, i64)| self.resource_names.iter().any(|n| n == name);
        Cow::Owned(request.iter().filter(is_modeled).collect())
    }
}

/// Deduplicates grades, so that [`FitCache`] compares them by pointer. Most fleets have one set.
#[derive(Clone, Debug, Default)]
pub struct GradeInterner(HashSet<Arc<Grades>>);

impl GradeInterner {
    fn intern(&mut self, grades: Grades) -> Arc<Grades> {
        if let Some(interned) = self.0.get(&grades) {
            return interned.clone();
        }
        self.0.retain(|interned| Arc::strong_count(interned) > 1);
        let grades = Arc::new(grades);
        self.0.insert(grades.clone());
        grades
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceModels {
    grades: Arc<Grades>,
    node_counts: CountByGrade,
}

impl ResourceModels {
    pub fn from_cluster(cluster: &Cluster, interner: &mut GradeInterner) -> Option<Self> {
        let counts = &cluster.status.resource_summary.as_ref()?.nodes_by_grade;
        let mut models: Vec<_> = cluster.spec.resource_models.iter().collect();
        if counts.is_empty() || models.is_empty() {
            return None;
        }
        models.sort_by_key(|model| model.grade);
        let names = models.iter().flat_map(|model| &model.ranges).map(|range| range.name.clone());
        let resource_names = names.chain([Resources::PODS.into()]).sorted().dedup().collect_vec();
        let has_cpu_and_memory =
            ["cpu", "memory"].into_iter().all(|name| resource_names.contains(&name.into()));
        let (node_sizes, node_counts) = (models.iter())
            .map(|model| {
                let mut size: Resources = model.ranges.iter().map(|r| (&r.name, r.min)).collect();
                size.set(Resources::PODS, PODS_PER_NODE);
                let entries = counts.iter().filter(|entry| entry.grade == model.grade);
                (size, entries.map(|entry| entry.count).fold(0, u32::saturating_add))
            })
            .unzip();
        let grades = interner.intern(Grades { resource_names, has_cpu_and_memory, node_sizes });
        Some(Self { grades, node_counts })
    }

    /// How many replicas fit. The count may be inexact above `limit`.
    pub fn count_fitting(&self, cache: &mut FitCache, limit: i64) -> i64 {
        match &cache.demand.kind {
            DemandKind::ComponentSet(components) => self.count_sets(components, limit),
            _ => self.count_pods(&cache.get_pods_per_node(&self.grades)[0]),
        }
    }

    /// Bounds the sets that fit by each component alone, and by all nodes merged into one.
    pub fn compute_upper_bound(&self, cache: &mut FitCache) -> u32 {
        let Demand { kind, unit_resources, .. } = cache.demand;
        let DemandKind::ComponentSet(components) = kind else { return u32::MAX };
        if components.iter().all(|(pod_count, _)| *pod_count == 0) {
            return u32::MAX;
        }
        let mut merged = Resources::default();
        self.nodes().for_each(|(size, count)| merged.add(size, count.into()));
        let by_sum = merged.count_fitting(&self.grades.filter_request(unit_resources));
        let by_component = (components.iter().zip(cache.get_pods_per_node(&self.grades)))
            .filter_map(|(&(pods, _), per_node)| {
                self.count_pods(per_node).checked_div(pods.into())
            });
        by_component.fold(by_sum, i64::min).clamp(0, u32::MAX.into()) as u32
    }

    /// The node size and node count of each grade that has nodes.
    fn nodes(&self) -> impl Iterator<Item = (&Resources, u32)> {
        let counts = self.node_counts.iter().copied();
        self.grades.node_sizes.iter().zip(counts).filter(|(_, count)| *count > 0)
    }

    fn count_pods(&self, pods_per_node: &[u32]) -> i64 {
        let grades = self.node_counts.iter().zip(pods_per_node);
        grades.map(|(&nodes, &pods)| i64::from(nodes) * i64::from(pods)).sum()
    }

    fn count_sets(&self, components: &[(u32, Resources)], limit: i64) -> i64 {
        let components = (components.iter().filter(|(pod_count, _)| *pod_count > 0))
            .map(|(pod_count, pod)| (*pod_count, self.grades.filter_request(pod)));
        let mut nodes: Vec<_> = (self.nodes())
            .filter(|(size, _)| components.clone().any(|(_, pod)| size.count_fitting(&pod) > 0))
            .flat_map(|(size, count)| repeat_n(size, count as usize))
            .take(MAX_PACKED_NODES)
            .cloned()
            .collect();
        let mut packers: Vec<_> = components
            .map(|(count, pod)| ComponentPacker::new(count, pod.into_owned(), 0..nodes.len()))
            .collect();
        pack_sets(&mut packers, &mut nodes, limit)
    }
}

/// Caches how many pods of `demand` fit on a node of each grade, across clusters with equal grades.
pub struct FitCache<'a> {
    pub demand: &'a Demand,
    grades: Option<Arc<Grades>>,
    pods_per_node: SmallVec<CountByGrade, 1>,
}

impl<'a> FitCache<'a> {
    pub fn new(demand: &'a Demand) -> Self {
        Self { demand, grades: None, pods_per_node: SmallVec::new() }
    }

    /// One entry for a replica, or one per component.
    fn get_pods_per_node(&mut self, grades: &Arc<Grades>) -> &[CountByGrade] {
        if !self.grades.as_ref().is_some_and(|cached| Arc::ptr_eq(cached, grades)) {
            let count = |pod| {
                let pod = grades.filter_request(pod);
                grades.node_sizes.iter().map(|size| size.count_fitting(&pod) as u32).collect()
            };
            self.pods_per_node = match &self.demand.kind {
                DemandKind::ComponentSet(set) => set.iter().map(|(_, pod)| count(pod)).collect(),
                _ => [count(&self.demand.unit_resources)].into(),
            };
            self.grades = Some(grades.clone());
        }
        &self.pods_per_node
    }
}
