use berth_api::Strategy;
use berth_engine::framework::*;

/// Assigns all replicas to every selected cluster.
pub struct Duplicated;

impl Assign for Duplicated {
    fn strategy(&self) -> Strategy {
        Strategy::Duplicated
    }

    fn properties(&self) -> AssignmentProperties {
        let description = "duplicated on each cluster";
        AssignmentProperties { description, duplicates_replicas: true, ..Default::default() }
    }

    fn assign(&self, _: &Cycle, replicas: u32, selected: &mut [Candidate]) -> PluginResult {
        selected.iter_mut().for_each(|cluster| cluster.assigned_replicas = replicas);
        Ok(())
    }
}
