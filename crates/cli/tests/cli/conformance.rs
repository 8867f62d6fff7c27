//! `plan` compared with a direct call of the engine, on the engine's conformance cases.

use std::fs;

use berth_api::ScheduledReason;

use crate::*;

#[test]
fn plan_matches_engine_on_every_case() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../engine/tests/engine/cases");
    let files = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut case_count = 0;
    for file in files.filter(|path| path.extension() == Some("jsonl".as_ref())) {
        let text = fs::read_to_string(file).unwrap();
        let lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        let (header, cases) = lines.split_first().unwrap();
        let flags = as_array(&header["flags"]).iter().map(as_str).join(" ");
        let clusters = as_array(&header["clusters"]);
        let objects = clusters.iter().chain(cases.iter().map(|case| &case["binding"])).cloned();
        let plan = get_json(&format!("plan {flags}"), &objects.collect_vec());
        let results = as_array(&plan["workloads"]);

        let scheduler = TestScheduler::from_case_header(header);
        for case in cases {
            let binding = decode_binding(&case["binding"]);
            let name = binding.metadata.name.as_str();
            let actual = results.iter().find(|result| result["binding"] == name).unwrap();
            let result = scheduler.schedule_with(&binding, &());
            let clusters = result.clusters().unwrap_or(&binding.spec.clusters);
            assert_eq!(actual["reason"], case["expect"]["reason"], "{name}");
            assert_eq!(actual["message"], result.to_string(), "{name}");
            assert_eq!(actual["clusters"], json!(clusters), "{name}");
            if result.reason() == ScheduledReason::Success {
                assert_eq!(actual["affinityName"], case["expect"]["affinity"], "{name}");
            }
            case_count += 1;
        }
    }
    assert_eq!(case_count, 2861);
}
