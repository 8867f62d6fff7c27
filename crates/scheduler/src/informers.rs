//! The informers, and the resourceVersions that one leader hands over to the next.

use berth_api::{Binding, Cluster, Object, ResourceType};
use berth_kube_util::{ApiClient, Informer, InformerGroup};
use berth_scheduler_cache::Now;

use crate::core::SchedulerCore;

pub const BINDING_TYPES: [ResourceType; 2] =
    [ResourceType::BINDINGS, ResourceType::CLUSTER_BINDINGS];

pub struct Informers {
    clusters: Informer<Cluster>,
    bindings: InformerGroup<Binding>,
    /// The highest resourceVersion in a response, for each of [`BINDING_TYPES`].
    response_versions: [u64; 2],
}

impl Informers {
    pub fn new(client: &ApiClient) -> Self {
        Self {
            clusters: Informer::new(client, ResourceType::CLUSTERS),
            bindings: InformerGroup::new(client, &BINDING_TYPES),
            response_versions: [0; 2],
        }
    }

    /// Waits for the next watch event, and passes it to `core`. Cancel-safe.
    pub async fn dispatch_event(&mut self, core: &mut SchedulerCore) {
        tokio::select! {
            event = self.clusters.next() => core.handle_cluster_event(event, Now::read()),
            (resource_type, event) = self.bindings.next() => {
                core.handle_binding_event(resource_type, event, Now::read());
            }
        }
    }

    pub fn record_response(&mut self, binding: &Binding) {
        let index = usize::from(binding.resource_type() == BINDING_TYPES[1]);
        let version = &mut self.response_versions[index];
        *version = binding.resource_version_number().max(*version);
    }

    pub fn relist(&mut self) {
        self.clusters.relist();
        self.bindings.relist();
    }

    pub fn has_synced(&self) -> bool {
        self.clusters.has_synced() && self.bindings.has_synced()
    }

    /// The resourceVersions that the next leader's informers must reach before it schedules.
    pub fn format_handover(&self) -> String {
        self.resource_versions().map(|version| version.to_string()).join(",")
    }

    pub fn has_reached(&self, handover: &str) -> bool {
        let required = handover.split(',').map(str::parse).collect::<Result<Vec<u64>, _>>();
        let reached = self.resource_versions();
        required.is_ok_and(|required| {
            required.len() == reached.len() && reached.iter().zip(&required).all(|(a, b)| a >= b)
        })
    }

    fn resource_versions(&self) -> [u64; 3] {
        let informers = self.bindings.informers();
        let highest =
            |index: usize| informers[index].resource_version().max(self.response_versions[index]);
        [self.clusters.resource_version(), highest(0), highest(1)]
    }
}
