//! The API server of one test. Startup is slow, so servers are emptied and returned to a pool.
#![allow(clippy::unwrap_used, reason = "a panic fails the calling test")]

use std::{
    ops::{Deref, DerefMut},
    sync::Mutex,
    thread,
};

use berth_api::ResourceType;
use berth_estimator_api::TlsFiles;
use berth_fixtures::{ObjectBuilder, as_array, as_str, format_outcome};
use serde_json::{Value, json};

use crate::{client::*, control_plane::*, daemon::DaemonProcess, mock_estimator::*, wait::*};

const EVENTS_PATH: &str = "/api/v1/namespaces/default/events";

static POOL: Mutex<Vec<ControlPlane>> = Mutex::new(Vec::new());

/// A [`ControlPlane`] with methods that panic on error. Declare it before the daemons that use it,
/// so that they are dropped first.
pub struct TestEnv {
    control_plane: Option<ControlPlane>,
    is_pooled: bool,
}

impl TestEnv {
    /// Takes a Karmada API server from the pool, and creates `objects`.
    pub fn new(objects: &[Value]) -> Self {
        let pooled = POOL.lock().unwrap().pop();
        let control_plane = pooled.unwrap_or_else(|| ControlPlane::start_karmada().unwrap());
        Self::populate(control_plane, true, objects)
    }

    /// Starts a Karmada API server that is not reused, for a test that changes RBAC or namespaces.
    pub fn start_karmada(objects: &[Value]) -> Self {
        Self::populate(ControlPlane::start_karmada().unwrap(), false, objects)
    }

    /// Starts an API server without Karmada's CRDs, which is not reused.
    pub fn start_kubernetes(objects: &[Value]) -> Self {
        Self::populate(ControlPlane::start_kubernetes().unwrap(), false, objects)
    }

    fn populate(control_plane: ControlPlane, is_pooled: bool, objects: &[Value]) -> Self {
        let env = Self { control_plane: Some(control_plane), is_pooled };
        env.create_all(objects);
        env
    }

    pub fn create(&self, object: &Value) {
        self.admin.create(object).unwrap();
    }

    pub fn create_all(&self, objects: &[Value]) {
        objects.iter().for_each(|object| self.create(object));
    }

    /// The stored version of `object`.
    pub fn get(&self, object: &Value) -> Value {
        self.admin.get(&get_object_path(object)).unwrap()
    }

    /// Applies a merge patch to `object`, or to its status subresource if `patch` has a status.
    pub fn patch(&self, object: &Value, patch: Value) {
        self.admin.patch_object(object, &patch).unwrap();
    }

    /// Like [`Self::patch`], but conditional on the resourceVersion that `build_patch` received,
    /// and retried on conflict. Karmada's controllers write in this way.
    pub fn update_with_retry(&self, object: &Value, build_patch: impl Fn(&Value) -> Value) {
        wait_until(|| {
            let stored = self.get(object);
            let metadata = json!({"resourceVersion": stored["metadata"]["resourceVersion"]});
            let patch = build_patch(&stored).with(json!({"metadata": metadata}));
            self.admin.patch_object(object, &patch).is_ok()
        });
    }

    pub fn delete(&self, object: &Value) {
        self.admin.delete(&get_object_path(object)).unwrap();
    }

    /// Creates the Service of `cluster`'s estimator, pointing at `localhost:port`.
    pub fn create_estimator_service(&self, cluster: &str, port: u16) {
        self.create(&json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": format!("karmada-scheduler-estimator-{cluster}"), "namespace": "karmada-system"},
            "spec": {"type": "ExternalName", "externalName": "localhost", "ports": [{"port": 10352, "targetPort": port}]},
        }));
    }

    /// Starts a mock estimator for `cluster`, without TLS, and creates its Service.
    pub fn start_mock_estimator(&self, cluster: &str, response: MockResponse) -> MockEstimator {
        let estimator = MockEstimator::start(response, &TlsFiles::default()).unwrap();
        self.create_estimator_service(cluster, estimator.port);
        estimator
    }

    pub fn start_scheduler(&self, flags: &[&str]) -> DaemonProcess {
        self.start_daemon("karmada-scheduler", User::Scheduler, flags).unwrap()
    }

    pub fn start_descheduler(&self, flags: &[&str]) -> DaemonProcess {
        self.start_daemon("karmada-descheduler", User::Descheduler, flags).unwrap()
    }

    /// [`format_outcome`] of the stored `binding`.
    pub fn get_outcome(&self, binding: &Value) -> String {
        format_outcome(&self.get(binding))
    }

    /// Waits until [`format_outcome`] of `binding` is `expected`, and returns the stored binding.
    #[track_caller]
    pub fn wait_for_outcome(&self, binding: &Value, expected: &str) -> Value {
        let probe = || Some(self.get(binding)).filter(|stored| format_outcome(stored) == expected);
        let stored = poll_until_some(DEFAULT_TIMEOUT, probe).unwrap_or_else(|| self.get(binding));
        assert_eq!(format_outcome(&stored), expected, "{}", stored["status"]);
        stored
    }

    /// The events in the namespace `default`, as `Kind/name Reason xCount`, sorted.
    pub fn list_events(&self) -> Vec<String> {
        let format_event = |event: &Value| {
            let [kind, name] = ["kind", "name"].map(|key| as_str(&event["involvedObject"][key]));
            format!("{kind}/{name} {} x{}", as_str(&event["reason"]), event["count"])
        };
        let list = self.admin.get(EVENTS_PATH).unwrap();
        let mut events: Vec<_> = as_array(&list["items"]).iter().map(format_event).collect();
        events.sort();
        events
    }

    fn delete_test_objects(&self) -> anyhow::Result<()> {
        let clusters_path = get_collection_path(ResourceType::CLUSTERS, "");
        let remove_finalizers = json!({"metadata": {"finalizers": null}});
        for cluster in as_array(&self.admin.get(&clusters_path)?["items"]) {
            self.admin.patch_object(cluster, &remove_finalizers)?;
        }
        let mut paths = vec![
            get_collection_path(ResourceType::BINDINGS, "default"),
            get_collection_path(ResourceType::CLUSTER_BINDINGS, ""),
            clusters_path,
            EVENTS_PATH.into(),
            "/apis/coordination.k8s.io/v1/namespaces/karmada-system/leases".into(),
            "/api/v1/namespaces/karmada-system/services".into(),
            "/apis/apps/v1/namespaces/default/deployments".into(),
        ];
        if self.admin.get_text("/apis/policy.karmada.io").is_ok() {
            paths.push(get_collection_path(ResourceType::POLICIES, "default"));
            paths.push(get_collection_path(ResourceType::CLUSTER_POLICIES, ""));
        }
        paths.iter().try_for_each(|path| self.admin.delete(path))
    }
}

impl Drop for TestEnv {
    fn drop(&mut self) {
        if self.is_pooled && !thread::panicking() && self.delete_test_objects().is_ok() {
            POOL.lock().unwrap().extend(self.control_plane.take());
        }
    }
}

impl Deref for TestEnv {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        self.control_plane.as_ref().unwrap()
    }
}

impl DerefMut for TestEnv {
    fn deref_mut(&mut self) -> &mut ControlPlane {
        self.control_plane.as_mut().unwrap()
    }
}
