//! When a status patch follows its spec patch.

use super::prelude::*;
use crate::binder::{BindRequest, MAX_DEFERRED_STATUS_PATCHES, STATUS_DEFERRAL_TIMEOUT};

fn start_with_deferred_status() -> Simulation {
    let mut sim = Simulation::with_spec_patch_in_flight();
    sim.respond_with(Simulation::execute);
    sim
}

fn sends_status_patch(sim: &mut Simulation) -> bool {
    sim.run_cycles();
    let mut requests = sim.core.binder.requests.iter();
    requests.any(|(_, request)| matches!(request, BindRequest::PatchStatus(_)))
}

#[test]
fn status_patch_waits_for_the_watch_event_of_its_spec_patch() {
    let mut sim = Simulation::with_cores(4, &[dynamic_binding("web", 4)]);
    sim.edit("web", json!({"metadata": {"labels": {"older": "change"}}}));
    sim.run_cycles();
    sim.respond_with(Simulation::execute);
    assert!(!sends_status_patch(&mut sim));
    sim.deliver_one();
    assert!(!sends_status_patch(&mut sim));
    sim.deliver_one();
    assert!(sends_status_patch(&mut sim));
}

#[test]
fn a_watch_event_before_the_response_causes_no_deferral() {
    let mut sim = Simulation::with_spec_patch_in_flight();
    sim.respond_with(|sim, request| sim.execute(request).inspect(|_| sim.deliver_all()));
    assert!(sends_status_patch(&mut sim));
}

#[test]
fn deferral_times_out_without_a_watch_event() {
    let mut sim = start_with_deferred_status();
    sim.advance_clock(STATUS_DEFERRAL_TIMEOUT / 2);
    assert!(!sends_status_patch(&mut sim));
    sim.advance_clock(STATUS_DEFERRAL_TIMEOUT / 2);
    assert!(sends_status_patch(&mut sim));
}

#[test]
fn a_relist_ends_the_deferral_and_the_patch_uses_the_listed_copy() {
    let mut sim = start_with_deferred_status();
    sim.edit("web", json!({"status": {"conditions": [{"type": "FullyApplied"}]}}));
    sim.relist();
    assert!(sends_status_patch(&mut sim));
    sim.respond();
    assert_eq!((sim.outcome("web").as_str(), sim.core.binder.requests.len()), ("a:4", 0));
}

#[test]
fn deletion_cancels_the_deferred_patch() {
    let mut sim = start_with_deferred_status();
    sim.delete("web");
    sim.relist();
    assert!(!sends_status_patch(&mut sim));
    assert!(sim.core.binder.is_idle());
}

#[test]
fn cycles_pause_at_the_maximum_of_deferred_patches() {
    let mut sim = Simulation::with_cores(4, &[]);
    let schedule_new_binding = |sim: &mut Simulation, index: usize| {
        sim.create(config_map(&format!("c{index}"), duplicated()));
        // Its creation is delivered before the events of the earlier spec patches.
        sim.watch_events.rotate_right(1);
        sim.deliver_one();
        sim.run_cycles()
    };
    for index in 0..MAX_DEFERRED_STATUS_PATCHES {
        assert_eq!(schedule_new_binding(&mut sim, index), 1);
        sim.respond_with(Simulation::execute);
    }
    assert_eq!(schedule_new_binding(&mut sim, MAX_DEFERRED_STATUS_PATCHES), 0);
    sim.deliver_one();
    assert_eq!(sim.run_cycles(), 1);
}
