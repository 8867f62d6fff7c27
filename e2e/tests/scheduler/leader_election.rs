//! Leader election and failover.

use std::sync::mpsc;

use super::*;

/// A test that waited for any of these durations would time out.
const LONG_LEASE: [&str; 3] = [
    "--leader-elect-lease-duration=1h",
    "--leader-elect-renew-deadline=50m",
    "--leader-elect-retry-period=10m",
];

fn build_lease() -> Value {
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "karmada-scheduler", "namespace": "karmada-system"}})
}

fn start_leader_and_standby(env: &TestEnv, flags: &[&str]) -> (DaemonProcess, DaemonProcess) {
    let leader = env.start_scheduler(flags);
    leader.wait_for_log(STARTED_LOG);
    let standby = env.start_scheduler(flags);
    wait_until_equal(|| standby.get_text("/readyz"), Some("ok".into()));
    (leader, standby)
}

#[test]
fn sigterm_releases_lease_and_standby_takes_over_without_relist() {
    let [first, second] = ["first", "second"].map(|name| dynamic_binding(name, 2));
    let env = TestEnv::new(&[cluster("a", 3)]);
    let (mut leader, standby) = start_leader_and_standby(&env, &LONG_LEASE);
    env.create(&first);
    env.wait_for_outcome(&first, "a:2");
    assert!(leader.is_leader() && !standby.is_leader());
    assert_eq!(standby.get_text("/healthz").unwrap(), "ok");
    assert_eq!(standby.sum_metric("rest_client_requests_total", "PATCH"), 0.0);

    assert!(leader.terminate().success());
    env.create(&second);
    env.wait_for_outcome(&second, "Unschedulable");
    assert_eq!(standby.count_in_log("relisting"), 0);
    assert_eq!(env.get(&build_lease())["spec"]["leaseTransitions"], 1);
}

#[test]
fn sigterm_during_spec_patch_still_writes_status() {
    let web = dynamic_binding("web", 2);
    let env = TestEnv::new(&[cluster("a", 3), web.clone()]);
    let proxy = FaultProxy::start(&env.kubeconfig(User::Scheduler)).unwrap();
    let (sender, spec_patch_started) = mpsc::channel();
    proxy.set_fault_injector(move |_, path| {
        let delay = RequestFault::Delay(Duration::from_secs(1));
        (path.ends_with("/web") && sender.send(()).is_ok()).then_some(delay)
    });
    let mut leader = env.start_scheduler(&[&proxy.master_flag()]);
    spec_patch_started.recv_timeout(Duration::from_mins(1)).unwrap();
    assert!(leader.terminate().success());
    assert_eq!(env.get_outcome(&web), "a:2");
}

#[test]
fn leader_paused_past_lease_expiry_exits_without_writing() {
    let web = binding("web", 1, equal_weights());
    let env = TestEnv::new(&[cluster("a", 3)]);
    let (mut leader, standby) = start_leader_and_standby(&env, &SHORT_LEASE_FLAGS);
    leader.process.send_signal("STOP").unwrap();
    standby.wait_for_log("relisting");
    drop(standby);
    env.create(&web);
    leader.process.send_signal("CONT").unwrap();
    assert!(!leader.wait_for_exit().success());
    leader.wait_for_log("lost the Lease karmada-system/karmada-scheduler");
    assert_eq!(env.get_outcome(&web), "pending");
}

#[test]
fn foreign_lease_expires_by_local_clock_and_its_own_duration() {
    let web = binding("web", 1, equal_weights());
    let build_spec = |seconds: u32, renew_time: &str| json!({"spec": {"holderIdentity": "go", "leaseDurationSeconds": seconds, "renewTime": renew_time}});
    let lease = build_lease().with(build_spec(3600, "2001-01-01T00:00:00.000000Z"));
    let env = TestEnv::new(&[cluster("a", 3), web.clone(), lease.clone()]);
    let scheduler = env.start_scheduler(&[
        "--leader-elect-lease-duration=1s",
        "--leader-elect-renew-deadline=900ms",
        "--leader-elect-retry-period=100ms",
    ]);
    wait_until(|| scheduler.sum_metric("rest_client_requests_total", "GET") > 30.0);
    assert_eq!(env.get_outcome(&web), "pending");
    drop(scheduler);

    env.patch(&lease, build_spec(1, "2999-01-01T00:00:00.000000Z"));
    let _scheduler = env.start_scheduler(&LONG_LEASE);
    env.wait_for_outcome(&web, "a:1");
}
