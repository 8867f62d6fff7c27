//! One scheduling cycle's view of the estimate cache.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    sync::Arc,
};

use berth_api::{Binding, Name};
use berth_engine::{ClusterId, Demand, Estimates, Fleet};
use berth_node_estimator::EstimateRequest;

use super::{cache::EstimateCache, store::CachedEstimate};
use crate::clock::Now;

pub struct CycleEstimates<'a> {
    cache: &'a EstimateCache,
    fleet: &'a Fleet,
    binding: &'a Binding,
    demand: &'a Demand,
    now: Now,
    request: OnceCell<Arc<EstimateRequest>>,
    lookups: RefCell<CacheLookups>,
}

#[derive(Default)]
struct CacheLookups {
    was_used: bool,
    has_pending: bool,
    clusters_to_call: BTreeSet<Name>,
}

impl EstimateCache {
    pub fn for_cycle<'a>(
        &'a self,
        fleet: &'a Fleet,
        binding: &'a Binding,
        demand: &'a Demand,
        now: Now,
    ) -> CycleEstimates<'a> {
        let (request, lookups) = (OnceCell::new(), RefCell::default());
        CycleEstimates { cache: self, fleet, binding, demand, now, request, lookups }
    }
}

impl CycleEstimates<'_> {
    /// Whether the cycle's result depended on capacity.
    pub fn was_used(&self) -> bool {
        self.lookups.borrow().was_used
    }

    /// Queues a call for each cache miss, at the binding's `priority`. Returns a requirements hash
    /// if the cycle must run again after its [`EstimateChange::Ready`](super::EstimateChange::Ready).
    pub fn finish(self, priority: i32) -> Option<u64> {
        let CacheLookups { has_pending, clusters_to_call: clusters, .. } = self.lookups.take();
        let hash = self.demand.requirements_hash();
        if clusters.is_empty() {
            return has_pending.then_some(hash);
        }
        self.cache.store.borrow_mut().queue_calls(hash, self.request(), clusters, priority);
        Some(hash)
    }

    fn request(&self) -> &Arc<EstimateRequest> {
        let is_component_set = self.demand.is_component_set();
        self.request
            .get_or_init(|| EstimateRequest::from_binding(self.binding, is_component_set).into())
    }
}

impl Estimates for CycleEstimates<'_> {
    fn max_available_replicas(&self, id: ClusterId) -> Option<u32> {
        let mut lookups = self.lookups.borrow_mut();
        lookups.was_used = true;
        let (cluster, hash) = (self.fleet.cluster(id)?, self.demand.requirements_hash());
        let mut store = self.cache.store.borrow_mut();
        match store.get(hash, cluster.name()) {
            Some(CachedEstimate::Complete(replicas)) => return replicas,
            Some(CachedEstimate::Pending) => lookups.has_pending = true,
            None if let Some(report) = self.cache.report(cluster.name()) => {
                let replicas = self.request().evaluate(report, self.now.time);
                store.insert(hash, cluster.name(), replicas, self.now.instant);
                return Some(replicas);
            }
            None if self.cache.may_call(cluster) => {
                lookups.clusters_to_call.insert(cluster.name().clone());
            }
            None => {}
        }
        None
    }
}
