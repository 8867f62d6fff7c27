//! Invariants for all fleets and bindings.

use std::{collections::BTreeMap, time::Instant};

use berth_api::Strategy::{Aggregated, Duplicated, DynamicWeight};
use proptest::{collection::vec, prelude::*, sample::Index};

use crate::{generator::*, harness::*};

/// A new, a running and a triggered binding, each with whether it has current replicas.
fn build_bindings(case: &TestCase) -> [(Value, bool); 3] {
    let running = case.build_running_binding();
    [(case.build_new_binding(), false), (running.clone(), true), (with_trigger(running), true)]
}

/// The assigned replicas by cluster index.
fn get_replicas(assignment: &Assignment) -> BTreeMap<usize, u32> {
    assignment.clusters.iter().map(|t| (t.name[1..].parse().unwrap(), t.replicas)).collect()
}

fn sum_current_replicas(case: &TestCase) -> u32 {
    case.clusters.iter().map(|cluster| cluster.current_replicas).sum()
}

fn collect_leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Object(fields) => fields.values_mut().flat_map(collect_leaves).collect(),
        Value::Array(items) => items.iter_mut().flat_map(collect_leaves).collect(),
        leaf => vec![leaf],
    }
}

fn any_extreme_value() -> impl Strategy<Value = Value> {
    let numbers = json!([0, -1, i32::MAX, u32::MAX, i64::MAX, 0.5]);
    let others = json!(["", "c0", "-8Ei", "8Ei", "1n", "9999-12-31T23:59:59Z", null, [], {}]);
    prop::sample::select([as_array(&numbers), &as_array(&numbers)[2..], as_array(&others)].concat())
}

proptest! {
    #![proptest_config(seeded_config(1500))]

    #[test]
    fn assignment_is_complete_within_capacity_and_on_feasible_clusters(case in any_case()) {
        let is_duplicated = case.strategy == Duplicated;
        for (binding, is_running) in build_bindings(&case) {
            let is_up_to_date = !is_duplicated && binding == case.build_running_binding() && sum_current_replicas(&case) == case.replicas;
            let Some(assignment) = get_assignment(&case.build_clusters(), &binding).filter(|_| !is_up_to_date) else { continue };
            let assigned = get_replicas(&assignment);
            for (&index, &replicas) in &assigned {
                let cluster = &case.clusters[index];
                let current = if is_running { cluster.current_replicas } else { 0 };
                prop_assert!(!cluster.is_excluded && (!cluster.is_tainted || current > 0));
                prop_assert!(replicas > 0 && (!case.is_capacity_aware() || replicas <= cluster.cores + current));
                prop_assert!(!is_duplicated || replicas == case.replicas);
            }
            prop_assert!(is_duplicated || assigned.values().sum::<u32>() == case.replicas);
        }
    }

    #[test]
    fn selection_succeeds_exactly_when_brute_force_does(case in any_case()) {
        let result = schedule(&case.build_clusters(), &case.build_new_binding());
        prop_assert_eq!(matches!(result, ScheduleResult::Scheduled(_)), case.has_valid_selection(), "{}", result);
    }

    #[test]
    fn assignment_satisfies_constraints_or_reports_violations(case in any_case()) {
        for (binding, is_running) in build_bindings(&case) {
            let Some(assignment) = get_assignment(&case.build_clusters(), &binding) else { continue };
            let used: Vec<_> = get_replicas(&assignment).into_keys().collect();
            let is_satisfied = case.constraints.iter().all(|&constraint| {
                let is_exempt = case.strategy != Duplicated && (case.replicas as usize) < constraint.min;
                case.satisfies(&used, if is_exempt { TestConstraint { min: 0, ..constraint } } else { constraint })
            });
            prop_assert_eq!(assignment.spread_violations.is_empty(), is_satisfied);
            prop_assert!(is_satisfied || is_running);
        }
    }

    #[test]
    fn result_is_independent_of_cluster_order(case in any_case(), rotation in 0..8_usize) {
        let mut reordered = case.build_clusters();
        reordered.reverse();
        reordered.rotate_left(rotation % case.clusters.len());
        for (binding, _) in build_bindings(&case) {
            let (expected, actual) = (schedule(&case.build_clusters(), &binding), schedule(&reordered, &binding));
            prop_assert_eq!((format_result(&actual), actual.message()), (format_result(&expected), expected.message()));
        }
    }

    #[test]
    fn scheduling_is_idempotent(case in any_case()) {
        for (binding, _) in build_bindings(&case) {
            let Some(first) = get_assignment(&case.build_clusters(), &binding) else { continue };
            let scheduled = case.build_new_binding().scheduled_on("").with_spec(json!({"clusters": first.clusters}));
            let second = get_assignment(&case.build_clusters(), &scheduled);
            prop_assert_eq!(second.map(|second| second.clusters), Some(first.clusters));
        }
    }

    #[test]
    fn scale_up_removes_no_replica_from_selected_cluster(mut case in any_case(), added in 1..6_u32, is_aggregated: bool) {
        case.strategy = if is_aggregated { Aggregated } else { DynamicWeight };
        case.replicas = added + sum_current_replicas(&case);
        case.constraints.iter_mut().for_each(|constraint| constraint.min = 1);
        let assigned = get_assignment(&case.build_clusters(), &case.build_running_binding()).as_ref().map(get_replicas).unwrap_or_default();
        prop_assert!(assigned.iter().all(|(&index, &replicas)| replicas >= case.clusters[index].current_replicas));
        let keeps_all = case.clusters.iter().enumerate().all(|(i, c)| c.current_replicas == 0 || c.is_excluded || assigned.contains_key(&i));
        prop_assert!(keeps_all || assigned.is_empty() || !case.constraints.is_empty());
    }

    #[test]
    fn duplicated_binding_keeps_feasible_current_clusters(mut case in any_case()) {
        case.strategy = Duplicated;
        case.clusters.iter_mut().for_each(|c| c.current_replicas = c.current_replicas.min(1) * case.replicas);
        let assigned = get_assignment(&case.build_clusters(), &case.build_running_binding()).as_ref().map(get_replicas).unwrap_or_default();
        for (index, _) in case.clusters.iter().enumerate().filter(|(_, c)| c.current_replicas > 0 && !c.is_excluded) {
            prop_assert_eq!(assigned.get(&index), Some(&case.replicas));
        }
    }
}

proptest! {
    #![proptest_config(seeded_config(2000))]

    #[test]
    fn extreme_field_values_cause_no_panic(case in any_case(), is_set: bool, mutations in vec((any::<Index>(), any_extreme_value()), 1..12)) {
        let component = json!({"name": "part", "replicas": 2, "replicaRequirements": {"resourceRequest": {"cpu": "1"}}});
        let set = json!({"components": [component, component], "placement": json!({}).with_spread("cluster", 1, 1)});
        let binding = case.build_running_binding().with_ready(&[("c0", 2, 1)]);
        let add_models = |cluster: Value| cluster
            .with_spec(json!({"resourceModels": [{"grade": 1, "ranges": [{"name": "cpu", "min": "2"}]}]}))
            .with_status(json!({"resourceSummary": {"allocated": {"cpu": "1"}, "allocatableModelings": [{"grade": 1, "count": 3}]}}));
        let mut objects = vec![if is_set { binding.with_spec(set) } else { binding }];
        objects.extend(case.build_clusters().into_iter().take(3).map(add_models));
        for (index, value) in mutations {
            let fields = objects.iter_mut().flat_map(|object| object.as_object_mut().unwrap());
            let fields = fields.filter(|(key, _)| *key == "spec" || *key == "status");
            **index.get_mut(&mut fields.flat_map(|(_, field)| collect_leaves(field)).collect::<Vec<_>>()) = value;
        }

        let mut scheduler = TestScheduler::new(&objects[1..]);
        let mut binding = berth_api::Binding::decode(&objects[0].to_string()).unwrap();
        // Schedule the fields that were decoded, instead of stopping at the error.
        binding.decode_error = None;
        scheduler.reserve(&binding, Instant::now());
        let result = scheduler.schedule_with(&binding, &());
        prop_assert!(!matches!(result, ScheduleResult::Error(_)) && result.to_string().len() < 1024, "{}", result);
    }
}
