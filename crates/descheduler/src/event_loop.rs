//! The work that continues during and between passes: informers, patches, events and probes.

use std::{pin::pin, time::Duration};

use berth_api::{Binding, Cluster, Policy, ResourceType};
use berth_daemon::{ControllerContext, new_ticker};
use berth_kube_util::{Informer, InformerGroup, WatchEvent};
use berth_scheduler_cache::{Now, SchedulerCache};
use tokio::time::Interval;

use crate::{
    executor::PatchExecutor, flags::PassFlags, limiter::ActionLimiter, metrics::DeschedulerMetrics,
};

pub const BINDING_TYPES: [ResourceType; 2] =
    [ResourceType::BINDINGS, ResourceType::CLUSTER_BINDINGS];
/// The interval at which rebalancings in progress are checked.
const TICK_INTERVAL: Duration = Duration::from_millis(250);

pub struct EventLoop {
    pub context: ControllerContext,
    pub cache: SchedulerCache,
    pub limiter: ActionLimiter,
    pub executor: PatchExecutor,
    /// False in a standby and in a dry run.
    pub advances_rebalances: bool,
    /// Empty if policies cannot be read.
    pub policies: InformerGroup<Policy>,
    clusters: Informer<Cluster>,
    bindings: InformerGroup<Binding>,
    ticker: Interval,
}

impl EventLoop {
    pub fn new(
        context: ControllerContext,
        cache: SchedulerCache,
        flags: PassFlags,
        metrics: &DeschedulerMetrics,
    ) -> Self {
        Self {
            limiter: ActionLimiter::new(flags, metrics.clone()),
            executor: PatchExecutor::new(context.fenced_client.clone(), metrics.clone()),
            advances_rebalances: false,
            policies: InformerGroup::new(&context.client, &[]),
            clusters: Informer::new(&context.client, ResourceType::CLUSTERS),
            bindings: InformerGroup::new(&context.client, &BINDING_TYPES),
            ticker: new_ticker(TICK_INTERVAL),
            context,
            cache,
        }
    }

    pub fn has_synced(&self) -> bool {
        self.clusters.has_synced() && self.bindings.has_synced() && self.policies.has_synced()
    }

    pub fn relist(&mut self) {
        self.clusters.relist();
        self.bindings.relist();
        self.policies.relist();
    }

    pub async fn run_until<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            tokio::select! {
                output = &mut future => return output,
                () = self.handle_next_event() => {}
            }
        }
    }

    /// Handles one watch event, response or tick. Cancel-safe.
    pub async fn handle_next_event(&mut self) {
        let (executor, recorder) = (&mut self.executor, &mut self.context.recorder);
        let is_busy = executor.is_busy();
        tokio::select! {
            event = self.clusters.next() => self.handle_cluster_event(event),
            (_, event) = self.bindings.next() => self.handle_binding_event(event, Now::read()),
            (_, event) = self.policies.next() => match event {
                WatchEvent::Applied(policy) => self.cache.apply_policy(policy),
                WatchEvent::Deleted(policy_ref) => self.cache.remove_policy(&policy_ref),
                WatchEvent::ListStarted | WatchEvent::Synced => {}
            },
            response = executor.next_response() => executor.handle_response(response, recorder),
            () = recorder.send_next(is_busy) => {}
            _ = self.ticker.tick() => self.handle_tick(Now::read()),
        }
    }

    fn handle_cluster_event(&mut self, event: WatchEvent<Cluster>) {
        let (name, old) = match event {
            WatchEvent::Applied(new) => (new.name().clone(), self.cache.apply_cluster(new)),
            WatchEvent::Deleted(name) => (name.clone(), self.cache.remove_cluster(&name)),
            WatchEvent::ListStarted | WatchEvent::Synced => return,
        };
        self.limiter.handle_cluster_change(&name, [old.as_ref(), self.cache.fleet().get(&name)]);
    }

    fn handle_binding_event(&mut self, event: WatchEvent<Binding>, now: Now) {
        match event {
            WatchEvent::Applied(binding) => {
                self.executor.handle_binding_change(&binding, now.time);
                self.cache.apply_binding(binding, now);
            }
            WatchEvent::Deleted(uid) => drop(self.cache.remove_binding(&uid, now)),
            WatchEvent::ListStarted | WatchEvent::Synced => {}
        }
    }

    fn handle_tick(&mut self, now: Now) {
        self.context.probes.record_heartbeat();
        if self.has_synced() {
            self.context.probes.set_ready();
        }
        self.cache.expire(now);
        let rebalances = self.executor.refresh(&self.cache, now);
        if self.advances_rebalances {
            self.executor.advance(rebalances, &mut self.context.recorder);
        }
    }
}
