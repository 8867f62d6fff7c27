//! Applies watch events, responses, estimates and timers, and requeues the affected bindings.

use berth_api::{Binding, Cluster, Name, Object, ResourceType, Uid};
use berth_engine::{Demand, Fleet};
use berth_kube_util::{WatchEvent, status_error};
use berth_scheduler_cache::{
    Now,
    estimates::{EstimateChange::*, EstimatorEvent},
};

use crate::{core::SchedulerCore, queue::QueueEvent};

impl SchedulerCore {
    pub fn handle_cluster_event(&mut self, event: WatchEvent<Cluster>, now: Now) {
        match event {
            WatchEvent::Applied(cluster) => self.apply_cluster(cluster, now),
            WatchEvent::Deleted(name) => {
                let old = self.cache.remove_cluster(&name);
                self.requeue_for_cluster_change([old, None], now);
                self.requeue_bindings_on(&name, now);
            }
            WatchEvent::ListStarted | WatchEvent::Synced => {}
        }
    }

    pub fn handle_binding_event(
        &mut self,
        resource_type: ResourceType,
        event: WatchEvent<Binding>,
        now: Now,
    ) {
        match event {
            WatchEvent::Applied(binding) => self.apply_watched_binding(binding, now),
            WatchEvent::Deleted(uid) => self.remove_binding(&uid, now),
            // The list is newer than every response so far, even after a restore of etcd.
            WatchEvent::ListStarted => self.ahead_of_watch.retain(|uid| {
                self.cache.binding(uid).is_some_and(|old| old.resource_type() != resource_type)
            }),
            WatchEvent::Synced => {}
        }
    }

    /// Handles the response to the binder's request for `uid`.
    pub fn handle_response(&mut self, uid: &Uid, response: kube::Result<Binding>, now: Now) {
        let response = response.and_then(|binding| {
            if binding.metadata.uid != *uid {
                return Err(status_error(404, "NotFound", "the binding was deleted and recreated"));
            }
            let generation = binding.metadata.generation;
            let cached_version = self.cache.binding(uid).map(|old| old.resource_version_number());
            if cached_version.is_some_and(|version| version < binding.resource_version_number()) {
                self.ahead_of_watch.insert(uid.clone());
                self.store_binding(binding, now);
            }
            Ok(generation)
        });
        let Some(binding) = self.cache.binding(uid).cloned() else { return };
        let progress = self.binder.handle_response(&binding, response, now);
        if !self.ahead_of_watch.contains(uid) {
            self.binder.end_deferral(uid, now.instant);
        }
        self.handle_bind_progress(&binding, progress, now);
    }

    pub fn handle_estimator_event(&mut self, event: EstimatorEvent, now: Now) {
        if let Some(estimates) = &mut self.estimates {
            estimates.handle_event(event, now);
        }
        self.handle_estimate_changes(now);
    }

    /// Runs the expired timers, and requeues the bindings for which clusters have gained capacity.
    pub fn tick(&mut self, now: Now) {
        self.binder.expire(now.instant, |namespace| self.queue.has_blocked_bindings(namespace));
        self.requeue_for_capacity_increases(now);
        if let Some(estimates) = &mut self.estimates {
            estimates.expire(now);
        }
        self.handle_estimate_changes(now);
        while let Some(uid) = self.queue.timers.pop_expired(now.instant) {
            self.enqueue(&uid, QueueEvent::ScheduleAttemptFailure, now);
        }
        self.queue_metrics.set_lengths(self.queue.lengths());
        self.gauges.publish(self.cache.fleet(), now.instant);
    }

    fn requeue_for_capacity_increases(&mut self, now: Now) {
        let increases = self.cache.expire(now);
        if increases.is_empty() {
            return;
        }
        let (fleet, uses_estimators) = (self.cache.fleet(), self.estimates.is_some());
        let satisfied = self.queue.requeue_index.apply_gains(|demand| {
            let count = |id, gain| fleet.count_gained_replicas(id, gain, demand, uses_estimators);
            increases.iter().map(|(id, increase)| (*id, count(*id, increase))).collect()
        });
        for (requirements_hash, uid) in satisfied {
            self.estimates.iter_mut().for_each(|cache| cache.invalidate(requirements_hash));
            self.enqueue(&uid, QueueEvent::ClusterChanged, now);
        }
    }

    fn handle_estimate_changes(&mut self, now: Now) {
        while let Some(estimates) = &mut self.estimates
            && let Some(change) = estimates.pop_change()
        {
            match change {
                Ready(hash) => self.queue.resume_after_estimates(hash),
                ClusterChanged { cluster, previous_report } => {
                    let Some(id) = self.cache.fleet().id(&cluster) else { continue };
                    let previous = previous_report.as_deref();
                    let has_gained = |uid: &Uid, demand: &Demand| {
                        let Some(binding) = self.cache.binding(uid) else { return false };
                        estimates.has_gained_capacity(&cluster, previous, binding, demand, now)
                    };
                    let uids = self.queue.requeue_index.find_by_cluster(id, has_gained);
                    self.enqueue_all(uids, QueueEvent::ClusterChanged, now);
                }
            }
        }
    }

    fn apply_cluster(&mut self, cluster: Cluster, now: Now) {
        let name = cluster.name().clone();
        let old = self.cache.fleet().get(&name);
        if let Some(error) = &cluster.decode_error
            && old.is_none_or(|old| old.decode_error != cluster.decode_error)
        {
            tracing::warn!(cluster = &*name, %error, "cannot decode the cluster; it keeps its replicas and gets no more");
        }
        let starts_terminating =
            cluster.is_terminating() && !old.is_some_and(Cluster::is_terminating);
        let has_new_attributes =
            old.is_none_or(|old| !old.has_same_scheduling_attributes(&cluster));
        let new = has_new_attributes.then(|| cluster.clone());
        let old = self.cache.apply_cluster(cluster);
        if has_new_attributes {
            self.requeue_for_cluster_change([old, new], now);
        }
        if starts_terminating {
            self.requeue_bindings_on(&name, now);
        }
    }

    /// `versions` has the cluster before and after the change.
    fn requeue_for_cluster_change(&mut self, versions: [Option<Cluster>; 2], now: Now) {
        let versions = versions.map(Fleet::from_iter);
        let uids = (self.queue.requeue_index).find_by_placement(|placement| {
            self.config.engine.requeues_on_cluster_change(placement, &versions)
        });
        self.enqueue_all(uids, QueueEvent::ClusterChanged, now);
    }

    /// Clusters are seldom deleted, so a scan of all bindings is cheaper than an index by cluster.
    fn requeue_bindings_on(&mut self, cluster: &Name, now: Now) {
        let affected = self.cache.bindings().filter(|binding| {
            let assumed = self.cache.assumed_clusters(&binding.metadata.uid).unwrap_or_default();
            binding.spec.clusters.iter().chain(assumed).any(|target| target.name == *cluster)
        });
        let uids: Vec<_> = affected.map(|binding| binding.key()).collect();
        self.enqueue_all(uids, QueueEvent::ClusterChanged, now);
    }

    fn apply_watched_binding(&mut self, binding: Binding, now: Now) {
        let uid = binding.key();
        let Some(cached) = self.cache.binding(&uid) else {
            self.queue.add(&uid);
            self.store_binding(binding, now);
            return self.enqueue(&uid, QueueEvent::BindingAdd, now);
        };
        let is_older = || binding.resource_version_number() < cached.resource_version_number();
        if self.ahead_of_watch.contains(&uid) && is_older() {
            return;
        }
        self.ahead_of_watch.remove(&uid);
        self.binder.end_deferral(&uid, now.instant);
        if binding.resource_version() != cached.resource_version() {
            // During a bind operation most changes are its own, and it checks the generation last.
            let needs_cycle = !self.binder.is_in_progress(&uid)
                && has_scheduling_change(cached, &binding, &self.config.scheduler_name);
            self.store_binding(binding, now);
            if needs_cycle {
                self.enqueue(&uid, QueueEvent::BindingUpdate, now);
            }
        }
    }

    fn store_binding(&mut self, binding: Binding, now: Now) {
        let uid = binding.key();
        self.gauges.update(self.cache.binding(&uid).map(AsRef::as_ref), Some(&binding));
        let groups = self.cache.apply_binding(binding, now);
        self.requeue_affinity_groups(&groups, &uid, now);
    }

    fn remove_binding(&mut self, uid: &Uid, now: Now) {
        self.gauges.update(self.cache.binding(uid).map(AsRef::as_ref), None);
        self.queue.remove(uid);
        self.binder.remove(uid);
        self.messages.remove(uid);
        self.ahead_of_watch.remove(uid);
        let groups = self.cache.remove_binding(uid, now);
        self.requeue_affinity_groups(&groups, uid, now);
    }
}

/// False for routine updates of `status.aggregatedStatus`.
fn has_scheduling_change(old: &Binding, new: &Binding, scheduler_name: &str) -> bool {
    let [old, new] = [old, new].map(|binding| {
        let status = &binding.status;
        (
            binding.metadata.generation,
            binding.belongs_to(scheduler_name),
            binding.applied_placement(),
            &binding.decode_error,
            binding.has_stale_health_during_eviction(),
            status.scheduled_condition(),
            status.scheduler_observed_generation,
            status.last_scheduled_time,
            &status.scheduler_observing_affinity_name,
        )
    });
    old != new
}
