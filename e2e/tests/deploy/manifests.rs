//! The manifests, applied to an API server and run.

use berth_api::ResourceType;

use super::{install::*, *};

#[test]
fn every_overlay_applies_and_meets_restricted_pod_security() {
    let host = start_restricted_host();
    for (kind, plural) in [("PodMonitor", "podmonitors"), ("PrometheusRule", "prometheusrules")] {
        let crd = ResourceType { group: "monitoring.coreos.com", version: "v1", kind, plural };
        install_crd(&host.admin, crd, "Namespaced").unwrap();
    }
    for directory in list_project_directory("deploy") {
        let yaml = fs::read_to_string(get_project_path(&directory).join("kustomization.yaml"));
        if yaml.is_ok_and(|yaml| parse_yaml_documents(&yaml)[0]["kind"] == "Kustomization") {
            run_kubectl(&host, &["apply", "-k", &directory]);
        }
    }

    let path = format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments");
    let list = host.admin.get(&path).unwrap();
    assert_eq!(as_array(&list["items"]).len(), 3);
    for deployment in as_array(&list["items"]) {
        let (name, spec) = (as_str(&deployment["metadata"]["name"]), &deployment["spec"]);
        let build_header = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}});
        let pod = spec["template"].clone().with(build_header("v1", "Pod"));
        let unrestricted = pod.clone().with_spec(json!({"securityContext": null}));
        let error = host.admin.create(&unrestricted).unwrap_err();
        assert!(format!("{error:#}").contains("violates PodSecurity"));
        host.create(&pod);

        // Selectors are immutable, so this must equal that of the Karmada Deployment it replaces.
        assert_eq!(spec["selector"], json!({"matchLabels": {"app": name}}));
        let budget = &host.get(&build_header("policy/v1", "PodDisruptionBudget"))["spec"];
        assert_eq!(budget["selector"], spec["selector"]);
        assert!(budget["maxUnavailable"].as_u64().unwrap() < spec["replicas"].as_u64().unwrap());
    }
}

#[test]
fn rbac_and_sample_manifests_apply() {
    let karmada = TestEnv::start_karmada(&[namespace("karmada-es-member1")]);
    karmada.install_policy_crds().unwrap();
    let path = format!("{}/manifest.yaml", karmada.temp_dir().display());
    let mut manifests = list_project_directory("deploy/rbac");
    manifests.push("deploy/kind/sample.yaml".into());
    for manifest in &manifests {
        let yaml = read_project_file(manifest).replace("CLUSTER", "member1");
        fs::write(&path, &yaml).unwrap();
        let output = run_kubectl(&karmada, &["apply", "--server-side", "-f", &path]);
        assert_eq!(output.lines().count(), parse_yaml_documents(&yaml).len());
    }
}

#[test]
fn daemons_interoperate_with_manifest_args_and_roles() {
    let unready = build_unready_binding("member1");
    let Installation { schedulers: [leader, standby], deschedulers, estimator, karmada, host } =
        &mut Installation::start(KarmadaInstaller::Scripts, &unready);

    // Only the estimator, called over mutual TLS, knows that five cores do not fit.
    let big = dynamic_binding("big", 5);
    karmada.create(&big);
    karmada.wait_for_outcome(&big, "Unschedulable");
    let request_total = "karmada_scheduler_estimator_estimating_request_total";
    wait_until(|| estimator.daemon.sum_metric(request_total, "GetUnschedulableReplicas") >= 1.0);

    assert!(!standby.daemon.is_leader() && !deschedulers[1].daemon.is_leader());
    assert!(leader.daemon.terminate().success());
    karmada.patch(&big, json!({"spec": {"replicas": 4}}));
    karmada.wait_for_outcome(&big, "member1:4");

    assert_estimator_overlay_matches_cli(karmada, host);
}

/// The overlay and `berth estimator enable` must each be able to replace the other's objects.
fn assert_estimator_overlay_matches_cli(karmada: &TestEnv, host: &TestEnv) {
    let args = "estimator enable member1 --image=berth:dev --dry-run -o json";
    let mut berth = build_command("berth", &karmada.kubeconfig(User::Admin), args);
    for cluster in ["host", "member"] {
        berth.arg(format!("--{cluster}-context=local"));
        berth.arg(format!("--{cluster}-kubeconfig")).arg(host.kubeconfig(User::Admin));
    }
    let plan: Value = run_command(&mut berth).assert_exit_code(0).stdout.parse().unwrap();
    let cli = Vec::from_iter(as_array(&plan["objects"]).iter().map(|item| item["object"].clone()));
    let overlay =
        parse_yaml_documents(&run_kubectl(host, &["kustomize", "deploy/estimator-member1"]));
    for (kind, pointer) in [
        ("Service", "/metadata/name"),
        ("Service", "/spec"),
        ("Deployment", "/metadata/name"),
        ("Deployment", "/spec/selector"),
        ("Deployment", "/spec/template/spec/volumes/0"),
        ("Deployment", "/spec/template/spec/priorityClassName"),
        ("Deployment", "/spec/template/spec/containers/0/name"),
        ("Deployment", "/spec/template/spec/containers/0/resources"),
        ("Deployment", "/spec/template/spec/containers/0/securityContext"),
        ("Deployment", "/spec/template/spec/containers/0/volumeMounts/0"),
    ] {
        let [actual, expected] = [&cli, &overlay].map(|objects| {
            objects.iter().find(|object| object["kind"] == kind).unwrap().pointer(pointer).unwrap()
        });
        assert_eq!(actual, expected, "{kind} {pointer}");
    }
}
