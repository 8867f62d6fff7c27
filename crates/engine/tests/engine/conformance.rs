//! Generated cases with the outcomes of Karmada's scheduler. See `cases/README.md`.

use std::{collections::BTreeMap, fs};

use berth_api::Binding;

use crate::harness::*;

/// The binding after `result` is applied, in the format of a case's `expect`.
fn build_outcome(binding: &Binding, result: &ScheduleResult) -> Value {
    let clusters = result.clusters().unwrap_or(&binding.spec.clusters);
    let replicas: BTreeMap<_, _> = clusters.iter().map(|t| (&t.name, t.replicas)).collect();
    let mut outcome = json!({"reason": result.reason().as_str(), "clusters": replicas});
    let term = match result {
        ScheduleResult::Scheduled(assignment) => &assignment.affinity_term,
        _ => &binding.status.scheduler_observing_affinity_name,
    };
    if !term.is_empty() {
        outcome["affinity"] = json!(term);
    }
    for target in clusters.iter().filter(|target| !target.components.is_empty()) {
        outcome["components"][target.name.as_str()] = json!(target.components);
    }
    outcome
}

/// Equal, except that the clusters in `ties` may exchange replicas within their ranges.
fn is_equivalent(mut actual: Value, mut expected: Value, ties: &Value) -> bool {
    let mut difference = 0;
    for (name, range) in ties.as_object().into_iter().flatten() {
        let [actual, expected] = [&mut actual, &mut expected].map(|outcome| {
            let replicas = outcome["clusters"].as_object_mut().unwrap().remove(name);
            replicas.map_or(0, |replicas| replicas.as_i64().unwrap())
        });
        difference += actual - expected;
        if !(range[0].as_i64().unwrap()..=range[1].as_i64().unwrap()).contains(&actual) {
            return false;
        }
    }
    difference == 0 && actual == expected
}

#[test]
fn results_match_karmada() {
    let directory = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/cases"));
    let paths = directory.unwrap().map(|entry| entry.unwrap().path());
    let (mut case_count, mut failures) = (0, Vec::new());
    for path in paths.filter(|path| path.extension().is_some_and(|e| e == "jsonl")) {
        let text = fs::read_to_string(path).unwrap();
        let mut lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let header = lines.next().unwrap();
        let scheduler = TestScheduler::from_case_header(&header);
        for case in lines {
            let (binding, expected) = (decode_binding(&case["binding"]), &case["expect"]);
            let actual = build_outcome(&binding, &scheduler.schedule_with(&binding, &()));
            case_count += 1;
            if !is_equivalent(actual.clone(), expected.clone(), &case["ties"]) {
                let name = binding.full_name();
                failures.push(format!("{name}: expected {expected}, got {actual}"));
            }
        }
    }
    assert!(failures.is_empty(), "{} cases differ:\n{}", failures.len(), failures.join("\n"));
    assert_eq!(case_count, 2861);
}
