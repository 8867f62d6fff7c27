//! The cache's state, and its transitions between cycles.

use std::{cell::RefCell, mem, sync::Arc};

use berth_api::{Binding, Cluster, Name};
use berth_engine::Demand;
use berth_node_estimator::{EstimateRequest, MemberSnapshot};
use foldhash::{HashMap, HashSet};

use super::{EstimateChange, EstimatorCall, EstimatorEvent, store::EstimateStore};
use crate::clock::Now;

/// Which clusters' estimators may be called. Reports are used under every policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallPolicy {
    #[default]
    Never,
    PushClusters,
    AllClusters,
}

#[derive(Clone, Default)]
pub struct EstimateCache {
    call_policy: CallPolicy,
    reports: HashMap<Name, Arc<MemberSnapshot>>,
    open_circuits: HashSet<Name>,
    /// The engine reads estimates through a shared reference, and a read may add an entry.
    pub(super) store: RefCell<EstimateStore>,
}

impl EstimateCache {
    pub fn new(call_policy: CallPolicy) -> Self {
        Self { call_policy, ..Self::default() }
    }

    /// The cluster's report, if it is fresh.
    pub fn report(&self, cluster: &str) -> Option<&MemberSnapshot> {
        self.reports.get(cluster).map(Arc::as_ref)
    }

    pub fn handle_event(&mut self, event: EstimatorEvent, now: Now) {
        let store = self.store.get_mut();
        match event {
            EstimatorEvent::Response { cluster, requirements_hash, available_replicas } => {
                store.complete(requirements_hash, &cluster, available_replicas, now.instant);
            }
            EstimatorEvent::ReportChanged { cluster, report } => {
                let previous_report = self.reports.remove(&cluster);
                self.reports.extend(report.map(|report| (cluster.clone(), report)));
                store.invalidate_cluster(cluster, previous_report);
            }
            EstimatorEvent::ReportExpired(cluster) => drop(self.reports.remove(&cluster)),
            EstimatorEvent::CircuitOpened(cluster) => {
                store.fail_pending(&cluster, now.instant);
                self.open_circuits.insert(cluster);
            }
            EstimatorEvent::CircuitClosed(cluster) => {
                self.open_circuits.remove(&cluster);
                store.invalidate_cluster(cluster, None);
            }
        }
    }

    /// Takes the calls that finished cycles have queued.
    pub fn take_calls(&mut self) -> Vec<EstimatorCall> {
        mem::take(&mut self.store.get_mut().unsent_calls)
    }

    /// Takes the next change that [`Self::handle_event`] or [`Self::expire`] has produced.
    pub fn pop_change(&mut self) -> Option<EstimateChange> {
        self.store.get_mut().changes.pop_front()
    }

    /// Drops the estimates for `requirements_hash`, unless one of them is pending.
    pub fn invalidate(&mut self, requirements_hash: u64) {
        self.store.get_mut().invalidate(requirements_hash);
    }

    pub fn expire(&mut self, now: Now) {
        self.store.get_mut().expire(now.instant);
    }

    /// Whether more of `binding`'s replicas may fit in `cluster` than under `previous_report`.
    pub fn has_gained_capacity(
        &self,
        cluster: &str,
        previous_report: Option<&MemberSnapshot>,
        binding: &Binding,
        demand: &Demand,
        now: Now,
    ) -> bool {
        previous_report.zip(self.report(cluster)).is_none_or(|(previous, current)| {
            let request = EstimateRequest::from_binding(binding, demand.is_component_set());
            request.evaluate(current, now.time) > request.evaluate(previous, now.time)
        })
    }

    pub(super) fn may_call(&self, cluster: &Cluster) -> bool {
        let is_allowed = match self.call_policy {
            CallPolicy::Never => false,
            CallPolicy::PushClusters => !cluster.is_pull_mode(),
            CallPolicy::AllClusters => true,
        };
        is_allowed && !self.open_circuits.contains(cluster.name())
    }
}

/// A cache of these clusters' reports, which makes no calls.
impl FromIterator<(Name, MemberSnapshot)> for EstimateCache {
    fn from_iter<I: IntoIterator<Item = (Name, MemberSnapshot)>>(reports: I) -> Self {
        let reports = reports.into_iter().map(|(cluster, report)| (cluster, Arc::new(report)));
        Self { reports: reports.collect(), ..Self::default() }
    }
}
