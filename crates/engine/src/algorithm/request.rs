use berth_api::{Binding, Placement};

use crate::{ClusterSet, Demand, EngineOptions, ScheduleTriggers, framework::*};

/// The inputs that are shared by all affinity terms of one cycle.
pub struct ScheduleRequest<'a> {
    pub plugins: &'a Plugins,
    pub skipped_filters: &'a [&'a str],
    pub options: EngineOptions,
    pub binding: &'a Binding,
    pub placement: &'a Placement,
    pub properties: AssignmentProperties,
    pub triggers: ScheduleTriggers,
    pub snapshot: SchedulingSnapshot<'a>,
    pub current_clusters: ClusterSet,
    pub demand: Demand,
}
