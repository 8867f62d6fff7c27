//! A model of the API server, its watches and the clock, around one [`SchedulerCore`].

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use berth_api::{Binding, Object, ResourceType, feature_gates::FeatureGates};
use berth_fixtures::*;
use berth_kube_util::{WatchEvent, status_error};
use berth_scheduler_cache::Now;
use json_patch::PatchOperation::Test;
use prometheus::{Registry, TextEncoder};
use serde_json::{Value, json};

use crate::{
    binder::{BindRequest, STATUS_DEFERRAL_TIMEOUT},
    core::{SchedulerConfig, SchedulerCore},
};

type PendingRequest = (Arc<Binding>, BindRequest);
type Response = kube::Result<Binding>;

pub struct Simulation {
    pub core: SchedulerCore,
    registry: Registry,
    configure: fn(&mut SchedulerConfig),
    pub now: Now,
    pub clusters: BTreeMap<String, Value>,
    pub bindings: BTreeMap<String, Value>,
    resource_version: u64,
    /// Binding events that the watch has yet to deliver.
    pub watch_events: VecDeque<WatchEvent<Binding>>,
    /// The name of the binding of each applied patch, in order.
    pub patched: Vec<String>,
}

fn build_config() -> SchedulerConfig {
    let engine = TestScheduler::new(&[]).engine;
    let gates = FeatureGates::default();
    SchedulerConfig { scheduler_name: "default-scheduler".into(), engine, gates, estimators: None }
}

impl Simulation {
    pub fn new(clusters: &[Value], bindings: &[Value]) -> Self {
        let mut sim = Self {
            core: SchedulerCore::new(build_config(), &Registry::new()).unwrap(),
            registry: Registry::new(),
            configure: |_| {},
            now: Now { time: "2027-01-01T00:00:00Z".parse().unwrap(), ..Now::read() },
            clusters: BTreeMap::new(),
            bindings: BTreeMap::new(),
            resource_version: 0,
            watch_events: VecDeque::new(),
            patched: Vec::new(),
        };
        clusters.iter().for_each(|cluster| sim.apply_cluster(cluster.clone()));
        bindings.iter().for_each(|binding| sim.create(binding.clone()));
        sim.restart();
        sim
    }

    /// One cluster, `a`, with this many CPUs.
    pub fn with_cores(cores: u32, bindings: &[Value]) -> Self {
        Self::new(&[cluster("a", cores)], bindings)
    }

    /// Restarts with a changed configuration, which later restarts keep.
    pub fn reconfigure(&mut self, configure: fn(&mut SchedulerConfig)) {
        self.configure = configure;
        self.restart();
    }

    /// The binding `web`, with its spec patch to `a:4` in flight.
    pub fn with_spec_patch_in_flight() -> Self {
        let mut sim = Self::with_cores(4, &[dynamic_binding("web", 4)]);
        sim.run_cycles();
        sim
    }

    /// Starts a new process. The requests in flight are lost.
    pub fn restart(&mut self) {
        self.registry = Registry::new();
        let mut config = build_config();
        (self.configure)(&mut config);
        self.core = SchedulerCore::new(config, &self.registry).unwrap();
        self.clusters.clone().into_values().for_each(|cluster| self.apply_cluster(cluster));
        self.relist();
        self.core.start_leading(self.now);
    }

    /// Emits the events of an informer's relist.
    pub fn relist(&mut self) {
        self.watch_events.clear();
        for resource_type in [ResourceType::BINDINGS, ResourceType::CLUSTER_BINDINGS] {
            self.core.handle_binding_event(resource_type, WatchEvent::ListStarted, self.now);
        }
        let listed: Vec<Binding> = self.bindings.values().map(decode).collect();
        let cached = self.core.cache.bindings().map(|binding| binding.key());
        let deleted: Vec<_> =
            cached.filter(|uid| !listed.iter().any(|binding| binding.key() == *uid)).collect();
        self.watch_events.extend(listed.into_iter().map(WatchEvent::Applied));
        self.watch_events.extend(deleted.into_iter().map(WatchEvent::Deleted));
        self.deliver_all();
    }

    pub fn apply_cluster(&mut self, cluster: Value) {
        self.core.handle_cluster_event(WatchEvent::Applied(decode(&cluster)), self.now);
        self.clusters.insert(as_str(&cluster["metadata"]["name"]).into(), cluster);
    }

    pub fn delete_cluster(&mut self, name: &str) {
        self.clusters.remove(name);
        self.core.handle_cluster_event(WatchEvent::Deleted(name.into()), self.now);
    }

    pub fn create(&mut self, binding: Value) {
        let uid = format!("uid-{}", self.resource_version);
        self.store(binding.with_metadata(json!({"uid": uid, "generation": 1})));
    }

    pub fn edit(&mut self, name: &str, merge_patch: Value) {
        self.store(self.bindings[name].clone().with(merge_patch));
    }

    pub fn scale(&mut self, name: &str, replicas: u32) {
        self.edit(name, json!({"spec": {"replicas": replicas}}));
    }

    pub fn report_replicas(&mut self, name: &str, cluster: &str, replicas: u32, ready: u32) {
        let item = aggregated_status_item(cluster, replicas, ready);
        self.edit(name, json!({"status": {"aggregatedStatus": [item]}}));
    }

    pub fn delete(&mut self, name: &str) {
        let binding: Binding = decode(&self.bindings.remove(name).unwrap());
        self.watch_events.push_back(WatchEvent::Deleted(binding.key()));
    }

    pub fn store(&mut self, mut binding: Value) -> Binding {
        let name = as_str(&binding["metadata"]["name"]).to_owned();
        if let Some(old) = self.bindings.get(&name).filter(|old| old["spec"] != binding["spec"]) {
            binding["metadata"]["generation"] =
                json!(decode::<Binding>(old).metadata.generation + 1);
        }
        self.resource_version += 1;
        binding["metadata"]["resourceVersion"] = json!(self.resource_version.to_string());
        self.watch_events.push_back(WatchEvent::Applied(decode(&binding)));
        self.bindings.insert(name, binding.clone());
        decode(&binding)
    }

    pub fn deliver_one(&mut self) {
        if let Some(event) = self.watch_events.pop_front() {
            self.core.handle_binding_event(ResourceType::BINDINGS, event, self.now);
        }
    }

    pub fn deliver_all(&mut self) {
        (0..self.watch_events.len()).for_each(|_| self.deliver_one());
    }

    /// Sends the status patches that are due, runs every queued cycle, and counts the cycles.
    pub fn run_cycles(&mut self) -> usize {
        while self.core.flush_deferred_status(self.now.instant, self.now) {}
        (0..).take_while(|_| self.core.schedule_one(self.now)).count()
    }

    pub fn execute(&mut self, (binding, request): PendingRequest) -> Response {
        let name = binding.metadata.name.as_str();
        let mut stored = self.bindings.get(name).ok_or(status_error(404, "NotFound", ""))?.clone();
        let (BindRequest::PatchSpec(patch) | BindRequest::PatchStatus(patch)) = request else {
            return Ok(decode(&stored));
        };
        for operation in patch.0 {
            // As in the API server, a test for null passes where the field is absent.
            let is_absent = stored.pointer(operation.path().as_str()).is_none();
            let tests_null = matches!(&operation, Test(test) if test.value.is_null());
            if !(is_absent && tests_null) {
                json_patch::patch(&mut stored, &[operation])
                    .or(Err(status_error(422, "Invalid", "")))?;
            }
        }
        self.patched.push(name.into());
        Ok(self.store(stored))
    }

    /// Responds to the oldest request with the result of `serve`. A status patch stays deferred.
    pub fn respond_with(&mut self, serve: impl FnOnce(&mut Self, PendingRequest) -> Response) {
        if !self.core.binder.requests.is_empty() {
            let request = self.core.binder.requests.remove(0);
            let (uid, response) = (request.0.key(), serve(self, request));
            self.core.handle_response(&uid, response, self.now);
        }
    }

    /// Also sends the status patch at once, so that the test's next edit races with it.
    fn respond_and_flush(&mut self, serve: impl FnOnce(&mut Self, PendingRequest) -> Response) {
        self.respond_with(serve);
        let deadline = self.now.instant + STATUS_DEFERRAL_TIMEOUT;
        while self.core.flush_deferred_status(deadline, self.now) {}
    }

    pub fn respond(&mut self) {
        self.respond_and_flush(Self::execute);
    }

    pub fn reject(&mut self, code: u16, reason: &str) {
        self.respond_and_flush(|_, _| Err(status_error(code, reason, "injected")));
    }

    pub fn drop_response(&mut self) {
        let reset = Err(kube::Error::Service("connection reset".into()));
        self.respond_and_flush(|sim, request| sim.execute(request).and(reset));
    }

    /// Runs until no request is left, and returns the number of cycles.
    pub fn run_until_idle(&mut self) -> usize {
        let mut cycle_count = 0;
        for _ in 0..10_000 {
            self.deliver_all();
            self.core.tick(self.now);
            cycle_count += self.run_cycles();
            if self.core.binder.requests.is_empty() {
                return cycle_count;
            }
            self.respond();
        }
        panic!("the scheduler never becomes idle");
    }

    pub fn advance_clock(&mut self, duration: Duration) {
        self.now = Now { instant: self.now.instant + duration, time: self.now.time + duration };
    }

    pub fn run_after(&mut self, seconds: u64) -> usize {
        self.advance_clock(Duration::from_secs(seconds));
        self.run_until_idle()
    }

    pub fn outcome(&self, name: &str) -> String {
        format_outcome(&self.bindings[name])
    }

    /// Runs until idle, then compares the outcomes of the bindings in `names`.
    #[track_caller]
    pub fn assert_final_outcomes<const N: usize>(&mut self, names: [&str; N], expected: [&str; N]) {
        self.run_until_idle();
        assert_eq!(names.map(|name| self.outcome(name)), expected);
    }

    #[track_caller]
    pub fn assert_outcome_after(&mut self, seconds: u64, name: &str, expected: &str) {
        self.run_after(seconds);
        assert_eq!(self.outcome(name), expected);
    }

    pub fn message(&self, name: &str) -> &str {
        as_str(&get_scheduled_condition(&self.bindings[name])["message"])
    }

    /// The value of a series, given as in the exposition format.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let text = TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap();
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }
}
