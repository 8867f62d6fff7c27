//! A score plugin that prefers the clusters labelled `power=renewable`.

use berth_engine::{Candidate, Cycle, PluginResult, Plugins, Score};

struct PreferRenewable;

impl Score for PreferRenewable {
    fn name(&self) -> &'static str {
        "PreferRenewable"
    }

    fn score(&self, cycle: &Cycle, candidates: &mut [Candidate]) -> PluginResult {
        let renewable = cycle.fleet.set_of(cycle.fleet.index().label("power").with("renewable"));
        for candidate in candidates.iter_mut().filter(|c| renewable.contains(c.id)) {
            // Below ClusterLocality's 100, so that running workloads stay on their clusters.
            candidate.score += 50;
        }
        Ok(())
    }
}

/// The built-in plugins and this one. Pass the same plugins to every program.
pub fn build_plugins() -> Plugins {
    let mut plugins = berth_plugins::built_in();
    plugins.scores.push(Box::new(PreferRenewable));
    plugins
}
