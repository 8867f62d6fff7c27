//! File formats, directories, limits, and errors in manifests.

use std::fs;

use crate::*;

const EXPECTED_PLAN: [&str; 2] = ["shop cloud-east:4 private:8", "web cloud-east:4 cloud-west:2"];

fn read_example(name: &str) -> String {
    fs::read_to_string(format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn get_error(input: &str) -> String {
    run_with_stdin("plan -f -", input).expect_error().into()
}

#[test]
fn all_formats_and_encodings_give_same_plan() {
    let yaml = ["fleet.yaml", "app.yaml", "policy.yaml"].map(read_example).join("---\n");
    let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let join_json =
        |objects: &[Value], separator| format!("{:#}", objects.iter().format(separator));
    let mut untyped = objects[..3].to_vec();
    for cluster in &mut untyped {
        cluster.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    }
    let typed_list = json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "ClusterList", "items": untyped});
    let anchor = "&small {cpu: 1, memory: 512Mi}\n            limits: {<<: *small, cpu: 2}";
    let anchored = yaml.replacen("{cpu: 1, memory: 512Mi}", anchor, 1);
    let anchored = anchored.replacen("replicas: 12", "replicas: 12.0\n  strategy:", 1);
    let formats: [(&str, Vec<u8>); 12] = [
        ("CRLF", yaml.replace('\n', "\r\n").into()),
        ("a byte-order mark", format!("\u{feff}{yaml}").into()),
        ("UTF-16", format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("a Latin-1 comment", [b"# caf\xe9\n", yaml.as_bytes()].concat()),
        ("empty documents", format!("---\n# nothing\n---\n\n---\n{yaml}---\n...\n").into()),
        ("anchors, a null and a float", anchored.into()),
        ("a YAML List", serde_saphyr::to_string(&list).unwrap().into()),
        ("a JSON List", format!("\u{feff}{list:#}").into()),
        ("a JSON array", json!(objects).to_string().into()),
        ("a JSON stream", join_json(&objects, "\n").into()),
        ("JSON documents", join_json(&objects, "\n---\n").into()),
        ("a typed list", format!("{typed_list}{}", join_json(&objects[3..], "")).into()),
    ];
    for (format, bytes) in formats {
        let plan = run_with_stdin("plan -f - -o json", bytes).parse_json();
        assert_eq!(list_outcomes(plan), EXPECTED_PLAN, "{format}");
    }
}

#[test]
fn subdirectories_are_read_only_with_recursive_flag() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("policies")).unwrap();
    let kustomization = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n";
    for (name, text) in [
        ("fleet.YML", &*read_example("fleet.yaml")),
        ("app.yaml", &read_example("app.yaml")),
        ("policies/policy.yaml", &read_example("policy.yaml")),
        ("kustomization.yaml", kustomization),
        ("empty.yaml", ""),
        ("README.md", "{ not YAML"),
        ("._app.yaml", "\0\u{5}"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let plan = |flag| plan_outcomes(&format!("{flag} -f {}", directory.path().display()), &[]);
    assert_eq!(plan(""), ["shop NoBinding", "web NoBinding"]);
    assert_eq!(plan("-R"), EXPECTED_PLAN);
}

#[test]
fn errors_have_location_and_cause() {
    let prepend = |field| format!("{field}\n    clusterAffinity:");
    let policy_edits = [
        ("clusterAffinity:", "clusterAfinity:"),
        ("clusterNames: [cloud-east, cloud-west]", "clusters: [cloud-east]"),
        ("clusterNames: [cloud-east, cloud-west]", "clusterNames: cloud-east"),
        ("      clusterNames: [cloud-east,", "    clusterNames: [cloud-east,"),
        ("    replicaScheduling:", "  replicaScheduling:"),
        ("{tier: public}", "{tier: }"),
        ("{tier: public}", "{tier: 2}"),
        ("{matchLabels: {tier: public}}", "{tier: public}"),
        ("Labels: {tier: public}", "Expressions: [{key: a, operator: In}]"),
        ("Aggregated", "aggregated"),
        ("Aggregated", "Weighted"),
        ("weight: 1", "weight: 0"),
        ("affinityName: public", "affinityName: private"),
        ("name: web}", "name: web, namespace: shop}"),
        ("kind: PropagationPolicy", "kind: PropogationPolicy"),
        ("v1alpha1", "v1"),
        ("[cloud-east, cloud-west]", "[cloud-east, cloud-west"),
        ("  placement:", "\tplacement:"),
        ("clusterAffinity:", &prepend("clusterAffinities: [{affinityName: a}]")),
        ("clusterAffinity:", &prepend("spreadConstraints: [{spreadByField: region}]")),
        ("clusterAffinity:", &prepend("spreadConstraints: [{minGroups: 3, maxGroups: 2}]")),
        ("clusterAffinity:", &prepend("clusterAffinity: {}")),
    ];
    let app_edits = [
        ("memory: 512Mi", "memory: 512MB"),
        ("cpu: 0.5", "cpu: -1"),
        ("requests:", "request:"),
        ("resources:", "resource:"),
        ("replicas: 6", "replica: 6"),
        ("replicas: 6", "replicas: \"6\""),
        ("replicas: 6", "replicas: 6000000000"),
        ("replicas: 6", "replicas: {{ .Values.replicas }}"),
        ("kind: Deployment\n", ""),
        ("kind: Deployment", "kind: deployment"),
        ("apps/v1", "extensions/v1beta1"),
        ("  name: web\n", "  labels: {}\n"),
    ];
    let fleet_edits = [
        ("kind: Cluster", "kind: Ｃｌｕｓｔｅｒ"),
        ("region: east", "regoin: east"),
        ("32Gi", "lots"),
    ];
    let mut errors = String::new();
    let mut check_edits = |file, edits: &[(&str, &str)]| {
        for (from, to) in edits {
            let error = get_error(&read_example(file).replacen(from, to, 1));
            errors += &format!("{file}: {to:?}\n  {}\n", error.replace("standard input", ""));
        }
    };
    check_edits("policy.yaml", &policy_edits);
    check_edits("app.yaml", &app_edits);
    check_edits("fleet.yaml", &fleet_edits);
    assert_snapshot!(errors);
}

#[test]
fn errors_are_located_in_lists_and_json() {
    let items = [deployment("web", 1), policy("p", json!({"clusterAfinity": {}}))];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let stream = format!("{:#}\n{list:#}", deployment("x", 1));
    for text in [format!("{list:#}"), stream, serde_saphyr::to_string(&list).unwrap()] {
        let line = 1 + text.lines().position(|line| line.contains("clusterAfinity")).unwrap();
        let error = get_error(&text);
        assert!(error.starts_with(&format!("standard input:{line}:")), "{error}");
    }
    let error = get_error("{\"kind\": \"List\",\n \"items\": [}");
    assert_eq!(error, "standard input:2:12: expected value");
}

#[test]
fn duplicate_json_key_is_rejected() {
    let duplicated = r#"{"spec": {"placement": {"clusterAffinity": {"exclude": ["a"]}, "clusterAffinity": {}}}}"#;
    assert!(get_error(duplicated).contains("`clusterAffinity`"));
}

#[test]
fn oversized_or_empty_input() {
    let mut nested_aliases = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        let aliases = vec![format!("*a{}", level - 1); 10].join(", ");
        nested_aliases += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(257 << 20).unwrap();
    let path = huge.path().display().to_string();
    let get_file_error = |path| run_berth(&format!("plan -f {path}")).expect_error().to_owned();
    let errors = [
        get_error(&nested_aliases),
        get_error(&format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), ["*a"; 10_000].join(", "))),
        get_error(&format!("a: {}{}", "[".repeat(200), "]".repeat(200))),
        get_file_error(&*path).replace(&path, "huge"),
        get_error("# nothing\n"),
        get_error("just some words\n"),
        get_file_error("absent.yaml"),
        get_file_error("crates"),
    ];
    assert_snapshot!(errors.join("\n"));
}
