//! The input of a simulation: the current state, with the user's changes applied to it.

use anyhow::{bail, ensure};
use berth_api::{Binding, Cluster, Name, PolicyRef, feature_gates::FeatureGates};
use berth_node_estimator::report::ReportConfigMap;
use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    CapacitySources, ResourceKind, WorkloadRef,
    detector::{Detector, PropagationPolicy, ResourceTemplate},
    text::{format_full_name, format_short_name, join_truncated},
    workload::WorkloadEntry,
};

/// Objects from files or from a server.
#[derive(Default)]
pub struct ObjectSet {
    pub clusters: Vec<Cluster>,
    pub bindings: Vec<Binding>,
    pub policies: Vec<PropagationPolicy>,
    pub templates: Vec<ResourceTemplate>,
    pub priority_classes: HashMap<Name, i32>,
    /// The kinds that CustomResourceDefinitions among the objects define.
    pub kinds: Vec<ResourceKind>,
}

/// What was read from the Karmada API server. The default is for a simulation without a server.
#[derive(Default)]
pub struct LiveState {
    /// Only `server`, `has_report_list_error` and `reservations` are set.
    pub sources: CapacitySources,
    pub objects: ObjectSet,
    pub estimator_reports: Vec<ReportConfigMap>,
    pub warnings: Vec<String>,
}

pub struct InputSnapshot {
    /// Its clusters, bindings and policies include those from files.
    pub state: LiveState,
    pub(crate) workloads: Vec<WorkloadEntry>,
    /// Whether the user chose the shown workloads, as opposed to asking about all of them.
    pub(crate) has_named_workloads: bool,
}

impl InputSnapshot {
    /// Applies `files` to `state`. If any workloads are `named`, only those are shown.
    pub fn new(
        mut state: LiveState,
        files: ObjectSet,
        named: &[WorkloadRef],
        gates: FeatureGates,
    ) -> anyhow::Result<Self> {
        let objects = &mut state.objects;
        objects.clusters.extend(files.clusters);
        for name in objects.clusters.iter().map(Cluster::name).duplicates() {
            state.warnings.push(format!("Cluster {name} is defined twice; the last one is used."));
        }
        let live_policy_count = objects.policies.len();
        objects.policies.extend(files.policies);
        let mut priority_classes = files.priority_classes;
        priority_classes.extend(objects.priority_classes.drain());

        let bindings = std::mem::take(&mut objects.bindings);
        let mut detector = Detector::new(bindings, &objects.policies, priority_classes, gates);
        for binding in files.bindings {
            detector.add_binding(binding, state.sources.server.is_some());
        }
        let file_policies = &objects.policies[live_policy_count..];
        detector.add_templates(&files.templates, &objects.templates, file_policies, named);
        detector.add_named_bindings(named);
        let Detector { bindings, mut workloads, warnings, .. } = detector;

        workloads.iter_mut().for_each(|workload| workload.is_shown = named.is_empty());
        for reference in named {
            let mut is_found = false;
            for workload in &mut workloads {
                let binding = workload.binding_index.map(|index| &bindings[index]);
                if binding.is_some_and(|binding| reference.matches_binding(binding))
                    || reference.matches_resource(&workload.resource)
                {
                    (workload.is_shown, is_found) = (true, true);
                }
            }
            if !is_found {
                let bound = bindings.iter().map(|binding| &binding.spec.resource);
                let known = workloads.iter().map(|workload| &workload.resource).chain(bound);
                return Err(reference.to_not_found_error(&known.collect_vec()));
            }
        }
        objects.bindings = bindings;
        state.warnings.extend(warnings);
        Ok(Self { state, workloads, has_named_workloads: !named.is_empty() })
    }

    /// Whether there is neither a workload nor a warning to report.
    pub fn is_empty(&self) -> bool {
        self.workloads.is_empty() && self.state.warnings.is_empty()
    }

    /// Sets the replicas of the named workloads, or of the only one that has replicas.
    pub fn scale(&mut self, replicas: u32) -> anyhow::Result<()> {
        let (mut names, mut has_unbound) = (Vec::new(), false);
        for workload in self.workloads.iter_mut().filter(|workload| workload.is_shown) {
            has_unbound |= workload.no_binding_reason.is_some();
            let binding = workload.binding_index.map(|i| &mut self.state.objects.bindings[i]);
            if let Some(binding) = binding.filter(|binding| binding.spec.has_replica_count()) {
                (binding.spec.replicas, workload.is_hypothetical) = (replicas, true);
                names.push(format_short_name(&workload.resource));
            }
        }
        if names.len() > 1 && !self.has_named_workloads {
            bail!("several workloads have replicas; name one of {}", join_truncated(4, names));
        }
        // The result for a template without a binding is more useful than this error.
        ensure!(!names.is_empty() || has_unbound, "no workload has replicas");
        Ok(())
    }

    /// Hides all workloads but one, preferring those that run pods. It fails if that is ambiguous.
    ///
    /// Returns the workload's policy if the snapshot lacks it, so that the caller can add it.
    pub fn select_single_workload(&mut self) -> anyhow::Result<Option<PolicyRef>> {
        let ObjectSet { bindings, policies, .. } = &self.state.objects;
        let get_binding = |workload: &WorkloadEntry| Some(&bindings[workload.binding_index?]);
        let runs_pods = |workload: &WorkloadEntry| match workload.no_binding_reason {
            Some(_) => workload.requires_binding,
            None => get_binding(workload).is_some_and(|binding| binding.spec.is_workload()),
        };
        if self.workloads.iter().any(|workload| workload.is_shown && runs_pods(workload)) {
            self.workloads.iter_mut().for_each(|workload| workload.is_shown &= runs_pods(workload));
        }
        self.has_named_workloads = true;
        let shown = self.workloads.iter().filter(|workload| workload.is_shown).collect_vec();
        let resources = || shown.iter().map(|workload| &workload.resource);
        let policy = match shown[..] {
            [workload] => get_binding(workload).and_then(Binding::policy_ref),
            [] => bail!("the files contain no object to explain; add one with -f"),
            _ if resources().map(format_short_name).all_equal() => {
                let names = join_truncated(4, resources().map(format_full_name));
                bail!("explain takes one workload; use -n to choose among {names}")
            }
            _ => {
                let names = join_truncated(4, resources().map(format_short_name));
                bail!("explain takes one workload; name one of {names}")
            }
        };
        Ok(policy.filter(|&policy| !policies.iter().any(|p| p.reference == *policy)).cloned())
    }
}
