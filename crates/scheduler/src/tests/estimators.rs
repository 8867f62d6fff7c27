//! Cycles that wait for estimators.

use berth_scheduler_cache::estimates::{CallPolicy, EstimateCache, EstimatorCall, EstimatorEvent};

use super::prelude::*;

impl Simulation {
    pub fn with_estimators(clusters: &[Value], bindings: &[Value]) -> Self {
        let mut sim = Self::new(clusters, bindings);
        sim.reconfigure(|config| config.estimators = Some(CallPolicy::AllClusters));
        sim.run_until_idle();
        sim
    }

    fn take_estimator_calls(&mut self) -> Vec<EstimatorCall> {
        self.core.estimates.as_mut().map(EstimateCache::take_calls).unwrap_or_default()
    }

    fn complete_estimate(&mut self, call: EstimatorCall, available_replicas: Option<u32>) {
        let EstimatorCall { cluster, requirements_hash, .. } = call;
        let event = EstimatorEvent::Response { cluster, requirements_hash, available_replicas };
        self.core.handle_estimator_event(event, self.now);
    }

    /// Responds to every call with the `estimate` for its cluster, and counts the calls.
    pub fn complete_estimates(&mut self, estimate: impl Fn(&str) -> Option<u32>) -> usize {
        let calls = self.take_estimator_calls();
        calls.iter().for_each(|call| self.complete_estimate(call.clone(), estimate(&call.cluster)));
        calls.len()
    }
}

#[test]
fn bindings_with_equal_requirements_share_calls_and_wait_for_the_last_response() {
    let equal = binding("static", 2, equal_weights());
    let bindings = [dynamic_binding("api", 1), dynamic_binding("web", 2), equal];
    let mut sim = Simulation::with_estimators(&[cluster("a", 9), cluster("b", 9)], &bindings);
    let [call_a, call_b] = sim.take_estimator_calls().try_into().unwrap();
    sim.complete_estimate(call_a, Some(0));
    assert_eq!(sim.run_until_idle(), 0);
    sim.assert_final_outcomes(["api", "web", "static"], ["pending", "pending", "a:1 b:1"]);
    sim.complete_estimate(call_b, Some(9));
    sim.assert_final_outcomes(["api", "web"], ["b:1", "b:2"]);
}

#[test]
fn a_failed_call_or_an_open_circuit_falls_back_to_the_resource_summary() {
    for opens_circuit in [false, true] {
        let mut sim = Simulation::with_estimators(&[cluster("a", 9)], &[dynamic_binding("web", 4)]);
        let event = EstimatorEvent::CircuitOpened("a".into());
        match opens_circuit {
            true => sim.core.handle_estimator_event(event, sim.now),
            false => drop(sim.complete_estimates(|_| None)),
        }
        sim.assert_final_outcomes(["web"], ["a:4"]);
    }
}

#[test]
fn a_lower_priority_waits_for_the_estimates_of_a_higher_one() {
    let high = dynamic_binding("high", 1).with_priority(100).with_request(json!({"cpu": "2"}));
    let mut sim =
        Simulation::with_estimators(&[cluster("a", 2)], &[high, dynamic_binding("low", 1)]);
    let [high_call, low_call] = sim.take_estimator_calls().try_into().unwrap();
    sim.complete_estimate(low_call, Some(2));
    sim.assert_final_outcomes(["high", "low"], ["pending", "pending"]);
    sim.complete_estimate(high_call, Some(1));
    sim.assert_final_outcomes(["high", "low"], ["a:1", "Unschedulable"]);
}

#[test]
fn a_binding_that_is_edited_or_deleted_while_it_waits_uses_its_last_version() {
    let bindings = ["gone", "web"].map(|name| dynamic_binding(name, 4));
    let mut sim = Simulation::with_estimators(&[cluster("a", 5)], &bindings);
    sim.delete("gone");
    sim.scale("web", 5);
    sim.run_until_idle();
    assert_eq!(sim.complete_estimates(|_| Some(5)), 1);
    assert_eq!((sim.run_until_idle(), sim.outcome("web")), (1, "a:5".into()));
}

#[test]
fn a_binding_that_an_estimator_rejected_is_estimated_again_after_30_seconds() {
    let mut sim = Simulation::with_estimators(&[cluster("a", 9)], &[dynamic_binding("web", 4)]);
    sim.complete_estimates(|_| Some(3));
    sim.run_until_idle();
    assert_eq!((sim.run_after(29), sim.outcome("web")), (0, "Unschedulable".into()));
    sim.run_after(1);
    assert_eq!(sim.complete_estimates(|_| Some(4)), 1);
    sim.assert_final_outcomes(["web"], ["a:4"]);
}
