//! What berth's scheduler would write if it became the leader now.

use serde::Serialize;

use crate::{
    CapacitySources, ResultReason, Simulator, WorkloadResult, violations::find_violations,
};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    /// The bindings that belong to this scheduler.
    pub binding_count: usize,
    pub ignored_binding_count: usize,
    /// The bindings with a write or a violation, in scheduling order.
    pub workloads: Vec<BindingDiff>,
    pub capacity_sources: CapacitySources,
}

#[derive(Serialize)]
pub struct BindingDiff {
    #[serde(flatten)]
    pub result: WorkloadResult,
    /// How the current clusters violate the binding's placement.
    pub violations: Vec<String>,
}

impl Diff {
    /// With a `namespace`, bindings in other namespaces consume capacity but are not reported.
    pub fn new(mut simulator: Simulator, namespace: Option<&str>) -> Self {
        simulator.add_bindings(|_| true);
        let Simulator { scheduler, workloads, progress, .. } = &simulator;
        progress.start_step("Checking policies", workloads.len());
        let mut violations = Vec::new();
        for workload in workloads {
            let binding = scheduler.get_binding(workload.binding_index);
            violations.push(binding.map_or_default(|binding| find_violations(binding, scheduler)));
            progress.advance(1);
        }

        let mut diff = Self::default();
        for (index, result) in simulator.run(&mut |_, _| {}) {
            if namespace.is_some_and(|name| result.resource.namespace != name) {
                continue;
            }
            diff.binding_count += usize::from(matches!(result.reason, ResultReason::Condition(_)));
            diff.ignored_binding_count += usize::from(result.reason == ResultReason::Ignored);
            let violations = std::mem::take(&mut violations[index]);
            if !violations.is_empty() || !result.writes.is_empty() {
                diff.workloads.push(BindingDiff { result, violations });
            }
        }
        Self { capacity_sources: simulator.scheduler.count_capacity_sources(), ..diff }
    }
}
