use berth_api::GvkHash;
use berth_engine::framework::*;

/// Passes the clusters that serve the resource's kind.
pub struct ApiEnablementFilter;

impl Filter for ApiEnablementFilter {
    fn name(&self) -> &'static str {
        "APIEnablement"
    }

    fn filter(&self, cycle: &Cycle, state: &mut FilterState) -> PluginResult {
        let resource = &cycle.binding.spec.resource;
        let api = GvkHash::new(&resource.api_version, &resource.kind);
        let passing = cycle.fleet.index().with_api(api);
        state.retain(passing, CurrentClusterPolicy::Deprioritize, RejectionReason::MissingApi);
        Ok(())
    }

    fn suggestion(&self) -> Option<&'static str> {
        Some("install the kind's API on a cluster")
    }
}
