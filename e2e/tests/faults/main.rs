//! Two schedulers on a real API server, under churn and injected faults.
//! `FAULT_SEED` seeds the random choices, and `FAULT_ROUNDS` sets the number of rounds.
#![cfg(test)]

mod churn;
mod webhook;

use std::{
    env,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use berth_e2e::*;
use fastrand::Rng;

use crate::{Fault::*, churn::*, webhook::QuotaWebhook};

/// Exceeds the scheduler's request timeout plus the backoff that follows it.
const RECOVERY_TIMEOUT: Duration = Duration::from_mins(2);
/// Gauges that reveal a leak, and their allowed growth. The allocator retains part of its peak, and
/// the client keeps a connection for each concurrent write.
const LEAK_GAUGES: [(&str, f64); 3] = [
    ("process_resident_memory_bytes", 10_485_760.0),
    ("process_open_fds", 72.0),
    ("berth_tasks", 72.0),
];

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillBeforeStatusPatch,
    Kill,
    PausePastLeaseExpiry,
    ApiServerRestart,
    ExpiredWatches,
    StalledConnections,
    DroppedResponses,
    ErrorResponses { code: u16, count: usize },
    WebhookDenials,
}

/// Faults that may end the leader's process.
const FATAL_FAULTS: [Fault; 4] =
    [KillBeforeStatusPatch, Kill, PausePastLeaseExpiry, ApiServerRestart];
const RECOVERABLE_FAULTS: [Fault; 6] = [
    ExpiredWatches,
    StalledConnections,
    DroppedResponses,
    ErrorResponses { code: 429, count: 8 },
    ErrorResponses { code: 500, count: 30 },
    WebhookDenials,
];

struct FaultTest {
    schedulers: Vec<DaemonProcess>,
    proxy: FaultProxy,
    webhook: QuotaWebhook,
    env: TestEnv,
    churn: Churn,
    rng: Rng,
    checked_patch_count: usize,
}

impl FaultTest {
    #[track_caller]
    fn churn_until(&mut self, mut condition: impl FnMut(&Self) -> bool) {
        let step = || {
            (0..3).for_each(|_| self.churn.apply_random_change(&self.env));
            self.supervise_schedulers();
            condition(self).then_some(())
        };
        poll_until_some(RECOVERY_TIMEOUT, step).expect("the fault never took effect");
    }

    /// Replaces exited schedulers, as a Deployment would, and checks the patches that they sent.
    fn supervise_schedulers(&mut self) {
        self.schedulers.retain_mut(|scheduler| {
            let is_running = scheduler.process.wait_timeout(Duration::ZERO).is_none();
            assert!(is_running || scheduler.count_in_log("panicked") == 0);
            is_running
        });
        let master_flag = self.proxy.master_flag();
        let flags = [&SHORT_LEASE_FLAGS[..], &[&master_flag]].concat();
        self.schedulers.resize_with(2, || self.env.start_scheduler(&flags));
        for [patch, binding] in self.proxy.take_binding_patches() {
            let patch = patch.to_string();
            if patch.contains("\"/spec/clusters\"") || patch.contains("schedulerObservedGeneration")
            {
                assert!(is_consistent_with_spec(&binding), "stale patch {patch} gave {binding}");
            }
            self.checked_patch_count += 1;
        }
    }

    fn wait_for_leader_index(&mut self) -> usize {
        let find_leader = || {
            self.supervise_schedulers();
            self.schedulers.iter().position(DaemonProcess::is_leader)
        };
        poll_until_some(RECOVERY_TIMEOUT, find_leader).expect("no scheduler is the leader")
    }

    /// Injects `fault` into a random half of the requests that match `path_filter`, `count` times.
    fn fail_requests(&mut self, fault: RequestFault, count: usize, path_filter: fn(&str) -> bool) {
        let (remaining, mut rng) = (Arc::new(AtomicUsize::new(count)), self.rng.fork());
        let counter = remaining.clone();
        self.proxy.set_fault_injector(move |_, path| {
            let decrement = || counter.try_update(SeqCst, SeqCst, |count| count.checked_sub(1));
            (path_filter(path) && rng.bool() && decrement().is_ok()).then_some(fault)
        });
        self.churn_until(|_| remaining.load(SeqCst) == 0);
    }

    fn inject_fault(&mut self, fault: Fault) {
        println!("{fault:?}");
        let is_binding = |path: &str| path.contains("resourcebindings");
        match fault {
            KillBeforeStatusPatch => {
                self.fail_requests(RequestFault::Hang, 2, |path| path.ends_with("/status"));
                self.inject_fault(Kill);
            }
            Kill => {
                let index = self.wait_for_leader_index();
                self.churn.apply_random_change(&self.env);
                thread::sleep(Duration::from_micros(self.rng.u64(..10_000)));
                self.schedulers[index].process.kill();
            }
            PausePastLeaseExpiry => {
                let index = self.wait_for_leader_index();
                let mut paused = self.schedulers.remove(index);
                self.churn.apply_random_change(&self.env);
                paused.process.send_signal("STOP").unwrap();
                let has_started =
                    |scheduler: &DaemonProcess| scheduler.count_in_log(STARTED_LOG) > 0;
                self.churn_until(|test| test.schedulers.iter().any(has_started));
                paused.process.send_signal("CONT").unwrap();
                assert!(!paused.wait_for_exit().success());
            }
            ApiServerRestart => self.env.restart_apiserver().unwrap(),
            ExpiredWatches => self.proxy.inject_watch_fault(WatchFault::Expire),
            StalledConnections => {
                self.fail_requests(RequestFault::Hang, 3, is_binding);
                self.proxy.inject_watch_fault(WatchFault::Stall);
            }
            DroppedResponses => self.fail_requests(RequestFault::DropResponse, 20, is_binding),
            ErrorResponses { code, count } => {
                self.fail_requests(RequestFault::Reject(code), count, |p| !p.contains("leases"));
            }
            WebhookDenials => {
                self.webhook.remaining_denials.store(10, SeqCst);
                self.churn_until(|test| test.webhook.remaining_denials.load(SeqCst) == 0);
            }
        }
        let mut steps = 0..5;
        self.churn_until(|_| steps.next().is_none());
    }

    /// Injects `faults` in random order, and waits until every binding has converged.
    fn run_round(&mut self, mut faults: Vec<Fault>) {
        self.rng.shuffle(&mut faults);
        faults.into_iter().for_each(|fault| self.inject_fault(fault));
        let mut unconverged = None;
        let converged = poll_until_some(RECOVERY_TIMEOUT, || {
            thread::sleep(Duration::from_millis(500));
            self.supervise_schedulers();
            unconverged = self.churn.find_unconverged_binding(&self.env);
            unconverged.is_none().then_some(())
        });
        assert!(converged.is_some(), "did not converge: {}", unconverged.unwrap());
    }

    /// Deletes all bindings, and reads the leader's [`LEAK_GAUGES`].
    fn measure_idle_usage(&mut self) -> [f64; 3] {
        self.churn.delete_bindings(&self.env);
        let index = self.wait_for_leader_index();
        let read_gauge = |name| self.schedulers[index].sum_metric(name, "");
        let binding_gauges = ["berth_bindings", "scheduler_pending_bindings"];
        let replica_gauges = ["berth_cluster_replicas", "berth_cluster_reserved_replicas"];
        for names in [binding_gauges, replica_gauges] {
            wait_until_equal(|| names.map(read_gauge), [0.0; 2]);
        }
        LEAK_GAUGES.map(|(name, _)| read_gauge(name))
    }
}

#[test]
fn bindings_converge_without_stale_patches_or_leaks() {
    let read_variable = |name| env::var(name).map_or(1, |value| value.parse().unwrap());
    let (seed, round_count) = (read_variable("FAULT_SEED"), read_variable("FAULT_ROUNDS"));
    let env = TestEnv::start_karmada(&[]);
    let mut test = FaultTest {
        schedulers: Vec::new(),
        proxy: FaultProxy::start(&env.kubeconfig(User::Scheduler)).unwrap(),
        webhook: QuotaWebhook::install(&env),
        churn: Churn::new(&env, seed),
        rng: Rng::with_seed(seed),
        checked_patch_count: 0,
        env,
    };
    let mixed_faults = [&FATAL_FAULTS, &RECOVERABLE_FAULTS[2..]].concat();
    (0..round_count).for_each(|_| test.run_round(mixed_faults.clone()));

    // One process stays the leader from here on, so that a leak accumulates.
    let before = test.measure_idle_usage();
    (0..round_count).for_each(|_| test.run_round(RECOVERABLE_FAULTS.into()));
    let after = test.measure_idle_usage();
    println!("{} patches checked", test.checked_patch_count);
    assert!(test.checked_patch_count > 100);
    for (index, (name, allowed_growth)) in LEAK_GAUGES.into_iter().enumerate() {
        println!("{name}: {} to {}", before[index], after[index]);
        assert!(after[index] <= before[index] + allowed_growth, "{name} leaks");
    }
}
