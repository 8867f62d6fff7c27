//! The patches of a bind operation, with concurrent writers and failing requests.

use super::prelude::*;

fn build_condition(kind: &str) -> Value {
    json!({"type": kind, "status": "True", "reason": "Done", "observedGeneration": 7})
}

#[test]
fn a_placement_takes_two_patches_and_records_one_event() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    sim.run_until_idle();
    assert_eq!((sim.outcome("web").as_str(), sim.patched.len()), ("a:4", 2));
    let [event] = &sim.core.binder.events[..] else { panic!("expected one event") };
    assert_eq!(&*event.message, "Binding has been scheduled successfully. Result: {a:4}");
    let kinds = event.objects.each_ref().map(|object| &*object.kind);
    assert_eq!(kinds, ["ResourceBinding", "Deployment"]);
}

#[test]
fn spec_patch_fails_on_a_later_generation() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    sim.scale("web", 1);
    sim.respond();
    assert_eq!(sim.outcome("web"), "pending");
    sim.run_until_idle();
    assert_eq!((sim.outcome("web").as_str(), sim.patched.len()), ("a:1", 2));
}

#[test]
fn spec_patch_fails_on_a_recreated_binding() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    sim.delete("web");
    sim.create(dynamic_binding("web", 3));
    sim.respond();
    assert_eq!(sim.outcome("web"), "pending");
    sim.relist();
    sim.run_until_idle();
    assert_eq!((sim.outcome("web").as_str(), sim.core.cache.bindings().len()), ("a:3", 1));
}

#[test]
fn a_generation_created_between_the_patches_is_not_observed() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    sim.respond();
    sim.scale("web", 9);
    sim.assert_final_outcomes(["web"], ["a:4 Unschedulable"]);
    assert_eq!(sim.bindings["web"]["status"]["schedulerObservedGeneration"], Value::Null);
}

#[test]
fn conditions_added_between_the_patches_are_kept_without_another_cycle() {
    let with_old = json!({"conditions": [build_condition("Old")]});
    for status in [json!(null), json!({}), json!({"conditions": []}), with_old] {
        let mut sim = Simulation::with_cores(4, &[dynamic_binding("web", 4).with_status(status)]);
        sim.run_cycles();
        sim.respond();
        sim.edit("web", json!({"status": {"conditions": [build_condition("FullyApplied")]}}));
        assert_eq!(sim.run_until_idle(), 0);
        assert_eq!(sim.outcome("web"), "a:4");
        let conditions = as_array(&sim.bindings["web"]["status"]["conditions"]);
        assert_eq!(conditions[1..], [build_condition("FullyApplied")]);
    }
}

#[test]
fn aggregated_status_updates_cause_no_conflict() {
    let mut sim = Simulation::with_cores(4, &[dynamic_binding("web", 4).scheduled_on("a:2")]);
    sim.run_cycles();
    for ready in 0..2 {
        sim.report_replicas("web", "a", 2, ready);
        sim.respond();
    }
    assert_eq!(sim.outcome("web"), "a:4");
}

#[test]
fn lost_response_triggers_get_and_records_no_error() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    for _ in 0..2 {
        sim.drop_response();
        sim.respond();
    }
    assert_eq!(sim.run_until_idle(), 0);
    assert_eq!(sim.outcome("web"), "a:4");
    assert_eq!((sim.patched.len(), sim.core.binder.events.len()), (2, 1));
}

#[test]
fn reservation_outlasts_an_unconfirmed_spec_patch_and_a_restart() {
    for crashes in [false, true] {
        let mut sim = Simulation::with_cores(4, &[dynamic_binding("web", 4).scheduled_on("a:1")]);
        sim.run_cycles();
        (0..2).for_each(|_| sim.drop_response());
        if crashes {
            sim.restart();
        }
        sim.create(dynamic_binding("other", 1));
        sim.run_after(1);
        sim.assert_final_outcomes(["web", "other"], ["a:4", "Unschedulable"]);
    }
}

#[test]
fn another_scheduler_name_releases_the_reservation_of_an_unconfirmed_spec_patch() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    (0..2).for_each(|_| sim.reject(503, "Unavailable"));
    sim.edit("web", json!({"spec": {"schedulerName": "other"}}));
    sim.create(dynamic_binding("api", 4));
    sim.assert_final_outcomes(["api"], ["a:4"]);
    assert!(sim.core.binder.is_idle());
}

#[test]
fn a_pending_status_is_written_when_the_binding_returns_to_this_scheduler() {
    let mut sim = Simulation::with_cores(4, &[dynamic_binding("web", 4).scheduled_on("a:1")]);
    sim.run_cycles();
    sim.respond();
    for scheduler_name in ["other", "default-scheduler"] {
        sim.edit("web", json!({"spec": {"schedulerName": scheduler_name}}));
        sim.run_until_idle();
    }
    assert_eq!(sim.bindings["web"]["status"]["lastScheduledTime"], json!(sim.now.time));
}

#[test]
fn a_watch_event_older_than_a_response_is_ignored() {
    let mut sim = Simulation::with_cores(4, &[dynamic_binding("web", 4)]);
    sim.edit("web", json!({"metadata": {"labels": {"team": "x"}}}));
    sim.run_cycles();
    (0..2).for_each(|_| sim.respond());
    sim.deliver_one();
    assert_eq!(sim.run_cycles(), 0);
}

#[test]
fn rejected_spec_patch_releases_its_reservation_and_retries_with_backoff() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    sim.reject(403, "QuotaExceeded");
    sim.create(dynamic_binding("other", 4));
    sim.assert_final_outcomes(["web", "other"], ["QuotaExceeded", "a:4"]);

    sim.delete("other");
    sim.deliver_all();
    for seconds in [1, 2, 4, 8, 10, 10] {
        // Jitter shortens the backoff by up to a fifth.
        sim.advance_clock(Duration::from_millis(seconds * 790));
        assert_eq!(sim.run_until_idle(), 0);
        sim.advance_clock(Duration::from_millis(seconds * 210));
        sim.core.tick(sim.now);
        assert_eq!(sim.run_cycles(), 1);
        sim.reject(403, "QuotaExceeded");
    }
    assert_eq!(sim.patched.iter().filter(|name| *name == "web").count(), 1);
    sim.assert_outcome_after(10, "web", "a:4");
}

#[test]
fn a_500_serializes_the_spec_patches_of_its_namespace() {
    let bindings = ["x", "y", "z"].map(|name| binding(name, 1, equal_weights()));
    let mut sim = Simulation::with_cores(9, &bindings);
    sim.run_cycles();
    (0..3).for_each(|_| sim.reject(500, "InternalError"));
    (0..3).for_each(|_| sim.respond());
    let metadata = json!({"metadata": {"namespace": "other"}});
    sim.create(binding("far", 1, equal_weights()).with(metadata));
    sim.deliver_all();
    sim.run_cycles();
    assert_eq!((sim.core.binder.requests.len(), sim.patched.len()), (2, 0));

    sim.reject(500, "InternalError");
    sim.assert_final_outcomes(["x", "y", "z", "far"], ["SchedulerError", "a:1", "a:1", "a:1"]);
    sim.assert_outcome_after(1, "x", "a:1");
}

#[test]
fn a_restart_between_the_patches_completes_the_status_without_rescheduling() {
    let web = binding("web", 4, dynamic_weights().with_backup_term());
    let mut sim = Simulation::new(&[cluster("a", 0), cluster("b", 9)], &[web]);
    sim.run_cycles();
    sim.respond();
    sim.apply_cluster(cluster("a", 9));
    sim.restart();
    sim.run_until_idle();
    assert_eq!((sim.outcome("web").as_str(), sim.patched.len()), ("b:4", 2));
    assert_eq!(sim.bindings["web"]["status"]["schedulerObservingAffinityName"], "backup");
}

#[test]
fn stale_health_during_an_eviction_withholds_the_observed_generation() {
    for strategy in [equal_weights(), dynamic_weights(), duplicated()] {
        let web = binding("web", 4, strategy).scheduled_on("b:2").evicted_from("a");
        let web = web.with_ready(&[("b", 2, 2)]);
        let mut sim = Simulation::new(&[cluster("a", 9), cluster("b", 9)], &[web]);
        sim.assert_final_outcomes(["web"], ["b:4 pending"]);
        sim.restart();
        sim.assert_outcome_after(600, "web", "b:4 pending");
        sim.report_replicas("web", "b", 4, 2);
        sim.assert_final_outcomes(["web"], ["b:4"]);
    }
}

#[test]
fn the_health_of_zero_replicas_is_stale_during_an_eviction() {
    let empty = json!({"clusterName": "b", "health": "Healthy", "status": {"generation": 1, "observedGeneration": 1}});
    let web = binding("web", 4, equal_weights()).scheduled_on("b:0").evicted_from("a");
    let web = web.with_status(json!({"aggregatedStatus": [empty]}));
    let mut sim = Simulation::new(&[cluster("a", 9), cluster("b", 9)], &[web]);
    sim.assert_final_outcomes(["web"], ["b:4 pending"]);
}
