//! A cluster's resource summary minus reservations, lowered by its estimator or resource models.

use std::mem;

use berth_api::{Cluster, Name, Resources};
use foldhash::HashMap;

use super::{demand::*, resource_models::*};

/// The largest replica count in the API.
const UNLIMITED: u32 = i32::MAX as u32;
/// Caps the resources reserved per requirements hash, above any cluster's capacity. A sum that
/// saturated would stay wrong after the reservation's release.
const MAX_RESERVED_AMOUNT: i64 = 1 << 53;

#[derive(Clone, Debug, Default)]
pub struct ClusterCapacity {
    /// The summary's available resources minus `reserved`.
    free: Resources,
    models: Option<ResourceModels>,
    /// By requirements hash.
    reserved_replicas: HashMap<u64, i64>,
    /// Boxed, because the hot path does not read it.
    reserved: Box<Resources>,
}

/// A cluster's capacity for one demand, and what limits it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Availability {
    pub available_replicas: u32,
    pub limiting_factor: LimitingFactor,
    pub without_reservations: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitingFactor {
    /// The binding runs no pods.
    #[error("no limit")]
    None,
    /// The resource in the cluster's summary that is exhausted first.
    #[error("limited by {0}")]
    Resource(Name),
    #[error("limited by its resource models")]
    ResourceModels,
    #[error("limited by its estimator")]
    Estimator,
    #[error("no resource summary")]
    NoResourceSummary,
    #[error("cannot be decoded")]
    DecodeError,
}

impl ClusterCapacity {
    /// Reads the capacity of `cluster`, and adds any gain to `increase`.
    pub fn update(
        &mut self,
        cluster: Option<&Cluster>,
        interner: &mut GradeInterner,
        increase: &mut CapacityIncrease,
    ) {
        let cluster = cluster.filter(|cluster| cluster.decode_error.is_none());
        let summary = cluster.and_then(|cluster| cluster.status.resource_summary.as_ref());
        let available = summary.map(|summary| summary.available_resources.clone());
        let free = add_scaled(available.unwrap_or_default(), &self.reserved, -1);
        let change = add_scaled(free.clone(), &self.free, -1);
        increase.freed.add(&change.iter().filter(|(_, amount)| *amount > 0).collect(), 1);
        self.free = free;

        let models = cluster.and_then(|cluster| ResourceModels::from_cluster(cluster, interner));
        if models != self.models {
            increase.previous_models.extend(mem::replace(&mut self.models, models));
        }
    }

    /// A negative `delta` releases replicas.
    pub fn reserve(&mut self, demand: &Demand, delta: i64) {
        let reserved = self.reserved_replicas.entry(demand.requirements_hash()).or_default();
        for (replicas, sign) in [(*reserved, -1), (*reserved + delta, 1)] {
            let amount = add_scaled(Resources::default(), &demand.unit_resources, replicas);
            let amount = amount.clamp_max(MAX_RESERVED_AMOUNT);
            self.free.add(&amount, -sign);
            self.reserved.add(&amount, sign);
        }
        *reserved += delta;
        if *reserved == 0 {
            self.reserved_replicas.remove(&demand.requirements_hash());
        }
    }

    pub fn total_reserved_replicas(&self) -> i64 {
        self.reserved_replicas.values().sum()
    }

    pub fn has_reservations(&self) -> bool {
        !self.reserved_replicas.is_empty()
    }

    /// Calls `estimate` only if the summary has capacity for a replica.
    #[inline]
    pub fn count_available(
        &self,
        cache: &mut FitCache,
        estimate: impl FnOnce() -> Option<u32>,
    ) -> u32 {
        let demand = cache.demand;
        count_replicas(&self.free, estimate, self.models.as_ref(), || self.reserved(demand), cache)
    }

    /// An upper bound of [`Self::count_available`] that needs no bin packing.
    pub fn compute_upper_bound(
        &self,
        cache: &mut FitCache,
        estimate: impl FnOnce() -> Option<u32>,
    ) -> u32 {
        let demand = cache.demand;
        let models = self.models.as_ref().filter(|_| demand.uses_resource_models);
        let bound = || estimate().or_else(|| Some(models?.compute_upper_bound(cache)));
        let reserved = || self.reserved(demand);
        count_replicas(&self.free, bound, None, reserved, &mut FitCache::new(demand))
    }

    pub fn availability(&self, demand: &Demand, estimate: Option<u32>) -> Availability {
        let cache = &mut FitCache::new(demand);
        let available_replicas = self.count_available(cache, || estimate);
        let limiting_factor = match estimate {
            _ if demand.kind == DemandKind::NoPods => LimitingFactor::None,
            _ if available_replicas == count_replicas(&self.free, || None, None, || 0, cache) => {
                let resource = self.free.limiting_resource(&demand.unit_resources);
                LimitingFactor::Resource(resource.unwrap_or(Resources::PODS).into())
            }
            Some(_) => LimitingFactor::Estimator,
            None => LimitingFactor::ResourceModels,
        };
        let unreserved = add_scaled(self.free.clone(), &self.reserved, 1);
        let without_reservations =
            count_replicas(&unreserved, || estimate, self.models.as_ref(), || 0, cache);
        Availability { available_replicas, limiting_factor, without_reservations }
    }

    /// An upper bound of the available replicas that `increase` has added.
    pub fn count_gained(
        &self,
        increase: &CapacityIncrease,
        demand: &Demand,
        ignores_models: bool,
    ) -> u32 {
        let estimate = || ignores_models.then_some(UNLIMITED);
        let cache = &mut FitCache::new(demand);
        let available = self.count_available(cache, estimate);
        if available == 0 {
            return 0;
        }
        let previous_free = add_scaled(self.free.clone(), &increase.freed, -1);
        let reserved = || self.reserved(demand) + increase.released_replicas;
        let count = |models| count_replicas(&previous_free, estimate, models, reserved, cache);
        let all_models = increase.previous_models.iter().map(Some).chain([self.models.as_ref()]);
        available - all_models.map(count).fold(available, u32::min)
    }

    /// The reserved replicas with the same requirements as `demand`.
    fn reserved(&self, demand: &Demand) -> i64 {
        self.reserved_replicas.get(&demand.requirements_hash()).copied().unwrap_or(0)
    }
}

fn add_scaled(mut sum: Resources, addend: &Resources, factor: i64) -> Resources {
    sum.add(addend, factor);
    sum
}

/// Estimates and models do not account for reservations, so `reserved` is subtracted from them.
#[inline]
fn count_replicas(
    free: &Resources,
    estimate: impl FnOnce() -> Option<u32>,
    models: Option<&ResourceModels>,
    reserved: impl Fn() -> i64,
    cache: &mut FitCache,
) -> u32 {
    let demand = cache.demand;
    if demand.kind == DemandKind::NoPods {
        return UNLIMITED;
    }
    let by_summary = free.count_fitting(&demand.unit_resources).min(UNLIMITED.into());
    if by_summary == 0 {
        return 0;
    }
    let by_nodes = match (estimate(), models.filter(|_| demand.uses_resource_models)) {
        (Some(estimate), _) => i64::from(estimate) - reserved(),
        (None, Some(models)) => {
            let reserved = reserved();
            models.count_fitting(cache, by_summary + reserved) - reserved
        }
        (None, None) => by_summary,
    };
    by_nodes.clamp(0, by_summary) as u32
}

/// The sum of a cluster's capacity gains over a period. Losses are not subtracted, so that a
/// transient gain is not missed.
#[derive(Clone, Debug, Default)]
pub struct CapacityIncrease {
    freed: Resources,
    released_replicas: i64,
    previous_models: Vec<ResourceModels>,
}

impl CapacityIncrease {
    pub(crate) fn record_release(&mut self, demand: &Demand, replicas: i64) {
        self.freed.add(&demand.unit_resources, replicas);
        self.released_replicas += replicas;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.freed.iter().next().is_none() && self.previous_models.is_empty()
    }
}
