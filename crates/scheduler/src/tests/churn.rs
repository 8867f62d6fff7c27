//! Random interleavings of edits, watch events, responses, estimates, faults and restarts.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use self::Operation::*;
use super::prelude::*;

const CORES: [(&str, u32); 3] = [("a", 5), ("b", 3), ("c", 2)];

#[derive(Clone, Debug)]
enum Operation {
    /// Creates or edits a binding: its index, its replicas and the index of its placement.
    Apply(u8, u32, usize),
    Delete(u8),
    /// Adds or deletes a fourth cluster, which reschedules the ConfigMaps.
    ToggleCluster,
    Trigger(u8),
    AddForeignCondition(u8),
    ReportReplicas,
    DeliverEvent,
    RunCycles,
    Respond,
    RespondAndDefer,
    ReorderRequests,
    DropResponse,
    Reject(u16),
    /// Completes all estimator calls; `None` fails them.
    CompleteEstimates(Option<u32>),
    Tick,
    Relist,
    Restart,
}

fn generate_operation() -> impl Strategy<Value = Operation> {
    let index = || 0..7_u8;
    prop_oneof![
        6 => (index(), 0..6_u32, 0..4_usize).prop_map(|(index, replicas, placement)| Apply(index, replicas, placement)),
        1 => index().prop_map(Delete),
        2 => Just(ToggleCluster),
        1 => index().prop_map(Trigger),
        2 => index().prop_map(AddForeignCondition),
        1 => Just(ReportReplicas),
        12 => Just(DeliverEvent),
        8 => Just(RunCycles),
        10 => Just(Respond),
        5 => Just(RespondAndDefer),
        2 => Just(ReorderRequests),
        2 => Just(DropResponse),
        2 => select(vec![403, 409, 429, 500, 503]).prop_map(Reject),
        5 => select(vec![None, Some(99)]).prop_map(CompleteEstimates),
        2 => Just(Tick),
        1 => Just(Relist),
        1 => Just(Restart),
    ]
}

fn build_placement(index: usize) -> Value {
    let terms = [affinity_term("small", &["c"]), affinity_term("rest", &["a", "b"])];
    match index {
        0 => dynamic_weights(),
        1 => aggregated(),
        2 => dynamic_weights().with_spread("cluster", 2, 2),
        _ => aggregated().with_affinity_terms(&terms),
    }
}

fn count_replicas(sim: &Simulation, cluster: &str) -> u64 {
    let targets = sim.bindings.values().flat_map(get_target_clusters);
    targets.filter(|(name, _)| name == cluster).map(|(_, replicas)| replicas).sum()
}

fn perform(sim: &mut Simulation, operation: &Operation) {
    let find =
        |index: &u8| Some(format!("w{index}")).filter(|name| sim.bindings.contains_key(name));
    match operation {
        Apply(index, replicas, placement) => {
            let name = format!("w{index}");
            let new = match index {
                0..5 => binding(&name, *replicas, build_placement(*placement)),
                _ => config_map(&name, duplicated()),
            };
            let Some(old) = sim.bindings.get(&name).cloned() else { return sim.create(new) };
            sim.store(old.with_spec(json!({"placement": null})).with_spec(new["spec"].clone()));
        }
        Delete(index) if let Some(name) = find(index) => sim.delete(&name),
        Trigger(index) if let Some(name) = find(index) => {
            sim.edit(&name, json!({"spec": {"rescheduleTriggeredAt": sim.now.time}}));
        }
        AddForeignCondition(index) if let Some(name) = find(index) => {
            let mut conditions = as_array(&sim.bindings[&name]["status"]["conditions"]).to_vec();
            let count = conditions.iter().filter(|other| other["type"] != "Scheduled").count();
            conditions.insert(0, json!({"type": format!("Other{count}")}));
            let status = json!({"conditions": conditions, "foreignCount": count + 1});
            sim.edit(&name, json!({"status": status}));
        }
        Delete(_) | Trigger(_) | AddForeignCondition(_) => {}
        ToggleCluster if sim.clusters.contains_key("d") => sim.delete_cluster("d"),
        ToggleCluster => sim.apply_cluster(cluster("d", 3)),
        ReportReplicas => {
            for (name, binding) in sim.bindings.clone() {
                let report = |(cluster, count): (String, u64)| {
                    aggregated_status_item(&cluster, count as u32, count as u32)
                };
                let items: Vec<_> = get_target_clusters(&binding).into_iter().map(report).collect();
                sim.edit(&name, json!({"status": {"aggregatedStatus": items}}));
            }
            sim.deliver_all();
            for (name, cores) in CORES {
                let summary =
                    json!({"resourceSummary": {"allocated": {"cpu": count_replicas(sim, name)}}});
                sim.apply_cluster(cluster(name, cores).with_status(summary));
            }
        }
        DeliverEvent => sim.deliver_one(),
        RunCycles => drop(sim.run_cycles()),
        Respond => sim.respond(),
        RespondAndDefer => sim.respond_with(Simulation::execute),
        ReorderRequests => {
            let requests = &mut sim.core.binder.requests;
            let offset = requests.len().min(1);
            requests.rotate_left(offset);
        }
        DropResponse => sim.drop_response(),
        Reject(code) => sim.reject(*code, "Injected"),
        CompleteEstimates(replicas) => drop(sim.complete_estimates(|_| *replicas)),
        Tick => {
            sim.advance_clock(Duration::from_secs(1));
            sim.core.tick(sim.now);
        }
        Relist => sim.relist(),
        Restart => sim.restart(),
    }
}

/// Advances the clock, then runs until no request and no estimator call is left.
fn converge(sim: &mut Simulation, seconds: u64) {
    sim.run_after(seconds);
    while sim.complete_estimates(|_| Some(99)) > 0 {
        sim.run_until_idle();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 600, failure_persistence: None, ..Default::default() })]

    #[test]
    fn clusters_are_never_overcommitted_and_bindings_converge(uses_estimators: bool, operations in vec(generate_operation(), 0..120)) {
        let build = if uses_estimators { Simulation::with_estimators } else { Simulation::new };
        let mut sim = build(&CORES.map(|(name, cores)| cluster(name, cores)), &[]);
        let is_within_capacity = |sim: &Simulation| CORES.iter().all(|&(name, cores)| count_replicas(sim, name) <= cores.into());
        for operation in &operations {
            perform(&mut sim, operation);
            prop_assert!(is_within_capacity(&sim));
        }
        converge(&mut sim, 10);
        converge(&mut sim, 10);
        perform(&mut sim, &ToggleCluster);
        converge(&mut sim, 0);
        prop_assert!(is_within_capacity(&sim));

        for binding in sim.bindings.values() {
            let (outcome, status) = (format_outcome(binding), &binding["status"]);
            let assigned: u64 = get_target_clusters(binding).iter().map(|target| target.1).sum();
            let is_scheduled = binding["spec"]["replicas"].as_u64().unwrap_or(0) == assigned && !outcome.contains(char::is_uppercase) && !outcome.ends_with("pending");
            prop_assert!(is_scheduled || outcome.ends_with("Unschedulable"), "{binding}");
            prop_assert_eq!(as_array(&status["conditions"]).len() as u64, 1 + status["foreignCount"].as_u64().unwrap_or(0));
        }

        // The incremental gauges equal a recount.
        converge(&mut sim, 1);
        for (name, _) in CORES {
            prop_assert_eq!(sim.cluster_replicas(name), Some(count_replicas(&sim, name) as f64));
        }
        let unschedulable_count = sim.bindings.keys().filter(|name| sim.outcome(name).ends_with("Unschedulable")).count();
        prop_assert_eq!(sim.unplaced_count("Unschedulable"), Some(unschedulable_count as f64));
        prop_assert_eq!(sim.core.queue.lengths().unschedulable, unschedulable_count as i64);

        // No binding missed a requeue, and no scheduled binding is patched again.
        sim.patched.clear();
        sim.core.start_leading(sim.now);
        converge(&mut sim, 0);
        prop_assert!(sim.patched.iter().all(|name| sim.outcome(name).ends_with("Unschedulable")));

        sim.bindings.clear();
        sim.relist();
        converge(&mut sim, 15);
        let core = &mut sim.core;
        prop_assert!(core.binder.is_idle() && core.queue.timers.is_empty() && core.ahead_of_watch.is_empty());
        prop_assert_eq!(core.queue.lengths(), Default::default());
        prop_assert_eq!(core.cache.bindings().len() + core.queue.inherit_all().len() + core.binder.deferred_count(), 0);
        prop_assert!(CORES.iter().all(|(name, _)| core.cache.fleet().reserved_replicas(name) == 0));
    }
}
