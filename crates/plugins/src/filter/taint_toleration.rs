use berth_engine::framework::*;

/// Passes the clusters whose NoSchedule and NoExecute taints are all tolerated.
///
/// Eviction is the taint manager's decision, so a cluster in `spec.clusters` is only deprioritized.
pub struct TaintToleration;

impl Filter for TaintToleration {
    fn name(&self) -> &'static str {
        "TaintToleration"
    }

    fn filter(&self, cycle: &Cycle, state: &mut FilterState) -> PluginResult {
        let tolerations = &cycle.placement.cluster_tolerations;
        for (taint, clusters) in cycle.fleet.index().taints() {
            if !tolerations.iter().any(|toleration| toleration.tolerates(taint)) {
                let reason = RejectionReason::UntoleratedTaint(taint.clone());
                state.reject(clusters, CurrentClusterPolicy::Deprioritize, reason);
            }
        }
        Ok(())
    }

    fn suggestion(&self) -> Option<&'static str> {
        Some("tolerate or remove a taint")
    }
}
