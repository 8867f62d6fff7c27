use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use berth_api::hash_value;
use berth_node_estimator::report::{ReportError::*, *};
use flate2::{Compression, write::GzEncoder};
use proptest::{collection::vec, prelude::*, sample::Index};

use crate::*;

/// [`build_snapshot`] as release 0.1.0 wrote it. Never regenerate it: all releases must decode it.
const FORMAT_1: &str = include_str!("report-format-1.json");

fn encode_report(snapshot: &MemberSnapshot) -> Value {
    json!(EncodedReport::encode(snapshot).unwrap().to_config_map("edge", timestamp(0)))
}

fn decode_report(config_map: Value) -> Result<MemberSnapshot, ReportError> {
    decode::<ReportConfigMap>(config_map).decode_snapshot()
}

fn decode_content(content: &[u8]) -> Result<MemberSnapshot, ReportError> {
    let mut config_map = encode_report(&MemberSnapshot::default());
    config_map["binaryData"][CONTENT_KEY] = BASE64.encode(content).into();
    decode_report(config_map)
}

fn compress(json: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(json).unwrap();
    encoder.finish().unwrap()
}

fn decompress(config_map: &Value) -> String {
    let gzip = BASE64.decode(config_map["binaryData"][CONTENT_KEY].as_str().unwrap()).unwrap();
    std::io::read_to_string(flate2::read::GzDecoder::new(&gzip[..])).unwrap()
}

/// Nodes as a cloud provider labels them: a hostname, 37 shared labels, and `unique_labels` IDs.
fn generate_snapshot(count: u64, unique_labels: u64) -> MemberSnapshot {
    let build_node = |n: u64| {
        let random = |salt: u64| hash_value((n, salt));
        let name = format!("ip-10-{:x}.eu-central-1.compute.internal", random(0) >> 24);
        let mut labels = json!({"kubernetes.io/hostname": name});
        for label in 0..37 {
            let value = random(label) % [1, 2, 3, 12][label as usize % 4];
            labels[format!("node.example.com/feature-{label}")] = format!("v{value}").into();
        }
        for label in 0..unique_labels {
            labels[format!("id-{label}")] =
                format!("{:x}{:x}", random(label), random(!label)).into();
        }
        let available = json!({"cpu": format!("{}m", random(1) % 64_000), "memory": random(2) >> 26,
            "ephemeral-storage": random(3) >> 26, "pods": random(4) % 110, "nvidia.com/gpu": n % 8});
        json!({"name": name, "labels": labels, "available": available})
    };
    MemberSnapshot { nodes: build_nodes((0..count).map(build_node)), ..build_snapshot() }
}

#[test]
fn format_1_is_decoded_and_written_unchanged() {
    let stored: ReportConfigMap = serde_json::from_str(FORMAT_1).unwrap();
    assert_eq!((stored.cluster(), stored.heartbeat()), (Some("edge"), Some(timestamp(0))));
    assert_eq!(stored.decode_snapshot(), Ok(build_snapshot()));

    // The compressed bytes depend on the version of the gzip library, so they are not compared.
    let mut config_maps = [encode_report(&build_snapshot()), FORMAT_1.parse().unwrap()];
    for config_map in &mut config_maps {
        config_map["binaryData"][CONTENT_KEY] = decompress(config_map).into();
    }
    assert_eq!(config_maps[0], config_maps[1]);
}

#[test]
fn report_of_5000_nodes_fits_and_round_trips() {
    let snapshot = generate_snapshot(5000, 2);
    assert!(EncodedReport::encode(&snapshot).unwrap().stored_bytes() < MAX_STORED_BYTES * 2 / 3);
    assert!(decode_report(encode_report(&snapshot)) == Ok(snapshot));
}

#[test]
fn oversized_report_is_neither_encoded_nor_decoded() {
    let oversized = generate_snapshot(1000, 60);
    assert_eq!(EncodedReport::encode(&oversized), Err(TooLarge(MAX_STORED_BYTES)));
    assert_eq!(decode_content(&vec![0; MAX_STORED_BYTES + 1]), Err(TooLarge(MAX_STORED_BYTES)));
    let gzip_bomb = compress(&vec![b' '; MAX_UNCOMPRESSED_BYTES + 1]);
    assert_eq!(decode_content(&gzip_bomb), Err(TooLarge(MAX_UNCOMPRESSED_BYTES)));
}

#[test]
fn cluster_is_derived_from_the_execution_namespace() {
    let get_cluster = |namespace, name| {
        let config_map = json!({"metadata": {"namespace": namespace, "name": name}});
        decode::<ReportConfigMap>(config_map).cluster().map(str::to_owned)
    };
    assert_eq!(get_cluster("karmada-es-other", CONFIG_MAP_NAME).as_deref(), Some("other"));
    assert_eq!(get_cluster("default", CONFIG_MAP_NAME), None);
    assert_eq!(get_cluster("karmada-es-other", "a-second-report"), None);
}

#[test]
fn content_hash_excludes_the_heartbeat() {
    let hash = |snapshot: MemberSnapshot, second| {
        let config_map =
            EncodedReport::encode(&snapshot).unwrap().to_config_map("edge", timestamp(second));
        decode::<ReportConfigMap>(json!(config_map)).content_hash()
    };
    assert_eq!(hash(build_snapshot(), 0), hash(build_snapshot(), 30));
    assert_ne!(hash(build_snapshot(), 0), hash(MemberSnapshot::default(), 0));
}

#[test]
fn old_or_future_heartbeat_is_stale() {
    let stale = [-101, -5, 100, 101].map(|now| is_stale(timestamp(0), timestamp(now)));
    assert_eq!(stale, [true, false, false, true]);
}

#[test]
fn invalid_reports_return_specific_errors() {
    let decode_with = |key: &str, value: &str| {
        let mut config_map = encode_report(&build_snapshot());
        config_map["data"][key] = value.into();
        decode_report(config_map)
    };
    assert_eq!(decode_with("format", "2"), Err(UnsupportedFormat(2)));
    assert_eq!(decode_with("format", "one"), Err(Malformed("invalid format \"one\"".into())));
    assert_eq!(decode_with("heartbeat", "noon"), Err(Malformed("no valid heartbeat".into())));
    assert_eq!(decode_report(json!(build_empty_config_map("edge"))), Err(NotWritten));

    for (field, value, cause) in [
        ("nodes", json!(["b", "a", "c", "d"]), "not sorted"),
        ("free", json!({"cpu": [1]}), "one amount per node"),
        ("labels", json!({"disk": {"ssd": [3, 1]}}), "out of range"),
    ] {
        let mut report: Value = decompress(&FORMAT_1.parse().unwrap()).parse().unwrap();
        report[field] = value;
        let error = decode_content(&compress(report.to_string().as_bytes())).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded_config() })]

    #[test]
    fn random_bytes_are_rejected(bytes in vec(any::<u8>(), 0..200)) {
        prop_assert!(decode_content(&bytes).is_err());
        prop_assert!(decode_content(&compress(&bytes)).is_err());
    }

    #[test]
    fn corrupted_report_is_rejected_or_consistent(
        edits in vec((any::<Index>(), "|[0-9]|-[0-9]|[0-9]{9,18}|,[0-9]|[\\[\\]{}\":]"), 1..4),
    ) {
        let mut json = decompress(&serde_json::from_str(FORMAT_1)?);
        for (digit, text) in edits {
            let digits: Vec<_> = json.match_indices(char::is_numeric).map(|(offset, _)| offset).collect();
            let offset = *digit.get(&digits);
            json.replace_range(offset..=offset, &text);
        }
        if let Ok(snapshot) = decode_content(&compress(json.as_bytes())) {
            let pod = json!({"resourceRequest": {"cpu": "1m"}, "namespace": "shop", "priorityClassName": "high",
                "nodeClaim": {"nodeSelector": {"disk": "ssd"}}});
            let set = [decode(json!({"replicas": 1, "replicaRequirements": pod}))];
            prop_assert_eq!(snapshot.max_available_component_sets("shop", &set), snapshot.max_available_replicas(&decode(pod)));
            prop_assert_eq!(decode_report(encode_report(&snapshot)), Ok(snapshot));
        }
    }
}
