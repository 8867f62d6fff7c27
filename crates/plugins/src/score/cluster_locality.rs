use berth_engine::framework::*;

/// Prefers the clusters in `spec.clusters`.
pub struct ClusterLocality;

impl Score for ClusterLocality {
    fn name(&self) -> &'static str {
        "ClusterLocality"
    }

    fn score(&self, _: &Cycle, candidates: &mut [Candidate]) -> PluginResult {
        candidates.iter_mut().filter(|c| c.is_current()).for_each(|c| c.score += 100);
        Ok(())
    }
}
