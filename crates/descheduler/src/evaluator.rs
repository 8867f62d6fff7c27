//! One pass over all bindings. It proposes actions and writes nothing.

use std::{
    iter::repeat,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use berth_api::{Binding, Name, Object, PolicyOptions, Uid};
use berth_daemon::new_ticker;
use berth_descheduler_core::{
    DeschedulingContext, Rebalance, SkipReason, Violation, is_eligible, unready_replicas,
};
use berth_engine::{Demand, Engine, Fleet};
use berth_estimator_client::EstimatorClient;
use berth_scheduler_cache::{
    Now, SchedulerCache,
    estimates::{CallPolicy, EstimateCache, EstimateChange},
};
use foldhash::HashMap;
use futures::future::join_all;
use jiff::Timestamp;
use tokio::{task::yield_now, time::Interval};

use crate::{action::Action, flags::PassFlags};

const MAX_CONCURRENT_POD_COUNTS: usize = 256;
/// A pass yields this often to Lease renewal and the informers, which share its thread.
const TIME_SLICE: Duration = Duration::from_millis(5);
const ESTIMATOR_TICK_INTERVAL: Duration = Duration::from_millis(250);

pub struct Proposal {
    pub binding: Arc<Binding>,
    /// `None` if the proposal is about unschedulable replicas.
    pub violation: Option<Violation>,
    pub action: Result<Action, SkipReason>,
}

pub struct BindingEvaluator {
    engine: Engine,
    unschedulable_threshold: Duration,
    estimators: EstimatorClient,
    estimates: EstimateCache,
    /// The clusters of the latest pass, whose estimators are probed until the next one.
    fleet: Fleet,
    ticker: Interval,
    last_yield: Instant,
}

impl BindingEvaluator {
    pub fn new(engine: Engine, estimators: EstimatorClient, flags: PassFlags) -> Self {
        Self {
            engine,
            unschedulable_threshold: flags.unschedulable_threshold,
            estimators,
            estimates: EstimateCache::new(CallPolicy::AllClusters),
            fleet: Fleet::default(),
            ticker: new_ticker(ESTIMATOR_TICK_INTERVAL),
            last_yield: Instant::now(),
        }
    }

    pub async fn watch_reports(&mut self) -> anyhow::Result<()> {
        for event in self.estimators.watch_reports().await? {
            self.estimates.handle_event(event, Now::read());
        }
        Ok(())
    }

    /// Returns the proposals, most urgent first. A move reserves its capacity in `cache`, so that
    /// later moves cannot use it; a rebalancing does so only if it `is_due`.
    pub async fn run_pass(
        &mut self,
        mut cache: SchedulerCache,
        is_due: impl Fn(&Binding, &Rebalance) -> bool,
    ) -> Vec<Proposal> {
        self.fleet = cache.fleet().clone();
        let (now, threshold) = (Timestamp::now(), self.unschedulable_threshold);
        let mut bindings: Vec<_> =
            cache.bindings().filter(|binding| is_eligible(binding)).cloned().collect();
        bindings.sort_by_cached_key(|binding| (cache.queue_order(binding, now), binding.key()));
        let pod_counts = self.get_pod_counts(&bindings).await;

        // Unschedulable replicas get capacity before any rebalancing does.
        let (mut proposals, mut unchanged) = (Vec::new(), Vec::new());
        for binding in bindings {
            let count_pods =
                |cluster: &Name| pod_counts.get(&(binding.key(), cluster.clone())).copied();
            let propose = |context: DeschedulingContext| {
                if let Some(rollback) = context.evaluate_rollback(count_pods) {
                    Some(Ok(Action::RollBack(rollback)))
                } else if let Some(reduction) = context.evaluate_unschedulable(count_pods) {
                    Some(reduction.map(Action::ReduceReplicas))
                } else {
                    context.can_clear_stuck_on(threshold).then_some(Ok(Action::ClearStuckOn))
                }
            };
            let action = self.evaluate(&cache, &binding, propose).await;
            match &action {
                Some(Ok(Action::ReduceReplicas(reduction))) => {
                    cache.assume(&binding.metadata.uid, reduction.expected.clone(), Now::read());
                }
                Some(Ok(_)) => {}
                None | Some(Err(_)) => unchanged.push(binding.clone()),
            }
            proposals.extend(action.map(|action| Proposal { binding, violation: None, action }));
        }
        for binding in unchanged {
            let evaluation =
                self.evaluate(&cache, &binding, |context| context.evaluate_rebalance());
            let Some((violation, plan)) = evaluation.await else { continue };
            if let Ok(rebalance) = &plan
                && is_due(&binding, rebalance)
            {
                cache.assume(&binding.metadata.uid, rebalance.expected.clone(), Now::read());
            }
            let action = plan.map(|rebalance| Action::StartRebalance(violation, rebalance));
            proposals.push(Proposal { binding, violation: Some(violation), action });
        }
        proposals
    }

    /// The unschedulable pods of each binding in each cluster that has unready replicas and
    /// an estimator that responds.
    async fn get_pod_counts(&mut self, bindings: &[Arc<Binding>]) -> HashMap<(Uid, Name), u32> {
        let unready = bindings.iter().flat_map(|b| repeat(b).zip(unready_replicas(b)));
        let unready: Vec<_> =
            unready.filter(|(_, (name, _))| self.fleet.id(name).is_some()).collect();
        let (mut pod_counts, threshold) = (HashMap::default(), self.unschedulable_threshold);
        for chunk in unready.chunks(MAX_CONCURRENT_POD_COUNTS) {
            let requests = join_all(chunk.iter().map(|&(binding, (cluster, _))| {
                let workload = &binding.spec.resource;
                let count = self.estimators.count_unschedulable_pods(cluster, workload, threshold);
                async move { Some(((binding.key(), cluster.clone()), count.await?)) }
            }));
            pod_counts.extend(self.poll_estimators_until(requests).await.into_iter().flatten());
            yield_now().await;
        }
        pod_counts
    }

    /// Calls `decide`, and repeats it after waiting for any estimates that it lacked.
    async fn evaluate<T>(
        &mut self,
        cache: &SchedulerCache,
        binding: &Binding,
        decide: impl Fn(DeschedulingContext) -> T,
    ) -> T {
        if self.last_yield.elapsed() > TIME_SLICE {
            yield_now().await;
            self.last_yield = Instant::now();
        }
        let demand = Demand::from_binding(binding, &self.engine.options);
        loop {
            let now = Now::read();
            let estimates = self.estimates.for_cycle(cache.fleet(), binding, &demand, now);
            let decision = decide(DeschedulingContext {
                binding,
                policy_options: cache.policy_options(binding).unwrap_or(&PolicyOptions::default()),
                engine: &self.engine,
                snapshot: cache.snapshot(&estimates),
                now: now.time,
            });
            let Some(hash) = estimates.finish(cache.priority(binding)) else { return decision };
            let is_ready = |change| matches!(change, EstimateChange::Ready(ready) if ready == hash);
            while !is_ready(self.next_change().await) {}
        }
    }

    pub async fn poll_estimators_until<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            tokio::select! {
                output = &mut future => return output,
                _ = self.next_change() => {}
            }
        }
    }

    /// Sends the pending estimator calls, and waits until an estimate changes. Cancel-safe.
    async fn next_change(&mut self) -> EstimateChange {
        loop {
            self.estimates.take_calls().into_iter().for_each(|call| self.estimators.send(call));
            if let Some(change) = self.estimates.pop_change() {
                return change;
            }
            tokio::select! {
                event = self.estimators.next_event() => {
                    self.estimates.handle_event(event, Now::read());
                }
                _ = self.ticker.tick() => {
                    self.estimators.tick(&self.fleet, Now::read());
                    self.estimates.expire(Now::read());
                }
            }
        }
    }
}
