//! The metrics that the core maintains.

use super::prelude::*;

impl Simulation {
    pub fn cluster_replicas(&self, cluster: &str) -> Option<f64> {
        self.metric(&format!("berth_cluster_replicas{{cluster=\"{cluster}\"}}"))
    }

    pub fn unplaced_count(&self, reason: &str) -> Option<f64> {
        self.metric(&format!("berth_unplaced_bindings{{reason=\"{reason}\"}}"))
    }

    fn write_errors(&self) -> [Option<f64>; 2] {
        ["spec", "status"]
            .map(|write| self.metric(&format!("berth_write_errors_total{{write=\"{write}\"}}")))
    }

    fn latencies(&self) -> [Option<f64>; 2] {
        ["count", "sum"].map(|part| self.metric(&format!("berth_placement_latency_seconds_{part}")))
    }
}

#[test]
fn unscheduled_bindings_of_this_scheduler_are_counted_by_reason() {
    let mut sim =
        Simulation::with_cores(9, &[dynamic_binding("web", 2), dynamic_binding("big", 99)]);
    sim.create(binding("unmatched", 1, cluster_names(&["x"])));
    sim.create(dynamic_binding("foreign", 1).with_spec(json!({"schedulerName": "other"})));
    sim.deliver_all();
    let counts = |sim: &Simulation| {
        ["Pending", "Unschedulable", "NoClusterFit"].map(|reason| sim.unplaced_count(reason))
    };
    assert_eq!(counts(&sim), [3.0, 0.0, 0.0].map(Some));
    sim.run_until_idle();
    assert_eq!(counts(&sim), [0.0, 1.0, 1.0].map(Some));

    sim.edit("big", json!({"spec": {"suspension": {"scheduling": true}}}));
    sim.delete("unmatched");
    sim.run_until_idle();
    assert_eq!(counts(&sim), [Some(0.0); 3]);
    assert_eq!(sim.metric("berth_bindings"), Some(1.0));
}

#[test]
fn a_cluster_has_gauges_until_it_is_deleted() {
    let mut sim = Simulation::with_cores(9, &[dynamic_binding("web", 3)]);
    let read_gauges = |sim: &Simulation| {
        [sim.cluster_replicas("a"), sim.metric(r#"berth_cluster_reserved_replicas{cluster="a"}"#)]
    };
    sim.run_until_idle();
    sim.run_after(1);
    assert_eq!(read_gauges(&sim), [Some(3.0), Some(3.0)]);

    sim.report_replicas("web", "a", 2, 2);
    sim.run_until_idle();
    sim.run_after(15);
    assert_eq!(read_gauges(&sim), [Some(3.0), Some(1.0)]);

    sim.delete_cluster("a");
    sim.run_after(1);
    assert_eq!(read_gauges(&sim), [None, None]);
}

#[test]
fn latency_includes_retries_and_excludes_time_spent_unschedulable() {
    let mut sim = Simulation::with_cores(2, &[dynamic_binding("web", 2)]);
    sim.run_cycles();
    sim.reject(503, "Unavailable");
    sim.run_until_idle();
    sim.run_after(2);
    assert_eq!(sim.latencies(), [Some(1.0), Some(2.0)]);

    sim.create(dynamic_binding("big", 5));
    sim.run_until_idle();
    sim.run_after(60);
    sim.apply_cluster(cluster("a", 9));
    sim.assert_final_outcomes(["big"], ["a:5"]);
    assert_eq!(sim.latencies(), [Some(2.0), Some(2.0)]);

    sim.restart();
    sim.run_until_idle();
    assert_eq!(sim.latencies(), [Some(0.0), Some(0.0)]);
}

#[test]
fn a_failed_patch_counts_as_an_error_and_a_conflict_does_not() {
    let mut sim = Simulation::with_cores(9, &[dynamic_binding("web", 2)]);
    sim.run_cycles();
    sim.scale("web", 3);
    sim.run_until_idle();
    assert_eq!(sim.write_errors(), [Some(0.0), Some(0.0)]);

    sim.create(dynamic_binding("api", 1));
    sim.deliver_all();
    sim.run_cycles();
    sim.reject(403, "Forbidden");
    sim.respond();
    assert_eq!(sim.write_errors(), [Some(1.0), Some(0.0)]);
    sim.reject(503, "Unavailable");
    sim.respond();
    assert_eq!(sim.write_errors(), [Some(1.0), Some(1.0)]);

    sim.create(dynamic_binding("throttled", 1));
    sim.deliver_all();
    sim.run_cycles();
    sim.reject(422, "Invalid");
    sim.reject(429, "TooManyRequests");
    assert_eq!(sim.write_errors(), [Some(1.0), Some(1.0)]);
}
