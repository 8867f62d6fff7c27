//! Startup, the loop of passes, and shutdown.

use std::future::pending;

use anyhow::ensure;
use berth_api::{ResourceType, feature_gates::FeatureGates};
use berth_daemon::{
    Controller, ControllerContext, ControllerOptions, ShutdownSignal, WRITE_DRAIN_TIMEOUT,
    run_controller,
};
use berth_engine::Plugins;
use berth_estimator_client::EstimatorClient;
use berth_kube_util::{
    InformerGroup,
    preflight::{Permission, find_missing_permissions, is_served},
};
use berth_scheduler_cache::{Now, SchedulerCache};
use tokio::time::{sleep, timeout};

use crate::{
    evaluator::BindingEvaluator,
    event_loop::{BINDING_TYPES, EventLoop},
    flags::{DeschedulerFlags, PassFlags},
    metrics::DeschedulerMetrics,
};

const PROGRAM: &str = "karmada-descheduler";
const POLICY_TYPES: [ResourceType; 2] = [ResourceType::POLICIES, ResourceType::CLUSTER_POLICIES];
const READ_VERBS: &[&str] = &["list", "watch"];

pub async fn run(mut flags: DeschedulerFlags, plugins: Plugins) -> anyhow::Result<()> {
    let descheduling = flags.descheduling;
    let interval = descheduling.descheduling_interval;
    ensure!(!interval.is_zero(), "--descheduling-interval must be above 0");
    let gates = FeatureGates::new(&flags.common.feature_gates);
    let engine = flags.engine.build_engine(plugins, gates)?;
    // A dry run must not take the Lease from a descheduler that writes.
    flags.election.leader_elect &= !descheduling.dry_run;
    let options = ControllerOptions {
        program: PROGRAM,
        component: PROGRAM,
        common_flags: &flags.common,
        election_flags: &flags.election,
        lease_name: PROGRAM,
    };
    let build = |context: ControllerContext| {
        let estimators =
            EstimatorClient::new(&context.client, &flags.estimators, &context.registry)?;
        let metrics = DeschedulerMetrics::new(&context.registry)?;
        let cache = SchedulerCache::new(engine.options, gates);
        let event_loop = EventLoop::new(context, cache, descheduling, &metrics);
        let evaluator = BindingEvaluator::new(engine, estimators, descheduling);
        Ok(Descheduler { flags: descheduling, metrics, evaluator, event_loop })
    };
    run_controller(options, build).await
}

struct Descheduler {
    flags: PassFlags,
    metrics: DeschedulerMetrics,
    evaluator: BindingEvaluator,
    event_loop: EventLoop,
}

impl Controller for Descheduler {
    fn required_permissions(&self) -> Vec<Permission> {
        let verbs = if self.flags.dry_run { READ_VERBS } else { &["list", "watch", "patch"] };
        let mut permissions = vec![Permission::new(ResourceType::CLUSTERS, READ_VERBS)];
        permissions.extend(BINDING_TYPES.map(|binding_type| Permission::new(binding_type, verbs)));
        permissions
    }

    async fn prepare(&mut self) -> anyhow::Result<()> {
        let client = &self.event_loop.context.client;
        // Karmada's descheduler reads no policies, so its role may not allow that.
        let permissions = POLICY_TYPES.map(|policy_type| Permission::new(policy_type, READ_VERBS));
        let error = match is_served(client, ResourceType::POLICIES).await? {
            true => find_missing_permissions(client, &permissions).await?.map(|e| e.to_string()),
            false => Some("the API server does not serve them".into()),
        };
        match error {
            None => self.event_loop.policies = InformerGroup::new(client, &POLICY_TYPES),
            Some(error) => tracing::warn!(
                "policies are not read, so nothing is rebalanced and only Deployments move: {error}"
            ),
        }
        self.evaluator.watch_reports().await
    }

    async fn run_standby(&mut self) {
        self.event_loop.run_until(self.evaluator.poll_estimators_until(pending())).await
    }

    async fn run_leader(&mut self, handover: Option<String>, mut stop: ShutdownSignal) -> String {
        if handover.is_some() {
            self.event_loop.relist();
        }
        tokio::select! {
            () = self.run_passes() => {}
            () = stop.recv() => {}
        }
        let EventLoop { executor, context, .. } = &mut self.event_loop;
        let _ = timeout(WRITE_DRAIN_TIMEOUT, executor.drain(&mut context.recorder)).await;
        context.recorder.flush().await;
        String::new()
    }
}

impl Descheduler {
    async fn run_passes(&mut self) {
        let Self { flags, metrics, evaluator, event_loop } = self;
        while !event_loop.has_synced() {
            event_loop.handle_next_event().await;
        }
        event_loop.executor.reset_overdue();
        event_loop.advances_rebalances = !flags.dry_run;
        let bindings = event_loop.cache.bindings().len();
        tracing::info!(bindings, dry_run = flags.dry_run, "descheduling");
        loop {
            let (timer, start) = (metrics.pass_duration.start_timer(), Now::read());
            let is_due = event_loop.limiter.build_due_predicate(start);
            let pass = evaluator.run_pass(event_loop.cache.clone(), is_due);
            let proposals = event_loop.run_until(pass).await;
            let EventLoop { limiter, executor, context, .. } = event_loop;
            let count = executor.count_rebalances();
            for (binding, action) in limiter.admit(proposals, start, count, &mut context.recorder) {
                executor.enqueue(binding, action);
            }
            timer.observe_duration();
            let interval = sleep(flags.descheduling_interval);
            event_loop.run_until(evaluator.poll_estimators_until(interval)).await;
        }
    }
}
