//! Random changes by users and other controllers, and the invariants that must survive them.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use berth_e2e::*;
use berth_fixtures::*;
use fastrand::Rng;
use serde_json::{Value, json};

/// This cluster is in every affinity and is never deleted, so every binding is schedulable.
const STABLE_CLUSTER: &str = "stable";
const UNSTABLE_CLUSTERS: [&str; 4] = ["c1", "c2", "c3", "c4"];
const BINDING_COUNT: u32 = 40;
const CLUSTER_CORES: u32 = 10_000;

pub struct Churn {
    rng: Rng,
    clusters: BTreeSet<&'static str>,
    /// Each binding as created, and the number of foreign conditions added since.
    bindings: BTreeMap<u32, (Value, usize)>,
}

impl Churn {
    pub fn new(env: &TestEnv, seed: u64) -> Self {
        let clusters: BTreeSet<_> = UNSTABLE_CLUSTERS.into_iter().chain([STABLE_CLUSTER]).collect();
        clusters.iter().for_each(|name| env.create(&cluster(name, CLUSTER_CORES)));
        Self { rng: Rng::with_seed(seed), clusters, bindings: BTreeMap::new() }
    }

    pub fn apply_random_change(&mut self, env: &TestEnv) {
        let index = self.rng.u32(..BINDING_COUNT);
        let cluster_name = self.rng.choice(UNSTABLE_CLUSTERS).unwrap();
        let Some((binding, condition_count)) = self.bindings.get_mut(&index) else {
            return self.create_binding(env, index);
        };
        let rng = &mut self.rng;
        match rng.u8(..20) {
            0..7 => env.patch(binding, json!({"spec": {"replicas": rng.u32(1..30)}})),
            7..10 => env.patch(binding, json!({"spec": {"placement": pick_affinity(rng)}})),
            10..13 => {
                env.delete(binding);
                self.create_binding(env, index);
            }
            13..15 => env.update_with_retry(binding, |b| build_eviction_patch(b, cluster_name)),
            15..19 => {
                *condition_count += 1;
                let added = [build_foreign_condition(&format!("Other{condition_count}"), "True")];
                env.update_with_retry(binding, |stored| {
                    let conditions = [&added, as_array(&stored["status"]["conditions"])].concat();
                    json!({"status": {"conditions": conditions}})
                });
            }
            _ if self.clusters.remove(cluster_name) => env.delete(&cluster(cluster_name, 0)),
            _ => {
                self.clusters.insert(cluster_name);
                env.create(&cluster(cluster_name, CLUSTER_CORES));
            }
        }
    }

    fn create_binding(&mut self, env: &TestEnv, index: u32) {
        let strategies = [duplicated(), equal_weights(), dynamic_weights(), aggregated()];
        let placement = self.rng.choice(strategies).unwrap().with(pick_affinity(&mut self.rng));
        let binding = binding(&format!("web{index}"), self.rng.u32(1..30), placement)
            .with_annotations(json!({"note": "user"}));
        let binding = if index.is_multiple_of(4) { binding.cluster_scoped() } else { binding };
        env.create(&binding);
        self.bindings.insert(index, (binding, 0));
    }

    /// Finds a binding that is not yet scheduled for its current spec and the current clusters.
    /// Panics if a binding has lost an annotation or a condition that the scheduler does not own.
    pub fn find_unconverged_binding(&self, env: &TestEnv) -> Option<Value> {
        self.bindings.values().find_map(|(binding, foreign_count)| {
            let stored = env.get(binding);
            assert_eq!(stored["metadata"]["annotations"]["note"], "user");
            let conditions = as_array(&stored["status"]["conditions"]);
            let foreign = conditions.iter().filter(|condition| condition["type"] != "Scheduled");
            assert_eq!(foreign.count(), *foreign_count, "{stored}");

            let targets = get_target_clusters(&stored);
            let current: BTreeSet<_> = targets.iter().map(|target| target.0.as_str()).collect();
            let feasible = &get_allowed_clusters(&stored) & &self.clusters;
            let observed_generation = &stored["status"]["schedulerObservedGeneration"];
            let has_converged = conditions.len() == foreign_count + 1
                && get_scheduled_condition(&stored)["status"] == "True"
                && *observed_generation == stored["metadata"]["generation"]
                && is_consistent_with_spec(&stored)
                && current.is_subset(&feasible)
                && (!is_duplicated(&stored) || current == feasible);
            (!has_converged).then_some(stored)
        })
    }

    pub fn delete_bindings(&mut self, env: &TestEnv) {
        mem::take(&mut self.bindings).values().for_each(|(binding, _)| env.delete(binding));
    }
}

fn pick_affinity(rng: &mut Rng) -> Value {
    let names = UNSTABLE_CLUSTERS.into_iter().filter(|_| rng.bool()).chain([STABLE_CLUSTER]);
    json!({"clusterAffinity": {"clusterNames": Value::from_iter(names)}})
}

fn is_duplicated(binding: &Value) -> bool {
    binding["spec"]["placement"]["replicaScheduling"]["replicaSchedulingType"] == "Duplicated"
}

/// The clusters in the affinity of `binding` that have no eviction task.
fn get_allowed_clusters(binding: &Value) -> BTreeSet<&str> {
    let tasks = as_array(&binding["spec"]["gracefulEvictionTasks"]);
    let names = as_array(&binding["spec"]["placement"]["clusterAffinity"]["clusterNames"]).iter();
    let is_evicted = |name: &str| tasks.iter().any(|task| task["fromCluster"] == name);
    names.map(as_str).filter(|name| !is_evicted(name)).collect()
}

/// Whether `spec.clusters` is a possible result for the rest of the same spec.
pub fn is_consistent_with_spec(binding: &Value) -> bool {
    let (targets, replicas) = (get_target_clusters(binding), &binding["spec"]["replicas"]);
    targets.iter().all(|(name, _)| get_allowed_clusters(binding).contains(name.as_str()))
        && match is_duplicated(binding) {
            true => targets.iter().all(|(_, count)| replicas == count),
            false => *replicas == targets.iter().map(|target| target.1).sum::<u64>(),
        }
}
