use berth_api::SpreadBy;
use berth_engine::framework::*;

/// Passes the clusters that have the field or label of every spread constraint.
pub struct SpreadConstraintFilter;

impl Filter for SpreadConstraintFilter {
    fn name(&self) -> &'static str {
        "SpreadConstraint"
    }

    fn filter(&self, cycle: &Cycle, state: &mut FilterState) -> PluginResult {
        for by in cycle.placement.spread_constraints.iter().map(|constraint| &constraint.by) {
            let Some(index) = cycle.fleet.index().topology(by) else { continue };
            let policy = match by {
                // Karmada schedules to clusters without the label, and switching must move nothing.
                SpreadBy::Label(_) => CurrentClusterPolicy::Allow,
                _ => CurrentClusterPolicy::Reject,
            };
            let reason = RejectionReason::MissingTopology(by.clone());
            state.retain(index.with_any_value(), policy, reason);
        }
        Ok(())
    }

    fn suggestion(&self) -> Option<&'static str> {
        Some("set the spread constraint's field or label on more clusters")
    }
}
